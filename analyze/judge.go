package analyze

import (
	"context"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// Verdict is what a credential's registers say of a call.
type Verdict uint8

// Verdicts. Where registers disagree the higher one holds: a credential may make any call that one of its tasks
// fully allows.
const (
	Unregistered Verdict = iota
	// Unclear: the log does not show enough of the call to match it.
	Unclear
	Violates
	Forbidden
	Permitted
)

// Judgement is a verdict with its grounds.
type Judgement struct {
	Verdict Verdict
	// Plan and Pattern are the register and the entry that decided, where one did.
	Plan    *Plan
	Pattern *Matcher
	// Allowed are all the declared calls that match, or may.
	Allowed []*Allowed
	// Broken is the clause that the call broke, with the value that broke it.
	Broken *model.Clause
	Value  string
	// Unchecked are the clauses whose fields the log does not show.
	Unchecked []*model.Clause
	// NeedsApproval: only calls that need approval allow it.
	NeedsApproval bool
	// Decided is the entry of denied_calls that matches it, if any.
	Decided *Matcher
	// MayBeForbidden: the log does not show enough of it to hold it against a forbidden call.
	MayBeForbidden bool
	// Repeats: it restates a call that the request log shows too.
	Repeats bool

	// depends: the verdict could differ between the group's calls.
	depends bool
}

// Judge says what the given registers make of a group of calls.
func Judge(plans []*Plan, u *Use) *Judgement {
	j := &Judgement{NeedsApproval: true}
	if u.Call.Route == "" && u.Action() == "" {
		j.Verdict = Unclear
		return j
	}
	for _, plan := range plans {
		j.consult(plan, u)
	}
	j.NeedsApproval = j.NeedsApproval && j.Verdict == Permitted
	return j
}

func (j *Judgement) raise(verdict Verdict, plan *Plan, pattern *Matcher) bool {
	if verdict <= j.Verdict {
		return false
	}
	j.Verdict, j.Plan, j.Pattern = verdict, plan, pattern
	return true
}

func (j *Judgement) consult(plan *Plan, u *Use) {
	if u.Call.Outcome == model.Denied {
		for _, entry := range plan.Denied {
			found := entry.match(u)
			if j.depends = j.depends || found == maybe; found == yes || found == maybe && u.Concrete {
				j.Decided = entry
			}
		}
	}
	unsure := false
	for _, pattern := range plan.Forbidden {
		switch pattern.forbids(u) {
		case yes:
			j.raise(Forbidden, plan, pattern)
			return
		case maybe:
			j.depends, j.MayBeForbidden, unsure = true, true, true
		}
	}
	for _, call := range plan.Allowed {
		found := call.match(u)
		if found == no {
			continue
		}
		j.Allowed, j.depends = append(j.Allowed, call), j.depends || found == maybe || len(call.Clauses) > 0 && u.Succeeded()
		if found == maybe || unsure {
			j.raise(Unclear, plan, &call.Matcher)
			continue
		}
		broken, value, unchecked := call.check(u)
		if broken != nil {
			if j.raise(Violates, plan, &call.Matcher) {
				j.Broken, j.Value = broken, value
			}
			continue
		}
		if j.raise(Permitted, plan, &call.Matcher) || len(unchecked) == 0 {
			j.Unchecked = unchecked
		}
		j.NeedsApproval = j.NeedsApproval && call.Declared.NeedsApproval()
	}
}

// check holds a call's request fields against the constraint.
func (c *Allowed) check(u *Use) (broken *model.Clause, value string, unchecked []*model.Clause) {
	for i := range c.Clauses {
		clause := &c.Clauses[i]
		values := u.Detail.Params[clause.Field]
		if len(values) == 0 {
			unchecked = append(unchecked, clause)
		}
		if bad := slices.IndexFunc(values, func(v string) bool { return !clause.Allows(v) }); bad >= 0 {
			return clause, values[bad], nil
		}
	}
	return nil, "", unchecked
}

// wants gathers the groups of calls that must be fetched in more detail.
type wants map[*Use]*store.Want

func (w wants) of(u *Use) *store.Want {
	if w[u] == nil {
		w[u] = &store.Want{Actor: u.ActorID, Call: u.CallID}
	}
	return w[u]
}

// singly asks for each of the group's calls after a time, if it has any.
func (w wants) singly(u *Use, after time.Time) {
	if u.Last.After(after) {
		w.of(u).Singly = earliest(w.of(u).Singly, after)
	}
}

// refine replaces by finer groups those whose verdict depends on a path, a request field, a session or a time.
// Most are settled by their route alone and are never fetched.
func (a *Access) refine(ctx context.Context) error {
	w := wants{}
	a.indexApprovals()
	var focus []*Credential
	if a.Focus != "" {
		focus = WithSessions(a.handles().all(a.Focus))
	}
	for _, c := range a.Credentials {
		plans, focused := c.Plans(), a.Focus == Everyone || slices.Contains(focus, c)
		for _, u := range c.Uses {
			if len(plans) > 0 {
				u.Judgement = Judge(plans, u)
				needsApproval := slices.ContainsFunc(u.Judgement.Allowed, func(call *Allowed) bool { return call.Declared.NeedsApproval() })
				if logged := a.approvals[c.Ref.Provider]; u.Succeeded() && logged != nil && (needsApproval || logged.ofSessions) {
					w.singly(u, a.From.Add(-time.Second))
				}
			}
			if focused || u.Judgement != nil && u.Judgement.depends {
				w.of(u).Concrete = true
			}
		}
	}
	watched := a.wantLateCalls(w)
	if len(w) == 0 {
		return nil
	}

	list, coarse := make([]store.Want, 0, len(w)), make(map[[2]int32]*Use, len(w))
	for u, want := range w {
		list, coarse[[2]int32{u.ActorID, u.CallID}] = append(list, *want), u
	}
	stored, err := a.events.Refine(ctx, list, watched)
	if err != nil {
		return err
	}
	block, finer := make([]Use, len(stored)), make(map[*Use][]*Use, len(w))
	for i := range stored {
		whole := coarse[[2]int32{stored[i].ActorID, stored[i].CallID}]
		block[i] = Use{Use: stored[i], Credential: whole.Credential, Provider: whole.Provider, shape: whole.shape}
		finer[whole] = append(finer[whole], &block[i])
	}
	for _, parts := range finer {
		sortUses(parts)
	}
	replace := func(uses []*Use) []*Use {
		if !slices.ContainsFunc(uses, func(u *Use) bool { return w[u] != nil }) {
			return uses
		}
		replaced := make([]*Use, 0, len(uses))
		for _, u := range uses {
			if parts, refined := finer[u]; refined {
				replaced = append(replaced, parts...)
			} else {
				replaced = append(replaced, u)
			}
		}
		return replaced
	}
	a.Uses = replace(a.Uses)
	for _, c := range a.Credentials {
		c.Uses = replace(c.Uses)
	}
	return nil
}

// judgeCalls judges the groups that refine replaced, and marks the audit events that only repeat a request.
func (c *Credential) judgeCalls() {
	plans := c.Plans()
	if len(plans) == 0 {
		return
	}
	var requested map[string]bool
	for _, u := range c.Uses {
		if u.Judgement == nil {
			u.Judgement = Judge(plans, u)
		}
		if !u.Call.Flags.Has(model.Echo) {
			continue
		}
		if requested == nil {
			requested = map[string]bool{}
			for _, direct := range c.Uses {
				if !direct.Call.Flags.Has(model.Echo) && direct.Succeeded() {
					requested[direct.Describe()] = true
				}
			}
		}
		u.Judgement.Repeats = requested[u.Describe()]
	}
}

// Judged lists the credential's calls that its registers answer for: not those reported as failed revocations.
func (c *Credential) Judged() []*Use {
	return filter(c.Uses, func(u *Use) bool { return u.Judgement != nil && !u.Late && !u.Judgement.Repeats })
}
