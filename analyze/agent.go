package analyze

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// A sweep is SweepIDs task ids or more, all answered not-found, within SweepPeriod.
const (
	SweepIDs    = 20
	SweepPeriod = time.Hour
)

// Agents is what the logs show of A2A agents, besides their touches.
type Agents struct {
	// Called are the agents with calls in the window, by name.
	Called []*Agent
	// Sweeps are the calls that are part of a sweep. Some period held at least as many ids as their Tasks.
	Sweeps []*Touch
	// Callbacks are the calls that set one, or may have. Their Tasks is zero if they named no task.
	Callbacks []*Touch
	Cancels   []*Cancel
	Handovers []*Handover
	// LostCards name the cards that have a finding, and that are gone or no longer load.
	LostCards []model.Card

	// naming holds the providers whose logs name the caller of some call to an agent.
	naming map[string]bool
}

// Agent is an A2A agent that was called.
type Agent struct {
	Name   string
	Policy *model.Policy
	Cards  []*model.Card
	Uses   []*Use
	// LogsArtifacts: some event in the window shows one.
	LogsArtifacts bool
}

// Cancel is a group of cancels that may be invalid. Its fields are model.Cancel's.
type Cancel struct {
	*Touch
	Finished          string
	Racing, Stateless bool
}

// Handover is a group of calls whose artifacts may break the policy. Its fields are model.Handover's.
type Handover struct {
	*Touch
	Secrets, Barred  []string
	Oversize         int64
	Unsized, Untyped bool
}

// Anonymous reports whether the log shows that nobody was verified for some calls to an agent. An event that leaves
// out its caller shows that only where others name theirs.
func (a *Access) Anonymous(u *Use) bool {
	flags := u.Call.Flags
	return u.Actor.Principal+u.Actor.Tenant == "" && !u.Actor.Named() &&
		(!flags.Has(model.NoIdentity) || flags.Has(model.CallerOmitted) && a.Agents.naming[u.Actor.Provider])
}

// taskFacts are the store's answers about agents.
type taskFacts struct {
	reported                   []model.Card
	touches, sweeps, callbacks []model.Touch
	cancels                    []model.Cancel
	handovers                  []model.Handover
	loggers                    map[string]bool
}

func (f *taskFacts) fetch(ctx context.Context, events *store.Events, called bool, askers []store.Asker, policyOf func(string) *model.Policy) (err error) {
	if f.reported, err = events.ReportedCards(ctx); err != nil {
		return err
	}
	tasks, err := events.Tasks(ctx, called)
	if tasks == nil || err != nil {
		return err
	}
	var errs [6]error
	f.touches, errs[0] = tasks.Touches(ctx)
	f.sweeps, errs[1] = tasks.Sweeps(ctx, askers, SweepPeriod, SweepIDs)
	f.callbacks, errs[2] = tasks.Callbacks(ctx)
	f.cancels, errs[3] = tasks.Cancels(ctx)
	f.loggers, errs[4] = tasks.ArtifactLoggers(ctx)
	var limits []store.Limit
	for agent, secrets := range f.loggers {
		if policy := policyOf(agent).Artifacts; secrets || policy.MaxBytes > 0 || len(policy.MediaTypes) > 0 {
			limits = append(limits, store.Limit{Agent: agent, ArtifactPolicy: policy})
		}
	}
	f.handovers, errs[5] = tasks.Handovers(ctx, limits)
	return cmp.Or(errs[:]...)
}

func (a *Access) placeAgents(f *taskFacts) {
	a.findAgents()
	a.findLostCards(f.reported)
	a.Touches, a.Agents.Sweeps, a.Agents.Callbacks = a.wrapTouches(f.touches), a.wrapTouches(f.sweeps), a.wrapTouches(f.callbacks)
	a.wrapCancels(f.cancels)
	a.wrapHandovers(f.handovers)
	for _, agent := range a.Agents.Called {
		_, agent.LogsArtifacts = f.loggers[AgentKey(agent.Name)]
	}
}

func (u *Use) toAgent() bool {
	operation := u.Call.Operation
	return operation != "" && (model.IsOperation(operation) || operation == model.UnknownOperation)
}

func (a *Access) findAgents() {
	agents := map[string]*Agent{}
	a.Agents.naming = map[string]bool{}
	for _, u := range filter(a.Uses, (*Use).toAgent) {
		name := u.Actor.Provider
		if agents[name] == nil {
			agents[name] = &Agent{Name: name, Policy: a.Policy(name), Cards: a.cardsOf(name)}
			a.Agents.Called = append(a.Agents.Called, agents[name])
		}
		if agents[name].Uses = append(agents[name].Uses, u); u.Actor.Principal != "" {
			a.Agents.naming[name] = true
		}
	}
	slices.SortFunc(a.Agents.Called, func(x, y *Agent) int { return strings.Compare(x.Name, y.Name) })
}

func (a *Access) cardsOf(agent string) []*model.Card {
	var cards []*model.Card
	for i := range a.Documents.Cards {
		if card := &a.Documents.Cards[i]; AgentKey(card.Name) == AgentKey(agent) {
			cards = append(cards, card)
		}
	}
	return cards
}

// findLostCards tells a card that was mended or moved, so that its agent still has a public one, from one that is
// gone or broken.
func (a *Access) findLostCards(reported []model.Card) {
	a.Agents.LostCards = slices.DeleteFunc(reported, func(card model.Card) bool {
		return slices.ContainsFunc(a.cardsOf(card.Name), func(c *model.Card) bool { return c.File == card.File || !c.Extended }) &&
			!slices.ContainsFunc(a.Documents.Broken, func(b model.BrokenRegister) bool { return b.File == card.File })
	})
}

// askersAmong picks the not-found calls of the callers that have enough of them for a sweep. Tokens change, so a caller
// is its principal and tenant wherever the log names one.
func askersAmong(called []*Use) []store.Asker {
	type caller struct{ agent, principal, tenant, credential string }
	missed := map[caller][]*Use{}
	for _, u := range called {
		if u.Call.Outcome != model.NotFound || u.Calls() == 0 {
			continue
		}
		who := caller{agent: u.Actor.Provider, principal: u.Actor.Principal, tenant: u.Actor.Tenant}
		if who.principal+who.tenant == "" {
			who.credential = u.Actor.Label()
		}
		missed[who] = append(missed[who], u)
	}
	var askers []store.Asker
	for _, uses := range missed {
		if calls, _, _ := Span(uses); calls < SweepIDs {
			continue
		}
		number := int32(len(askers))
		for _, u := range uses {
			askers = append(askers, store.Asker{Actor: u.ActorID, Call: u.CallID, Caller: number})
		}
	}
	return askers
}

func (a *Access) wrapCancels(stored []model.Cancel) {
	for _, c := range stored {
		if t := a.wrapTouch(&c.Touch); t != nil {
			a.Agents.Cancels = append(a.Agents.Cancels, &Cancel{Touch: t, Finished: c.Finished, Racing: c.Racing, Stateless: c.Stateless})
		}
	}
	slices.SortFunc(a.Agents.Cancels, func(x, y *Cancel) int { return compareTouches(x.Touch, y.Touch) })
}

func (a *Access) wrapHandovers(stored []model.Handover) {
	for _, h := range stored {
		if t := a.wrapTouch(&h.Touch); t != nil && !t.Refused() && t.Call.Outcome != model.NotFound {
			a.Agents.Handovers = append(a.Agents.Handovers, &Handover{
				Touch: t, Secrets: h.Secrets, Barred: h.Barred, Oversize: h.Oversize, Unsized: h.Unsized, Untyped: h.Untyped,
			})
		}
	}
	slices.SortFunc(a.Agents.Handovers, func(x, y *Handover) int { return compareTouches(x.Touch, y.Touch) })
}
