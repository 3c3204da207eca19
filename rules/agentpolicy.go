package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// This file holds the rules on what an agent lets its callers do inside the boundary.

// breach is a group of calls with what is wrong with them.
type breach struct {
	*analyze.Touch
	// reached is the owner, where the fault is that the caller is someone else.
	reached string
	// things, faults and fixes are phrases for the finding's resource, summary and fix.
	things, faults, fixes []string
	doubtful              bool
}

func (b *breach) add(fault, fix string) {
	b.faults, b.fixes = append(b.faults, fault), append(b.fixes, fix)
}

// reportBreaches gives one finding for each caller and whom it reached into. summary takes the caller, the agent,
// how often, and the faults.
func reportBreaches(out *Output, breaches []breach, summary string) {
	for _, group := range groupBy(breaches, func(b breach) ([4]string, bool) { return callerKey(b.Use, b.reached), len(b.faults) > 0 }) {
		var touches []*analyze.Touch
		var things, faults, fixes []string
		for _, b := range group {
			touches, things, faults, fixes = append(touches, b.Touch), append(things, b.things...), append(faults, b.faults...), append(fixes, b.fixes...)
		}
		f := aboutCaller(touches, group[0].reached)
		if !slices.ContainsFunc(group, func(b breach) bool { return !b.doubtful }) {
			f.Confidence = model.Likely
		}
		f.Resource = model.List(model.Set(things))
		f.Summary = fmt.Sprintf(summary, callerOf(touches[0].Actor), f.Provider, times(f), model.List(model.Set(faults)))
		f.Fix = fmt.Sprintf("In %s, %s.", f.Provider, strings.Join(model.Set(fixes), "; "))
		out.Report(f)
	}
}

var invalidCancel = Rule{
	RuleInfo: model.RuleInfo{
		ID: "invalid-cancel", Category: model.CrossTenant, Severity: model.Medium, Basis: model.OnEvents,
		Title: "A cancel succeeded that should have been refused",
		Fires: "A cancel succeeded for someone inside the boundary who is not the owner, or on a task already completed, failed or rejected. " +
			"Confidence is medium if the call that shows that state may have ended after the cancel began.",
		NotWhen:  "The task was canceled before. An operator may cancel another's running task.",
		Why:      "Being allowed to see a task is no leave to stop it, and a result that can be canceled afterwards cannot be relied on.",
		Fix:      "Let only the owner cancel, and answer TaskNotCancelable once a task has ended.",
		Controls: tenantControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		var breaches []breach
		for _, c := range a.Agents.Cancels {
			b := breach{Touch: c.Touch, doubtful: c.Racing && !c.ByColleague()}
			if c.ByColleague() {
				b.reached, b.things = c.Reached(), []string{c.Reached()}
				b.add("the task belonged to "+c.Reached(), "let only a task's owner cancel it, or list the caller under operators in the policy")
			}
			if c.Finished != "" {
				b.add("the task had already ended as "+c.Finished, "answer TaskNotCancelable once a task has ended")
			}
			if breaches = append(breaches, b); c.MaybeByColleague() {
				out.Note(c.Actor.Provider, needOwner, callerOf(c.Actor))
			}
			if c.Stateless {
				out.Note(c.Actor.Provider, "the log does not show whether some canceled tasks had already ended: add task_state", callerOf(c.Actor))
			}
		}
		reportBreaches(out, breaches, "%s canceled a task on %s %s, though %s.")
		noteUnclear(a, out, model.CancelTask)
	},
}

// noteUnclear puts under coverage the calls that may have been a successful one of an operation, on any task.
func noteUnclear(a *analyze.Access, out *Output, operation string) {
	noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
		switch c := u.Call; {
		case !mayHaveSucceeded(u):
		case c.Operation == model.UnknownOperation:
			return needOperation
		case c.Operation == operation && c.Flags.Has(model.TasksUnlogged):
			return "some calls name no task, so their owner is unknown: log task, and make the agent refuse a request without one"
		case c.Operation == operation && !u.Succeeded():
			return needOutcome
		}
		return ""
	})
}

var unauthorizedSkill = Rule{
	RuleInfo: model.RuleInfo{
		ID: "unauthorized-skill", Category: model.CrossTenant, Severity: model.High, Basis: model.OnEvents,
		Title:    "A caller used a skill that it has no right to",
		Fires:    "A message succeeded for a skill whose scopes, principals or tenants the caller lacks. They come from the policy, or else from the card.",
		NotWhen:  "What the skill asks for, such as scopes, is not logged: that is coverage.",
		Why:      "A card only advertises what a skill takes. Nothing enforces it unless the agent does.",
		Fix:      "Check the caller against the skill before the message reaches the executor.",
		Controls: skillControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		var breaches []breach
		for _, agent := range a.Agents.Called {
			restricts := restrictsSkills(agent)
			for _, uses := range groupBy(agent.Uses, func(u *analyze.Use) (string, bool) {
				return u.Call.Skill, model.Sends(u.Call.Operation) && mayHaveSucceeded(u) && (u.Call.Skill != "" || u.Calls() > 0)
			}) {
				skill := uses[0].Call.Skill
				switch terms, known := termsOf(agent, skill); {
				case skill == "" && restricts:
					out.Note(agent.Name, "the log does not say which skill some messages were for: add skill")
				case skill == "" && len(agent.Cards) == 0:
					out.Note(agent.Name, "no skill is logged, and nothing says who may use one: add skill to the log, and skills to the policy or the agent's card")
				case skill != "" && !known:
					out.UndecidedFor(agent.Name, "nothing says who may use some skills: add them to the policy's skills, or add the agent's card", skill)
				case known:
					for _, u := range uses {
						breaches = append(breaches, terms.judge(a, out, u))
					}
				}
			}
		}
		reportBreaches(out, breaches, "%s had a message accepted by %s %s, though %s.")
		noteCalls(a, out, func(_ *analyze.Agent, u *analyze.Use) string {
			if u.Call.Operation == model.UnknownOperation && mayHaveSucceeded(u) {
				return needOperation
			}
			return ""
		})
	},
}

// skillTerms say who may use a skill. A caller needs all the scopes of any one list.
type skillTerms struct {
	scopes              [][]string
	principals, tenants []string
}

func (t skillTerms) asksScopes() bool {
	return len(t.scopes) > 0 && !slices.ContainsFunc(t.scopes, func(all []string) bool { return len(all) == 0 })
}

func restrictsSkills(agent *analyze.Agent) bool {
	return len(agent.Policy.Skills)+len(agent.Policy.PrivateSkills) > 0 || slices.ContainsFunc(agent.Cards, func(card *model.Card) bool {
		return slices.ContainsFunc(card.Skills, func(s model.CardSkill) bool { return skillTerms{scopes: s.Scopes}.asksScopes() })
	})
}

func isSkill(s model.CardSkill, name string) bool {
	return name != "" && (strings.EqualFold(s.ID, name) || strings.EqualFold(s.Name, name))
}

// termsOf ignores letter case and takes a skill's name for its id, since the caller chooses the spelling.
func termsOf(agent *analyze.Agent, skill string) (terms skillTerms, known bool) {
	spellings := []string{skill}
	for _, card := range agent.Cards {
		for _, s := range card.Skills {
			if isSkill(s, skill) {
				terms.scopes, spellings, known = append(terms.scopes, s.Scopes...), append(spellings, s.ID), true
			}
		}
	}
	for _, id := range slices.Concat([]string{skill}, slices.Sorted(maps.Keys(agent.Policy.Skills))) {
		if p, listed := agent.Policy.Skills[id]; listed && containsFold(spellings, id) {
			return skillTerms{[][]string{p.Scopes}, p.Principals, p.Tenants}, true
		}
	}
	return terms, known
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}

// judge holds some messages against the terms, and puts what it cannot check under coverage.
func (t skillTerms) judge(a *analyze.Access, out *Output, u *analyze.Use) breach {
	caller, skill, anonymous := u.Actor, u.Call.Skill, a.Anonymous(u)
	b, held := breach{Touch: &analyze.Touch{Use: u}, things: []string{skill}}, strings.Fields(caller.Scopes)
	hasAll := func(scopes []string) bool {
		return !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(held, scope) })
	}
	for _, term := range []struct {
		field         string
		unmet, logged bool
		wanted        func() string
	}{
		{"scopes", t.asksScopes() && !slices.ContainsFunc(t.scopes, hasAll), u.Call.Flags.Has(model.ScopesLogged), func() string {
			return "the scope " + strings.Join(distinct(t.scopes, model.List), " or ")
		}},
		{"principal", len(t.principals) > 0 && !slices.Contains(t.principals, caller.Principal), caller.Principal != "", func() string {
			return "the principal " + strings.Join(t.principals, " or ")
		}},
		{"tenant", len(t.tenants) > 0 && !containsFold(t.tenants, caller.Tenant), caller.Tenant != "", func() string {
			return "the tenant " + strings.Join(t.tenants, " or ")
		}},
	} {
		switch {
		case !term.unmet:
		case !term.logged && !anonymous:
			out.Note(caller.Provider, fmt.Sprintf("the log does not show the caller's %s, on which some skills depend: add %[1]s", term.field), skill)
		case !u.Succeeded():
			out.Note(caller.Provider, needOutcome, u.Describe())
		default:
			b.add(fmt.Sprintf("the skill %s takes %s", skill, term.wanted()), fmt.Sprintf("refuse messages for %s from callers without %s", skill, term.wanted()))
		}
	}
	return b
}

var pushCallback = Rule{
	RuleInfo: model.RuleInfo{
		ID: "push-callback", Category: model.CrossTenant, Severity: model.High, Basis: model.OnEvents,
		Title: "An agent accepted a callback that it should not deliver to",
		Fires: "An accepted callback is outside `allow_hosts`, is a loopback, private, link-local or metadata address in any spelling, or " +
			"was set by someone inside the boundary who is not the owner. It is judged as text, and never resolved or contacted.",
		NotWhen:  "The host is in `allow_hosts` and the owner or an operator set it.",
		Why:      "A callback sends a task's updates wherever the caller says, from inside the agent's network, with no further call to log.",
		Fix:      "Delete the callback, and check the host and the owner when one is set.",
		Controls: callbackControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		var breaches []breach
		for _, touches := range groupBy(a.Agents.Callbacks, func(t *analyze.Touch) ([2]string, bool) { return [2]string{t.Actor.Provider, t.Detail.PushURL}, true }) {
			agent := touches[0].Actor.Provider
			byHost := judgeHost(a, out, agent, touches[0].Detail.PushURL)
			for _, t := range touches {
				b := breach{Touch: t, things: byHost.things, faults: slices.Clone(byHost.faults), fixes: slices.Clone(byHost.fixes)}
				if t.ByColleague() {
					b.reached = t.Reached()
					b.add("the task belongs to "+t.Reached(), "delete the callback, and let only a task's owner set one")
				} else if t.Tasks > 0 && t.MaybeByColleague() {
					out.Note(agent, needOwner, callerOf(t.Actor))
				}
				if t.Succeeded() {
					breaches = append(breaches, b)
				} else if len(b.faults) > 0 {
					out.Note(agent, needOutcome, t.Describe())
				}
			}
		}
		reportBreaches(out, breaches, "%s set a callback on %s %s, though %s.")
		noteUnclear(a, out, model.CreatePushConfig)
	},
}

// judgeHost says what is wrong with a callback's address, whoever set it.
func judgeHost(a *analyze.Access, out *Output, agent, origin string) (b breach) {
	if origin == "" {
		out.Note(agent, "the log does not show where some callbacks go: add push_url")
		return b
	}
	host, allowed := analyze.ParseHost(origin), a.Policy(agent).Push.AllowHosts
	if b.things = []string{origin}; !strings.Contains(origin, host.Name) {
		origin += " (" + host.Name + ")"
	}
	switch kind := host.Internal(); {
	case host.In(allowed):
	case kind != "":
		b.add(fmt.Sprintf("%s is a %s address", origin, kind), "delete the callback, refuse internal addresses when one is set, and search the egress logs for deliveries")
	case len(allowed) > 0:
		b.add(origin+" is outside allow_hosts", "delete the callback and refuse hosts outside allow_hosts, or add the host there if it is yours")
	default:
		out.UndecidedFor(agent, "nothing says where callbacks may go, so only internal addresses were looked for: add push.allow_hosts to the policy", origin)
	}
	return b
}

var artifactPolicy = Rule{
	RuleInfo: model.RuleInfo{
		ID: "artifact-policy", Category: model.CrossTenant, Severity: model.High, Basis: model.OnEvents,
		Title:    "An agent returned an artifact that it should have withheld",
		Fires:    "A returned artifact was larger than `max_bytes`, of a type outside `media_types`, or held a secret.",
		NotWhen:  "It was withheld.",
		Why:      "An agent can be talked into packing whatever it can read into its result.",
		Fix:      "Check artifacts before they leave, and rotate any secret that did.",
		Controls: exposureControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		var breaches []breach
		largest := map[[4]string]int64{}
		for _, h := range a.Agents.Handovers {
			largest[callerKey(h.Use, "")] = max(largest[callerKey(h.Use, "")], h.Oversize)
		}
		for _, h := range a.Agents.Handovers {
			agent, b := h.Actor.Provider, breach{Touch: h.Touch, things: slices.Concat(h.Secrets, h.Barred)}
			for _, kind := range h.Secrets {
				b.add("held a secret ("+kind+")", "withhold artifacts that hold secrets, and rotate those that were returned")
			}
			for _, media := range h.Barred {
				b.add("had the type "+media, "withhold artifacts outside media_types, or add the type there")
			}
			if limit := a.Policy(agent).Artifacts.MaxBytes; h.Oversize > 0 {
				b.things = append(b.things, "oversize")
				b.add(fmt.Sprintf("had up to %s where %s are allowed", model.Count(largest[callerKey(h.Use, "")], "byte"), model.Number(limit)),
					"withhold artifacts over max_bytes, or raise it")
			}
			if breaches = append(breaches, b); h.Unsized {
				out.Note(agent, "some artifacts have no logged size, as one behind a URL has none: add bytes", h.Describe())
			}
			if h.Untyped {
				out.Note(agent, "some artifacts have no logged type: add media_type", h.Describe())
			}
		}
		reportBreaches(out, breaches, "%s was handed artifacts by %s %s, which %s.")
		for _, agent := range a.Agents.Called {
			if limits := agent.Policy.Artifacts; !agent.LogsArtifacts {
				out.Note(agent.Name, "the log shows no artifact: if the agent returns any, add artifacts, as the interceptor does")
			} else if limits.MaxBytes == 0 && len(limits.MediaTypes) == 0 {
				out.UndecidedFor(agent.Name, "nothing limits artifacts, so only secrets were looked for: add artifacts.max_bytes and artifacts.media_types to the policy")
			}
		}
	},
}
