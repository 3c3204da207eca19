package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// resolver turns references into credentials. Ids and hashes merge them; names never do.
type resolver struct {
	byID, byAlias map[[2]string][]*Credential
	// instance is each provider's only instance, or "" where it has several.
	instance map[string]string
	// hashed gives, for a provider and a hash, the reference that showed an id beside it.
	hashed map[[2]string]model.Ref
}

// hint helps to choose among credentials that share an id or an alias.
type hint struct {
	org, owner string
	at         time.Time
	// listed: the reference is an inventory's row, which is another credential if its id differs.
	listed bool
	// change: the event is about a credential that already existed.
	change bool
}

func newResolver(pages []model.StoredPage, tokens []model.StoredToken, uses []*Use) resolver {
	r := resolver{
		byID: map[[2]string][]*Credential{}, byAlias: map[[2]string][]*Credential{},
		instance: map[string]string{}, hashed: map[[2]string]model.Ref{},
	}
	note := func(ref model.Ref) {
		if sole, seen := r.instance[ref.Provider]; ref.Instance != "" && !seen {
			r.instance[ref.Provider] = ref.Instance
		} else if ref.Instance != "" && sole != ref.Instance {
			r.instance[ref.Provider] = ""
		}
		if ref.ID != "" && strings.HasPrefix(ref.Alias, model.HashAlias) {
			r.hashed[[2]string{ref.Provider, ref.Alias}] = ref
		}
	}
	for _, page := range pages {
		note(model.Ref{Provider: page.Listing.Provider, Instance: page.Listing.Instance})
	}
	for _, u := range uses {
		note(u.Actor.Ref)
	}
	for i := range tokens {
		note(tokens[i].Token.Ref)
	}
	return r
}

func (r *resolver) complete(ref model.Ref) model.Ref {
	if ref.ID == "" {
		if known, ok := r.hashed[[2]string{ref.Provider, ref.Alias}]; ok {
			ref.ID, ref.Type = known.ID, cmp.Or(known.Type, ref.Type)
		}
	}
	ref.Instance = cmp.Or(ref.Instance, r.instance[ref.Provider])
	return ref
}

// compatible: a provider's own type and a general one never conflict, since people fill in the general ones.
func compatible(a, b model.Ref) bool {
	return (a.Instance == b.Instance || a.Instance == "" || b.Instance == "") &&
		(a.Type == b.Type || a.Type == "" || b.Type == "" || strings.Contains(a.Type, "/") != strings.Contains(b.Type, "/"))
}

func filter[T any](list []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// find returns the credential that a reference names. If it could be any of several, it returns those instead.
func (r *resolver) find(ref model.Ref, h hint) (*Credential, []*Credential) {
	ref = r.complete(ref)
	candidates := r.byID[[2]string{ref.Provider, ref.ID}]
	if len(candidates) == 1 && compatible(ref, candidates[0].Ref) {
		return candidates[0], nil
	}
	candidates = filter(candidates, func(c *Credential) bool { return compatible(ref, c.Ref) })
	for alias := range strings.SplitSeq(ref.Alias, model.Or) {
		if len(candidates) > 0 {
			break
		}
		hash := strings.HasPrefix(alias, model.HashAlias)
		candidates = filter(r.byAlias[[2]string{ref.Provider, alias}], func(c *Credential) bool {
			return (hash || compatible(ref, c.Ref) && (!h.change || !c.Since().After(h.at))) && (!h.listed || ref.ID == "" || c.ID == "")
		})
	}
	for _, fits := range []func(*Credential) bool{
		func(c *Credential) bool { return c.Type == ref.Type },
		func(c *Credential) bool { return c.GeneralType() == ref.GeneralType() },
		func(c *Credential) bool { return slices.Contains(r.byAlias[[2]string{ref.Provider, ref.Alias}], c) },
		func(c *Credential) bool { return containsFold(c.Orgs, h.org) },
		func(c *Credential) bool { return strings.EqualFold(c.Owner, h.owner) },
	} {
		if len(candidates) < 2 {
			break
		}
		if narrowed := filter(candidates, fits); len(narrowed) > 0 {
			candidates = narrowed
		}
	}
	// Credentials that followed each other under one name: the one that was current.
	if len(candidates) > 1 && !h.at.IsZero() && !slices.ContainsFunc(candidates, func(c *Credential) bool { return c.ID == ref.ID }) {
		slices.SortStableFunc(candidates, func(a, b *Credential) int { return a.Since().Compare(b.Since()) })
		next := slices.IndexFunc(candidates, func(c *Credential) bool { return c.Since().After(h.at) })
		if next < 0 {
			next = len(candidates)
		}
		return candidates[max(next-1, 0)], nil
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	return nil, candidates
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}

func (r *resolver) index(c *Credential, aliases ...string) {
	for _, list := range aliases {
		for alias := range strings.SplitSeq(list, model.Or) {
			if key := [2]string{c.Ref.Provider, alias}; alias != "" && !c.aliases[alias] {
				if c.aliases == nil {
					c.aliases = map[string]bool{}
				}
				c.aliases[alias], r.byAlias[key] = true, append(r.byAlias[key], c)
			}
		}
	}
}

// credential finds or makes the credential for a reference, and lets it fill in what is not yet known of it.
func (a *Access) credential(ref model.Ref, h hint) *Credential {
	if !ref.Named() {
		return nil
	}
	r := &a.resolver
	c, several := r.find(ref, h)
	ref = r.complete(ref)
	if c == nil {
		for _, other := range several {
			other.Ambiguous = true
		}
		if c = a.unplaced[ref.Key()]; c == nil {
			c = &Credential{Ref: model.Ref{Provider: ref.Provider, Alias: ref.Alias}, Provider: a.Providers.Provider(ref.Provider), State: model.Live, access: a}
			a.Credentials = append(a.Credentials, c)
		}
		if len(several) > 0 {
			// It stays out of the index, where it would take the others' events.
			c.Ref, a.unplaced[ref.Key()] = ref, c
			return c
		}
		r.index(c, ref.Alias)
	}
	if c.ID == "" && ref.ID != "" {
		key := [2]string{ref.Provider, ref.ID}
		c.ID, r.byID[key] = ref.ID, append(r.byID[key], c)
	}
	if c.Type == "" || !strings.Contains(c.Type, "/") && strings.Contains(ref.Type, "/") {
		c.Type = ref.Type
	}
	if c.Instance = cmp.Or(c.Instance, ref.Instance); h.listed || strings.HasPrefix(ref.Alias, model.HashAlias) {
		r.index(c, ref.Alias)
	}
	return c
}

// vagueness orders references so that the fullest make the credentials, and the others join them.
func vagueness(ref model.Ref) (rank int) {
	for _, missing := range [...]bool{ref.ID == "", ref.Type == "", !strings.Contains(ref.Type, "/"), ref.Instance == ""} {
		if rank *= 2; missing {
			rank++
		}
	}
	return rank
}

// identify makes the credentials, and hands each its inventory rows, calls and lifecycle events.
func (a *Access) identify(rows []*row) {
	a.unplaced = map[string]*Credential{}
	slices.SortStableFunc(rows, func(x, y *row) int { return vagueness(x.Ref) - vagueness(y.Ref) })
	for _, r := range rows {
		if r.Supplement == "" {
			c := a.credential(r.Ref, hint{org: r.Org, owner: r.Owner, listed: true})
			a.resolver.index(c, r.Aliases...)
			c.rows = append(c.rows, r)
		}
	}
	a.attachSupplements(rows)
	a.readInventories()

	var byVagueness [16][]*Use
	for _, u := range slices.Concat(a.earlier, a.Uses) {
		rank := vagueness(u.Actor.Ref)
		byVagueness[rank] = append(byVagueness[rank], u)
	}
	for _, u := range slices.Concat(byVagueness[:]...) {
		u.Credential = a.credential(u.Actor.Ref, hint{org: u.Call.Org, owner: u.Actor.Principal, at: u.Last})
	}
	for _, u := range a.lifecycle {
		u.Credential = a.credential(u.Actor.Ref, hint{org: u.Call.Org, owner: u.Actor.Principal, at: u.First, change: u.Call.Kind != model.KindIssued})
	}
	for _, u := range a.allUses() {
		if u.Credential != nil {
			u.Credential.observe(u)
		}
	}
	a.linkParents()
	slices.SortFunc(a.Credentials, func(x, y *Credential) int {
		return cmp.Or(strings.Compare(x.Ref.Provider, y.Ref.Provider), strings.Compare(x.Label(), y.Label()), strings.Compare(x.Type, y.Type), strings.Compare(x.Instance, y.Instance))
	})
	for _, c := range a.Credentials {
		c.Bot = c.Bot || c.machineOwned()
	}
	a.poolHolders()
	a.findUnlogged()
	a.findBlindLogs()
}

func (a *Access) attachSupplements(rows []*row) {
	lost := map[string]bool{}
	called := map[[2]string]string{}
	for _, u := range slices.Concat(a.earlier, a.Uses) {
		if key := [2]string{u.Actor.Provider, u.Actor.ID}; u.Provider.Traits().OwnerGrants && called[key] == "" {
			called[key] = u.Call.Org
		}
	}
	orgs := map[[2]string][]string{}
	for _, r := range filter(rows, func(r *row) bool { return r.Supplement != "" }) {
		for _, alias := range r.Aliases {
			orgs[[2]string{r.Provider, alias}] = model.Set(append(orgs[[2]string{r.Provider, alias}], r.Org))
		}
	}
	// Names repeat across organisations. A credential of unknown organisation takes a row only if no other could be meant.
	belongs := func(c *Credential, r *row, alias string) bool {
		home := called[[2]string{c.Ref.Provider, c.ID}]
		for _, own := range c.rows {
			if own.Supplement == "" && own.Org != "" {
				home = own.Org
			}
		}
		return r.Org == "" || strings.EqualFold(home, r.Org) || home == "" && len(orgs[[2]string{r.Provider, alias}]) == 1
	}
	for _, r := range rows {
		if r.Supplement == "" {
			continue
		}
		var found []*Credential
		for _, alias := range r.Aliases {
			for _, c := range a.resolver.byAlias[[2]string{r.Provider, alias}] {
				if !slices.Contains(found, c) && belongs(c, r, alias) {
					found = append(found, c)
				}
			}
		}
		if r.Supplement == model.ForOne && len(found) != 1 {
			if path := r.pages[0].Path; !lost[path] {
				lost[path] = true
				a.gap(r.Provider, "a list was not used, since its path does not name exactly one listed token: put the token's id in the file's name", path)
			}
			continue
		}
		for _, c := range found {
			c.rows = append(c.rows, r)
		}
	}
}
