package analyze

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Grant is one permission of a credential: declared, granted and used side by side.
type Grant struct {
	model.Grant
	Permission string
	Use        model.UseVerdict
	// Why explains a verdict of too early or not observable.
	Why string
	// Lacking: more or newer logs would settle it.
	Lacking bool
	// ReduceTo is what would do instead of a grant that is used only in part.
	ReduceTo []string
	Calls    int64
	Last     *Use
	// Days counts the covered days since it was granted.
	Days       int
	Confidence model.Confidence
	Doubts     []string

	// Declared says what the credential's registers make of it, and Enough what they need in its place.
	Declared model.DeclaredVerdict
	Enough   []string
}

// Unused reports whether all or part of it is provably not used.
func (g *Grant) Unused() bool { return g.Use == model.Unused || g.Use == model.PartlyUsed }

// Permissions lists those that the calls exercised, or would have: by the log, else the provider, else the register.
func (u *Use) Permissions() []string {
	need := u.Need()
	if len(need.Permissions) > 0 || need.Free || u.Judgement == nil {
		if len(need.Also) > 0 {
			return slices.Concat(need.Permissions, need.Also)
		}
		return need.Permissions
	}
	var declared []string
	for _, call := range u.Judgement.Allowed {
		declared = append(declared, call.Permissions...)
	}
	return declared
}

func (u *Use) unmapped() bool {
	return u.Exercised() && u.Answerable() && len(u.Permissions()) == 0
}

// tally is how one credential's calls bear on one permission.
type tally struct {
	calls int64
	last  *Use
	// doubtful: some call that needs it ended in an error or unknown outcome.
	doubtful bool
}

// weigh settles staleness, growth and the use of each permission.
func (a *Access) weigh() {
	families := a.families()
	tallies := make([]map[string]*tally, len(a.Credentials))
	everUsed := map[string][]string{}
	seen := map[[2]string]bool{}
	a.settlePools()
	a.findUntied()
	reads := a.loggedReads()
	for i, c := range a.Credentials {
		c.weighIdleness(c.logsReads(reads))
		if c.Live() && c.Listed != nil {
			c.findAdditions(families[c.family()])
		}
		tallies[i] = c.tally(c.grantUses())
		for _, u := range slices.Concat(c.earlier, c.Uses) {
			for _, permission := range u.Permissions() {
				if key := [2]string{c.Ref.Provider, permission}; u.Exercised() && !seen[key] {
					seen[key], everUsed[key[0]] = true, append(everUsed[key[0]], permission)
				}
			}
		}
	}
	visible := map[[2]string]bool{}
	for i, c := range a.Credentials {
		c.allowForUnlogged(reads)
		c.weighGrants(tallies[i], func(grant string) bool {
			key := [2]string{c.Ref.Provider, grant}
			if _, known := visible[key]; !known {
				visible[key] = slices.ContainsFunc(everUsed[key[0]], func(permission string) bool { return c.Provider.Includes(grant, permission) })
			}
			return visible[key]
		})
	}
}

func (c *Credential) tally(uses []*Use) map[string]*tally {
	tallies := map[string]*tally{}
	c.Unmapped = 0
	for _, u := range uses {
		if u.Refused() || u.OpenToAll() {
			continue
		}
		permissions := u.Permissions()
		if len(permissions) == 0 && u.unmapped() {
			c.Unmapped += u.Count
		}
		for _, permission := range permissions {
			t := tallies[permission]
			if t == nil {
				t = &tally{}
				tallies[permission] = t
			}
			if !u.Exercised() {
				t.doubtful = true
				continue
			}
			if t.last == nil || u.Last.After(t.last.Last) {
				t.last = u
			}
			if u.Judgement == nil || !u.Judgement.Repeats {
				t.calls += u.Calls()
			}
		}
	}
	return tallies
}

func (c *Credential) weighGrants(tallies map[string]*tally, visible func(grant string) bool) {
	var needed, rare []string
	unsure := false
	for _, plan := range c.Plans() {
		for _, call := range plan.Allowed {
			needed, unsure = append(needed, call.Needed()...), unsure || !call.Need.Mapped() && len(call.Permissions) == 0
			if call.Declared.Rare {
				rare = append(rare, call.Needed()...)
			}
		}
	}
	exercised := model.Set(slices.Collect(maps.Keys(tallies)))
	for _, permission := range c.Permissions {
		g := &Grant{Grant: c.fullyLogged().Grant(permission), Permission: permission}
		includes := func(other string) bool { return c.Provider.Includes(permission, other) }
		c.weighUse(g, tallies, filter(exercised, includes), filter(rare, includes), visible)
		switch {
		case !c.Bound():
			g.Declared = model.NoRegister
		case g.Implied || model.Holds(c.Provider, needed, permission):
			g.Declared = model.IsDeclared
		case unsure:
			g.Declared = model.DeclaredUnknown
		default:
			g.Declared, g.Enough = model.Undeclared, model.Least(c.Provider, filter(needed, includes))
		}
		c.Grants = append(c.Grants, g)
	}
	// One that another grant includes costs nothing while that one is in use.
	for _, g := range c.Grants {
		if g.Unused() && slices.ContainsFunc(c.Grants, func(other *Grant) bool {
			return other.Use == model.Used && c.Provider.Includes(other.Permission, g.Permission)
		}) {
			g.Use = model.ImpliedUse
		}
	}
}

// GrantedAt is when the credential got a permission, or failing that the earliest that it is known to have existed.
func (c *Credential) GrantedAt(permission string) time.Time {
	if d := c.Added(permission, ""); d != nil {
		return latest(d.Since, c.Since())
	}
	return cmp.Or(c.Since(), c.FirstSeen)
}

func (c *Credential) weighUse(g *Grant, tallies map[string]*tally, exercised, rare []string, visible func(string) bool) {
	var used []string
	for _, permission := range exercised {
		if t := tallies[permission]; t.last != nil {
			if used, g.Calls = append(used, permission), g.Calls+t.calls; g.Last == nil || t.last.Last.After(g.Last.Last) {
				g.Last = t.last
			}
		}
	}
	needsAll := func(permissions []string) bool {
		return len(permissions) > 0 && slices.Contains(c.fullyLogged().Reduce(g.Permission, permissions), g.Permission)
	}
	seen := c.Observe(c.GrantedAt(g.Permission))
	g.Days = seen.Days
	wanted := model.Set(slices.Concat(exercised, rare))
	switch {
	case needsAll(used) || g.Hidden != "" && len(used) > 0:
		g.Use = model.Used
	case g.Implied:
		g.Use = model.ImpliedUse
	case g.Hidden != "":
		g.Use, g.Why = model.NotObservable, g.Hidden
	case needsAll(slices.Concat(used, rare)):
		g.Use = model.RareUse
	case seen.NoLog:
		g.Use, g.Why, g.Lacking = model.NotObservable, seen.Lacking, true
	case seen.Lacking != "":
		g.Use, g.Why, g.Lacking = model.TooEarly, seen.Lacking, true
	case needsAll(wanted) || len(used) == 0 && len(exercised) > 0:
		g.Use, g.Why, g.Lacking = model.TooEarly, "the calls that need it ended in errors or unknown outcomes: log each call's outcome", true
	case slices.ContainsFunc(c.untied, func(p string) bool { return c.Provider.Includes(g.Permission, p) && !model.Holds(c.Provider, used, p) }):
		g.Use, g.Why, g.Lacking = model.TooEarly, UntiedAdvice, true
	case len(tallies) == 0 && c.Unmapped > 0 && !c.access.Knows(c.Ref.Provider):
		g.Use, g.Why, g.Lacking = model.NotObservable, "no call names a permission: add permission to the events, or to the calls of a register", true
	default:
		least := c.Provider.Reduce(g.Permission, wanted)
		if slices.Contains(least, g.Permission) {
			why := cmp.Or(c.Provider.Grant(g.Permission).Hidden, "the logs leave out the calls that need it: "+c.Provider.Traits().LogAdvice)
			g.Use, g.Why, g.Lacking = model.NotObservable, why, true
			return
		}
		if g.Use, g.ReduceTo = model.Unused, least; len(least) > 0 {
			g.Use = model.PartlyUsed
		}
		c.weighConfidence(g, seen, visible)
	}
}

func (c *Credential) weighConfidence(g *Grant, seen Observation, visible func(string) bool) {
	g.Confidence = model.Sure
	doubt := func(when bool, why string) {
		if when {
			g.Confidence, g.Doubts = g.Confidence.Lower(), append(g.Doubts, why)
		}
	}
	doubt(c.Unmapped > 0, "it also made GraphQL or unmapped calls")
	doubt(seen.Gaps, "the logs have gaps")
	// Providers update a token's last use only now and then, and never ahead of a call.
	listed, lag := c.ListedUse.At, cmp.Or(c.Provider.Traits().UseLag, model.Day)
	doubt(listed.After(c.access.From) && listed.Sub(c.lastCall) > lag && listed.Before(c.coverage().Last) && !c.mayBeStray(),
		"the inventory shows use that the logs do not")
	if g.Confidence == model.Sure && !visible(g.Permission) {
		g.Confidence = model.Likely
	}
}

// Knows reports whether a provider has a table of its calls.
func (a *Access) Knows(provider string) bool {
	return slices.ContainsFunc(a.Providers.Known(), func(p model.Provider) bool { return p.Traits().Name == provider })
}
