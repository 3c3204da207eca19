package analyze

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Task is a register with the credentials that it names.
type Task struct {
	*model.Register
	Bound []*Credential
	// Unmatched are the entries of its credentials that name nothing.
	Unmatched []string

	access *Access
	plans  map[string]*Plan
}

// Plan is a register as one provider reads it.
type Plan struct {
	Task     *Task
	Provider model.Provider
	// Resources are those that the register names, in the provider's spelling.
	Resources []string
	Allowed   []*Allowed
	Forbidden []*Matcher
	Denied    []*Matcher
}

// Matcher is a compiled call pattern.
type Matcher struct {
	model.CallPattern
	// Target is the pattern as a call: its method, route or action, and resource, in the provider's spelling.
	Target model.Call
	// Canonical is the pattern without its wording: equal for patterns that match the same calls.
	Canonical string
	// Granted is set on an entry of denied_calls that was granted.
	Granted bool

	path route.Pattern
	// open is path as read by a server that decodes %2F first.
	open route.Pattern
	// limits are the resources to which the register confines a pattern that names none of its own.
	limits []string
}

// Allowed is a declared call.
type Allowed struct {
	Matcher
	Declared *model.DeclaredCall
	Plan     *Plan
	Clauses  []model.Clause
	Need     model.Need
	// Permissions are those that the register gives for it, in the provider's spelling.
	Permissions []string
}

// Evidence points at a line of the task's register.
func (t *Task) Evidence(line int, what string) model.Evidence {
	return model.Evidence{File: t.File, Record: int64(line), What: what}
}

// Plan returns the register as its provider reads it: the one that it names, else that of its credentials, else
// the one that knows most of its calls.
func (t *Task) Plan() *Plan {
	if t.Provider != "" {
		return t.PlanFor(t.access.Providers.Provider(t.Provider))
	}
	if len(t.Bound) > 0 {
		return t.PlanFor(t.Bound[0].Provider)
	}
	best, most := t.PlanFor(t.access.Providers.Provider("")), 0
	for _, provider := range t.access.Providers.Known() {
		plan := t.PlanFor(provider)
		if n := len(filter(plan.Allowed, func(c *Allowed) bool {
			return len(c.Need.Permissions) > 0 && (c.Action != "" || c.Target.Resource != "")
		})); n > most {
			best, most = plan, n
		}
	}
	return best
}

// PlanFor returns the register as the given provider reads it.
func (t *Task) PlanFor(provider model.Provider) *Plan {
	name := provider.Traits().Name
	if plan := t.plans[name]; plan != nil {
		return plan
	}
	plan := &Plan{Task: t, Provider: provider}
	if t.plans == nil {
		t.plans = map[string]*Plan{}
	}
	t.plans[name] = plan
	for _, resource := range t.Resources {
		plan.Resources = append(plan.Resources, t.access.names.resolve(name, provider.Resource(resource)))
	}
	for i := range t.Calls {
		declared := &t.Calls[i]
		call := &Allowed{Matcher: plan.compile(declared.CallPattern), Declared: declared, Plan: plan, Clauses: model.ParseConstraint(declared.Constraint)}
		if call.Action != "" && call.Resource == "" || strings.Contains(call.Target.Resource, "*") && call.Path != "" {
			call.limits = plan.Resources
		}
		call.Need = provider.Needs(&call.Target)
		for _, permission := range declared.Permissions {
			call.Permissions = append(call.Permissions, provider.Permission(permission))
		}
		plan.Allowed = append(plan.Allowed, call)
	}
	for _, pattern := range t.Forbidden {
		plan.Forbidden = append(plan.Forbidden, new(plan.compile(pattern)))
	}
	for _, denied := range t.Denied {
		m := plan.compile(denied.Call)
		m.Granted = denied.Granted()
		plan.Denied = append(plan.Denied, &m)
	}
	return plan
}

func (p *Plan) compile(pattern model.CallPattern) Matcher {
	m := Matcher{CallPattern: pattern}
	provider, names := p.Provider.Traits().Name, p.Task.access.names
	if pattern.Action != "" {
		if m.Target.Action = p.Provider.Action(pattern.Action); pattern.Resource != "" {
			m.Target.Resource = names.resolve(provider, p.Provider.Resource(pattern.Resource))
		}
		m.Canonical = m.Target.Action + " " + m.Target.Resource
		return m
	}
	at := p.Provider.Locate(pattern.Method, route.CleanPattern(pattern.Path))
	m.Target = model.Call{Method: pattern.Method, Route: names.inPath(provider, at.Route), Resource: names.resolve(provider, at.Resource)}
	path := route.Fill(m.Target.Route, at.Args)
	m.path, m.open, m.Canonical = route.Parse(path), route.Parse(route.OpenSlashes(path)), pattern.Method+" "+path
	return m
}

// Needed lists the permissions that the call justifies holding: those that the register gives and, unless they
// enable it, those that the provider says it takes.
func (c *Allowed) Needed() []string {
	if len(c.Permissions) > 0 && c.Enabled() && !c.Need.All {
		return append(slices.Clip(c.Permissions), c.Need.Also...)
	}
	return slices.Concat(c.Permissions, c.Need.Permissions, c.Need.Also)
}

// Enabled reports whether the permissions that the register gives are enough for the call, as far as is known.
func (c *Allowed) Enabled() bool {
	p := c.Plan.Provider
	return len(c.Need.Permissions) == 0 || slices.ContainsFunc(slices.Concat(c.Need.Permissions, c.Need.Also), func(needed string) bool {
		return model.Holds(p, c.Permissions, needed) || p.Grant(needed).Implied
	})
}

// Confined reports whether the pattern leaves its resource open, so that the register's resources limit it.
func (m *Matcher) Confined() bool { return m.limits != nil }

// Reach lists the resources that the call works on, as far as the register says.
func (c *Allowed) Reach() []string {
	if c.limits == nil && c.Target.Resource != "" {
		return []string{c.Target.Resource}
	}
	return c.Plan.Resources
}

// Reach lists the resources that the task needs: those that it names, or else those of its calls.
func (p *Plan) Reach() []string {
	reach := slices.Clone(p.Resources)
	for _, call := range p.Allowed {
		if call.Target.Resource != "" && (len(p.Resources) == 0 && !call.Need.OnOrg || call.Action != "") {
			reach = append(reach, call.Target.Resource)
		}
	}
	return model.Set(reach)
}

// Needed lists the permissions that the task's calls justify.
func (p *Plan) Needed() []string {
	var needed []string
	for _, call := range p.Allowed {
		needed = append(needed, call.Needed()...)
	}
	return model.Set(needed)
}

// Within reports whether a resource, which may be a pattern, is one of the given ones or lies below one.
func Within(resources []string, resource string) bool {
	return slices.ContainsFunc(resources, func(r string) bool { return route.Glob(r, resource) || route.Glob(r+"/*", resource) })
}

// Around reports whether a resource is Within the given ones, or holds one of them, as an organisation does.
func Around(resources []string, resource string) bool {
	return Within(resources, resource) || slices.ContainsFunc(resources, func(r string) bool { return strings.HasPrefix(r, resource+"/") })
}

// answer is whether a pattern matches all, some or none of a group's calls.
type answer uint8

const (
	no answer = iota
	maybe
	yes
)

func (m *Matcher) takesMethod(method string) bool {
	return m.Method == method || m.Method == "*" || m.Method == http.MethodGet && method == http.MethodHead
}

func (m *Matcher) match(u *Use) answer {
	resource := u.Call.Resource
	if m.Action != "" {
		if !route.Glob(m.Target.Action, u.Call.Action) && (u.Call.Operation == "" || !route.Glob(m.Target.Action, u.Call.Operation)) || u.Action() == "" {
			return no
		}
		if m.Target.Resource != "" {
			return matchResource([]string{m.Target.Resource}, u)
		}
		if m.limits != nil && resource != "" {
			return matchResource(m.limits, u)
		}
		return yes
	}
	if u.Call.Route == "" || !m.takesMethod(u.Call.Method) && u.Call.Method != "" || m.limits != nil && resource != "" && !Around(m.limits, resource) && !Unnamed(resource) {
		return no
	}
	switch paths := u.pattern(); {
	case m.path.Covers(paths) && (u.Call.Method != "" || m.Method == "*"):
		return yes
	case m.path.Overlaps(paths):
		return maybe
	case Unnamed(u.Call.Route) && m.path.Overlaps(route.Parse(byID.ReplaceAllString(u.Path(), "**"))):
		return maybe
	}
	return no
}

func matchResource(resources []string, u *Use) answer {
	switch resource := u.Call.Resource; {
	case Within(resources, resource+u.Args):
		return yes
	case resource == "" || Unnamed(resource):
		return maybe
	case !u.Concrete && slices.ContainsFunc(resources, func(r string) bool { return route.GlobsOverlap(r, resource+"/*") }):
		return maybe
	}
	return no
}

// forbids also tries the other reading of an encoded slash, so that neither slips a call past.
func (m *Matcher) forbids(u *Use) answer {
	found := m.match(u)
	if found == no && m.Path != "" && m.takesMethod(u.Call.Method) && strings.Contains(u.Call.Route, "%2F") && u.Call.Resource == "" {
		reopened := strings.NewReplacer("%7B", "{", "%7D", "}").Replace(route.OpenSlashes(u.Path()))
		if m.open.Covers(route.Parse(reopened)) {
			return yes
		}
	}
	return found
}

// Covers reports whether the pattern matches every call that another does.
func (m *Matcher) Covers(other *Matcher) bool {
	if m.Action != "" || other.Action != "" {
		return m.Action != "" && other.Action != "" && route.Glob(m.Target.Action, other.Target.Action) &&
			(m.Target.Resource == "" || Within([]string{m.Target.Resource}, cmp.Or(other.Target.Resource, "*")))
	}
	return m.takesMethod(other.Method) && m.path.Covers(other.path)
}
