package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Credential is all that is known of one token, key, installation or role.
type Credential struct {
	model.Ref
	Provider    model.Provider
	Name, Owner string
	Bot         bool
	// Orgs are those in which an inventory lists it.
	Orgs []string
	// Permissions and Resources are nil when unknown.
	Permissions, Resources []string
	// Limited: it reaches chosen resources only, even if they are not known.
	Limited           bool
	Created, Approved time.Time
	Expires           model.Moment
	State             model.State
	// Ambiguous: some events may be its or another's, so silence proves nothing about it.
	Ambiguous bool
	// Borrows: no inventory lists it, and its grants are judged on another credential of its owner.
	Borrows bool

	// Listed is its latest inventory row, or nil if it is known from logs alone.
	Listed *Version
	// ListedUse is its last use by the inventories, as of ListedUseAt; LoggedUse is its last in the logs.
	ListedUse   model.Moment
	ListedUseAt time.Time
	LoggedUse   *Use
	// FirstSeen is the earliest that any input shows it.
	FirstSeen time.Time

	// Uses are its calls in the window, and Events its lifecycle at any age.
	Uses, Events []*Use
	Parent       *Credential
	Children     []*Credential
	Revocations  []*Revocation
	// OwnerDisabled is the standing removal of its owner, if any.
	OwnerDisabled *Revocation
	// AfterExpiry are its successful calls after it expired.
	AfterExpiry []*Use

	// Tasks are the registers that name it. Unjudged: one of them is broken, so none can judge it.
	Tasks    []*Task
	Unjudged bool

	Additions []*Addition
	Idleness  Idleness
	Grants    []*Grant
	// Unmapped counts its successful calls that no permission is known for.
	Unmapped int64

	access   *Access
	aliases  map[string]bool
	rows     []*row
	tracks   []*track
	earlier  []*Use
	parentID string
	pool     *pool
	// untied are the permissions exercised under hashes that may be its own.
	untied []string
	// unlogged: the request logs are another instance's.
	unlogged bool
	// blindUntil is the day before which the request logs may hold its calls without naming it.
	blindUntil time.Time
	// lastCall is the last time that a log shows it authenticating, whatever came of the call.
	lastCall time.Time
	// loggedOrg is the organisation of its first logged call, or of its issuing.
	loggedOrg string
	issued    *Use
	// loggedScopes is the latest call that showed its scopes.
	loggedScopes *Use
}

// Since is when it got its access, or the zero time if that is not known.
func (c *Credential) Since() time.Time {
	if c.Approved.After(c.Created) {
		return c.Approved
	}
	return c.Created
}

// Born is when it was made, or failing that approved.
func (c *Credential) Born() time.Time { return cmp.Or(c.Created, c.Approved) }

// Live reports whether it is neither revoked, expired nor gone.
func (c *Credential) Live() bool { return c.State == model.Live }

// Known reports whether an inventory or an issuing event vouches for it. One seen only in calls may be long dead.
func (c *Credential) Known() bool { return c.Listed != nil || c.issued != nil }

// Bound reports whether registers name it and can judge it.
func (c *Credential) Bound() bool { return len(c.Tasks) > 0 && !c.Unjudged }

// Title names it in a sentence.
func (c *Credential) Title() string {
	if c.Name == "" || c.Name == c.Label() {
		return c.Label()
	}
	return c.Name + " (" + c.Label() + ")"
}

// LastUsed is the later of the inventories' and the logs' word.
func (c *Credential) LastUsed() model.Moment {
	if c.LoggedUse != nil && c.LoggedUse.Last.After(c.ListedUse.At) {
		return model.At(c.LoggedUse.Last)
	}
	return c.ListedUse
}

// TaskNames lists the tasks that it is bound to.
func (c *Credential) TaskNames() []string {
	var list []string
	for _, t := range c.Tasks {
		list = append(list, t.Task)
	}
	return model.Set(list)
}

// Team is the owner that its registers name.
func (c *Credential) Team() string {
	for _, t := range c.Tasks {
		if t.Owner != "" {
			return t.Owner
		}
	}
	return ""
}

// Source points at where its present grants are shown.
func (c *Credential) Source() []model.Evidence {
	switch {
	case c.Listed != nil:
		return []model.Evidence{c.Listed.Evidence("its latest inventory row")}
	case c.loggedScopes != nil:
		return []model.Evidence{c.loggedScopes.LastEvidence("a call that shows its scopes")}
	case c.issued != nil:
		return []model.Evidence{c.issued.Evidence("it was issued")}
	}
	return nil
}

// observe takes in one group of its events. They come in order of time within calls and within lifecycle events.
func (c *Credential) observe(u *Use) {
	if c.FirstSeen.IsZero() || u.First.Before(c.FirstSeen) {
		c.FirstSeen = u.First
	}
	c.Name = cmp.Or(c.Name, u.Actor.Name)
	if u.Call.Kind != model.KindCall {
		c.Events = append(c.Events, u)
		if u.Call.Kind == model.KindIssued && c.issued == nil && u.Succeeded() {
			c.issued, c.Created, c.Owner = u, cmp.Or(c.Created, u.First), cmp.Or(c.Owner, u.Actor.Principal)
			c.loggedOrg = cmp.Or(c.loggedOrg, u.Call.Org)
			if !c.Expires.Known && !u.Detail.ExpiresAt.IsZero() {
				c.Expires = model.At(u.Detail.ExpiresAt)
			}
		}
		return
	}
	if u.Call.Flags.Has(model.Continued) && u.Call.Operation != "" {
		return
	}
	c.loggedOrg = cmp.Or(c.loggedOrg, u.Call.Org)
	if c.Owner == "" || Unnamed(c.Owner) && u.Actor.Principal != "" {
		c.Owner = u.Actor.Principal
	}
	if u.First.Before(c.access.From) {
		c.earlier = append(c.earlier, u)
	} else {
		c.Uses = append(c.Uses, u)
	}
	if u.Call.Outcome != model.Unauthenticated && (u.Call.Log != model.LogAudit || !u.Call.Flags.Has(model.Indirect)) {
		c.lastCall = latest(c.lastCall, u.Last)
	}
	if !u.Refused() && (c.LoggedUse == nil || u.Last.After(c.LoggedUse.Last)) {
		c.LoggedUse = u
	}
	// With no inventory, the scopes that a token presented are the best word on its grants.
	if c.Listed == nil && u.Actor.Scopes != "" && u.Call.Operation == "" && (c.loggedScopes == nil || u.Last.After(c.loggedScopes.Last)) {
		c.loggedScopes, c.Permissions = u, model.Set(strings.Fields(u.Actor.Scopes))
	}
}

// machineOwned reports whether its owner has a name that the provider gives to machine accounts.
func (c *Credential) machineOwned() bool {
	pattern := c.Provider.Traits().Machines
	return pattern != nil && pattern.MatchString(c.Owner)
}

// family is the key under which credentials replace each other by rotation.
func (c *Credential) family() string {
	if c.Name == "" {
		return ""
	}
	return strings.Join([]string{c.Ref.Provider, c.Instance, c.GeneralType(), c.holder().org, strings.ToLower(c.Owner), c.Name}, "\x00")
}

func (a *Access) families() map[string][]*Credential {
	families := map[string][]*Credential{}
	for _, c := range a.Credentials {
		if key := c.family(); key != "" && c.Known() {
			families[key] = append(families[key], c)
		}
	}
	for _, members := range families {
		slices.SortStableFunc(members, func(x, y *Credential) int {
			return cmp.Or(x.Born(), x.FirstSeen).Compare(cmp.Or(y.Born(), y.FirstSeen))
		})
	}
	return families
}
