package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Cause is how access was taken away.
type Cause string

// Causes.
const (
	Revoked       Cause = "revoked"
	Rotated       Cause = "rotated"
	OwnerDisabled Cause = "owner disabled"
	// Unlisted: it is no longer in the inventory, and nothing says when or why.
	Unlisted Cause = "no longer listed"
)

// Revocation is one attempt to take access away, and what came of it.
type Revocation struct {
	Provider model.Provider
	// Credential is nil where a session or a principal is revoked and the calls name no credential.
	Credential *Credential
	Principal  string
	// Session or IssuedBefore, if set, limits it to some of the credential's sessions, and Org to one organisation.
	Session      string
	IssuedBefore time.Time
	Org          string
	Cause        Cause
	// At is when it happened or, if Bounded, a time by which it had. It is zero if nothing dates it.
	At      time.Time
	Bounded bool
	// Until is when access was given back.
	Until time.Time
	// Refused: the attempt itself failed. Superseded: a later one succeeded.
	Refused, Superseded bool
	Evidence            model.Evidence

	// Succeeded, Authenticated and Turned are the calls after the grace: those that worked, those refused only for
	// lack of permission, and those that failed to authenticate.
	Succeeded, Authenticated, Turned []*Use
	// StillListed is a row that shows the credential live afterwards, and Confirmed what shows it dead.
	StillListed *Version
	Confirmed   *model.Evidence

	// Untied: calls that give only a token's hash, and may be its own, succeeded afterwards.
	Untied bool

	cutoff time.Time
	// namesake is known only by a hash, and had the credential's owner and name while that lived.
	namesake *Credential
	// sessions are those that an IssuedBefore revocation is known to cover.
	sessions map[string]bool
	survived bool
	// shown: all that dates it is a call turned away for it, which is then no call in flight.
	shown bool
	// maybeSession: no other input knows the id that it revokes, which a gateway may log as a session: a JWT's jti.
	maybeSession bool
}

// Standing reports whether it succeeded and was not undone.
func (r *Revocation) Standing() bool { return !r.Refused && r.Until.IsZero() }

// OfSessions reports whether it is about sessions and leaves the credential itself alone.
func (r *Revocation) OfSessions() bool { return r.Session != "" || !r.IssuedBefore.IsZero() }

// Whole reports whether the credential should no longer authenticate anywhere.
func (r *Revocation) Whole() bool {
	return r.Org == "" && r.Cause != OwnerDisabled && r.IssuedBefore.IsZero()
}

func (r *Revocation) dated() bool { return !r.Refused && !r.At.IsZero() && r.Cause != Unlisted }

// Covers reports whether a call came while the revocation should have stopped it.
func (r *Revocation) Covers(u *Use) bool {
	return u.First.After(r.cutoff) && (r.Until.IsZero() || u.First.Before(r.Until)) && (r.Org == "" || strings.EqualFold(r.Org, u.Call.Org))
}

func (a *Access) newRevocation(r Revocation) *Revocation {
	r.cutoff = r.At.Add(a.Thresholds.Grace(r.Provider))
	if a.Revocations = append(a.Revocations, &r); !r.IssuedBefore.IsZero() {
		r.sessions = map[string]bool{}
	}
	if r.Credential != nil {
		r.Credential.Revocations = append(r.Credential.Revocations, &r)
	}
	return &r
}

func orgOnly(u *Use) string {
	if u.Call.Flags.Has(model.OrgOnly) {
		return u.Call.Org
	}
	return ""
}

func fromEvent(u *Use, cause Cause) Revocation {
	if u.Call.Flags.Has(model.Rotation) {
		cause = Rotated
	}
	r := Revocation{
		Provider: u.Provider, Credential: u.Credential, Principal: u.Actor.Principal, Session: u.Session, IssuedBefore: u.Detail.IssuedBefore,
		Org: orgOnly(u), Cause: cause, At: u.First, Refused: !u.Succeeded(), Evidence: u.Evidence(string(cause)),
	}
	if r.Refused {
		r.Evidence.What = "the revocation failed"
	}
	return r
}

// findRevocations reads revocations at any age from events and inventories, and settles each credential's state.
func (a *Access) findRevocations() {
	for _, u := range a.lifecycle {
		if u.Call.Kind == model.KindRevoked && u.Credential == nil && u.Session != "" {
			a.newRevocation(fromEvent(u, Revoked))
		}
	}
	for _, c := range a.Credentials {
		c.revocationsFromEvents()
		c.revocationFromRefusal()
		c.revocationFromInventory()
		c.settleState()
	}
	a.tieRevocations()
	a.findDisabledOwners()
}

func (c *Credential) revocationsFromEvents() {
	for _, u := range c.Events {
		switch org := orgOnly(u); {
		case u.Call.Kind == model.KindRevoked && u.Call.Outcome == model.NotFound && !u.Refused() && !c.Known() && c.LoggedUse == nil:
			// There was nothing to revoke, and nothing says otherwise.
		case u.Call.Kind == model.KindRevoked:
			fresh, repeat := fromEvent(u, Revoked), false
			for _, r := range c.Revocations {
				same := r.Session == fresh.Session && r.IssuedBefore.Equal(fresh.IssuedBefore)
				repeat = repeat || same && r.Standing() && (r.Org == "" || r.Org == org)
				r.Superseded = r.Superseded || same && r.Refused && !fresh.Refused
			}
			if !repeat {
				fresh.maybeSession = c.Listed == nil && len(c.Uses) == 0 && c.ID != "" && !c.access.Knows(c.Ref.Provider)
				c.access.newRevocation(fresh)
			}
		case u.Succeeded() && (u.Call.Kind == model.KindRestored || u.Call.Kind == model.KindIssued):
			for _, r := range c.Revocations {
				lifts := !r.OfSessions() || r.Session == "" && u.Call.Kind == model.KindRestored
				if r.Standing() && lifts && u.First.After(r.At) && (org == "" || strings.EqualFold(r.Org, org)) {
					r.Until = u.First
				}
			}
		}
	}
	// An inventory can show the approval that let it back in, where the logs do not.
	for _, t := range c.tracks {
		for _, r := range c.Revocations {
			if v := t.latest(); r.Standing() && r.Org != "" && v.Approved.After(r.At) && (t.org == "" || strings.EqualFold(t.org, r.Org)) {
				r.Until = v.Approved
			}
		}
	}
}

// revocationFromRefusal dates a revocation that no event records by the first call that was turned away for it.
func (c *Credential) revocationFromRefusal() {
	reason := c.Provider.Traits().RevokedError
	if reason == "" || c.everywhere() {
		return
	}
	uses := slices.Concat(c.earlier, c.Uses)
	i := slices.IndexFunc(uses, func(u *Use) bool { return u.Call.Error == reason })
	// An inventory that was sooner to show it dates it better.
	if i < 0 || c.State == model.Revoked && c.Listed.From.Taken.Precision != model.Modified && c.Listed.From.Taken.Latest().Before(uses[i].First) {
		return
	}
	for _, earlier := range c.Revocations {
		earlier.Superseded = earlier.Refused
	}
	evidence := uses[i].Evidence("it was turned away as revoked")
	c.access.newRevocation(Revocation{
		Provider: c.Provider, Credential: c, Cause: Revoked, At: uses[i].First, Bounded: true, Evidence: evidence, Confirmed: &evidence, shown: true,
	})
}

// everywhere reports whether standing revocations cover all the organisations that it is known in.
func (c *Credential) everywhere() bool {
	var orgs []string
	for _, r := range c.Revocations {
		if r.Standing() && !r.OfSessions() && r.Cause != OwnerDisabled {
			if r.Org == "" {
				return true
			}
			orgs = append(orgs, r.Org)
		}
	}
	known := slices.Clone(c.Orgs)
	for _, u := range c.Uses {
		if len(c.Orgs) == 0 && u.Succeeded() && u.Call.Org != "" && !u.OpenToAll() {
			known = append(known, u.Call.Org)
		}
	}
	return len(orgs) > 0 && !slices.ContainsFunc(known, func(org string) bool { return !containsFold(orgs, org) && !Unnamed(org) })
}

func (c *Credential) revocationFromInventory() {
	a, v := c.access, c.Listed
	if c.State != model.Revoked && c.State != model.Gone {
		return
	}
	r := Revocation{Provider: c.Provider, Credential: c, Cause: Revoked, At: v.RevokedAt, Evidence: v.Evidence("listed as revoked")}
	taken := v.From.Taken
	if v.State != model.Revoked {
		s := c.goneIn("")
		if c.LoggedUse != nil && c.LoggedUse.Succeeded() && !c.LoggedUse.OpenToAll() && c.LoggedUse.Last.After(s.Taken.Latest()) && !c.everywhere() {
			c.State = model.Live
			a.gap(c.Ref.Provider, "a token that a later inventory leaves out was used after it, so it is taken as live: check that the export is whole", c.Title())
			return
		}
		if expires := c.Expires.At; !expires.IsZero() && !expires.After(s.Taken.Latest()) {
			return
		}
		r.Cause, r.Evidence, taken = Unlisted, s.Evidence("no longer listed"), s.Taken
	}
	for _, earlier := range c.Revocations {
		earlier.Superseded = earlier.Superseded || earlier.Refused && !earlier.OfSessions() && (r.At.After(earlier.At) || taken.Latest().After(earlier.At))
	}
	if r.Bounded = r.At.IsZero(); r.Bounded && taken.Precision != model.Modified {
		r.At = taken.Latest()
	}
	// An event that gave it back outranks a row that is not provably later, and one that revoked it says when.
	stands := latest(latest(v.Until.Taken.Time, taken.Time).Add(-c.Provider.Traits().CacheTime), v.RevokedAt)
	if i := slices.IndexFunc(c.Events, func(u *Use) bool {
		return u.Call.Kind == model.KindRestored && u.Succeeded() && u.First.After(stands)
	}); i >= 0 {
		if c.State, r.Until = model.Live, c.Events[i].First; r.Until.Before(r.At) {
			return
		}
	}
	known := slices.ContainsFunc(c.Revocations, func(e *Revocation) bool {
		return !e.Refused && !e.OfSessions() && e.Until.Equal(r.Until) && (r.Bounded || e.At.Sub(r.At) < time.Minute)
	})
	if !known {
		r.Confirmed = &r.Evidence
		a.newRevocation(r)
	}
}

// goneIn returns the latest snapshot that first left the credential out of a listing for the organisation.
func (c *Credential) goneIn(org string) (last *Snapshot) {
	for _, t := range c.tracks {
		if t.gone != nil && (org == "" || t.org == "" || strings.EqualFold(t.org, org)) && (last == nil || t.gone.Taken.Time.After(last.Taken.Time)) {
			last = t.gone
		}
	}
	return last
}

func (c *Credential) settleState() {
	switch expires := c.Expires.At; {
	case c.State == model.Revoked:
	case slices.ContainsFunc(c.Revocations, func(r *Revocation) bool { return r.Cause != Unlisted }) && c.everywhere():
		c.State = model.Revoked
	case !expires.IsZero() && !expires.After(c.access.AsOf):
		c.State = model.Expired
	}
}

// findDisabledOwners makes a revocation for each credential of a disabled principal, and one for its calls that
// name no credential.
func (a *Access) findDisabledOwners() {
	type person struct{ provider, name string }
	spells := map[person][]*Revocation{}
	var order []person
	for _, u := range a.lifecycle {
		who, org := person{u.Actor.Provider, strings.ToLower(u.Actor.Principal)}, orgOnly(u)
		standing := func(r *Revocation) bool {
			return r.Until.IsZero() && (r.Org == "" || org == "" || strings.EqualFold(r.Org, org))
		}
		switch {
		case !u.Succeeded():
		case u.Call.Kind == model.KindDisabled && !slices.ContainsFunc(spells[who], func(r *Revocation) bool { return standing(r) && (org != "" || r.Org == "") }):
			if spells[who] == nil {
				order = append(order, who)
			}
			spells[who] = append(spells[who], new(fromEvent(u, OwnerDisabled)))
		case u.Call.Kind == model.KindEnabled:
			for _, r := range filter(spells[who], standing) {
				r.Until = u.First
			}
		}
	}
	if len(order) == 0 {
		return
	}
	held := map[person][]*Credential{}
	add := func(who person, c *Credential) {
		if list := held[who]; spells[who] != nil && !slices.Contains(list, c) {
			held[who] = append(list, c)
		}
	}
	for _, c := range a.Credentials {
		add(person{c.Ref.Provider, strings.ToLower(c.Owner)}, c)
	}
	for _, u := range a.Uses {
		// Side effects with no token, such as those of the removal itself, are not the principal's calls.
		if u.Credential != nil || u.Call.Log != model.LogAudit {
			add(person{u.Actor.Provider, strings.ToLower(u.Actor.Principal)}, u.Credential)
		}
	}
	for _, who := range order {
		for _, spell := range spells[who] {
			for _, c := range held[who] {
				a.disable(*spell, c)
			}
		}
	}
}

func (a *Access) disable(r Revocation, c *Credential) {
	if c != nil && r.Org != "" && (len(c.Orgs) > 0 || c.holder().org != "") && !containsFold(c.Orgs, r.Org) && c.holder().org != r.Org {
		return
	}
	r.Credential = c
	if made := a.newRevocation(r); c != nil && made.Standing() && strings.EqualFold(c.Owner, r.Principal) {
		c.OwnerDisabled = cmp.Or(c.OwnerDisabled, made)
	}
}
