// Package suggest drafts a register, and the smallest grant, from what a credential was seen to do.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/ingest/register"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/reports"
)

// Draft is a suggested register.
type Draft struct {
	Register model.Register
	// Grant is the least that the calls need, and Policy the same as the provider's own document, if it has one.
	Grant  []string
	Policy string

	access     *analyze.Access
	credential *analyze.Credential
	provider   model.Provider
	// history is every call in the window, and notes has a comment for each declared one.
	history []*analyze.Use
	notes   []string
}

// For drafts the register of the credentials that go by a name. The analysis must have had it as its focus.
func For(a *analyze.Access, name, provider string) (*Draft, error) {
	credentials, err := a.Find(name, provider)
	if err != nil {
		return nil, err
	}
	if len(credentials) == 0 {
		return nil, fmt.Errorf("no credential is called %q: scopedrift query \"SELECT credential, name FROM credentials\" lists them", name)
	}
	// Of a rotated token, the newest speaks for the grant and all of them for the calls.
	d := &Draft{access: a, credential: slices.MaxFunc(credentials, func(x, y *analyze.Credential) int { return x.Born().Compare(y.Born()) })}
	d.provider = d.credential.Provider
	seen := map[*analyze.Credential]bool{}
	for _, c := range analyze.WithSessions(credentials) {
		if seen[c] {
			continue
		}
		seen[c] = true
		d.history = append(d.history, slices.DeleteFunc(slices.Clone(c.Uses), func(u *analyze.Use) bool { return u.Late || u.Call.Probe != "" || u.Describe() == "" })...)
	}
	worked := d.where(func(u *analyze.Use) bool { return u.Exercised() && u.Answerable() })
	if len(worked) == 0 {
		return nil, fmt.Errorf("%s made no successful call that needs a permission since %s, so there is nothing to draft from: %s",
			d.credential.Title(), model.Date(a.From), cmp.Or(d.credential.Observe(a.From).Lacking, "it may not be needed at all"))
	}

	d.Register = model.Register{
		Task: "the work of " + cmp.Or(d.credential.Name, d.credential.Label()), Provider: d.credential.Ref.Provider, Owner: d.credential.Team(),
		Credentials: []string{name}, Resources: resourcesOf(worked),
	}
	// A name survives rotation, so it is used wherever it binds nothing else.
	if named, err := a.Find(d.credential.Name, d.Register.Provider); err == nil && slices.Equal(named, credentials) {
		d.Register.Credentials[0] = d.credential.Name
	}
	for _, g := range d.group(worked) {
		d.declare(g)
	}
	d.Grant = model.Least(d.provider, d.Grant)
	d.listRefusals()
	d.forbid()
	if writer, ok := d.provider.(model.PolicyWriter); ok {
		d.Policy = strings.TrimSpace(writer.Policy(d.Register.Calls))
	}
	return d, nil
}

func (d *Draft) where(keep func(*analyze.Use) bool) []*analyze.Use {
	return slices.DeleteFunc(slices.Clone(d.history), func(u *analyze.Use) bool { return !keep(u) })
}

// resourcesOf leaves out an organisation whose own resources are named, which would open all the others.
func resourcesOf(uses []*analyze.Use) []string {
	var all []string
	for _, u := range uses {
		if resource := u.Call.Resource; resource != "" && !analyze.Unnamed(resource) {
			all = append(all, resource)
		}
	}
	all = model.Set(all)
	parents := map[string]bool{}
	for _, resource := range all {
		if parent, _, nested := strings.Cut(resource, "/"); nested {
			parents[parent] = true
		}
	}
	return slices.DeleteFunc(all, func(resource string) bool { return parents[resource] })
}

func (d *Draft) declare(g *group) {
	call := model.DeclaredCall{CallPattern: g.pattern, Purpose: purposeOf(g.pattern, g.uses[0].Call.Resource)}
	for _, u := range g.uses {
		need := u.Need()
		// Where either of two permissions would do, the log does not say which one did. Both stay if both are held.
		held := slices.DeleteFunc(slices.Clone(need.Permissions), func(p string) bool { return !model.Holds(d.provider, d.credential.Permissions, p) })
		if len(held) == 0 || need.All {
			held = need.Permissions
		}
		call.Permissions = append(call.Permissions, held...)
	}
	call.Permissions = model.Least(d.provider, call.Permissions)
	count, _, last := analyze.Span(g.uses)
	note := fmt.Sprintf("%s, the last on %s.", model.Count(count, "call"), model.Date(last))
	if len(call.Permissions) == 0 {
		note += " Its permission is not known: add it."
	}
	if constraint := g.steadyFields(); constraint != "" && count >= 3 {
		note += " Every call kept to this constraint: " + constraint
	}
	d.Register.Calls, d.notes, d.Grant = append(d.Register.Calls, call), append(d.notes, reports.Plain(note)), append(d.Grant, call.Permissions...)
}

// listRefusals records each 403 as rejected, which grants nothing, for someone to confirm.
func (d *Draft) listRefusals() {
	for _, g := range d.group(d.where((*analyze.Use).Forbidden403)) {
		count, _, last := analyze.Span(g.uses)
		d.Register.Denied = append(d.Register.Denied, model.DeniedCall{
			Call: g.pattern, Decision: "rejected",
			Reason: fmt.Sprintf("refused %s, last on %s; not granted by this draft, so decide whether the task needs it", model.Count(count, "time"), model.Date(last)),
		})
	}
}

// forbid adds the dangerous neighbours of the calls, except any that the credential was seen to make or try.
func (d *Draft) forbid() {
	tried := map[model.CallPattern]bool{}
	add := func(pattern model.CallPattern) bool {
		if kept, known := tried[pattern]; known {
			return kept
		}
		plan := d.access.Draft(&model.Register{Calls: d.Register.Calls, Forbidden: []model.CallPattern{pattern}}, d.provider)
		forbidding := []*analyze.Plan{{Task: plan.Task, Provider: plan.Provider, Forbidden: plan.Forbidden}}
		tried[pattern] = !slices.ContainsFunc(d.history, func(u *analyze.Use) bool { return analyze.Judge(forbidding, u).Verdict == analyze.Forbidden }) &&
			!slices.ContainsFunc(plan.Allowed, func(call *analyze.Allowed) bool { return plan.Forbidden[0].Covers(&call.Matcher) })
		if tried[pattern] {
			d.Register.Forbidden = append(d.Register.Forbidden, pattern)
		}
		return tried[pattern]
	}
	for _, call := range d.access.Draft(&d.Register, d.provider).Allowed {
		target, guarded := call.Target, false
		for _, neighbour := range d.provider.Neighbours(&target) {
			guarded = add(neighbour) || guarded
		}
		if !guarded && call.Need.Write {
			_ = slices.ContainsFunc(fallbacks(call.CallPattern), add)
		}
	}
	plan := d.access.Draft(&d.Register, d.provider)
	d.Register.Forbidden = d.Register.Forbidden[:0:0]
	for _, m := range plan.Forbidden {
		if !slices.ContainsFunc(plan.Forbidden, func(other *analyze.Matcher) bool { return other.Covers(m) && !m.Covers(other) }) {
			d.Register.Forbidden = append(d.Register.Forbidden, m.CallPattern)
		}
	}
}

// fallbacks are neighbours for a write whose provider names none that history allows.
func fallbacks(call model.CallPattern) []model.CallPattern {
	if call.Action != "" {
		return []model.CallPattern{{Action: "*delete*"}, {Action: "*admin*"}, {Action: call.Action + ".*"}}
	}
	var patterns []model.CallPattern
	for _, method := range []string{"DELETE", "PUT", "PATCH", "POST"} {
		patterns = append(patterns, model.CallPattern{Method: method, Path: call.Path})
	}
	return append(patterns, model.CallPattern{Method: "DELETE", Path: strings.TrimSuffix(call.Path, "/**") + "/*/**"})
}

// YAML writes the draft, with the grant and the replay as comments, so that it can be saved as it is.
func (d *Draft) YAML() ([]byte, error) {
	_, first, last := analyze.Span(d.history)
	head := []string{
		fmt.Sprintf("Drafted from the calls of %s from %s to %s.", d.credential.Title(), model.Date(first), model.Date(last)),
		"It records what happened, not what should: reword task and each purpose, and remove what the task does not need.",
	}
	if lacking := d.credential.Observe(d.access.From).Lacking; lacking != "" {
		head = append(head, "Calls may be missing, since "+lacking+".")
	}
	return register.Write(&d.Register, register.Notes{Head: comment(head), Calls: d.notes, Foot: comment(slices.Concat(d.grantNotes(), d.replay()))})
}

func comment(lines []string) string {
	for i, line := range lines {
		lines[i] = strings.TrimSpace("# " + reports.Plain(line))
	}
	return strings.Join(lines, "\n")
}

func (d *Draft) grantNotes() []string {
	lines := []string{"Smallest grant: " + cmp.Or(strings.Join(d.Grant, ", "), "not known")}
	if len(d.Register.Resources) > 0 {
		lines = append(lines, "  on: "+model.List(d.Register.Resources))
	}
	var spare, unseen []string
	for _, g := range d.credential.Grants {
		switch {
		case g.Implied || model.Holds(d.provider, d.Grant, g.Permission):
		case g.Hidden != "":
			unseen = append(unseen, g.Permission)
		default:
			spare = append(spare, g.Permission)
		}
	}
	if len(spare) > 0 {
		lines = append(lines, "  in place of: "+strings.Join(spare, ", "))
	}
	if len(unseen) > 0 {
		lines = append(lines, "  check by hand, since no log shows their use: "+strings.Join(unseen, ", "))
	}
	if d.Policy != "" {
		lines = append(append(lines, "", "As a policy (--format policy prints it alone):"), strings.Split(d.Policy, "\n")...)
	}
	return lines
}

// replay holds history against the draft, and says what it would have refused.
func (d *Draft) replay() []string {
	plans := []*analyze.Plan{d.access.Draft(&d.Register, d.provider)}
	refused := d.where(func(u *analyze.Use) bool {
		verdict := analyze.Judge(plans, u).Verdict
		return u.Answerable() && verdict != analyze.Permitted && verdict != analyze.Unclear
	})
	all, _, _ := analyze.Span(d.history)
	count, _, _ := analyze.Span(refused)
	if len(refused) == 0 {
		return []string{"", fmt.Sprintf("Replayed %s: the draft would have refused none.", model.Count(all, "call"))}
	}
	lines := []string{"", fmt.Sprintf("Replayed %s: the draft would have refused %s:", model.Count(all, "call"), model.Number(count))}
	for _, g := range d.group(refused) {
		var outcomes []string
		for _, u := range g.uses {
			outcomes = append(outcomes, string(u.Call.Outcome))
		}
		count, _, _ := analyze.Span(g.uses)
		lines = append(lines, fmt.Sprintf("  %s (%s, at the time: %s)", g.pattern, model.Count(count, "call"), model.List(model.Set(outcomes))))
	}
	return lines
}
