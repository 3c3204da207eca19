package gitlab_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	gen "github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/ingest/gitlab"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

var (
	noon  = time.Date(2026, 11, 20, 12, 0, 0, 0, time.UTC)
	admin = gen.User{ID: 1, Username: "root"}
	dev   = gen.User{ID: 7, Username: "dev-7"}
)

func read[T string | []byte](t *testing.T, data T) *ingesttest.Result {
	t.Helper()
	return ingesttest.Read(t, "input", []byte(data), gitlab.Formats(), provider)
}

// brief is an event's kind, subject and outcome.
func brief(e model.Event) string {
	subject := e.Actor.Principal
	if e.Actor.Named() {
		subject = e.Actor.Type + ":" + e.Actor.ID
	}
	if e.Call.Flags.Has(model.Rotation) {
		subject += " by rotation"
	}
	return fmt.Sprint(e.Call.Kind, " ", subject, " ", e.Call.Outcome)
}

func TestRequest(t *testing.T) {
	r := read(t, gen.Lines(gen.Request{
		Start: noon, Duration: 90500 * time.Millisecond, Method: "POST", Path: "/projects/42/merge_requests/7/notes", Status: 201,
		User: dev, TokenID: 12, Project: "Acme/App", CorrelationID: "c1", UserAgent: model.ProbeAgent + "run1",
		Params: []gen.Param{{Key: "ref", Value: "main"}, {Key: "branch", Value: "[FILTERED]"}, {Key: "title", Value: "not asked for"}},
	}))
	want := []model.Event{{
		Time: noon, ID: "c1", Args: "7", Digest: r.Events[0].Digest, Detail: model.Detail{Params: map[string][]string{"ref": {"main"}}},
		Actor: model.Actor{Ref: model.Ref{Provider: "gitlab", Type: "pat", ID: "12"}, Principal: "dev-7"},
		Call: model.Call{
			Log: model.LogRequests, Method: "POST", Route: "/api/v4/projects/<project#42>/merge_requests/{merge_request_iid}/notes",
			Resource: "acme/app", ResourceID: "<project#42>", Outcome: model.OK, Status: 201, Probe: "run1",
		},
	}}
	if diff := cmp.Diff(want, r.Events); diff != "" || r.Format != "gitlab-api-log" {
		t.Error(r.Format, diff)
	}
	if want := []model.Name{{Provider: "gitlab", ID: "<user#7>", Name: "dev-7"}}; !slices.Equal(r.Names, want) {
		t.Errorf("names: %v", r.Names)
	}
}

func TestOutcomeIsTheTokens(t *testing.T) {
	for _, c := range []struct {
		request gen.Request
		want    string
	}{
		{gen.Request{TokenID: 12, OAuth: true}, "call oauth:12 ok"},
		{gen.Request{TokenID: 12, Rejected: gen.TokenRevoked}, "call pat:12 unauthenticated"},
		{gen.Request{TokenID: 12, Rejected: gen.TokenExpired, OAuth: true}, "call oauth:12 unauthenticated"},
		{gen.Request{TokenID: 12, Rejected: gen.TokenRevoked, Status: 200}, "call pat:12 unauthenticated"},
		{gen.Request{TokenID: 12, Rejected: gen.InsufficientScope}, "call pat:12 denied"},
		{gen.Request{TokenID: 12, Rejected: gen.InsufficientScope, Status: 200}, "call pat:12 ok"},
		{gen.Request{TokenID: 12, Status: 401}, "call pat:12 denied"},
		{gen.Request{TokenID: 12, Status: 404}, "call pat:12 not_found"},
		{gen.Request{TokenID: 12, Status: 500}, "call pat:12 error"},
		{gen.Request{Status: 401}, "call dev-7 unauthenticated"},
		{gen.Request{}, "call dev-7 ok"},
	} {
		c.request.Start, c.request.Path, c.request.User = noon, "/projects", dev
		e := read(t, gen.Lines(c.request)).Events[0]
		if brief(e) != c.want || (e.Detail.SourceIP == "192.0.2.10") != (e.Call.Outcome == model.Unauthenticated) {
			t.Errorf("%+v: got %s from %q, want %s", c.request, brief(e), e.Detail.SourceIP, c.want)
		}
	}
}

func TestCallsThatChangeATokenOrAUser(t *testing.T) {
	for _, c := range []struct {
		call   string
		status int
		want   string
	}{
		{"DELETE /personal_access_tokens/self", 204, "revoked pat:12 ok"},
		{"DELETE /personal_access_tokens/30", 204, "revoked pat:30 ok"},
		{"DELETE /projects/acme%2Fapp/access_tokens/030.json", 204, "revoked pat:30 ok"},
		{"DELETE /groups/5/manage/resource_access_tokens/30", 204, "revoked pat:30 ok"},
		{"DELETE /users/7/impersonation_tokens/30", 204, "revoked pat:30 ok"},
		{"POST /personal_access_tokens/self/rotate", 200, "revoked pat:12 by rotation ok"},
		{"POST /groups/5/service_accounts/9/personal_access_tokens/30/rotate", 200, "revoked pat:30 by rotation ok"},
		{"DELETE /personal_access_tokens/30", 400, "revoked pat:30 error"},
		{"POST /users/7/block", 201, "disabled <user#7> ok"},
		{"DELETE /users/7", 204, "disabled <user#7> ok"},
		{"POST /users/7/unblock", 201, "enabled <user#7> ok"},
		{"DELETE /personal_access_tokens/30", 403, ""},
		{"DELETE /personal_access_tokens/30", 302, ""},
		{"POST /personal_access_tokens/30/rotate", 400, ""},
		{"GET /personal_access_tokens/30", 200, ""},
		{"POST /users/7/block", 403, ""},
		{"POST /users/7/personal_access_tokens", 201, ""},
		{"DELETE /users/7/keys/30", 204, ""},
		{"DELETE /projects/1/deploy_tokens/30", 204, ""},
		{"DELETE /projects/1/repository/branches/access_tokens%2F30", 204, ""},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		r := read(t, gen.Lines(gen.Request{Start: noon, Duration: time.Second, Method: method, Path: path, Status: c.status, User: admin, TokenID: 12}))
		got := ""
		if len(r.Events) == 2 {
			got = brief(r.Events[1])
			if !r.Events[1].Time.Equal(noon.Add(time.Second)) || !r.Events[0].Time.Equal(noon) {
				t.Errorf("%s: the call must start before the change that it makes", c.call)
			}
		}
		if got != c.want || r.Events[0].Call.Kind != model.KindCall {
			t.Errorf("%s %d: got %q, want %q", c.call, c.status, got, c.want)
		}
	}
}

const lineStart = `{"time":"2026-11-20T12:00:00.000Z","severity":"INFO","duration_s":0.1,"status":200,"method":"GET",`

func TestMixedStream(t *testing.T) {
	const auth = `{"severity":"ERROR","time":"2026-11-20T12:00:00.000Z","message":"Rack_Attack","env":"blocklist","remote_ip":"192.0.2.1","request_method":"GET","path":"/api/v4/user"}` + "\n"
	if r := read(t, auth+auth); r.Format != "gitlab-auth-log" || r.Ignored != 2 || r.Status != model.Read {
		t.Errorf("%+v", r.Input)
	}
	r := read(t, auth+
		lineStart+`"path":"/api/v4/internal/allowed"}`+"\n"+
		lineStart+`"path":"/api/graphql","controller":"GraphqlController"}`+"\n"+
		lineStart+`"path":"/api/v4/user","subcomponent":"gitlab-workhorse"}`+"\n"+
		lineStart+`"path":"/api/v4/user","subcomponent":"api_json","token_type":"PersonalAccessToken","token_id":"12"}`+"\n"+
		string(gen.Lines(gen.Revoked(1, noon, admin, gen.Token{ID: 12, User: dev}))))
	if r.Ignored != 4 || r.Loaded != 2 || brief(r.Events[0]) != "call pat:12 ok" || brief(r.Events[1]) != "revoked pat:12 ok" {
		t.Errorf("%+v %v", r.Input, r.Events)
	}
}

func TestBadLinesCostOnlyThemselves(t *testing.T) {
	good := lineStart + `"path":"/api/v4/user"}` + "\n"
	for line, problem := range map[string]string{
		strings.Replace(good, "2026-11-20T12:00:00.000Z", "noon", 1):                         "input:2: time:",
		lineStart + `"path":"/api/v4/user","token_id":"x"}`:                                  "input:2: token_id does not hold",
		lineStart + `"path":"/api/v4/user","meta.auth_fail_token_id":"PersonalAccessToken"}`: "input:2: meta.auth_fail_token_id does not hold",
		lineStart + `"route":"/api/:version/user"}`:                                          "input:2: a request needs method and path",
		`{"message":"403 Forbidden"}`:                                                        "input:2: neither a line",
	} {
		if r := read(t, good+line+"\n"+good); r.Loaded != 2 || r.Rejected != 1 || !strings.HasPrefix(r.Problems[0], problem) {
			t.Errorf("%s: %+v", line, r.Input)
		}
	}
	r := read(t, strings.Replace(good, "0.1", "-5", 1))
	if r.Loaded != 1 || len(r.Problems) != 1 || !r.Events[0].Time.Equal(noon) {
		t.Errorf("a bad duration should cost only that field: %+v", r.Input)
	}
}

func TestAJobsProjectDoesNotNameTheOneAskedFor(t *testing.T) {
	c := read(t, lineStart+`"path":"/api/v4/projects/42/packages","meta.project":"acme/other","meta.job_id":5}`).Events[0].Call
	if c.Resource != "<project#42>" || c.ResourceID != "" {
		t.Errorf("%+v", c)
	}
}

func TestOnlyTheUploadCheckIsIndirect(t *testing.T) {
	for template, want := range map[string]bool{"/projects/:id/uploads/authorize": true, "/projects/:id/repository/files/:file_path": false} {
		path := strings.NewReplacer(":id", "1", ":file_path", "authorize").Replace(template)
		e := read(t, gen.Lines(gen.Request{Start: noon, Method: "POST", Path: path, Route: template, TokenID: 12})).Events[0]
		if e.Call.Flags.Has(model.Indirect) != want {
			t.Errorf("%s: indirect should be %v", path, want)
		}
	}
}

func TestOtherFormatsAreNotClaimed(t *testing.T) {
	for _, text := range []string{
		`{"time":"2026-11-20T12:00:00Z","provider":"gitlab","method":"GET","path":"/api/v4/user","status":200,"severity":"x","duration_s":1}`,
		`{"time":"2026-11-20T12:00:00Z","method":"GET","path":"/api/v4/user","status":200,"route":"default"}`,
		`{"provider":"gitlab","id":"1","scopes":["api"],"revoked":false,"active":true}`,
		"provider,id,scopes,revoked,active\ngitlab,1,api,false,true\n",
		`[{"id":1,"name":"deploy","username":"gitlab+deploy-token-1","revoked":false,"expired":false,"scopes":["read_repository"]}]`,
	} {
		if r := read(t, text); strings.HasPrefix(r.Format, "gitlab") {
			t.Errorf("%s claimed %s", r.Format, text)
		}
	}
}
