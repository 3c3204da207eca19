package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Side is where a caller stands towards a task or resource.
type Side uint8

// Sides.
const (
	// OwnerUnknown: nothing says whose the task is.
	OwnerUnknown Side = iota
	// Incomparable: the log does not say enough of the caller, or of the owner, to compare them.
	Incomparable
	// Anonymous: the log shows that the caller was not verified.
	Anonymous
	Inside
	Operator
	Across
	Own
)

// Touch is a group of calls on tasks, or on a tenant's resources, with their owner.
type Touch struct {
	*Use
	OwnerPrincipal, OwnerTenant string
	// Tasks counts the distinct tasks, of which Use.Task is the first. It is zero for a plain resource.
	Tasks int64
	Side  Side
}

// Reached names whom the caller reached into: the tenant or, where tenants do not tell them apart, the principal.
func (t *Touch) Reached() string {
	if t.OwnerTenant == "" || strings.EqualFold(t.OwnerTenant, t.Actor.Tenant) {
		return t.OwnerPrincipal
	}
	return t.OwnerTenant
}

// ByColleague reports whether the caller is known to be inside the boundary and not the owner.
func (t *Touch) ByColleague() bool {
	return t.Side == Inside && t.Actor.Principal != "" && t.OwnerPrincipal != ""
}

// MaybeByColleague reports whether the log leaves open that it was.
func (t *Touch) MaybeByColleague() bool {
	return t.Side == OwnerUnknown || t.Side == Incomparable || t.Side == Inside && !t.ByColleague()
}

// AgentKey is the form in which agents' names are compared: "Release Reviewer" is release-reviewer.
func AgentKey(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "-") }

// Policy returns an agent's policy, which is the default one if it has none.
func (a *Access) Policy(agent string) *model.Policy {
	if policy := a.policies[AgentKey(agent)]; policy != nil {
		return policy
	}
	return &model.Policy{Agent: agent}
}

func (a *Access) placeTouches(tasks *taskFacts) {
	a.placeAgents(tasks)
	// An event that says whose its resource is gets its touch below, and must not have two.
	a.Touches = slices.DeleteFunc(a.Touches, func(t *Touch) bool {
		stated := t.Call.ResourceTenant
		return t.Side == Own || stated != "" && t.Call.Kind == model.KindCall &&
			(t.Side == OwnerUnknown || strings.EqualFold(stated, t.OwnerTenant) && !strings.EqualFold(stated, t.Actor.Tenant))
	})
	for _, u := range a.Uses {
		if owner := u.Call.ResourceTenant; owner != "" && !strings.EqualFold(owner, u.Actor.Tenant) && u.Calls() > 0 {
			t := &Touch{Use: u, OwnerTenant: owner}
			t.Side, a.Touches = a.side(t), append(a.Touches, t)
		}
	}
}

// wrapTouch returns nil for the calls that a probe on record made.
func (a *Access) wrapTouch(stored *model.Touch) *Touch {
	u := &Use{Use: stored.Use, Provider: a.Providers.Provider(stored.Actor.Provider), shape: &shape{}}
	if u.Call.Probe != "" && a.probed(u) {
		return nil
	}
	if u.Actor.Named() {
		u.Credential, _ = a.resolver.find(u.Actor.Ref, hint{org: u.Call.Org, owner: u.Actor.Principal, at: u.Last})
	}
	t := &Touch{Use: u, OwnerPrincipal: stored.OwnerPrincipal, OwnerTenant: stored.OwnerTenant, Tasks: stored.Tasks}
	t.Side = a.side(t)
	return t
}

func (a *Access) wrapTouches(stored []model.Touch) []*Touch {
	var touches []*Touch
	for i := range stored {
		if t := a.wrapTouch(&stored[i]); t != nil {
			touches = append(touches, t)
		}
	}
	slices.SortFunc(touches, compareTouches)
	return touches
}

// compareTouches orders by time and then content, as sortUses does.
func compareTouches(x, y *Touch) int {
	if order := x.First.Compare(y.First); order != 0 {
		return order
	}
	rest := func(t *Touch) []string {
		return []string{t.content(), t.OwnerTenant, t.OwnerPrincipal, t.Call.Kind.String(), t.Call.Error, t.Call.TaskState, t.Detail.PushURL}
	}
	return cmp.Or(x.Last.Compare(y.Last), slices.Compare(rest(x), rest(y)))
}

func (a *Access) side(t *Touch) Side {
	caller, policy := t.Actor, a.Policy(t.Actor.Provider)
	tenants, principals := caller.Tenant != "" && t.OwnerTenant != "", caller.Principal != "" && t.OwnerPrincipal != ""
	foreign := tenants && !strings.EqualFold(caller.Tenant, t.OwnerTenant)
	switch {
	case t.OwnerPrincipal+t.OwnerTenant == "":
		return OwnerUnknown
	case (t.Tasks > 0 || model.IsOperation(t.Call.Operation)) && a.Anonymous(t.Use):
		return Anonymous
	case principals && !foreign && caller.Principal == t.OwnerPrincipal:
		return Own
	case caller.Principal != "" && slices.Contains(policy.Operators, caller.Principal):
		return Operator
	case tenants && !foreign && !policy.ByPrincipal():
		return Inside
	case foreign || principals:
		return Across
	}
	return Incomparable
}
