package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// callKey is a call finding's subject: method, resource, and the declared pattern or else the route.
type callKey struct{ method, resource, template string }

func keyOf(u *analyze.Use, pattern *analyze.Matcher) callKey {
	if pattern != nil {
		return callKey{cmp.Or(u.Call.Method, u.Action()), u.Call.Resource, pattern.Canonical}
	}
	return callKey{u.Call.Method, u.Call.Resource, u.Describe()}
}

// eachCall reports one finding for each group of a bound credential's calls that picks accepts. picks returns the
// pattern that names the group, if any; word fills in the sentences.
func eachCall(a *analyze.Access, out *Output, picks func(*analyze.Use) (*analyze.Matcher, bool), word func(*model.Finding, *analyze.Credential, []*analyze.Use)) {
	for _, c := range a.Credentials {
		if !c.Bound() {
			continue
		}
		for _, uses := range groupBy(c.Judged(), func(u *analyze.Use) (callKey, bool) {
			pattern, ok := picks(u)
			if !ok {
				return callKey{}, false
			}
			return keyOf(u, pattern), true
		}) {
			u := uses[0]
			pattern, _ := picks(u)
			key := keyOf(u, pattern)
			f := onCalls(judged(c, key.method, key.resource, key.template), uses)
			f.Call, f.Resource, f.Permission = u.Describe(), u.Call.Resource, firstHeld(c, u.Permissions())
			if pattern != nil {
				f.Task, f.Evidence = u.Judgement.Plan.Task.Task, append(f.Evidence, u.Judgement.Plan.Task.Evidence(pattern.Line, "the register's entry"))
				if pattern.Path != "" {
					f.Call = u.Call.Method + " " + pattern.Path
				}
			}
			word(f, c, uses)
			out.Report(f)
		}
	}
}

// firstHeld picks, of the permissions that a call could have used, one that the credential has.
func firstHeld(c *analyze.Credential, permissions []string) string {
	for _, permission := range permissions {
		if model.Holds(c.Provider, c.Permissions, permission) {
			return permission
		}
	}
	return cmp.Or(permissions...)
}

// on names a call's resource where the call itself does not.
func on(f *model.Finding) string {
	if f.Resource == "" || strings.Contains(strings.ToLower(route.OpenSlashes(f.Call)), strings.ToLower(f.Resource)) {
		return f.Call
	}
	return f.Call + " on " + f.Resource
}

// needsRequests notes the bound credentials whose calls no log would show.
func needsRequests(a *analyze.Access, out *Output) {
	for _, c := range a.Credentials {
		if seen := c.Observe(a.From); c.Bound() && c.Live() && !c.Borrows && (seen.NoLog || seen.Old) {
			out.Note(c.Ref.Provider, seen.Lacking, c.Title())
		}
	}
}

var forbiddenCall = Rule{
	RuleInfo: model.RuleInfo{
		ID: "forbidden-call", Category: model.ScopeCreep, Severity: model.Critical, Basis: model.OnEvents,
		Title:    "A credential made a call that its register forbids",
		Fires:    "A call matches `forbidden_calls`, however its path is spelt. It is medium if every such call was refused.",
		NotWhen:  "Another of the credential's tasks fully allows the call.",
		Why:      "These are the calls that the task's owners said must never happen. Even a refused one shows what the agent tried.",
		Fix:      "Check what the call did and why the agent made it, and take away the permission that let it through.",
		Controls: callControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		needsRequests(a, out)
		eachCall(a, out, func(u *analyze.Use) (*analyze.Matcher, bool) {
			return u.Judgement.Pattern, u.Judgement.Verdict == analyze.Forbidden
		},
			func(f *model.Finding, c *analyze.Credential, uses []*analyze.Use) {
				succeeded, _, _ := analyze.Span(slices.DeleteFunc(slices.Clone(uses), func(u *analyze.Use) bool { return !u.Succeeded() }))
				ending := "it succeeded"
				f.Fix = fmt.Sprintf("Check what %s changed and why the agent called it; then block it, by taking %s from %s or with a rule at the provider.",
					on(f), cmp.Or(f.Permission, "its permission"), c.Title())
				if slices.ContainsFunc(c.Plans(), func(p *analyze.Plan) bool { return model.Holds(c.Provider, p.Needed(), f.Permission) }) {
					f.Fix = fmt.Sprintf("Check what %s changed and why the agent called it; then block it with a rule at the provider or a gateway, since the task needs %s.", on(f), f.Permission)
				}
				switch {
				case !slices.ContainsFunc(uses, func(u *analyze.Use) bool { return !u.Refused() }):
					f.Severity, ending = model.Medium, "it was refused"
					f.Fix = fmt.Sprintf("Find out why the agent calls %s, and stop it. Do not grant the permission.", on(f))
				case succeeded == 0:
					f.Confidence, ending = model.Likely, "it was not refused, though the log shows no success"
				case succeeded < f.Count:
					ending = fmt.Sprintf("%d of them succeeded", succeeded)
				}
				f.Summary = fmt.Sprintf("%s made the forbidden call %s %s, and %s.", c.Title(), on(f), times(f), ending)
			})
		for _, c := range a.Credentials {
			for _, u := range c.Judged() {
				if j := u.Judgement; (j.Verdict == analyze.Unclear || j.Verdict == analyze.Unregistered && j.MayBeForbidden) && !u.Call.Flags.Has(model.Indirect|model.Echo) {
					out.Undecided(c, "the log does not show enough of some calls to match them: log each call's method and full path, or its action and resource")
				}
			}
		}
	},
}

var constraintViolation = Rule{
	RuleInfo: model.RuleInfo{
		ID: "constraint-violation", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnEvents,
		Title:    "A declared call succeeded outside its constraint",
		Fires:    "A declared call succeeded with a request field that its constraint excludes.",
		NotWhen:  "The log does not show the field, which is listed under coverage; or another declared call allows it.",
		Why:      "No scope can say \"only to this branch\". Unless something else enforces a constraint, only the log shows it broken.",
		Fix:      "Check the calls, and enforce the constraint with a ruleset or a gateway.",
		Controls: callControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		eachCall(a, out, func(u *analyze.Use) (*analyze.Matcher, bool) {
			return u.Judgement.Pattern, u.Judgement.Verdict == analyze.Violates && u.Succeeded()
		}, func(f *model.Finding, c *analyze.Credential, uses []*analyze.Use) {
			j := uses[0].Judgement
			clauses := distinct(uses, func(u *analyze.Use) string { return `"` + u.Judgement.Broken.Text + `"` })
			f.Summary = fmt.Sprintf("%s made %s against the constraint %s %s, first with %s %q.", c.Title(), on(f), model.List(clauses), times(f), j.Broken.Field, shorten(j.Value))
			f.Fix = fmt.Sprintf("Check what those calls did, and enforce %s at the provider or a gateway.", model.List(clauses))
		})
		for _, c := range a.Credentials {
			for _, u := range c.Judged() {
				if j := u.Judgement; u.Succeeded() && j.Verdict == analyze.Permitted {
					for _, clause := range j.Unchecked {
						why := "the log does not show " + clause.Field + ": log the request's body or query"
						if clause.Field == "" {
							why = "its wording is not understood"
						}
						out.Note(c.Ref.Provider, fmt.Sprintf("%q was not checked on some calls, since %s", clause.Text, why), c.Title())
					}
				}
			}
		}
	},
}

func shorten(value string) string {
	if runes := []rune(value); len(runes) > 120 {
		return string(runes[:120]) + "…"
	}
	return value
}

var unregisteredCall = Rule{
	RuleInfo: model.RuleInfo{
		ID: "unregistered-call", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnEvents,
		Title:    "A credential made a call that its register does not declare",
		Fires:    "A bound credential's call succeeded, or passed a gateway that logs no outcome, and no declared call matches it. It is medium for a plain read.",
		NotWhen:  "The call needs no permission, such as `/rate_limit` or a read of something public; or it is a side effect of another.",
		Why:      "The agent is doing something that nobody reviewed, or someone else has its token.",
		Fix:      "Declare the call with its purpose if the task needs it; otherwise stop it and take away its permission.",
		Controls: callControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		needsRequests(a, out)
		outside := func(u *analyze.Use) bool { return u.Judgement.Verdict == analyze.Unregistered && u.Answerable() }
		eachCall(a, out, func(u *analyze.Use) (*analyze.Matcher, bool) {
			return nil, (u.Succeeded() || u.LetThrough()) && outside(u)
		},
			func(f *model.Finding, c *analyze.Credential, uses []*analyze.Use) {
				if !slices.ContainsFunc(uses, (*analyze.Use).Succeeded) {
					f.Confidence = model.Likely
				}
				if need := uses[0].Need(); !need.Write && !need.Secret {
					f.Severity = model.Medium
				}
				f.Evidence = append(f.Evidence, cite(c.Tasks, "the register")...)
				f.Summary = fmt.Sprintf("%s made %s %s, which %s does not declare.", c.Title(), on(f), times(f), registerOf(c))
				f.Fix = fmt.Sprintf("If the task needs %s, add it to calls with its purpose. If not, stop the agent from making it and add it to forbidden_calls.", on(f))
			})
		for _, c := range a.Credentials {
			if slices.ContainsFunc(c.Judged(), func(u *analyze.Use) bool { return u.Call.Outcome == model.Unknown && !u.LetThrough() && outside(u) }) {
				out.Note(c.Ref.Provider, "undeclared calls were made whose outcome is not logged: log each call's status or outcome", c.Title())
			}
		}
	},
}

var deniedCall = Rule{
	RuleInfo: model.RuleInfo{
		ID: "denied-call", Category: model.ScopeCreep, Severity: model.Low, Basis: model.OnEvents,
		Title:    "A refused call has not been decided on",
		Fires:    "A bound credential got a 403, and no `denied_calls` entry decides it.",
		NotWhen:  "It was a 401, or rate limiting; or the call is forbidden.",
		Why:      "A refusal is a question about the task. Left open, it tends to be answered by granting more.",
		Fix:      "Add the call to `denied_calls` as rejected or granted, with the reason.",
		Controls: callControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		needsRequests(a, out)
		eachCall(a, out, func(u *analyze.Use) (*analyze.Matcher, bool) {
			j := u.Judgement
			return j.Pattern, u.Forbidden403() && j.Decided == nil && j.Verdict != analyze.Forbidden && !u.Call.Flags.Has(model.Indirect)
		}, func(f *model.Finding, c *analyze.Credential, _ []*analyze.Use) {
			f.Summary = fmt.Sprintf("%s was refused %s %s, and nobody has decided on it.", c.Title(), on(f), times(f))
			f.Fix = fmt.Sprintf("Add %s to denied_calls in %s, with decision: rejected or granted and the reason.", f.Call, registerOf(c))
		})
	},
}

var unapprovedCall = Rule{
	RuleInfo: model.RuleInfo{
		ID: "unapproved-call", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnEvents,
		Title: "A call or session lacks the approval that it needs",
		Fires: "A call marked `approval: required` succeeded with no earlier, unexpired approval of that call in its session by someone " +
			"other than the caller; or, where a provider logs approvals of sessions, a bound credential's session has none.",
		NotWhen:  "The provider logs no approvals at all, which is listed under coverage.",
		Why:      "An approval step that can be skipped is only a convention.",
		Fix:      "Check the calls, and make the broker refuse them until an approval is on record.",
		Controls: callControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		lacksApproval := func(u *analyze.Use) bool {
			logged, _ := a.LogsApprovals(u.Actor.Provider)
			return logged && u.Succeeded() && u.Judgement.NeedsApproval && !a.CallApproved(u)
		}
		eachCall(a, out, func(u *analyze.Use) (*analyze.Matcher, bool) { return u.Judgement.Pattern, lacksApproval(u) },
			func(f *model.Finding, c *analyze.Credential, _ []*analyze.Use) {
				f.Summary = fmt.Sprintf("%s made %s %s with no approval by someone else on record.", c.Title(), on(f), times(f))
				f.Fix = fmt.Sprintf("Check those calls, and make the broker refuse %s until someone else has approved it in that session.", f.Call)
			})
		for _, c := range a.Credentials {
			calls, sessions := a.LogsApprovals(c.Ref.Provider)
			if !calls && slices.ContainsFunc(c.Tasks, func(t *analyze.Task) bool {
				return slices.ContainsFunc(t.Calls, func(call model.DeclaredCall) bool { return call.NeedsApproval() })
			}) {
				out.Undecided(c, "a call needs approval, but the provider logs no approvals: write them as neutral approved events")
			}
			if sessions && c.Bound() {
				checkSessions(a, c, lacksApproval, out)
			}
		}
	},
}

func checkSessions(a *analyze.Access, c *analyze.Credential, reported func(*analyze.Use) bool, out *Output) {
	var uses []*analyze.Use
	for _, u := range c.Judged() {
		switch {
		case !u.Succeeded() || u.Need().Free || reported(u):
		case u.Session == "":
			out.Note(c.Ref.Provider, "some calls name no session, so their approval cannot be checked: add session to the events", c.Title())
		case !a.SessionApproved(u) && !a.CallApproved(u):
			uses = append(uses, u)
		}
	}
	if len(uses) == 0 {
		return
	}
	f, sessions := onCalls(judged(c, "sessions"), uses), distinct(uses, func(u *analyze.Use) string { return u.Session })
	f.Summary = fmt.Sprintf("%s made %s in %s that nobody else had approved: %s.", c.Title(), model.Count(f.Count, "call"), model.Count(len(sessions), "session"), model.List(sessions))
	f.Fix = "Check what those sessions did, and make the broker refuse a session until someone else has approved it."
	out.Report(f)
}
