package analyze

import (
	"regexp"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// names maps a provider and a model.ByID spelling to the name behind it.
type names map[[2]string]string

var byID = regexp.MustCompile(`<[\w-]+#[^<>/]+>`)

// Unnamed reports whether text still holds an id for which no input gave a name.
func Unnamed(text string) bool { return strings.Contains(text, "<") && byID.MatchString(text) }

func (n names) resolve(provider, text string) string { return n.replace(provider, text, false) }

// inPath keeps a name to one segment, except a repository's, whose two parts are segments of its path.
func (n names) inPath(provider, path string) string { return n.replace(provider, path, true) }

func (n names) replace(provider, text string, inPath bool) string {
	if !strings.Contains(text, "<") {
		return text
	}
	return byID.ReplaceAllStringFunc(text, func(id string) string {
		name, known := n[[2]string{provider, id}]
		switch {
		case !known:
			return id
		case inPath && !strings.HasPrefix(id, "<repo#"):
			return strings.ReplaceAll(name, "/", "%2F")
		}
		return name
	})
}

func (n names) resolveAll(provider string, list []string) {
	for i := range list {
		list[i] = n.resolve(provider, list[i])
	}
}

// learnNames gathers the names behind ids, a log's latest word last, and puts them in the ids' place.
func (a *Access) learnNames(known []model.Name, tokens []model.StoredToken) {
	for _, name := range known {
		a.names[[2]string{name.Provider, name.ID}] = name.Name
	}
	uses := a.allUses()
	for _, u := range uses {
		for _, pair := range [...][2]string{{u.Call.OrgID, u.Call.Org}, {u.Call.ResourceID, u.Call.Resource}} {
			if key := [2]string{u.Actor.Provider, pair[0]}; pair[0] != "" && pair[1] != "" && a.names[key] != pair[1] && !Unnamed(pair[1]) {
				a.names[key] = pair[1]
			}
		}
	}
	a.inferOrgs(tokens)
	for _, u := range uses {
		a.rename(u)
	}
	for i := range tokens {
		t := &tokens[i].Token
		t.Org, t.Owner = a.names.resolve(t.Provider, t.Org), a.names.resolve(t.Provider, t.Owner)
		a.names.resolveAll(t.Provider, t.Resources)
	}
}

func (a *Access) rename(u *Use) {
	provider, c := u.Actor.Provider, u.Call
	c.Org, c.Resource, c.Route = a.names.resolve(provider, c.Org), a.names.resolve(provider, c.Resource), a.names.inPath(provider, c.Route)
	u.Actor.Principal = a.names.resolve(provider, u.Actor.Principal)
	a.names.resolveAll(provider, u.Detail.Resources)
}

// inferOrgs names an organisation that an inventory gives only by number, where the logs give no numbers: it is
// the one that its tokens call, or else the only one in the logs.
func (a *Access) inferOrgs(tokens []model.StoredToken) {
	unnamed := map[[2]string][2]string{}
	for i := range tokens {
		t := &tokens[i].Token
		if org := [2]string{t.Provider, t.Org}; Unnamed(t.Org) && a.names[org] == "" {
			unnamed[[2]string{t.Provider, t.ID}] = org
		}
	}
	if len(unnamed) == 0 {
		return
	}
	called, logged := map[[2]string]map[string]bool{}, map[[2]string]map[string]bool{}
	add := func(sets map[[2]string]map[string]bool, key [2]string, org string) {
		if sets[key] == nil {
			sets[key] = map[string]bool{}
		}
		sets[key][org] = true
	}
	for _, u := range a.allUses() {
		if u.Call.Org == "" || u.Call.OrgID != "" {
			continue
		}
		add(logged, [2]string{u.Actor.Provider}, u.Call.Org)
		if org, ok := unnamed[[2]string{u.Actor.Provider, u.Actor.ID}]; ok && u.Succeeded() && !u.Call.Flags.Has(model.Public) {
			add(called, org, u.Call.Org)
		}
	}
	ids := map[[2]string]map[string]bool{}
	for _, org := range unnamed {
		add(ids, [2]string{org[0]}, org[1])
	}
	for _, org := range unnamed {
		candidates := called[org]
		if len(candidates) == 0 && len(ids[[2]string{org[0]}]) == 1 {
			candidates = logged[[2]string{org[0]}]
		}
		for name := range candidates {
			if len(candidates) == 1 {
				a.names[org] = name
			}
		}
	}
}
