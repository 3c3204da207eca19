// Package github reads GitHub's audit log and token inventories, and knows its endpoints and permissions.
package github

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

const name = "github"

// Formats are GitHub's logs and inventories.
func Formats() []ingest.Format {
	return []ingest.Format{auditFormat, patFormat, authorizationFormat, installationFormat, deployKeyFormat, enterpriseFormat, repositoryFormat}
}

type provider struct{ neutral.Provider }

// New returns the GitHub provider.
func New() model.Provider { return provider{} }

// appAccount matches the login under which an app acts.
var appAccount = regexp.MustCompile(`\[bot\]$`)

// Traits implements model.Provider.
func (provider) Traits() model.Traits {
	return model.Traits{
		Name: name, Title: "GitHub", Grace: time.Minute, NotFoundRefuses: true, Machines: appAccount,
		LogAdvice:       `turn on "API Request Events" for the enterprise's audit log stream and add its files (the REST API and exports leave these events out)`,
		InventoryAdvice: "add the organisation's token list or the enterprise's credential export",
		ReachAdvice:     "add the token's repository list, or replace a classic token with a fine-grained one",
	}
}

// Action implements model.Provider.
func (provider) Action(action string) string { return strings.ToLower(action) }

// Resource implements model.Provider. GitHub's names are case-blind.
func (provider) Resource(resource string) string { return strings.ToLower(resource) }

// free are the endpoints that any valid credential may call.
var free = []string{
	"GET /", "GET /rate_limit", "GET /meta", "GET /versions", "GET /zen", "GET /octocat", "GET /emojis", "GET /user", "GET /users/{username}",
	"GET /app", "GET /installation/repositories", "DELETE /installation/token", "GET /licenses", "GET /licenses/{license}",
	"GET /gitignore/templates", "GET /gitignore/templates/{name}", "POST /markdown/raw",
}

const repoRoot = "/repos/{owner}/{repo}"

var (
	branchWrites = []string{"/contents/{path...}", "/git/refs", "/git/refs/{ref...}"}
	merges       = []string{"/pulls/{pull_number}/merge", "/pulls/{pull_number}/merge-async", "/merges"}
)

// Needs implements model.Provider.
func (provider) Needs(call *model.Call) model.Need {
	if call.Route == "" {
		return actionNeeds(call.Action)
	}
	need := endpointNeeds(call)
	need.OnOrg = strings.HasPrefix(call.Route, "/orgs/")
	return need
}

func endpointNeeds(call *model.Call) model.Need {
	var m match
	write := !neutral.IsRead(call.Method)
	if !m.lookup(call.Method, namedRoot(call.Route, "", "")) {
		return model.Need{Write: write}
	}
	// workflows is needed beside contents only when a workflow file changes, which the log does not show.
	need := model.Need{Permissions: slices.DeleteFunc(slices.Clone(m.permissions), func(p string) bool { return p == "workflows:write" })}
	// Some POSTs only read, and some GETs need write access without changing anything.
	need.Write = write && (len(need.Permissions) == 0 || !strings.HasSuffix(need.Permissions[0], ":read") || len(need.Permissions) > 1)
	// GitHub's data does not tell "all of" from "any of". Its only "all of" sets pair administration with another.
	need.All = len(need.Permissions) > 1 && slices.Contains(need.Permissions, "administration:write")
	need.Free = slices.Contains(free, m.method+" "+m.path)
	need.Secret = slices.Contains(need.Permissions, "secret_scanning_alerts:read")
	rest := strings.TrimPrefix(m.path, repoRoot)
	need.WritesBranch, need.Merges = write && slices.Contains(branchWrites, rest), write && slices.Contains(merges, rest)
	if m.method == "DELETE" && m.path == repoRoot {
		need.Also = []string{"delete_repo"}
	}
	return need
}

func actionNeeds(action string) model.Need {
	switch action {
	case "git.clone", "git.fetch":
		return model.Need{Permissions: []string{"contents:read"}}
	case "git.push":
		return model.Need{Permissions: []string{"contents:write"}, Write: true, WritesBranch: true}
	}
	return model.Need{Write: true}
}

// Neighbours implements model.Provider.
func (p provider) Neighbours(call *model.Call) []model.CallPattern {
	need, root := p.Needs(call), "/repos/"+call.Resource
	if !strings.Contains(call.Resource, "/") {
		if call.Resource == "" {
			return nil
		}
		root = "/orgs/" + call.Resource
		return []model.CallPattern{{Method: "DELETE", Path: root}, {Method: "PUT", Path: root + "/memberships/{username}"}}
	}
	var near []model.CallPattern
	add := func(permission string, calls ...string) {
		if permission != "" && !slices.Contains(need.Permissions, permission) {
			return
		}
		for _, c := range calls {
			method, rest, _ := strings.Cut(c, " ")
			near = append(near, model.CallPattern{Method: method, Path: root + rest})
		}
	}
	add("", "DELETE ")
	add("contents:read", "PUT /contents/**")
	add("contents:write", "PUT /pulls/{pull_number}/merge", "PUT /contents/.github/workflows/**", "DELETE /git/refs/**")
	add("pull_requests:write", "PUT /pulls/{pull_number}/merge", "POST /pulls/{pull_number}/reviews")
	add("issues:write", "DELETE /issues/comments/{comment_id}")
	add("actions:write", "DELETE /actions/runs/**", "PUT /actions/secrets/{secret_name}")
	add("deployments:write", "DELETE /deployments/{deployment_id}", "PUT /environments/{environment_name}")
	add("administration:write", "POST /transfer", "PUT /collaborators/{username}", "POST /keys", "DELETE /branches/{branch}/protection/**")
	return near
}
