package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

var unusedPermission = Rule{
	RuleInfo: model.RuleInfo{
		ID: "unused-permission", Category: model.UnusedPermissions, Severity: model.Medium, Basis: model.OnGrants,
		Title: "A permission is held and not used",
		Fires: "A granted permission was not exercised in the window, or only at a lower level. One row lists all of a credential's.",
		NotWhen: "Request logs cover fewer than `min_observed` days since the grant, or end over `max_log_age` ago; no log would show its use; " +
			"it is implied, declared `rare`, or reported as `undeclared-permission`; the credential is stale or dead. A refused call is not use.",
		Why:      "A leaked or misled agent can use everything that its token holds, not only what its task does.",
		Fix:      "Remove the permission, or lower it to the level in use.",
		Controls: privilegeUse,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if grantsJudged(c) && !c.Idleness.Stale {
				checkUnusedPermissions(c, out)
			}
		}
	},
}

func checkUnusedPermissions(c *analyze.Credential, out *Output) {
	holdUnlisted(c, out)
	var unused []*analyze.Grant
	for _, g := range c.Grants {
		switch {
		case g.Declared == model.Undeclared:
		case g.Unused():
			unused = append(unused, g)
		case g.Lacking:
			out.Undecided(c, g.Why, g.Permission)
		case g.Use == model.NotObservable:
			out.Note(c.Ref.Provider, fmt.Sprintf("use of %s is not observable: %s", g.Permission, g.Why), c.Title())
		}
	}
	if len(unused) == 0 {
		return
	}
	f := onState(judged(c), c)
	f.Confidence, f.Count = model.Sure, int64(len(unused))
	var all, never, unseen, partly, fixes, doubts []string
	days := unused[0].Days
	for _, g := range unused {
		all, days, doubts = append(all, g.Permission), min(days, g.Days), append(doubts, g.Doubts...)
		if g.Confidence != model.Sure && f.Confidence != model.Possible {
			f.Confidence = g.Confidence
		}
		if g.Use == model.Unused {
			never = append(never, g.Permission)
			continue
		}
		fixes = append(fixes, fmt.Sprintf("replace %s with %s", g.Permission, strings.Join(g.ReduceTo, ", ")))
		if g.Last == nil {
			unseen = append(unseen, g.Permission)
			continue
		}
		partly = append(partly, g.Permission)
		if len(f.Evidence) <= maxSamples {
			f.Evidence = append(f.Evidence, g.Last.LastEvidence("the last use under "+g.Permission+": "+g.Last.Describe()))
		}
	}
	var clauses []string
	if len(never) > 0 {
		clauses, fixes = append(clauses, "never used "+model.List(never)), slices.Insert(fixes, 0, "remove "+strings.Join(never, ", "))
	}
	if len(unseen) > 0 {
		clauses = append(clauses, "made no logged call under "+model.List(unseen))
	}
	if len(partly) > 0 {
		clauses = append(clauses, "used only part of "+model.List(partly))
	}
	f.Permission = strings.Join(all, " ")
	f.Summary = fmt.Sprintf("In %s of logs, %s %s%s.", model.Count(days, "day"), c.Title(), strings.Join(clauses, ", and "), aside(model.Set(doubts)))
	f.Fix = fmt.Sprintf("On %s, %s.", c.Title(), strings.Join(fixes, "; "))
	if slices.ContainsFunc(unused, func(g *analyze.Grant) bool {
		return slices.ContainsFunc(g.ReduceTo, func(p string) bool { return c.Provider.Grant(p).Hidden != "" })
	}) {
		f.Fix += " That keeps what the logs cannot show: drop those that it does not need."
	}
	if c.Bound() {
		f.Fix += " Update " + registerOf(c) + " to match, or mark the calls that need it rare."
	}
	out.Report(f)
}

func aside(doubts []string) string {
	if len(doubts) == 0 {
		return ""
	}
	return " (but " + model.List(doubts) + ")"
}

var unusedCall = Rule{
	RuleInfo: model.RuleInfo{
		ID: "unused-call", Category: model.UnusedPermissions, Severity: model.Low, Basis: model.OnGrants,
		Title:    "A declared call is never made",
		Fires:    "No credential of a register made one of its declared calls in the window.",
		NotWhen:  "The guards of `unused-permission` apply; the call is `rare`; or its permission is already reported unused.",
		Why:      "A register that declares more than the task does hides the day on which the task starts doing it.",
		Fix:      "Remove the call from the register, or mark it `rare: true`.",
		Controls: privilegeUse,
	},
	Check: func(a *analyze.Access, out *Output) {
		// A call counts as made whichever of the task's credentials made it, those since rotated included.
		made := map[*model.DeclaredCall]bool{}
		for _, c := range a.Credentials {
			for _, u := range c.Uses {
				if u.Judgement != nil && !u.Refused() {
					for _, call := range u.Judgement.Allowed {
						made[call.Declared] = true
					}
				}
			}
		}
		for _, c := range a.Credentials {
			if !grantsJudged(c) || c.Idleness.Stale {
				continue
			}
			for _, plan := range c.Plans() {
				for _, call := range plan.Allowed {
					if !made[call.Declared] && !call.Declared.Rare {
						checkUnusedCall(c, call, out)
					}
				}
			}
		}
	},
}

func checkUnusedCall(c *analyze.Credential, call *analyze.Allowed, out *Output) {
	since, needed := c.GrantedAt(""), call.Needed()
	for _, g := range c.Grants {
		if !slices.ContainsFunc(needed, func(p string) bool { return c.Provider.Includes(g.Permission, p) }) {
			continue
		}
		if g.Unused() && g.Declared != model.Undeclared && !slices.ContainsFunc(needed, func(p string) bool { return model.Holds(c.Provider, g.ReduceTo, p) }) {
			return
		}
		if granted := c.GrantedAt(g.Permission); granted.After(since) {
			since = granted
		}
	}
	for _, permission := range call.Need.Permissions {
		if why := c.Provider.Grant(permission).Hidden; why != "" {
			out.Undecided(c, fmt.Sprintf("calls that need %s are not observable: %s", permission, why), call.Canonical)
			return
		}
	}
	seen := c.Observe(since)
	if slices.ContainsFunc(c.Uses, func(u *analyze.Use) bool { return u.Describe() == "" }) {
		seen.Lacking = "some events name no call: add method and path, or action"
	}
	if lacking := cmp.Or(seen.Lacking, c.Untied(call.Need.Permissions)); lacking != "" {
		out.Undecided(c, lacking)
		return
	}
	task := call.Plan.Task
	f := judged(c, call.Canonical)
	f.Task, f.Call, f.Permission, f.Resource = task.Task, call.String(), strings.Join(call.Permissions, " "), call.Target.Resource
	f.Evidence = []model.Evidence{task.Evidence(call.Line, "the declared call")}
	if seen.Gaps || c.Unmapped > 0 && call.Need.Mapped() {
		f.Confidence = model.Likely
	}
	f.Summary = fmt.Sprintf("In %s of logs, %s never made the declared call %s.", model.Count(seen.Days, "day"), c.Title(), f.Call)
	f.Fix = fmt.Sprintf("Remove %s from the register for %q, or mark it rare: true.", f.Call, task.Task)
	out.Report(f)
}
