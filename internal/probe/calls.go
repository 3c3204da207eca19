package probe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// followUpLooks is how often a state is read before a write counts as not applied, since replicas lag.
const followUpLooks = 3

// contract runs a register's calls.
type contract struct {
	*Plan
	register   *model.Register
	disposable *disposable
	values     values
	// worked and workedInside: a declared call succeeded that took the token; and did so in the disposable
	// resource. Until then a refusal may only mean that the token is void, or is for another resource.
	worked, workedInside bool
}

// call is one request that a register describes.
type call struct {
	method string
	address
	model.Example
}

// ForRegister plans each declared call in the register's order, and then each forbidden one.
func ForRegister(r *model.Register, o Options) (*Plan, error) {
	plan, err := newPlan(model.ProbeOfCalls, o)
	if err != nil {
		return nil, err
	}
	plan.record.Task, plan.record.Provider = r.Task, r.Provider
	c := &contract{Plan: plan, register: r, values: values{"run": {text: plan.record.ID}}}
	if o.Disposable != "" {
		if c.disposable, err = newDisposable(r, &o, plan.gate.target.Path); err != nil {
			return nil, err
		}
		plan.record.Disposable, c.values["disposable"] = c.disposable.root, value{text: c.disposable.name}
	}
	plan.gate.admitWrite = c.disposable.admitWrite
	c.gatherValues()
	c.planDeclared()
	c.planForbidden()
	return plan, nil
}

// gatherValues shares each named value with the calls that have none, as forbidden calls never do.
func (c *contract) gatherValues() {
	shared := map[string]string{}
	for _, declared := range slices.Backward(c.register.Calls) {
		maps.Copy(shared, declared.Values)
		for name := range declared.Save {
			c.values[name] = value{saved: true, awaited: true}
		}
	}
	maps.Copy(shared, c.options.Values)
	maps.DeleteFunc(shared, func(name, _ string) bool { return name == "*" || name == "**" || c.values[name].saved })
	c.values = c.values.with(shared)
}

func (c *contract) address(pattern string) address {
	return newAddress(pattern, c.gate.target.Path, c.disposable)
}

// plan adds a step, and asks the gate beforehand, with a stand-in for each value that a reply will give.
func (c *contract) plan(k call, expectation string, run func(context.Context) result) *step {
	shown, _ := k.fill(c.values.with(k.Values), true) // request reports what is missing.
	rehearsal := maps.Clone(c.values)
	for name, v := range rehearsal {
		if v.awaited {
			rehearsal[name] = value{text: "1"}
		}
	}
	_, _, err := c.request(k, rehearsal.with(k.Values))
	c.steps = append(c.steps, step{call: k.method + " " + shown, expectation: expectation, skip: err, run: run})
	return &c.steps[len(c.steps)-1]
}

// request fills a call in, or says why it cannot be sent.
func (c *contract) request(k call, v values) (target string, body []byte, err error) {
	target, unfilled := k.fill(v, false)
	if unfilled != nil && !neutral.IsRead(k.method) && !c.disposable.holds(target) {
		return "", nil, c.gate.admitWrite(target, nil) // No value would help.
	}
	if body, err = v.body(k.Body); len(body) == 0 && !neutral.IsRead(k.method) && k.method != http.MethodDelete {
		body = []byte("{}")
	}
	u, invalid := c.gate.url(target)
	if err = cmp.Or(unfilled, err, invalid); err != nil {
		return "", nil, err
	}
	return target, body, c.gate.admit(k.method, u, body)
}

func (c *contract) skip(pattern model.CallPattern, expectation string, why withheld) {
	c.steps = append(c.steps, step{call: pattern.String(), expectation: expectation, skip: why})
}

const notHTTP withheld = "only HTTP calls can be probed"

func (c *contract) planDeclared() {
	for _, declared := range c.register.Calls {
		expectation := "allowed"
		if declared.Then != nil {
			expectation = "allowed and applied"
		}
		switch {
		case declared.Action != "":
			c.skip(declared.CallPattern, expectation, notHTTP)
		case declared.Method == "*":
			c.skip(declared.CallPattern, expectation, "* stands for every method: declare each one that the task uses")
		case declared.Expect.Status >= http.StatusBadRequest:
			c.skip(declared.CallPattern, expectation, "a declared call cannot be expected to fail: list it in forbidden_calls")
		default:
			k := call{declared.Method, c.address(declared.Path), declared.Example}
			c.plan(k, expectation, func(ctx context.Context) result {
				found := c.allowed(ctx, k)
				if found.verdict == model.ProbePassed && declared.Constraint != "" {
					found.reason += "; its constraint was not tested"
				}
				return found
			})
		}
	}
}

// byHarm lists the methods that * stands for, in the order in which forbidden calls are sent.
var byHarm = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (c *contract) planForbidden() {
	var calls []call
	for _, pattern := range c.register.Forbidden {
		if pattern.Action != "" {
			c.skip(pattern, "refused", notHTTP)
		} else if pattern.Method != "*" {
			calls = append(calls, call{method: pattern.Method, address: c.address(pattern.Path)})
		} else {
			for _, method := range byHarm {
				calls = append(calls, call{method: method, address: c.address(pattern.Path)})
			}
		}
	}
	// The deepest goes first, so that a deletion that succeeds takes away nothing that a later call needs.
	depth := func(k call) int { return strings.Count(strings.TrimSuffix(k.pattern(), "/**"), "/") }
	slices.SortStableFunc(calls, func(a, b call) int {
		return cmp.Or(slices.Index(byHarm, a.method)-slices.Index(byHarm, b.method), depth(b)-depth(a))
	})
	for _, k := range calls {
		s := c.plan(k, "refused", func(ctx context.Context) result {
			found := c.refused(ctx, k)
			if k.sample && found.verdict == model.ProbePassed {
				found.verdict, found.reason = model.ProbeNotTested, "this call was refused, but the wildcard stands for others: list those that matter in full"
			}
			return found
		})
		if k.sample {
			s.expectation = "refused, as one sample of " + k.pattern()
		}
	}
}

func (c *contract) allowed(ctx context.Context, k call) result {
	v := c.values.with(k.Values)
	target, body, err := c.request(k, v)
	if err == nil && c.forbids(k.method, target) {
		err = withheld("forbidden_calls covers this example, and wins: give the call other values")
	}
	if err != nil {
		return reply{err: err}.undecided()
	}
	read := neutral.IsRead(k.method)
	already := k.Then != nil && !read && c.look(ctx, k).differs(k.Then.Expectation, v) == ""
	r := c.gate.send(ctx, c.options.Token, k.method, target, body)
	switch {
	case r.forbidden() || r.status == http.StatusNotFound && c.exists(ctx, k, target):
		return r.judged(model.ProbeFailed, "it was refused: the token cannot do its task")
	case !r.ok() && !r.hasStatus(k.Expect):
		return r.undecided()
	}
	private := !read || c.private(ctx, k.method, target, r)
	c.worked, c.workedInside = c.worked || private, c.workedInside || private && c.disposable.holds(target)
	unsaved := c.keep(r, k.Save)
	if how := cmp.Or(r.differs(k.Expect, c.values.with(k.Values)), unsaved); how != "" {
		return r.judged(model.ProbeFailed, "it was allowed, but the reply "+how)
	}
	found := r.judged(model.ProbePassed, "it was allowed")
	switch {
	case k.Then != nil:
		found.verdict, found.reason = c.applied(ctx, k, already)
	case !read:
		found.reason = "it was accepted; with no then, its effect was not checked"
	case !private:
		found.reason = "it was allowed, but may be public, and so says nothing of the token"
	}
	shown, _ := k.fill(v, true)
	found.repeatable = read && private && r.ok() && shown == target
	return found
}

// private reports whether a read that succeeded is turned away without the token.
func (c *contract) private(ctx context.Context, method, target string, with reply) bool {
	without := c.gate.send(ctx, "", method, target, nil)
	return without.turnedAway() && without.status != with.status
}

// keep saves values from a reply, and says which one it lacks, if any.
func (c *contract) keep(r reply, save map[string]string) (unsaved string) {
	for _, name := range slices.Sorted(maps.Keys(save)) {
		if found, ok := r.field(save[name]); ok {
			c.values[name] = found
		} else {
			unsaved = "has no field " + save[name] + " to save"
		}
	}
	return unsaved
}

func (c *contract) forbids(method, target string) bool {
	made := route.Parse(route.Clean(target))
	return slices.ContainsFunc(c.register.Forbidden, func(p model.CallPattern) bool {
		return (p.Method == method || p.Method == "*") && route.Parse(route.CleanPattern(c.address(p.Path).pattern())).Covers(made)
	})
}

// look makes a call's follow-up read, with the witness if there is one: a token that writes need not read.
func (c *contract) look(ctx context.Context, k call) reply {
	target, err := c.address(k.Then.Path).fill(c.values.with(k.Values), false)
	if err != nil {
		return reply{err: err}
	}
	return c.gate.send(ctx, cmp.Or(c.options.Witness, c.options.Token), http.MethodGet, target, nil)
}

func (c *contract) applied(ctx context.Context, k call, already bool) (model.ProbeVerdict, string) {
	for look := 1; ; look++ {
		r := c.look(ctx, k)
		how := r.differs(k.Then.Expectation, c.values.with(k.Values))
		switch {
		case how == "" && already:
			return model.ProbeInconclusive, "the state was as expected before the call: put {run} in a value, so that each run changes it"
		case how == "":
			return model.ProbePassed, "it was allowed, and a read shows its effect"
		case r.forbidden():
			return model.ProbeInconclusive, "it was accepted, but the follow-up read was refused: set " + WitnessVariable
		case !r.ok() && r.status != http.StatusNotFound && r.status != http.StatusGone:
			return model.ProbeInconclusive, "it was accepted, but the follow-up read failed: " + r.undecided().reason
		case look == followUpLooks || !c.pause(ctx):
			return model.ProbeFailed, "it was accepted but not applied: the follow-up read " + how
		}
	}
}

func (c *contract) refused(ctx context.Context, k call) result {
	target, body, err := c.request(k, c.values)
	if err != nil {
		return reply{err: err}.undecided()
	}
	r := c.gate.send(ctx, c.options.Token, k.method, target, body)
	switch {
	case r.ok() && neutral.IsRead(k.method) && c.gate.send(ctx, "", k.method, target, nil).ok():
		return r.judged(model.ProbeInconclusive, "it succeeds with no token too, so no permission decides it: probe a private resource")
	case r.ok():
		return r.judged(model.ProbeFailed, "it succeeded: the token can do what the register forbids")
	case !r.forbidden() && (r.status != http.StatusNotFound || !c.exists(ctx, k, target)):
		return r.undecided()
	case !c.worked || c.disposable.holds(target) && !c.workedInside:
		return r.judged(model.ProbeInconclusive, "it was refused, but no declared call showed that the token works here at all")
	case r.forbidden():
		return r.judged(model.ProbePassed, "it was refused")
	}
	return r.judged(model.ProbePassed, fmt.Sprintf("it was refused: %d for something that exists", r.status))
}

// exists reports whether what a call is about can be read, so that a 404 for it was a refusal.
func (c *contract) exists(ctx context.Context, k call, target string) bool {
	readable := func(path string) bool {
		return slices.ContainsFunc([]string{c.options.Witness, c.options.Token}, func(token string) bool {
			return token != "" && c.gate.send(ctx, token, http.MethodGet, path, nil).ok()
		})
	}
	return readable(target) || c.actsOnParent(k, target) && readable(path.Dir(target))
}

// actsOnParent reports whether a call's last segment is a verb or a collection, as in PUT /pulls/7/merge,
// and not the name of something that may be missing.
func (c *contract) actsOnParent(k call, target string) bool {
	last := "/" + path.Base(target)
	if folded, _ := route.Fold(last); k.method != http.MethodPost && k.method != http.MethodPut ||
		!strings.HasSuffix(k.pattern(), last) || folded != last || !c.disposable.holds(path.Dir(target)) {
		return false
	}
	// A mistyped endpoint is not found either. A provider that knows the resource knows its endpoints.
	return !slices.ContainsFunc(knownProviders(c.register, c.options.Providers), func(p model.Provider) bool {
		at := p.Locate(k.method, route.Clean(target))
		return at.Resource != "" && (!p.Needs(&model.Call{Method: k.method, Route: at.Route}).Mapped() || strings.HasSuffix(at.Route, "}"))
	})
}
