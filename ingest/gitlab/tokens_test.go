package gitlab_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	gen "github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

func TestPersonalListing(t *testing.T) {
	r := read(t, slices.Concat(
		gen.Page(gen.Token{ID: 12, Name: "deps", User: dev, Scopes: []string{"read_api", "api"}, Created: noon, Expires: noon.AddDate(0, 1, 0)}),
		gen.Page(gen.Token{ID: 13, Revoked: true, LastUsed: noon}, gen.Token{ID: 14, Expired: true})))
	want := model.Token{
		Ref: model.Ref{Provider: "gitlab", Type: "pat", ID: "12"}, Name: "deps", Owner: "<user#7>", Permissions: []string{"api", "read_api"},
		Created: noon, LastUsed: model.At(time.Time{}), Expires: model.At(time.Date(2026, 12, 20, 0, 0, 0, 0, time.UTC)), State: model.Live, Record: 1,
	}
	tokens := r.Tokens()
	if diff := cmp.Diff(want, tokens[0]); diff != "" {
		t.Error(diff)
	}
	if tokens[1].State != model.Revoked || !tokens[1].Expires.Never() || !tokens[1].LastUsed.At.Equal(noon) || tokens[2].State != model.Expired {
		t.Errorf("%+v", tokens[1:])
	}
	if len(r.Pages) != 1 || r.Pages[0].Listing != (model.Listing{Provider: "gitlab", Kind: "personal-tokens", Unscoped: true, MayBeOwn: true, PageSize: 20}) {
		t.Errorf("%+v", r.Pages)
	}
	csv := read(t, "ID,Name,User ID,Scopes,Revoked,Active,Created At,Last Used At,Expires At\n12,deps,7,api read_api,FALSE,TRUE,2026-11-20T12:00:00Z,,2026-12-20\n")
	if diff := cmp.Diff([]model.Token{want}, csv.Tokens()); diff != "" {
		t.Error(diff)
	}
}

func TestEachProjectAndGroupIsItsOwnListing(t *testing.T) {
	r := read(t, gen.Page(gen.Token{ID: 1, Resource: app}, gen.Token{ID: 2, Resource: acme}, gen.Token{ID: 3, Resource: gen.Entity{Type: "Project", ID: 5}},
		gen.Token{ID: 4, Resource: gen.Entity{Type: "Group"}}))
	var got []string
	for _, page := range r.Pages {
		got = append(got, fmt.Sprint(page.Listing.Kind, " ", page.Listing.Org, " ", page.Listing.Unscoped, page.Tokens[0].Resources, page.Tokens[0].Bot))
	}
	if diff := cmp.Diff([]string{
		"project-tokens <project#42> false [acme/app] true", "group-tokens <group#5> false [acme/*] true",
		"project-tokens <project#5> false [<project#5>] true", "group-tokens  true [] true",
	}, got); diff != "" {
		t.Error(diff)
	}
	if !slices.Contains(r.Names, model.Name{Provider: "gitlab", ID: "<group#5>", Name: "acme"}) || len(r.Names) != 2 {
		t.Errorf("%v", r.Names)
	}
}

func TestCollectedListing(t *testing.T) {
	const header = `{"scopedrift_snapshot":{"provider":"gitlab","instance":"gitlab.example","tenant":"Acme/App","listing":"project-tokens","taken_at":"2026-11-20T12:00:00Z","complete":true}}` + "\n"
	r := read(t, header+string(gen.Lines(gen.Token{ID: 1, Resource: app})))
	if token := r.Tokens()[0]; r.Pages[0].Completeness != model.Complete || token.Org != "acme/app" || !slices.Equal(token.Resources, []string{"acme/app"}) {
		t.Errorf("%+v", r.Pages)
	}
}

func TestFineGrainedTokens(t *testing.T) {
	jobs, issues := []string{"read_job"}, []string{"create_issue", "read_job"}
	for _, c := range []struct {
		scopes                 []gen.FineGrainedScope
		permissions, resources []string
	}{
		{[]gen.FineGrainedScope{
			{Access: "selected_memberships", Permissions: jobs, ProjectID: new(int64(42))},
			{Access: "selected_memberships", Permissions: issues, GroupID: new(int64(5))},
		}, issues, []string{"<group#5>/*", "<project#42>"}},
		{[]gen.FineGrainedScope{{Access: "all_memberships", Permissions: jobs}}, jobs, []string{"*"}},
		{[]gen.FineGrainedScope{{Access: "personal_projects", Permissions: jobs}}, jobs, []string{"<user#7>/*"}},
		{[]gen.FineGrainedScope{{Access: "user", Permissions: jobs}}, jobs, []string{}},
		{[]gen.FineGrainedScope{{Access: "selected_memberships", Permissions: jobs}}, jobs, nil},
		{[]gen.FineGrainedScope{}, nil, nil},
	} {
		token := read(t, gen.Page(gen.Token{ID: 1, User: dev, FineGrained: c.scopes})).Tokens()[0]
		if diff := cmp.Diff([][]string{c.permissions, c.resources}, [][]string{token.Permissions, token.Resources}); diff != "" {
			t.Errorf("%+v: %s", c.scopes, diff)
		}
	}
}

func TestACreationReplyIsNoListingAndKeepsItsSecret(t *testing.T) {
	const secret = "of-no-known-shape"
	reply := `{"id":1,"name":"a","revoked":false,"active":true,"scopes":["api"],"token":"` + secret + `"}`
	for _, text := range []string{reply, `{"method":"POST","url":"/api/v4/users/1/personal_access_tokens","status":201,"body":` + reply + `}`} {
		r := read(t, text)
		if len(r.Tokens()) != 1 || r.Pages[0].Completeness != model.Incomplete || strings.Contains(fmt.Sprintf("%+v", *r), secret) {
			t.Errorf("%+v", *r)
		}
	}
}

func TestAnErrorAmongPagesLeavesTheListingIncomplete(t *testing.T) {
	r := read(t, string(gen.Page(gen.Token{ID: 1}))+`{"message":"401 Unauthorized"}`)
	if r.Loaded != 1 || r.Rejected != 1 || r.Pages[0].Completeness != model.Incomplete {
		t.Errorf("%+v", *r)
	}
}

func TestRecordedReplies(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples/gitlab/vault-plugin"), "*.jsonl"))
	if err != nil || len(files) != 4 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			checkReply(t, line)
		}
		r := read(t, data)
		if r.Format != "gitlab-token-replies" || r.Rejected != 0 || r.Ignored != 4 || r.Pages[0].Completeness != model.Incomplete {
			t.Errorf("%s: %+v", file, r.Input)
		}
		latest := map[string]string{}
		for _, token := range r.Tokens() {
			latest[token.ID] = fmt.Sprint(token.Name, " ", token.State, " ", token.Bot, token.Resources)
		}
		var got []string
		for _, state := range latest {
			got = append(got, state)
		}
		slices.Sort(got)
		if diff := cmp.Diff([]string{
			"Initial token live false []", "Initial token live false []", "gat-token revoked true [example/*]",
			"personal live false []", "personal revoked false []", "project revoked true [example/example]",
		}, got); diff != "" {
			t.Errorf("%s: %s", file, diff)
		}
	}
}

// checkReply reads an exchange's body as a file of its own, against a plain decoding of it.
func checkReply(t *testing.T, line string) {
	t.Helper()
	var raw struct{ Body json.RawMessage }
	var exchange struct {
		Body struct {
			ID          int
			Name        string
			Scopes      []string
			UserID      int       `json:"user_id"`
			CreatedAt   time.Time `json:"created_at"`
			LastUsedAt  time.Time `json:"last_used_at"`
			ExpiresAt   string    `json:"expires_at"`
			AccessLevel int       `json:"access_level"`
		}
	}
	if json.Unmarshal([]byte(line), &raw) != nil || json.Unmarshal([]byte(line), &exchange) != nil {
		t.Fatalf("not an exchange: %s", line)
	}
	body, tokens := exchange.Body, read(t, []byte(raw.Body)).Tokens()
	if body.ID == 0 {
		if len(tokens) != 0 {
			t.Errorf("%s gave %v", raw.Body, tokens)
		}
		return
	}
	if len(tokens) != 1 {
		t.Fatalf("%s gave %v", raw.Body, tokens)
	}
	if got := tokens[0]; got.ID != fmt.Sprint(body.ID) || got.Name != body.Name || got.Owner != fmt.Sprintf("<user#%d>", body.UserID) ||
		!slices.Equal(got.Permissions, body.Scopes) || !got.Created.Equal(body.CreatedAt) || !got.LastUsed.Known || !got.LastUsed.At.Equal(body.LastUsedAt) ||
		got.Expires.At.Format(time.RFC3339) != body.ExpiresAt+"T00:00:00Z" || got.Bot != (body.AccessLevel > 0) || got.State != model.Live {
		t.Errorf("%s gave %+v", raw.Body, got)
	}
}
