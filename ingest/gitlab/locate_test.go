package gitlab_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopedrift/scopedrift/ingest/gitlab"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

var provider = gitlab.New()

func TestLocate(t *testing.T) {
	for _, c := range []struct{ path, route, args, resource string }{
		{"/api/v4/projects/42/merge_requests/7/notes/9", "/projects/<project#42>/merge_requests/{merge_request_iid}/notes/{note_id}", "7 9", "<project#42>"},
		{"/api/v4/projects/Acme%2fApp/issues", "/projects/acme%2Fapp/issues", "", "acme/app"},
		{"/gitlab/api/v4/groups/Acme%2FWeb/members/3", "/groups/acme%2Fweb/members/{user_id}", "3", "acme/web"},
		{"/groups/7", "/groups/<group#7>", "", "<group#7>"},
		{"/api/v4/projects/1/repository/files/Src%2Fpackage.json", "/projects/<project#1>/repository/files/{file_path}", "Src%2Fpackage.json", "<project#1>"},
		{"/api/v4/projects/1/repository/branches/007", "/projects/<project#1>/repository/branches/{branch}", "007", "<project#1>"},
		{"/api/v4/projects/1/packages/generic/api/v4/a.json", "/projects/<project#1>/packages/generic/{path...}", "api/v4/a.json", "<project#1>"},
		{"/api/v4/projects/1/jobs/5/artifacts/out/a.json", "/projects/<project#1>/jobs/{job_id}/artifacts/{path...}", "5 out/a.json", "<project#1>"},
		{"/api/v4/projects/import", "/projects/import", "", ""},
		{"/api/v4/projects/user/5", "/projects/user/{id}", "5", ""},
		{"/api/v4/projects.json", "/projects", "", ""},
		{"/api/v4", "", "", ""},
	} {
		want := model.Location{Route: "/api/v4" + c.route, Args: strings.ReplaceAll(c.args, " ", route.Separator), Resource: c.resource}
		if got := provider.Locate("GET", route.Clean(c.path)); got != want {
			t.Errorf("%s: got %q, want %q", c.path, got, want)
		}
	}
}

func filled(path string) route.Pattern {
	at := provider.Locate("", path)
	return route.Parse(route.Fill(at.Route, at.Args))
}

func matches(pattern, path string) bool {
	return filled(route.CleanPattern(pattern)).Covers(filled(route.Clean(path)))
}

func TestNoSpellingSlipsPastAPattern(t *testing.T) {
	for _, pattern := range []string{
		"/api/v4/projects/acme%2Fapp/merge_requests/{iid}/merge", "/projects/ACME%2fapp/merge_requests/7/merge",
		"https://gitlab.example/api/v4/projects/acme%2Fapp/**", "/projects/acme/app/merge_requests/*/merge",
		"/projects/:id/merge_requests/:merge_request_iid/merge", "/api/:version/projects/{id}/merge_requests/*/merge",
		"/projects/acme%2F*/merge_requests/**", "/projects/acme/*/merge_requests/**", "/projects/acme/**", "/projects/**/merge", "/api/**", "/**",
	} {
		for _, path := range []string{
			"/api/v4/projects/acme%2Fapp/merge_requests/7/merge", "/api/v4/projects/Acme%2f%41pp/merge_requests/007/merge/",
			"/api/v4//projects/acme%2Fapp/issues/../merge_requests/7/%6Derge.json?sha=1",
		} {
			if !matches(pattern, path) {
				t.Errorf("%s should match %s", pattern, path)
			}
		}
	}
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"/projects/42", "/api/v4/projects/0042", true},
		{"/projects/acme/web/app", "/api/v4/projects/acme%2Fweb%2Fapp", true},
		{"/projects/1/**/package.json", "/api/v4/projects/1/repository/files/package.json", true},
		{"/projects/1/packages/generic/*/1.0/a.json", "/api/v4/projects/1/packages/generic/tool/1.0/a.json", true},
		{"/projects/1/packages/**", "/api/v4/projects/1/packages/generic/tool/1.0/a.json", true},
		{"/projects/1/repository/files/docs%2F*", "/api/v4/projects/1/repository/files/docs%2Fa%2Emd", true},
		{"/projects/42/**", "/api/v4/projects/421/issues", false},
		{"/projects/42/**", "/api/v4/groups/42/issues", false},
		{"/projects/acme/**", "/api/v4/projects/acme-labs%2Fapp", false},
		{"/projects/acme%2Fapp/**", "/api/v4/projects/acme%2Fapp2/issues", false},
		{"/projects/1/repository/branches/main", "/api/v4/projects/1/repository/branches/Main", false},
		{"/projects/1/repository/files/package", "/api/v4/projects/1/repository/files/package.json", false},
	} {
		if got := matches(c.pattern, c.path); got != c.want {
			t.Errorf("%s against %s: got %v", c.pattern, c.path, got)
		}
	}
}

func TestAPathMatchesItselfAndItsRoute(t *testing.T) {
	words := rapid.SampledFrom([]string{
		"42", "007", "acme%2FApp", "acme", "repository", "files", "branches", "packages", "generic", "jobs", "artifacts", "uploads",
		"a.json", "5.json", "merge_requests", "variables", "self", "import", "0a1b2c3d4e", "%7B", "é",
	})
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.SampledFrom([]string{"/projects/", "/groups/", "/users/"}).Draw(t, "root") + strings.Join(rapid.SliceOfN(words, 0, 7).Draw(t, "rest"), "/")
		at := provider.Locate("GET", route.Clean("/api/v4"+path))
		if !matches(path, "/api/v4"+path) || !route.Parse(at.Route).Covers(route.Parse(route.Fill(at.Route, at.Args))) {
			t.Fatalf("%s is located at %q", path, at)
		}
		if strings.Contains(route.Fill(at.Route, at.Args), "{") {
			t.Fatalf("%q has a placeholder with no value", at)
		}
	})
}

func TestResource(t *testing.T) {
	for name, want := range map[string]string{
		"Acme/App": "acme/app", "acme%2Fapp": "acme/app", "/acme/*": "acme/*", "42": "<project#42>", "7/*": "<group#7>/*", "*": "*",
	} {
		if got := provider.Resource(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func callOf(text string) *model.Call {
	method, path, ok := strings.Cut(text, " ")
	if !ok {
		return &model.Call{Action: provider.Action(text)}
	}
	return &model.Call{Method: method, Route: provider.Locate(method, route.CleanPattern(path)).Route}
}

func TestNeeds(t *testing.T) {
	for call, want := range map[string]string{
		"GET /projects/1/issues":                      "read_api",
		"HEAD /projects/1/repository/files/a":         "read_repository",
		"GET /projects/1/repository/files/**":         "read_repository",
		"GET /projects/1/repository/**":               "read_api",
		"GET /user":                                   "read_user",
		"GET /users/3/projects":                       "read_api",
		"GET /runners/4/jobs":                         "read_api also:manage_runner",
		"GET /groups/1/variables/KEY":                 "read_api secret",
		"GET /personal_access_tokens/self":            "free",
		"GET /personal_access_tokens/5":               "read_api",
		"DELETE /personal_access_tokens/self":         "free write",
		"POST /projects/1/access_tokens/self/rotate":  "self_rotate write",
		"POST /projects/1/access_tokens/5/rotate":     "api write",
		"POST /user/runners":                          "create_runner write",
		"PUT /projects/1/repository/files/a":          "api write branch",
		"PUT /projects/1/merge_requests/{iid}/merge":  "api write merges",
		"POST /projects/1/merge_requests/{iid}/notes": "api write",
		"* /projects/1/**":                            "api write",
		"POST /api/graphql":                           "",
		"Git.Fetch":                                   "read_repository",
		"git.push":                                    "write_repository write branch",
	} {
		need := provider.Needs(callOf(call))
		got := need.Permissions
		for _, scope := range need.Also {
			got = append(got, "also:"+scope)
		}
		for i, set := range []bool{need.Free, need.Write, need.Secret, need.WritesBranch, need.Merges} {
			if set {
				got = append(got, []string{"free", "write", "secret", "branch", "merges"}[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", call, got, want)
		}
	}
}

func TestScopes(t *testing.T) {
	for pair, want := range map[string]bool{
		"api read_api": true, "api self_rotate": true, "api write_repository": true, "read_api read_repository": true,
		"write_virtual_registry read_virtual_registry": true, "read_job read_job": true,
		"read_api api": false, "api sudo": false, "api admin_mode": false, "api k8s_proxy": false, "api delete_project": false,
		"write_registry read_registry": false, "write_repository read_api": false, "read_api write_repository": false,
	} {
		if grant, permission, _ := strings.Cut(pair, " "); provider.Includes(grant, permission) != want {
			t.Errorf("Includes(%s) should be %v", pair, want)
		}
	}
	for _, c := range [][3]string{
		{"api", "read_api", "read_api"}, {"api", "read_repository read_user", "read_api"}, {"api", "api read_api", "api"},
		{"api", "read_user self_rotate", "read_api self_rotate"}, {"api", "create_runner", "create_runner"},
		{"read_api", "read_repository", "read_api"}, {"read_user", "read_user", "read_user"},
		{"manage_runner", "", "manage_runner"}, {"write_repository", "read_repository", "read_repository"},
	} {
		if got := strings.Join(provider.Reduce(c[0], strings.Fields(c[1])), " "); got != c[2] {
			t.Errorf("Reduce(%s, %s) = %s, want %s", c[0], c[1], got, c[2])
		}
	}
	for scope, hidden := range map[string]bool{
		"api": false, "read_api": false, "read_user": false, "read_repository": true, "write_repository": true,
		"read_registry": true, "self_rotate": true, "sudo": true, "mcp": true, "read_job": true,
	} {
		if (provider.Grant(scope).Hidden != "") != hidden {
			t.Errorf("%s: hidden should be %v", scope, hidden)
		}
	}
}

func TestNeighboursLeaveTheCallItselfAllowed(t *testing.T) {
	const merge = "PUT /api/v4/projects/42/merge_requests/{merge_request_iid}/merge"
	for call, wantMerge := range map[string]bool{
		"POST /projects/42/merge_requests": true, "PUT /projects/42/merge_requests/1/merge": false,
		"DELETE /projects/42": true, "GET /projects/42/variables": false,
	} {
		near := provider.Neighbours(callOf(call))
		method, path, _ := strings.Cut(call, " ")
		for _, n := range near {
			if route.Glob(n.Method, method) && matches(n.Path, path) {
				t.Errorf("%s would forbid %s", n, call)
			}
		}
		if slices.ContainsFunc(near, func(n model.CallPattern) bool { return n.String() == merge }) != wantMerge {
			t.Errorf("%s: got %v", call, near)
		}
	}
}
