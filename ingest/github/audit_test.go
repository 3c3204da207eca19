package github

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

func readClean(t *testing.T, path, text string) *ingesttest.Result {
	t.Helper()
	got := ingesttest.Read(t, path, []byte(text), Formats(), New())
	if got.Status != model.Read || len(got.Problems) > 0 || !strings.HasPrefix(got.Format, "github-") {
		t.Fatalf("%s: %+v", path, got.Input)
	}
	return got
}

func TestPublicSamples(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples/github"), "*"))
	if len(paths) < 11 {
		t.Fatalf("only %d samples", len(paths))
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if got := readClean(t, filepath.Base(path), string(text)); got.Loaded == 0 || got.Loaded != got.Records {
			t.Errorf("%s: %+v", path, got.Input)
		}
	}
}

// Each of these broke another tool, by its public bug report. The late event and the expired token that shows a
// recent use are tested on whole runs.
func TestReportedBugs(t *testing.T) {
	t.Run("org is an array", func(t *testing.T) {
		events := readClean(t, "a", `{"@timestamp":1739983846824,"action":"org_credential_authorization.revoke","managed_token_id":7,"org":["a","b"],"org_id":[1,2]}`).Events
		if len(events) != 3 || events[1].Call.Org != "a" || events[2].Call.Org != "b" || events[0].Actor.Tenant+events[0].Call.ResourceTenant+events[0].Call.OrgID != "" {
			t.Errorf("got %+v", events)
		}
	})
	t.Run("repo is an array", func(t *testing.T) {
		if got := readClean(t, "a", `{"@timestamp":1667900000000,"action":"x.y","repo":["o/a","o/b"]}`); got.Loaded != 1 || got.Events[1].Call.Resource != "o/b" {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("permission is a boolean", func(t *testing.T) {
		if got := readClean(t, "a", `{"@timestamp":1701766234196,"action":"org.update_member_repository_creation_permission","permission":true}`); got.Loaded != 1 {
			t.Errorf("got %+v", got.Input)
		}
	})
	t.Run("the stream's files end in .json.log", func(t *testing.T) {
		if got := readClean(t, "2026/09/07/01/02/x.json.log.gz", `{"@timestamp":1667900000000,"action":"x.y"}`); got.Events[0].Time.Year() != 2022 {
			t.Errorf("the time should be the event's, not the key's: %v", got.Events[0].Time)
		}
	})
	t.Run("git events have no created_at", func(t *testing.T) {
		e := readClean(t, "a", `{"@timestamp":1655872622832,"action":"git.clone","repo":"o/r","user":""}`).Events[0]
		if e.Time.UnixMilli() != 1655872622832 || e.Call.Log != model.LogGit || e.Call.Outcome != model.OK || e.Actor.Named() {
			t.Errorf("got %+v", e)
		}
	})
	t.Run("variables is actions_variables", func(t *testing.T) {
		held := readClean(t, "a", `[{"id":1,"app_slug":"x","permissions":{"actions_variables":"read"}}]`).Tokens()[0].Permissions
		if !model.Holds(New(), held, New().Permission("variables:read")) {
			t.Errorf("%v should hold variables:read", held)
		}
	})
}

func TestRequestPaths(t *testing.T) {
	for fields, want := range map[string]string{
		`"url_path":"/api/v3/repos/Acme/Billing/pulls/7/merge/"`:                              "/repos/acme/billing/pulls/{pull_number}/merge 7",
		`"url_path":"/repositories/5/contents/a%2Fb/C.md","repo":"acme/billing"`:              "/repos/acme/billing/contents/{path...} a/b/C.md",
		`"url_path":"/repositories/5/pulls"`:                                                  "/repos/<repo#5>/pulls ",
		`"url_path":"/organizations/9/team/4/members","org":"acme"`:                           "/orgs/acme/teams/{team_slug}/members 4",
		`"url_path":"/user/12"`:                                                               "/users/{username} 12",
		`"url_path":"/repos/a/b/branches/release/1/protection"`:                               "/repos/a/b/branches/{branch...}/protection release/1",
		`"url_path":"/repos/a/b/issues/comments"`:                                             "/repos/a/b/issues/comments ",
		`"url_path":"/repos/a/b/collaborators/Dev-7"`:                                         "/repos/a/b/collaborators/{username} dev-7",
		`"url_path":"/repos/A/b/novel/123"`:                                                   "/repos/a/b/novel/{id} 123",
		`"route":"/repositories/:repository_id/contents/*","repo":"acme/billing"`:             "/repos/acme/billing/contents/{path...} ",
		`"route":"/repos/{owner}/{repo}/pulls/{pull_number}","repo":"acme/billing"`:           "/repos/acme/billing/pulls/{pull_number} ",
		`"route":"/organizations/:organization_id/repos","org":"acme","url_path":"/unknown/"`: "/orgs/acme/repos ",
	} {
		e := readClean(t, "a", `{"@timestamp":1796047500000,"action":"api.request","request_method":"GET","status_code":200,`+fields+"}").Events[0]
		if got := e.Call.Route + " " + e.Args; got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestExportsAndStreamAgree(t *testing.T) {
	stream := readClean(t, "a", `{"type":"request","@timestamp":1796047500000,"github_request_id":"x","body":"a prompt"}
{"@timestamp":1796047500000,"action":"repo.destroy","actor":"dev-7","org":"acme","repo":"acme/old","token_id":4711,"hashed_token":"K7gNU3sdo+OL0wNhqoVWhr3g6s1xYv72ol/pe/Unols="}`)
	export := readClean(t, "a", "action,actor,org,repo,created_at,token_id,hashed_token,data.team\n"+
		"repo.destroy,dev-7,acme,acme/old,1796047500000,4711,2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b,\n")
	if stream.Ignored != 1 || fmt.Sprint(stream.Events) != fmt.Sprint(export.Events) || export.Events[0].Call.Method != http.MethodDelete {
		t.Errorf("the stream gives %+v\nthe export %+v", stream.Events, export.Events)
	}
}

func TestAdministratorsTokenIsNotTheSubject(t *testing.T) {
	events := readClean(t, "a", `{"@timestamp":1796047500000,"action":"personal_access_token.access_revoked","org":"acme","actor":"admin","token_id":1,`+
		`"user":"dev-7","user_programmatic_access_id":2,"user_programmatic_access_name":"deps"}`).Events
	if call, revoked := events[0], events[1]; call.Actor.ID != "1" || call.Actor.Name != "" || revoked.Call.Kind != model.KindRevoked || revoked.Actor.ID != "2" || !revoked.Call.Flags.Has(model.OrgOnly) {
		t.Errorf("got %+v", events)
	}
}

func TestEveryEndpointIsFoundByItsOwnPath(t *testing.T) {
	checked := 0
	for line := range strings.Lines(endpointTable) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if cells[0] != "E" || cells[3] == "" {
			continue
		}
		at := New().Locate(cells[1], route.Clean(placeholders.ReplaceAllString(cells[2], "/x9")))
		got := New().Needs(&model.Call{Method: cells[1], Route: at.Route}).Permissions
		if want := slices.DeleteFunc(strings.Fields(cells[3]), func(p string) bool { return p == "workflows:write" }); !slices.Equal(got, want) {
			t.Errorf("%s %s needs %v, want %v", cells[1], cells[2], got, want)
		}
		checked++
	}
	if checked != 974 {
		t.Errorf("the table has %d endpoints with permissions", checked)
	}
}

func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"/repositories/1/git/refs/heads%2F..%2Fx", "/repos/A/b/branches/**", "/organizations/1/team/2", "/repos/<x/y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		New().Locate("GET", route.CleanPattern(path))
		at := New().Locate("GET", route.Clean(path))
		if filled := route.Fill(at.Route, at.Args); !strings.HasPrefix(filled, "/") || strings.ContainsAny(filled, "{\x00") {
			t.Fatalf("%q is located at %+v", path, at)
		}
	})
}
