package gitlab

import (
	"slices"
	"strings"
	"sync"

	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

const (
	actionClone = "git.clone"
	actionPush  = "git.push"
	// actionTokenUsed is the one audit event that names the token which made a call.
	actionTokenUsed = "personal_access_token_used_from_unseen_ip"
)

// Action implements model.Provider. The server sees a clone, a fetch and a pull as the same request.
func (provider) Action(name string) string {
	if name = strings.ToLower(name); name == "git.fetch" || name == "git.pull" {
		return actionClone
	}
	return name
}

// exception is a set of endpoints that differ from the rule: read_api for a read, and api for anything else.
type exception struct {
	write bool
	paths []route.Pattern
	need  model.Need
}

// exceptions are tried in order.
var exceptions = sync.OnceValue(func() []exception {
	reads := func(need model.Need, paths ...string) exception {
		e := exception{need: need}
		for _, path := range paths {
			e.paths = append(e.paths, route.Parse(apiRoot+path))
		}
		return e
	}
	writes := func(need model.Need, paths ...string) exception {
		e := reads(need, paths...)
		e.write = true
		return e
	}
	takes := func(scope string) model.Need { return model.Need{Permissions: []string{scope}} }
	return []exception{
		reads(model.Need{Free: true}, "/personal_access_tokens/self", "/personal_access_tokens/self/associations"),
		reads(takes(scopeReadRepository), "/projects/*/repository/files/**"),
		reads(takes(scopeReadAPI), "/users/*/projects", "/users/*/contributed_projects", "/users/*/starred_projects"),
		reads(takes(scopeReadUser), "/user/**", "/users/**", "/events", "/version", "/metadata"),
		reads(takes(scopeServicePing), "/usage_data/service_ping"),
		reads(takes(scopeReadAPI), "/runners/all"),
		reads(model.Need{Permissions: []string{scopeReadAPI}, Also: []string{scopeManageRunner}}, "/runners/*/**"),
		reads(model.Need{Permissions: []string{scopeReadAPI}, Secret: true},
			"/*/*/variables/**", "/projects/*/pipelines/*/variables", "/projects/*/triggers/**",
			"/projects/*/secure_files/*/download", "/projects/*/terraform/state/**"),

		writes(model.Need{Free: true}, "/personal_access_tokens/self"),
		writes(takes(scopeSelfRotate), "/personal_access_tokens/self/rotate", "/*/*/access_tokens/self/rotate"),
		writes(takes(scopeCreateRunner), "/user/runners"),
		writes(takes(scopeManageRunner), "/runners/*/**"),
		writes(takes(scopeAIFeatures), "/code_suggestions/**", "/chat/**"),
		writes(model.Need{Permissions: []string{scopeAPI}, WritesBranch: true},
			"/projects/*/repository/files/**", "/projects/*/repository/commits", "/projects/*/repository/branches",
			"/projects/*/repository/commits/*/cherry_pick", "/projects/*/repository/commits/*/revert", "/projects/*/repository/submodules/*"),
		writes(model.Need{Permissions: []string{scopeAPI}, Merges: true},
			"/projects/*/merge_requests/*/merge", "/projects/*/merge_trains/merge_requests/*"),
	}
})

// Needs implements model.Provider.
func (provider) Needs(call *model.Call) model.Need {
	switch {
	case call.Action == actionClone:
		return model.Need{Permissions: []string{scopeReadRepository}}
	case call.Action == actionPush:
		return model.Need{Permissions: []string{scopeWriteRepository}, Write: true, WritesBranch: true}
	case call.Action == actionTokenUsed:
		return model.Need{Free: true}
	case !strings.HasPrefix(call.Route, apiRoot):
		return model.Need{}
	}
	write, path := !neutral.IsRead(call.Method), route.Parse(call.Route)
	for _, e := range exceptions() {
		if e.write == write && slices.ContainsFunc(e.paths, func(p route.Pattern) bool { return p.Covers(path) }) {
			need := e.need
			need.Permissions, need.Also, need.Write = slices.Clone(need.Permissions), slices.Clone(need.Also), write
			return need
		}
	}
	if write {
		return model.Need{Permissions: []string{scopeAPI}, Write: true}
	}
	return model.Need{Permissions: []string{scopeReadAPI}}
}

// Neighbours implements model.Provider: what else the call's scope opens on its project or group.
func (p provider) Neighbours(call *model.Call) []model.CallPattern {
	path := route.Parse(call.Route)
	if len(path) < 4 || resourceKind(path[2:]) == "" {
		return p.Provider.Neighbours(call)
	}
	near := []model.CallPattern{{Method: "*", Path: "/variables/**"}}
	if !neutral.IsRead(call.Method) {
		near = append(near,
			model.CallPattern{Method: "DELETE"},
			model.CallPattern{Method: "POST", Path: "/access_tokens"},
			model.CallPattern{Method: "POST", Path: "/members"},
			model.CallPattern{Method: "POST", Path: "/hooks"},
			model.CallPattern{Method: "DELETE", Path: "/protected_branches/{name}"})
		if path[2] == "projects" {
			near = append(near, model.CallPattern{Method: "PUT", Path: "/merge_requests/{merge_request_iid}/merge"})
		}
	}
	near = slices.DeleteFunc(near, func(n model.CallPattern) bool {
		return route.Glob(n.Method, call.Method) && route.Parse(n.Path).Overlaps(path[4:])
	})
	resource := path[3]
	if _, number, unnamed := strings.Cut(resource, "#"); unnamed {
		resource = strings.TrimSuffix(number, ">")
	}
	for i := range near {
		near[i].Path = apiRoot + "/" + path[2] + "/" + resource + near[i].Path
	}
	return near
}
