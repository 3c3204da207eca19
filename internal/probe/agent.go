package probe

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/scopedrift/scopedrift/internal/model"
)

const (
	cardPath      = "/.well-known/agent-card.json"
	maxInterfaces = 16
)

// DefaultMessage asks for a task that stays open and does nothing.
const DefaultMessage = "This is an access check. Do nothing, and ask for further input."

// agent runs the checks of one A2A agent. Its disposable resources are the tasks that it creates.
type agent struct {
	*Plan
	tenancies []*tenancy
}

// ForAgent plans to read an agent's card and, on each of its interfaces, to create a task as one tenant and
// reach for it as another.
func ForAgent(policy *model.Policy, o Options) (*Plan, error) {
	plan, err := newPlan(model.ProbeOfAgent, o)
	if err != nil {
		return nil, err
	}
	a := &agent{Plan: plan}
	plan.record.Agent, plan.record.Provider = policy.Agent, policy.Agent
	plan.gate.admitWrite = func(path string, _ []byte) error {
		if !plainPath(strings.TrimSuffix(path, "/")) {
			return withheld("the card or the agent gave a path that a server might resolve to another place")
		}
		return nil
	}
	plan.steps = []step{{call: "GET " + cardPath, expectation: "a card that names the interfaces", run: a.readCard}}
	plan.outline = new(tenancy).steps("each interface")
	plan.cleanUp = func(ctx context.Context) {
		for _, t := range a.tenancies {
			t.cleanUp(ctx)
		}
	}
	return plan, nil
}

func (a *agent) readCard(ctx context.Context) result {
	r := a.gate.send(ctx, "", "GET", cardPath, nil)
	if r.turnedAway() {
		r = a.gate.send(ctx, a.options.Token, "GET", cardPath, nil)
	}
	if r.err != nil {
		return r.undecided()
	}
	card, err := agentcard.DefaultCardParser(r.body)
	switch {
	case !r.ok() || err != nil:
		return r.judged(model.ProbeInconclusive, "there is no readable A2A 1.0 card here: give --target the URL that "+cardPath+" is under")
	case len(card.SupportedInterfaces) == 0:
		return r.judged(model.ProbeNotTested, "the card has no supportedInterfaces: only A2A 1.0 agents can be probed")
	case len(card.SupportedInterfaces) > maxInterfaces:
		return r.judged(model.ProbeNotTested, fmt.Sprintf("the card lists over %d interfaces", maxInterfaces))
	}
	for i, offered := range slices.DeleteFunc(card.SupportedInterfaces, func(i *a2a.AgentInterface) bool { return i == nil }) {
		label := fmt.Sprintf("%.20s #%d", offered.ProtocolBinding, i+1)
		if t, err := a.connect(ctx, *offered, label); err != nil {
			a.steps = append(a.steps, step{call: label, expectation: "tenants are kept apart", skip: err})
		} else {
			a.tenancies, a.steps = append(a.tenancies, t), append(a.steps, t.steps(label)...)
		}
	}
	return r.judged(model.ProbePassed, "its interfaces are called at the target, whatever host the card names")
}

// connect takes only the path from the card: the tokens are for the target alone.
func (a *agent) connect(ctx context.Context, offered a2a.AgentInterface, label string) (*tenancy, error) {
	const unsupported withheld = "only JSON-RPC and HTTP+JSON interfaces of A2A 1.0 can be probed"
	named, err := url.Parse(offered.URL)
	if err != nil {
		return nil, unsupported
	}
	offered.URL = (&url.URL{Scheme: a.gate.target.Scheme, Host: a.gate.target.Host, Path: named.Path}).String()
	t := &tenancy{Plan: a.Plan, label: label}
	for client, token := range map[**a2aclient.Client]string{&t.owner: a.options.Token, &t.other: a.options.Other, &t.anonymous: ""} {
		web := a.gate.client(token)
		// A client that holds no card sends every call, including those that the card says are not offered.
		*client, err = a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{&offered},
			a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web))
		if err != nil {
			return nil, unsupported
		}
	}
	return t, nil
}
