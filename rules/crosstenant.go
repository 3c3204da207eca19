package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// callerKey tells callers apart, and with more parts their findings.
func callerKey(u *analyze.Use, part string) [4]string {
	return [4]string{u.Actor.Provider, u.Actor.Principal, u.Actor.Tenant, part}
}

// eachCrossing reports one finding for each caller and whom it reached into, over the touches that picks accepts.
func eachCrossing(a *analyze.Access, out *Output, picks func(*analyze.Touch) bool, word func(f *model.Finding, who, did string)) {
	for _, touches := range groupBy(a.Touches, func(t *analyze.Touch) ([4]string, bool) {
		return callerKey(t.Use, t.Reached()), t.Side == analyze.Across && picks(t)
	}) {
		t := touches[0]
		f := aboutCaller(touches, t.Reached())
		f.Resource, f.Count = t.Reached(), countTouches(touches)
		word(f, callerOf(t.Actor), fmt.Sprintf("%s of %s on %s (%s) %s", tasksOf(touches), t.Reached(), f.Provider, f.Call, times(f)))
		out.Report(f)
	}
	noteUncheckedTouches(a, out)
}

// countTouches counts calls on tasks, which the store has already told from the lines that continue them.
func countTouches(touches []*analyze.Touch) (calls int64) {
	for _, t := range touches {
		calls += t.Count
	}
	return max(calls, 1)
}

// tasksOf names what some touches were on.
func tasksOf(touches []*analyze.Touch) string {
	switch tasks := distinct(touches, func(t *analyze.Touch) string { return t.Task }); {
	case len(tasks) == 0:
		return "resources"
	case len(tasks) > 1 || slices.ContainsFunc(touches, func(t *analyze.Touch) bool { return t.Tasks > 1 }):
		return "tasks"
	default:
		return "task " + tasks[0]
	}
}

// aboutAgent starts a finding on the one agent of some touches.
func aboutAgent(touches []*analyze.Touch) *model.Finding {
	agent, uses := touches[0].Actor.Provider, make([]*analyze.Use, len(touches))
	for i, t := range touches {
		uses[i] = t.Use
	}
	f := onCalls(&model.Finding{Provider: agent, Call: model.List(distinct(touches, operationOf)), Subject: model.Subject{Parts: []string{agent}}}, uses)
	// A group knows the task of its first call only.
	last := &f.Evidence[len(f.Evidence)-1]
	for _, t := range touches {
		if t.Tasks > 1 && t.Last.After(t.First) && last.Event == t.LastKey() {
			last.What = strings.Replace(describe(t.Use), " on task "+t.Task, "", 1)
		}
	}
	return f
}

// aboutCaller starts a finding on the one caller of some touches.
func aboutCaller(touches []*analyze.Touch, parts ...string) *model.Finding {
	f, caller := aboutAgent(touches), touches[0].Actor
	f.Principal, f.Subject.Parts = caller.Principal, append([]string{caller.Provider, caller.Principal, caller.Tenant}, parts...)
	if c := touches[0].Credential; c != nil && !slices.ContainsFunc(touches, func(t *analyze.Touch) bool { return t.Credential != c }) {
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
		return cmp.Or(actor.Principal, "An unnamed caller")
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
		eachCrossing(a, out, (*analyze.Touch).Succeeded, func(f *model.Finding, who, did string) {
			f.Summary = fmt.Sprintf("%s reached %s.", who, did)
			f.Fix = fmt.Sprintf("Make %s check the owner on %s and answer not-found to others; then find out what %s saw or changed, and tell %s.", f.Provider, f.Call, who, f.Resource)
		})
	},
}

func turnedAway(t *analyze.Touch) bool { return !t.Succeeded() && t.Call.Outcome != model.Unknown }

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
		eachCrossing(a, out, turnedAway, func(f *model.Finding, who, did string) {
			f.Summary = fmt.Sprintf("%s tried to reach %s, and did not succeed.", who, did)
			f.Fix = fmt.Sprintf("Find out how %s came by the ids of %s, and whether its client is misconfigured or probing.", who, f.Resource)
		})
	},
}

var taskExistenceLeak = Rule{
	RuleInfo: model.RuleInfo{
		ID: "task-existence-leak", Category: model.CrossTenant, Severity: model.Medium, Basis: model.OnEvents,
		Title: "An agent lets callers tell which foreign tasks exist",
		Fires: "An agent refused a call on a task across the boundary with anything but not-found, such as 403 or not cancelable. " +
			"There is one row for each agent, beside the attempts. Confidence is low if the error need not depend on the task.",
		NotWhen:  "The answer was 401 or a rate limit, or a gateway gave it before the agent saw the call.",
		Why:      "A caller who can tell a refusal from a missing task can confirm ids, and sometimes learn a task's state.",
		Fix:      "Check the owner before anything else, and answer a foreign id exactly like an unknown one.",
		Controls: tenantControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, touches := range groupBy(a.Touches, func(t *analyze.Touch) (string, bool) { return t.Actor.Provider, betraysTask(t) }) {
			f := aboutAgent(touches)
			if f.Count = countTouches(touches); !slices.ContainsFunc(touches, lookedAtTask) {
				f.Confidence = model.Possible
			}
			answers := distinct(touches, func(t *analyze.Touch) string { return cmp.Or(t.Call.Error, string(t.Call.Outcome)) })
			f.Summary = fmt.Sprintf("%s answered %s, and not task-not-found, to calls on another's task (%s) %s.", f.Provider, model.List(answers), f.Call, times(f))
			f.Fix = fmt.Sprintf("Make %s check the owner first on %s, and answer TaskNotFound exactly as for an id that does not exist.", f.Provider, f.Call)
			out.Report(f)
		}
		noteUncheckedTouches(a, out)
	},
}

func betraysTask(t *analyze.Touch) bool {
	c := t.Call
	return t.Side == analyze.Across && (t.Tasks > 0 || model.IsOperation(c.Operation)) && (c.Outcome == model.Denied || c.Outcome == model.Failed) &&
		c.Error != model.GatewayDenied && !c.Flags.Has(model.RateLimited)
}

// lookedAtTask reports whether an answer is one that an unknown id would not get. A message may be refused for its
// skill or its own task, whatever it cites.
func lookedAtTask(t *analyze.Touch) bool {
	return t.Call.Kind == model.KindCall && (t.Call.Outcome == model.Denied ||
		slices.Contains([]string{model.TaskNotCancelable, model.UnsupportedOperation, model.FailedPrecondition}, t.Call.Error))
}

var taskEnumeration = Rule{
	RuleInfo: model.RuleInfo{
		ID: "task-enumeration", Category: model.CrossTenant, Severity: model.Medium, Basis: model.OnEvents,
		Title:    "A caller is guessing task ids",
		Fires:    "One caller got not-found for 20 or more distinct task ids within an hour.",
		NotWhen:  "They are its own tasks, since purged.",
		Why:      "An honest client asks for the ids that it was given.",
		Fix:      "Find out what the caller is doing, limit its rate, and make task ids unguessable.",
		Controls: probingControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, touches := range groupBy(a.Agents.Sweeps, func(t *analyze.Touch) ([4]string, bool) { return callerKey(t.Use, ""), !unidentified(a, t.Use) }) {
			f, who := aboutCaller(touches), callerOf(touches[0].Actor)
			most := slices.MaxFunc(touches, func(x, y *analyze.Touch) int { return cmp.Compare(x.Tasks, y.Tasks) }).Tasks
			f.Summary = fmt.Sprintf("%s asked %s for at least %s within an hour, and was answered not-found %s.", who, f.Provider, model.Count(most, "task id"), times(f))
			f.Fix = fmt.Sprintf("Find out whether the caller is guessing ids or replaying another's; limit its rate on %s, and revoke its credential if it is probing.", f.Provider)
			out.Report(f)
		}
		for _, t := range a.Agents.Sweeps {
			if unidentified(a, t.Use) {
				out.Note(t.Actor.Provider, "many task ids were not found within an hour, but "+needCaller, t.Describe())
			}
		}
		noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
			switch c := u.Call; {
			case c.Operation == model.UnknownOperation && !u.Succeeded() && c.Outcome != model.Unauthenticated:
				return needOperation
			case c.Outcome == model.Unknown && model.NamesTask(c.Operation):
				return needOutcome
			case c.Outcome == model.NotFound && c.Flags.Has(model.TasksUnlogged):
				return "the log does not show which ids were not found: add task"
			}
			return ""
		})
	},
}

var anonymousAccess = Rule{
	RuleInfo: model.RuleInfo{
		ID: "anonymous-access", Category: model.CrossTenant, Severity: model.High, Basis: model.OnEvents,
		Title: "An agent serves callers that nobody verified",
		Fires: "A task operation or the extended card succeeded with no verified principal. Confidence is medium if the events only " +
			"leave out `principal`, in a log whose other events have it.",
		NotWhen:  "The log format carries no identity: that is coverage.",
		Why:      "A task with no verified creator belongs to nobody, so every other anonymous caller can reach it.",
		Fix:      "Require authentication on every operation but the public card.",
		Controls: identityControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		var served []*analyze.Touch
		for _, agent := range a.Agents.Called {
			for _, u := range agent.Uses {
				if u.Succeeded() && model.IsOperation(u.Call.Operation) && a.Anonymous(u) {
					served = append(served, &analyze.Touch{Use: u})
				}
			}
		}
		// A call outside the protocol is a task operation too if it names a task.
		for _, t := range a.Touches {
			if t.Tasks > 0 && t.Succeeded() && !model.IsOperation(t.Call.Operation) && a.Anonymous(t.Use) {
				served = append(served, t)
			}
		}
		for _, touches := range groupBy(served, func(t *analyze.Touch) (string, bool) { return t.Actor.Provider, true }) {
			f := aboutAgent(touches)
			if !slices.ContainsFunc(touches, func(t *analyze.Touch) bool { return !t.Call.Flags.Has(model.CallerOmitted) }) {
				f.Confidence = model.Likely
			}
			f.Summary = fmt.Sprintf("%s served callers with no verified principal (%s) %s.", f.Provider, f.Call, times(f))
			f.Fix = fmt.Sprintf("Make %s refuse %s with 401 unless the caller is authenticated.", f.Provider, f.Call)
			out.Report(f)
		}
		noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
			switch {
			case u.Actor.Principal != "" || !mayHaveSucceeded(u):
				return ""
			case !a.Anonymous(u):
				return needCaller
			case !u.Succeeded():
				return needOutcome
			case u.Call.Operation == model.UnknownOperation:
				return needOperation
			}
			return ""
		})
	},
}
