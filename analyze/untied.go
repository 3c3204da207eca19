package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Some events give only a token's hash, and some inventories only its id. Until an input shows both, the events may
// be those of any listed token of the same owner and type.

func (c *Credential) hashed() bool {
	for alias := range c.aliases {
		if strings.HasPrefix(alias, model.HashAlias) {
			return true
		}
	}
	return false
}

func (c *Credential) onlyHashed() bool {
	return c.ID == "" && c.Listed == nil && c.Owner != "" && c.hashed()
}

// tieRevocations holds the revocations of credentials whose hash is unknown against their owners' hashes.
func (a *Access) tieRevocations() {
	hashes := map[[2]string][]*Credential{}
	for _, c := range filter(a.Credentials, (*Credential).onlyHashed) {
		key := [2]string{c.Ref.Provider, strings.ToLower(c.Owner)}
		hashes[key] = append(hashes[key], c)
	}
	for _, r := range a.Revocations {
		c := r.Credential
		if c == nil || c.hashed() || !r.dated() || r.OfSessions() {
			continue
		}
		for _, other := range hashes[[2]string{c.Ref.Provider, strings.ToLower(cmp.Or(c.Owner, r.Principal))}] {
			switch {
			case !compatible(c.Ref, other.Ref) || other.FirstSeen.Before(c.Created) || other.Name != "" && c.Name != "" && other.Name != c.Name:
			case other.Name != "" && other.Name == c.Name && other.FirstSeen.Before(r.At):
				if r.namesake == nil || other.FirstSeen.After(r.namesake.FirstSeen) {
					r.namesake = other // Regenerating a token gives it a new hash.
				}
			case slices.ContainsFunc(other.Uses, func(u *Use) bool { return u.Succeeded() && !u.OpenToAll() && u.Last.After(r.cutoff) }):
				r.Untied = true
			}
		}
	}
}

// findUntied tells each listed credential whose hash is unknown which permissions such events exercised.
func (a *Access) findUntied() {
	type key struct{ provider, owner, kind, org string }
	exercised := map[key][]string{}
	for _, c := range a.Credentials {
		if !c.onlyHashed() {
			continue
		}
		for _, u := range filter(c.Uses, func(u *Use) bool { return u.Exercised() && !u.OpenToAll() }) {
			for _, org := range []string{strings.ToLower(u.Call.Org), ""} {
				k := key{c.Ref.Provider, strings.ToLower(c.Owner), c.Type, org}
				exercised[k] = model.Set(append(exercised[k], u.Permissions()...))
			}
		}
	}
	for _, c := range a.Credentials {
		if len(exercised) == 0 || c.Listed == nil || c.hashed() || c.ListedUse.Never() {
			continue
		}
		orgs := c.Orgs
		if len(orgs) == 0 {
			orgs = []string{""}
		}
		for _, org := range orgs {
			typed := key{c.Ref.Provider, strings.ToLower(c.Owner), c.Type, strings.ToLower(org)}
			c.untied = model.Set(slices.Concat(c.untied, exercised[typed], exercised[key{typed.provider, typed.owner, "", typed.org}]))
		}
	}
}

// UntiedAdvice is the gap of a credential whose calls may be hidden among those of a hash.
const UntiedAdvice = "its owner's events that give only a token's hash may be its own: add an inventory that gives hashes"

// Untied says why calls that need one of the permissions may have been made unseen, or returns "".
func (c *Credential) Untied(permissions []string) string {
	if slices.ContainsFunc(permissions, func(p string) bool { return slices.Contains(c.untied, p) }) {
		return UntiedAdvice
	}
	return ""
}
