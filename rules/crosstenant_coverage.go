package rules

import (
	"fmt"
	"slices"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// This file says what an agent's log cannot prove, and which field would prove it.

const (
	needCaller    = "the log does not say who made some calls: add the verified principal and tenant, with an empty principal for an anonymous caller"
	needOutcome   = "the log does not say how some calls ended: add the RPC's outcome or error, since its errors ride on HTTP 200"
	needOperation = "the log does not say which operation some calls were: add operation"
	needTasks     = "the log does not show which tasks some calls named, created or listed: add task, created_task and listed_tasks"
	needOwner     = "the caller could not be compared with the task's owner: log principal and created_task, or add a task-owner file that names principals"
)

func mayHaveSucceeded(u *analyze.Use) bool { return u.Succeeded() || u.Call.Outcome == model.Unknown }

// unidentified reports whether the log says nothing of a caller, not even that it was anonymous.
func unidentified(a *analyze.Access, u *analyze.Use) bool {
	return u.Actor.Principal+u.Actor.Tenant == "" && !u.Actor.Named() && !a.Anonymous(u)
}

// noteCalls puts under coverage, by their operations, the calls to agents for which lacks gives a reason.
func noteCalls(a *analyze.Access, out *Output, lacks func(*analyze.Agent, *analyze.Use) string) {
	for _, agent := range a.Agents.Called {
		noted := map[[2]string]bool{}
		for _, u := range agent.Uses {
			if key := [2]string{lacks(agent, u), u.Call.Operation}; key[0] != "" && !noted[key] {
				noted[key] = true
				out.Note(agent.Name, key[0], key[1])
			}
		}
	}
}

// touchLacks says why a touch cannot be judged, with a place for the number of calls.
func touchLacks(a *analyze.Access, t *analyze.Touch) string {
	switch outcome := t.Call.Outcome; {
	case outcome == model.Unauthenticated:
		return ""
	case t.Side == analyze.Incomparable, t.Side == analyze.OwnerUnknown && t.Actor.Principal+t.Actor.Tenant == "" && !a.Anonymous(t.Use):
		return "%s could not be checked, since the log does not say enough of the caller: log the verified principal and tenant"
	case t.Side == analyze.OwnerUnknown && t.Call.Kind != model.KindTaskCreated:
		return "%s on tasks of unknown owner could not be checked: log created_task, or add a task-owner file for tasks older than the logs"
	case t.Side == analyze.Across && outcome == model.Unknown:
		return "%s crossed the boundary with no logged outcome: log the RPC's outcome, since its errors ride on HTTP 200"
	}
	return ""
}

func noteUncheckedTouches(a *analyze.Access, out *Output) {
	for _, touches := range groupBy(a.Touches, func(t *analyze.Touch) ([2]string, bool) {
		reason := touchLacks(a, t)
		return [2]string{t.Actor.Provider, reason}, reason != ""
	}) {
		reason := fmt.Sprintf(touchLacks(a, touches[0]), model.Count(countTouches(touches), "call"))
		out.Note(touches[0].Actor.Provider, reason, distinct(touches, func(t *analyze.Touch) string { return callerOf(t.Actor) })...)
	}
	noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
		switch {
		case !u.Call.Flags.Has(model.TasksUnlogged):
			return ""
		case u.Call.Operation == model.UnknownOperation:
			return needOperation + ", task, created_task and listed_tasks"
		}
		return needTasks
	})
	noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
		if u.Call.Flags.Has(model.TasksUnlogged) && unidentified(a, u) {
			return needCaller
		}
		return ""
	})
	for _, agent := range a.Agents.Called {
		if only := soleCaller(agent); only != nil {
			out.Note(agent.Name, "every verified call has the same caller, so no crossing could show: if clients share a key, give each its own", callerOf(only))
		}
	}
}

// soleCaller returns the agent's verified caller, if it has just one.
func soleCaller(agent *analyze.Agent) *model.Actor {
	verified := func(u *analyze.Use) bool { return u.Actor.Principal+u.Actor.Tenant != "" }
	i := slices.IndexFunc(agent.Uses, verified)
	if i < 0 || slices.ContainsFunc(agent.Uses, func(u *analyze.Use) bool { return verified(u) && callerKey(u, "") != callerKey(agent.Uses[i], "") }) {
		return nil
	}
	return agent.Uses[i].Actor
}

// The controls that findings about agents are evidence for, besides tenantControls.
var (
	probingControls  = []string{"SOC 2 CC6.1", "SOC 2 CC7.2", "ISO 27001 A.8.16", "OWASP ASI03"}
	identityControls = []string{"SOC 2 CC6.1", "ISO 27001 A.5.15", "ISO 27001 A.8.3", "OWASP NHI4", "OWASP ASI03", "OWASP ASI07"}
	skillControls    = []string{"PCI DSS 7.2.5", "SOC 2 CC6.1", "SOC 2 CC6.3", "ISO 27001 A.8.3", "NIST AC-6", "OWASP NHI5", "OWASP ASI03"}
	callbackControls = []string{"SOC 2 CC6.1", "ISO 27001 A.8.3", "OWASP NHI8", "OWASP ASI02", "OWASP ASI07"}
	exposureControls = []string{"SOC 2 CC6.1", "ISO 27001 A.5.17", "ISO 27001 A.8.3", "OWASP NHI2", "OWASP ASI07"}
)
