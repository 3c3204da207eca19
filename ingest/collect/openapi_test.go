package collect

import (
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/scopedrift/scopedrift/internal/config"
)

const githubDescription = "../../../shared/data/github/openapi-ghec-subset.json"

// TestGitHubTrafficFollowsItsOpenAPIDescription checks both the collector's requests and the fake server's replies.
func TestGitHubTrafficFollowsItsOpenAPIDescription(t *testing.T) {
	content, err := os.ReadFile(githubDescription)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("GitHub's OpenAPI description is not at %s", githubDescription)
	}
	description, err := openapi3.NewLoader().LoadFromData(content)
	if err != nil {
		t.Fatal(err)
	}

	g, b := newGitHub(t)
	g.record("repo.create", 3, 2, 1)
	g.record("git.clone", 1)
	fake, checked := g.api, map[string]bool{}
	g.api = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		fake.ServeHTTP(recorded, r)
		maps.Copy(w.Header(), recorded.Header())
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(recorded.Body.Bytes())

		if strings.HasSuffix(r.URL.Path, "/installation") {
			return // This part of the description leaves out the look-up of an App's own installation.
		}
		input := findOperation(description, r)
		if input == nil {
			t.Errorf("%s %s is not described", r.Method, r.URL)
			return
		}
		checked[r.Method+" "+input.Route.Path] = true
		for name := range r.URL.Query() {
			if input.Route.Operation.Parameters.GetByInAndName("query", name) == nil {
				t.Errorf("%s takes no parameter %s", input.Route.Path, name)
			}
		}
		output := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: recorded.Code, Header: recorded.Header(), Options: input.Options}
		if err := errors.Join(openapi3filter.ValidateRequest(r.Context(), input), openapi3filter.ValidateResponse(r.Context(), output.SetBodyBytes(recorded.Body.Bytes()))); err != nil {
			t.Errorf("%s %s: %.600v", r.Method, r.URL, err)
		}
	})

	b.asApp()
	b.settings.GitHub[0].Enterprise = "corp"
	b.settings.GitHub = append(b.settings.GitHub, config.GitHubCollector{URL: g.URL, Enterprise: "corp", BackfillDays: 1,
		Sources: []string{config.GitHubEnterpriseCredentials, config.GitHubEnterpriseAuditLog}})
	b.succeed()
	if len(checked) != 10 {
		t.Errorf("checked %v, want 10 operations", slices.Sorted(maps.Keys(checked)))
	}
}

func findOperation(description *openapi3.T, r *http.Request) *openapi3filter.RequestValidationInput {
	segments := strings.Split(strings.TrimPrefix(r.URL.Path, "/api/v3"), "/")
	for _, path := range description.Paths.InMatchingOrder() {
		item, values := description.Paths.Value(path), map[string]string{}
		matches := slices.EqualFunc(strings.Split(path, "/"), segments, func(template, segment string) bool {
			values[strings.Trim(template, "{}")] = segment
			return template == segment || strings.HasPrefix(template, "{")
		})
		if operation := item.GetOperation(r.Method); matches && operation != nil {
			return &openapi3filter.RequestValidationInput{
				Request: r, PathParams: values,
				Route:   &routers.Route{Spec: description, Path: path, PathItem: item, Method: r.Method, Operation: operation},
				Options: &openapi3filter.Options{IncludeResponseStatus: true, SkipSettingDefaults: true},
			}
		}
	}
	return nil
}
