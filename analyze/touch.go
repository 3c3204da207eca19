package analyze

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Side is where a caller stands towards a task or resource that is not its own.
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
)

// Touch is a group of calls on tasks, or on a tenant's resources, that are not the caller's own.
type Touch struct {
	*Use
	OwnerPrincipal, OwnerTenant string
	// Tasks counts the distinct tasks, of which Use.Task is one. It is zero for a plain resource.
	Tasks int64
	Side  Side
}

// Reached names whom the caller reached into: the tenant or, where tenants do not tell them apart, the principal.
func (t *Touch) Reached() string {
	if t.OwnerTenant == "" || t.OwnerTenant == t.Actor.Tenant {
		return t.OwnerPrincipal
	}
	return t.OwnerTenant
}

// AgentKey is the form in which agents' names are compared: "Release Reviewer" is release-reviewer.
func AgentKey(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "-") }

// Policy returns an agent's policy, which is the default one if it has none.
func (a *Access) Policy(agent string) *model.Policy {
	return cmp.Or(a.policies[AgentKey(agent)], &model.Policy{Agent: agent})
}

func (a *Access) loadTouches(ctx context.Context) error {
	stored, err := a.events.Touches(ctx)
	if err != nil {
		return err
	}
	a.Touches = a.wrapTouches(stored)
	for _, u := range a.Uses {
		if owner := u.Call.ResourceTenant; owner != "" && !strings.EqualFold(owner, u.Actor.Tenant) {
			t := &Touch{Use: u, OwnerTenant: owner}
			t.Side, a.Touches = a.side(t), append(a.Touches, t)
		}
	}
	return nil
}

func (a *Access) wrapTouches(stored []model.Touch) []*Touch {
	var touches []*Touch
	for i := range stored {
		s := &stored[i]
		u := &Use{Use: s.Use, Provider: a.Providers.Provider(s.Actor.Provider), shape: &shape{}}
		if u.Call.Probe != "" && a.probed(u) || u.Call.Kind == model.KindCall && u.Call.Flags.Has(model.Continued) {
			continue
		}
		if u.Actor.Named() {
			u.Credential, _ = a.resolver.find(u.Actor.Ref, hint{org: u.Call.Org, owner: u.Actor.Principal, at: u.Last})
		}
		t := &Touch{Use: u, OwnerPrincipal: s.OwnerPrincipal, OwnerTenant: s.OwnerTenant, Tasks: s.Tasks}
		t.Side, touches = a.side(t), append(touches, t)
	}
	slices.SortFunc(touches, func(x, y *Touch) int {
		if order := x.First.Compare(y.First); order != 0 {
			return order
		}
		return strings.Compare(x.content()+x.OwnerTenant+x.OwnerPrincipal, y.content()+y.OwnerTenant+y.OwnerPrincipal)
	})
	return touches
}

func (a *Access) side(t *Touch) Side {
	caller, policy := t.Actor, a.Policy(t.Actor.Provider)
	tenants, principals := caller.Tenant != "" && t.OwnerTenant != "", caller.Principal != "" && t.OwnerPrincipal != ""
	switch {
	case t.OwnerPrincipal+t.OwnerTenant == "":
		return OwnerUnknown
	case caller.Principal+caller.Tenant == "" && t.Tasks > 0 && !t.Call.Flags.Has(model.NoIdentity):
		return Anonymous
	case caller.Principal != "" && slices.Contains(policy.Operators, caller.Principal):
		return Operator
	case tenants && !strings.EqualFold(caller.Tenant, t.OwnerTenant):
		return Across
	case tenants && !policy.ByPrincipal(), principals && caller.Principal == t.OwnerPrincipal:
		return Inside
	case principals:
		return Across
	}
	return Incomparable
}
