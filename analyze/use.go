package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Use is a group of events, with what analysis has learnt of it.
type Use struct {
	model.Use
	// Credential is nil if the events name none.
	Credential *Credential
	Provider   model.Provider
	// Late: it came after a revocation or expiry, and is reported there and not against a register.
	Late bool
	// Judgement is set on the calls of bound credentials.
	Judgement *Judgement

	shape *shape
}

// shape is what follows from a call alone, and is worked out once for all its uses.
type shape struct {
	need    *model.Need
	pattern route.Pattern
}

// wrap also sets aside the calls that a probe on record made.
func (a *Access) wrap(stored []model.Use) []*Use {
	type key struct {
		provider string
		call     int32
	}
	shapes, providers := map[key]*shape{}, map[string]model.Provider{}
	block, uses := make([]Use, len(stored)), make([]*Use, 0, len(stored))
	for i := range stored {
		u := &block[i]
		if u.Use = stored[i]; u.Call.Probe != "" && a.probed(u) {
			continue
		}
		name := u.Actor.Provider
		if u.Provider = providers[name]; u.Provider == nil {
			u.Provider = a.Providers.Provider(name)
			providers[name] = u.Provider
		}
		if u.shape = shapes[key{name, u.CallID}]; u.shape == nil {
			u.shape = &shape{}
			shapes[key{name, u.CallID}] = u.shape
		}
		uses = append(uses, u)
	}
	return uses
}

func (a *Access) probed(u *Use) bool {
	return slices.ContainsFunc(a.Documents.Probes, func(p model.Probe) bool {
		return p.Covers(u.Call.Probe, u.First) && p.Covers(u.Call.Probe, u.Last)
	})
}

// sortUses orders by time and then content, never by the store's ids, which depend on the order of reading.
func sortUses(uses []*Use) {
	slices.SortFunc(uses, func(a, b *Use) int {
		if order := a.First.Compare(b.First); order != 0 {
			return order
		}
		return cmp.Or(a.Last.Compare(b.Last), strings.Compare(a.content(), b.content()))
	})
}

func (u *Use) content() string {
	return strings.Join([]string{u.Actor.Key(), u.Actor.Principal, u.Actor.Tenant, u.Describe(), u.Args, u.Call.Resource, string(u.Call.Outcome), u.Session, u.Task}, "\x00")
}

// Need is what the call takes.
func (u *Use) Need() *model.Need {
	if u.shape.need == nil {
		need := u.Provider.Needs(u.Call)
		if u.Call.Permission != "" {
			need.Permissions, need.All, need.Free = []string{u.Call.Permission}, false, false
		}
		u.shape.need = &need
	}
	return u.shape.need
}

// pattern is the set of paths that the group's calls may have had.
func (u *Use) pattern() route.Pattern {
	if u.Args != "" {
		return route.Parse(u.Path())
	}
	if u.shape.pattern == nil {
		u.shape.pattern = route.Parse(u.Call.Route)
	}
	return u.shape.pattern
}

// Path is the call's path, as far as it is known.
func (u *Use) Path() string { return route.Fill(u.Call.Route, u.Args) }

// Action names a call that is not plain HTTP.
func (u *Use) Action() string { return cmp.Or(u.Call.Action, u.Call.Operation) }

// Describe is the call as people read it, with its ids folded.
func (u *Use) Describe() string {
	if u.Call.Route != "" && u.Call.Operation == "" {
		return strings.TrimSpace(u.Call.Method + " " + route.Show(u.Call.Route))
	}
	return u.Action()
}

// Calls is Count without the lines that only continue another call.
func (u *Use) Calls() int64 {
	if u.Call.Flags.Has(model.Continued) {
		return 0
	}
	return u.Count
}

// Succeeded reports whether the calls did what they asked.
func (u *Use) Succeeded() bool { return u.Call.Outcome == model.OK }

// LetThrough reports whether a gateway authorized the calls and did not log what came of them.
func (u *Use) LetThrough() bool {
	return u.Call.Outcome == model.Unknown && u.Call.Flags.Has(model.Authorized)
}

// Refused reports whether the provider turned the calls away.
func (u *Use) Refused() bool {
	switch u.Call.Outcome {
	case model.Denied, model.Unauthenticated:
		return true
	case model.NotFound:
		return u.Provider.Traits().NotFoundRefuses
	}
	return false
}

// Exercised reports whether the calls are known to have passed authorization.
func (u *Use) Exercised() bool {
	return u.Succeeded() || u.Call.Flags.Has(model.Authorized) || u.Call.Outcome == model.NotFound && !u.Refused()
}

// Forbidden403 reports whether the calls were refused for lack of permission.
func (u *Use) Forbidden403() bool {
	return u.Call.Outcome == model.Denied && !u.Call.Flags.Has(model.RateLimited)
}

// OpenToAll reports whether the calls read something public, which takes no permission.
func (u *Use) OpenToAll() bool { return u.Call.Flags.Has(model.Public) && !u.Need().Write }

// Answerable reports whether a register has to declare the calls: they take some access, and are no side effect.
func (u *Use) Answerable() bool {
	return !u.OpenToAll() && !u.Call.Flags.Has(model.Indirect) && !u.Need().Free
}

// Nameless reports whether the calls are requests that took some access, and do not say with which credential.
func (u *Use) Nameless() bool {
	return u.Credential == nil && u.Call.Log == model.LogRequests && u.Exercised() && u.Answerable()
}

// Evidence points at the group's first event.
func (u *Use) Evidence(what string) model.Evidence {
	return model.Evidence{Event: u.FirstKey(), Time: u.First, What: what}
}

// LastEvidence points at its last.
func (u *Use) LastEvidence(what string) model.Evidence {
	return model.Evidence{Event: u.LastKey(), Time: u.Last, What: what}
}
