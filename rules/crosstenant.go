package rules

import (
	"cmp"
	"fmt"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// eachCrossing reports one finding for each caller and whom it reached into, over the touches that picks accepts.
func eachCrossing(a *analyze.Access, out *Output, picks func(*analyze.Touch) bool, word func(f *model.Finding, who, did string)) {
	for _, touches := range groupBy(a.Touches, func(t *analyze.Touch) ([4]string, bool) {
		return [4]string{t.Actor.Provider, t.Actor.Principal, t.Actor.Tenant, t.Reached()}, picks(t)
	}) {
		t := touches[0]
		f := aboutCaller(touches, t.Reached())
		f.Resource = t.Reached()
		things := "resources"
		if tasks := distinct(touches, func(t *analyze.Touch) string { return t.Task }); len(tasks) > 0 {
			things = "tasks"
			if len(tasks) == 1 && t.Tasks <= 1 {
				things = "task " + tasks[0]
			}
		}
		word(f, callerOf(t.Actor), fmt.Sprintf("%s of %s on %s (%s) %s", things, t.Reached(), f.Provider, f.Call, times(f)))
		out.Report(f)
	}
}

// aboutCaller starts a finding on the one caller of some touches.
func aboutCaller(touches []*analyze.Touch, parts ...string) *model.Finding {
	caller, uses := touches[0].Actor, make([]*analyze.Use, len(touches))
	for i, t := range touches {
		uses[i] = t.Use
	}
	f := onCalls(&model.Finding{
		Provider: caller.Provider, Principal: caller.Principal, Call: model.List(distinct(touches, operationOf)),
		Subject: model.Subject{Parts: append([]string{caller.Provider, caller.Principal, caller.Tenant}, parts...)},
	}, uses)
	if c := uses[0].Credential; c != nil && len(distinct(uses, func(u *analyze.Use) string { return u.Actor.Key() })) == 1 {
		f.Credential, f.CredentialName, f.Owner = c.Label(), c.Name, c.Team()
	}
	return f
}

func operationOf(t *analyze.Touch) string {
	if t.Call.Kind == model.KindTaskReferenced {
		return t.Describe() + " citing it"
	}
	return t.Describe()
}

func callerOf(actor *model.Actor) string {
	if actor.Tenant == "" {
		return actor.Principal
	}
	return cmp.Or(actor.Principal, "A caller") + " of tenant " + actor.Tenant
}

var crossTenantAccess = Rule{
	RuleInfo: model.RuleInfo{
		ID: "cross-tenant-access", Category: model.CrossTenant, Severity: model.Critical, Basis: model.OnEvents,
		Title: "A caller reached another tenant's task or resource",
		Fires: "An operation on a task across the boundary succeeded (get, cancel, subscribe, continue, reference, push config), a list " +
			"returned one, or a neutral event's `resource_tenant` differs from its `tenant`. A task belongs to the verified caller that " +
			"created it, or to whoever a task-owner file names.",
		NotWhen:  "The caller is an operator, or of the same tenant under `boundary: tenant`. A company's own organisations and accounts are not tenants.",
		Why:      "Authentication says who called, not whose the task is. A task id is no secret.",
		Fix:      "Check the owner on every operation, answer a foreign id like an unknown one, and find out what was exposed.",
		Controls: tenantControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		eachCrossing(a, out, func(t *analyze.Touch) bool { return t.Side == analyze.Across && t.Succeeded() }, func(f *model.Finding, who, did string) {
			f.Summary = fmt.Sprintf("%s reached %s.", who, did)
			f.Fix = fmt.Sprintf("Make %s check the owner on %s and answer not-found to others; then find out what %s saw or changed, and tell %s.", f.Provider, f.Call, who, f.Resource)
		})
		noteUncheckedTouches(a, out)
	},
}

func noteUncheckedTouches(a *analyze.Access, out *Output) {
	type key struct{ provider, reason string }
	lacks := func(t *analyze.Touch) (key, bool) {
		k := key{provider: t.Actor.Provider}
		switch {
		case t.Side == analyze.OwnerUnknown && t.Call.Outcome != model.NotFound && t.Call.Kind != model.KindTaskCreated:
			k.reason = "%s on tasks of unknown owner could not be checked: log created_task, or add a task-owner file for tasks older than the logs"
		case t.Side == analyze.Incomparable:
			k.reason = "%s could not be checked, since the log does not say enough of the caller: log the verified principal and tenant"
		case t.Side == analyze.Across && t.Call.Outcome == model.Unknown:
			k.reason = "%s crossed the boundary with no logged outcome: log the RPC's outcome, since its errors ride on HTTP 200"
		}
		return k, k.reason != ""
	}
	for _, touches := range groupBy(a.Touches, lacks) {
		k, _ := lacks(touches[0])
		var calls int64
		for _, t := range touches {
			calls += t.Count
		}
		out.Note(k.provider, fmt.Sprintf(k.reason, model.Count(calls, "call")), distinct(touches, func(t *analyze.Touch) string { return callerOf(t.Actor) })...)
	}
	for _, u := range a.Uses {
		if u.Call.Flags.Has(model.TasksUnlogged) {
			out.Note(u.Actor.Provider, "the log does not show which tasks some calls named, created or listed: add task, created_task and listed_tasks", u.Describe())
		}
	}
}

var crossTenantAttempt = Rule{
	RuleInfo: model.RuleInfo{
		ID: "cross-tenant-attempt", Category: model.CrossTenant, Severity: model.Medium, Basis: model.OnEvents,
		Title:    "A caller tried another tenant's task or resource",
		Fires:    "The same as `cross-tenant-access`, but it was refused, answered not-found or failed.",
		NotWhen:  "The id belongs to nobody.",
		Why:      "The boundary held, but the caller had an id that it should not have.",
		Fix:      "Find out where the caller got the id.",
		Controls: tenantControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		eachCrossing(a, out, func(t *analyze.Touch) bool {
			return t.Side == analyze.Across && !t.Succeeded() && t.Call.Outcome != model.Unknown
		}, func(f *model.Finding, who, did string) {
			f.Summary = fmt.Sprintf("%s tried to reach %s, and did not succeed.", who, did)
			f.Fix = fmt.Sprintf("Find out how %s came by the ids of %s, and whether its client is misconfigured or probing.", who, f.Resource)
		})
		noteUncheckedTouches(a, out)
	},
}
