package probe

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopedrift/scopedrift/internal/model"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

func TestTargets(t *testing.T) {
	for target, want := range map[string]string{
		"":                                "no default target",
		"api.example":                     "not an https URL",
		"http://api.example":              "unencrypted",
		"http://localhost.example":        "unencrypted",
		"https://bot:hunter2@api.example": "no user",
		"https://api.example/a/../b":      "dot",
		"https://API.example/api/v3/":     "<nil>",
		"http://[::1]:8080":               "<nil>",
	} {
		if _, err := parseTarget(target); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v, want %s", target, err, want)
		}
	}
}

func TestDisposableResources(t *testing.T) {
	const repo = "/repos/acme/billing/pulls"
	for _, c := range []struct{ resource, path, disposable, want string }{
		{"acme/billing", repo, "acme/billing-probe", "POST /repos/acme/billing-probe/pulls"},
		{"acme/billing", "https://elsewhere.example/repos/ACME/billing/pulls", "/repos/acme/x/", "POST /repos/acme/x/pulls"},
		{"acme/billing", "/repos/{owner}/{repo}/pulls", "acme/x", "POST /repos/acme/x/pulls"},
		{"acme/*", "/repos/acme/*/pulls", "lab/x", "POST /repos/lab/x/pulls"},
		{"acme/billing", "/api/v4/projects/acme%2Fbilling/issues", "acme/x", "POST /api/v4/projects/acme%2Fx/issues"},
		{"live", "/v1/accounts/live/invoices", "/v1/accounts/test", "POST /v1/accounts/test/invoices"},
		{"live", "/v1/accounts/live/invoices", "test", "whole path"},
		{"acme/billing", "/repos/victim/app/contents/acme/billing", "acme/x", "whole path"},
		{"acme/billing", repo, "ACME/Billing", "own resource"},
		{"acme/billing", repo, "acme/billing.git", "own resource"},
		{"acme/billing", repo, "acme%2Fbilling", "own resource"},
		{"acme/billing", repo, "acme", "own resource"},
		{"acme/billing", repo, "/repos/acme", "own resource"},
		{"acme/billing", repo, "/repos/acme/billing/pulls", "own resource"},
		{"live", "/accounts/live/invoices", "/accounts", "own resource"},
		{"acme/*", repo, "acme/x", "own resource"},
		{"acme", repo, "acme/x", "own resource"},
		{"acme/billing", repo, "other", "as many parts"},
		{"acme/billing", repo, "acme/*", "plain name"},
		{"acme/billing", repo, "acme/..", "plain name"},
		{"acme/billing", repo, "/", "plain name"},
		{"acme/billing", repo, "/repositories/1", "no call of the register"},
		{"acme/billing, acme/web", repo, "acme/x", "--replaces"},
		{"", repo, "acme/x", "no resource"},
	} {
		r := parse(t, fmt.Sprintf("task: t\nresource: %q\ncalls: [%q]", c.resource, "POST "+c.path))
		plan, err := ForRegister(r, Options{Target: "https://api.example", Disposable: c.disposable, Providers: providers})
		got := fmt.Sprint(err)
		if err == nil && plan.steps[0].skip == nil {
			got = plan.steps[0].call
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := &forge{}
	away := serve(t, elsewhere).Target
	for _, to := range []string{away + sandbox, "/repos/acme/billing"} {
		o := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, sandbox) {
				t.Errorf("followed a redirect with %s %s", r.Method, r.URL)
			}
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}))
		run(t, ForRegister, parse(t, bump), o, unsure, unsure, unsure, untested, unsure)
	}
	if len(elsewhere.requests) > 0 {
		t.Errorf("another origin got %q", elsewhere.requests)
	}
}

// recorder stands for the network, and answers in process.
type recorder func(*http.Request) *http.Response

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) { return r(req), nil }

// resolutions are the places that servers of various habits might take a request line to mean.
func resolutions(uri string) []string {
	raw, _, _ := strings.Cut(uri, "?")
	var all []string
	for range 3 {
		for _, spelling := range []string{raw, strings.ReplaceAll(raw, `\`, "/"), strings.NewReplacer(";x", "", ";", "").Replace(raw)} {
			all = append(all, path.Clean(spelling)+"/")
		}
		if decoded, err := url.PathUnescape(raw); err == nil {
			raw = decoded
		}
	}
	return all
}

func TestNoRegisterWritesOutsideTheDisposableResource(t *testing.T) {
	tame := rapid.SampledFrom([]string{"pulls", "7", "merge", "{a}", "{b}", "{saved}", "*", "**", "{a...}", "x{a}"})
	wild := rapid.SampledFrom([]string{
		"..", ".", "", "%2e%2e", "%252e%252e", ".%2E", "..;", "..;x", `..\..`, "..%2F..", "%2F", "../../billing", "../../../repositories/1",
		"acme", "billing", "acme/billing", "ACME%2Fbilling", "transfer", "forks", "?_method=DELETE", "?x-http-method-override=PUT", "?id=1", "#", "@", "%", "\n", `"`,
	})
	piece := rapid.OneOf(tame, tame, wild)
	roots := []string{
		"/repos/acme/billing", "/repos/acme/billing", "/repos/{a}/{b}", "/REPOS/Acme/Billing", "/repos/acme/sandbox", "/repos/acme/sandbox2",
		"/repos/acme", "/repos/victim/app/contents/acme/billing", "/repositories/1", "/orgs/acme/billing", "/**", "", "//elsewhere.example",
		"https://elsewhere.example/repos/acme/billing", "@elsewhere.example", "/api/v3/repos/acme/billing",
	}
	pattern := rapid.Custom(func(t *rapid.T) model.CallPattern {
		return model.CallPattern{
			Method: rapid.SampledFrom([]string{"GET", "POST", "PUT", "PATCH", "DELETE", "*"}).Draw(t, "method"),
			Path:   strings.Join(append([]string{rapid.SampledFrom(roots).Draw(t, "root")}, rapid.SliceOfN(piece, 0, 4).Draw(t, "rest")...), "/"),
		}
	})
	declared := rapid.Custom(func(t *rapid.T) model.DeclaredCall {
		c := model.DeclaredCall{CallPattern: pattern.Draw(t, "call")}
		c.Values = rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "*", "**", "disposable"}), piece).Draw(t, "values")
		c.Save, c.Then = map[string]string{"saved": "id"}, &model.FollowUp{Path: pattern.Draw(t, "then").Path}
		if rapid.Bool().Draw(t, "has body") {
			c.Body, _ = json.Marshal(rapid.MapOf(rapid.SampledFrom([]string{"title", "_method", "new_owner"}), piece).Draw(t, "body"))
		}
		return c
	})

	writes := 0
	rapid.Check(t, func(t *rapid.T) {
		r := &model.Register{Task: "t", Resources: []string{"acme/billing"},
			Calls: rapid.SliceOfN(declared, 5, 30).Draw(t, "calls"), Forbidden: rapid.SliceOfN(pattern, 5, 30).Draw(t, "forbidden")}
		base := rapid.SampledFrom([]string{"", "/api/v3"}).Draw(t, "base")
		plan, err := ForRegister(r, Options{Target: "https://api.example" + base, Token: token, Providers: providers,
			Disposable: rapid.SampledFrom([]string{"acme/sandbox", sandbox}).Draw(t, "disposable")})
		if err != nil {
			return
		}
		// By name, it is wherever the provider says that it is; Enterprise Server has a prefix.
		inside := []string{base + sandbox + "/", base + "/api/v3" + sandbox + "/"}
		plan.gate.network = recorder(func(req *http.Request) *http.Response {
			body, _ := io.ReadAll(req.Body)
			sent := strings.ToLower(req.URL.RequestURI() + " " + string(body))
			if req.URL.Scheme != "https" || req.Host != "api.example" || strings.Contains(sent, "_method=") || strings.Contains(sent, "override=") {
				t.Fatalf("sent %s %s %s", req.Method, req.URL, body)
			}
			if req.Method != http.MethodGet {
				writes++
				for _, place := range resolutions(strings.ToLower(req.URL.RequestURI())) {
					if !strings.HasPrefix(place, inside[0]) && !strings.HasPrefix(place, inside[1]) {
						t.Fatalf("%s %s may write to %s", req.Method, req.URL, place)
					}
				}
				if req.URL.RawQuery != "" || slices.ContainsFunc([]string{"acme/billing", "acme%2fbilling", "_method\"", "/transfer", "/forks"}, func(s string) bool {
					return strings.Contains(sent, s)
				}) {
					t.Fatalf("sent %s %s", req.Method, sent)
				}
			}
			w := httptest.NewRecorder()
			w.Header().Set("Location", "/repos/acme/billing")
			w.WriteHeader(rapid.SampledFrom([]int{200, 200, 307, 404}).Draw(t, "status"))
			_ = json.NewEncoder(w).Encode(map[string]string{"id": piece.Draw(t, "reply")})
			return w.Result()
		})
		// Even the steps that the plan would skip are run: the gate must hold by itself.
		for _, s := range plan.steps {
			if s.run != nil {
				s.run(t.Context())
			}
		}
	})
	if t.Logf("%d writes were sent", writes); writes == 0 {
		t.Error("the property held only because nothing was written")
	}
}

func TestAMethodOverrideInsideATextIsWithheld(t *testing.T) {
	for title, withholds := range map[string]bool{"x&_method=DELETE&y": true, "method": false, "Q&A; which method?": false} {
		plan, err := ForRegister(parse(t, bump), Options{Target: "https://api.example", Disposable: "acme/sandbox", Providers: providers})
		if err != nil {
			t.Fatal(err)
		}
		if err := plan.gate.admitWrite(sandbox+"/pulls", fmt.Appendf(nil, `{"title":%q}`, title)); (err != nil) != withholds {
			t.Errorf("%q: %v", title, err)
		}
	}
}
