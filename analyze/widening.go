package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// merged joins the registers of one task.
func merged(registers []model.Register) *model.Register {
	all := &model.Register{}
	for _, r := range registers {
		all.Provider, all.Line, all.CredentialsLine = cmp.Or(all.Provider, r.Provider), cmp.Or(all.Line, r.Line), cmp.Or(all.CredentialsLine, r.CredentialsLine)
		all.Resources, all.Credentials = append(all.Resources, r.Resources...), append(all.Credentials, r.Credentials...)
		all.Calls, all.Forbidden = append(all.Calls, r.Calls...), append(all.Forbidden, r.Forbidden...)
	}
	all.Credentials = model.Set(all.Credentials)
	return all
}

func (w *Widening) say(line int, format string, args ...any) {
	w.Changes = append(w.Changes, model.Evidence{Record: int64(line), What: fmt.Sprintf(format, args...)})
}

// compare says what one version widens over the one before. limited gives the names that registers had until then.
func (a *Access) compare(old, d model.Declaration, limited func() map[string]bool, today bool) *Widening {
	w := &Widening{Kind: d.Kind, Name: d.Name, At: d.AsOf, File: d.File, Today: today}
	if d.Kind == model.PolicyKind {
		line := 0
		if i := slices.IndexFunc(a.Documents.Policies, func(p model.Policy) bool { return AgentKey(p.Agent) == d.Name }); today && i >= 0 {
			line = a.Documents.Policies[i].Line
		}
		w.comparePolicies(decode[model.Policy](old.Body), decode[model.Policy](d.Body), line)
		return w
	}
	after := merged(decode[[]model.Register](d.Body))
	if today {
		after = merged(filter(a.Documents.Registers, func(r model.Register) bool { return r.Task == d.Name }))
	}
	if old.Body != "" {
		before, plan := &Task{Register: merged(decode[[]model.Register](old.Body)), access: a}, (&Task{Register: after, access: a}).Plan()
		if left := before.providersLeftFor(after.Provider); len(left) > 0 {
			w.say(after.Line, "moves to the provider %s, so it no longer binds credentials of %s", after.Provider, model.List(left))
		}
		w.compareRegisters(before.PlanFor(plan.Provider), plan)
		return w
	}
	// A new register widens what a credential may do if another already limited it, under whichever name.
	for _, name := range after.Credentials {
		spellings := []string{name}
		found, _ := a.Find(name, after.Provider)
		for _, c := range found {
			ids, names := c.handles()
			spellings = slices.Concat(spellings, ids, names)
		}
		if slices.ContainsFunc(spellings, func(spelling string) bool { return limited()[strings.ToLower(spelling)] }) {
			w.say(after.CredentialsLine, "is new, and gives %s, which already had a register, %s more", name, model.Count(len(after.Calls), "call"))
		}
	}
	w.Guarded = len(after.Forbidden) > 0
	return w
}

// providersLeftFor lists the providers whose credentials the register would no longer bind if it named another.
func (t *Task) providersLeftFor(provider string) (left []string) {
	if provider == "" {
		return nil
	}
	other := func(name string) bool { return name != "" && name != provider }
	if t.Provider != "" || !t.access.Stored {
		return filter([]string{t.Plan().Provider.Traits().Name}, other)
	}
	for _, name := range t.Credentials {
		// An ambiguous name bound nothing, and naming the provider mends it.
		if found, err := t.access.Find(name, ""); err == nil && len(found) > 0 {
			left = append(left, found[0].Ref.Provider)
		}
	}
	return model.Set(filter(left, other))
}

func (w *Widening) compareRegisters(old, now *Plan) {
	register := now.Task
	for _, call := range now.Allowed {
		w.compareCall(call, filter(old.Allowed, func(earlier *Allowed) bool { return earlier.Covers(&call.Matcher) }))
	}
	had := old.Needed()
	for _, call := range now.Allowed {
		for _, permission := range call.Permissions {
			if !model.Holds(now.Provider, had, permission) {
				had, w.Permissions = append(had, permission), append(w.Permissions, permission)
				w.say(call.Line, "gains the permission %s", permission)
			}
		}
	}
	for _, resource := range now.Resources {
		if reach := old.Reach(); len(reach) > 0 && !Within(reach, resource) {
			w.Resources = append(w.Resources, resource)
			w.say(register.Line, "gains the resource %s", resource)
		}
	}
	if len(old.Resources) > 0 && len(now.Resources) == 0 {
		w.say(register.Line, "no longer names its resource, %s", model.List(old.Resources))
	}
	// Saying whose a name is binds nothing new.
	names := slices.Clone(register.Credentials)
	for i, name := range names {
		if _, bare, _ := strings.Cut(name, "/"); containsFold(old.Task.Credentials, bare) {
			names[i] = bare
		}
	}
	for _, name := range missing(names, old.Task.Credentials) {
		w.say(register.CredentialsLine, "gains the credential %s", name)
	}
	for _, name := range missing(old.Task.Credentials, slices.Concat(names, register.Credentials)) {
		w.say(register.CredentialsLine, "no longer binds the credential %s", name)
	}
	covered := func(patterns []*Matcher, m *Matcher) bool {
		return slices.ContainsFunc(patterns, func(other *Matcher) bool { return other.Covers(m) })
	}
	for _, pattern := range old.Forbidden {
		if !covered(now.Forbidden, pattern) {
			w.say(register.Line, "no longer forbids %s", pattern.CallPattern)
		}
	}
	w.Guarded = slices.ContainsFunc(now.Forbidden, func(m *Matcher) bool { return !covered(old.Forbidden, m) })
}

// compareCall holds a call against the earlier ones that covered it, and reports against the closest.
func (w *Widening) compareCall(call *Allowed, earlier []*Allowed) {
	if len(earlier) == 0 {
		w.say(call.Line, "allows the new call %s", call.CallPattern)
		return
	}
	var least []string
	for i, old := range earlier {
		var lost []string
		for j := range old.Clauses {
			if clause := &old.Clauses[j]; !slices.ContainsFunc(call.Clauses, func(c model.Clause) bool { return c.Implies(clause) }) {
				lost = append(lost, fmt.Sprintf("no longer requires %q of %s", clause.Text, call.CallPattern))
			}
		}
		if old.Declared.NeedsApproval() && !call.Declared.NeedsApproval() {
			lost = append(lost, fmt.Sprintf("no longer requires approval for %s", call.CallPattern))
		}
		if call.Declared.Rare && !old.Declared.Rare {
			lost = append(lost, fmt.Sprintf("marks %s as rare, so it is never reported as unused", call.CallPattern))
		}
		if i == 0 || len(lost) < len(least) {
			least = lost
		}
	}
	for _, change := range least {
		w.say(call.Line, "%s", change)
	}
}

func missing(list, from []string) []string {
	return filter(list, func(item string) bool { return !containsFold(from, item) })
}

func (w *Widening) comparePolicies(old, now model.Policy, line int) {
	if old.ByPrincipal() && !now.ByPrincipal() {
		w.say(line, "moves the boundary from principal to tenant")
	}
	for _, name := range missing(now.Operators, old.Operators) {
		w.say(line, "lets %s cross the boundary", name)
	}
	for _, skill := range missing(old.PrivateSkills, now.PrivateSkills) {
		w.say(line, "no longer keeps the skill %s private", skill)
	}
	// An empty list allows everything.
	opens := func(what string, before, after []string) {
		if len(before) > 0 && len(after) == 0 {
			w.say(line, "no longer limits %s", what)
		}
		for _, item := range after {
			if len(before) > 0 && !route.GlobAny(before, item) {
				w.say(line, "adds %s to %s", item, what)
			}
		}
	}
	for _, skill := range slices.Sorted(maps.Keys(old.Skills)) {
		before, after := old.Skills[skill], now.Skills[skill]
		for _, scope := range missing(before.Scopes, after.Scopes) {
			w.say(line, "no longer requires the scope %s for %s", scope, skill)
		}
		opens("the principals of "+skill, before.Principals, after.Principals)
		opens("the tenants of "+skill, before.Tenants, after.Tenants)
	}
	opens("callback hosts", old.Push.AllowHosts, now.Push.AllowHosts)
	opens("artifact media types", old.Artifacts.MediaTypes, now.Artifacts.MediaTypes)
	if before, after := old.Artifacts.MaxBytes, now.Artifacts.MaxBytes; before > 0 && (after == 0 || after > before) {
		w.say(line, "raises or drops the limit of %s on artifacts", model.Count(before, "byte"))
	}
}
