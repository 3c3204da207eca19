package analyze

import (
	"context"
	"errors"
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

func (a *Access) loadAgents(ctx context.Context) error {
	a.findAgents()
	if err := a.findLostCards(ctx); err != nil {
		return err
	}
	tasks, err := a.events.Tasks(ctx, len(a.Agents.Called) > 0)
	if tasks == nil || err != nil {
		return err
	}
	touches, touchesErr := tasks.Touches(ctx)
	sweeps, sweepsErr := tasks.Sweeps(ctx, a.askers(), SweepPeriod, SweepIDs)
	callbacks, callbacksErr := tasks.Callbacks(ctx)
	a.Touches, a.Agents.Sweeps, a.Agents.Callbacks = a.wrapTouches(touches), a.wrapTouches(sweeps), a.wrapTouches(callbacks)
	return errors.Join(touchesErr, sweepsErr, callbacksErr, a.loadCancels(ctx, tasks), a.loadHandovers(ctx, tasks))
}

func (a *Access) findAgents() {
	agents := map[string]*Agent{}
	a.Agents.naming = map[string]bool{}
	for _, u := range a.Uses {
		if operation := u.Call.Operation; operation == "" || !model.IsOperation(operation) && operation != model.UnknownOperation {
			continue
		}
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
func (a *Access) findLostCards(ctx context.Context) error {
	reported, err := a.events.ReportedCards(ctx)
	a.Agents.LostCards = slices.DeleteFunc(reported, func(card model.Card) bool {
		return slices.ContainsFunc(a.cardsOf(card.Name), func(c *model.Card) bool { return c.File == card.File || !c.Extended }) &&
			!slices.ContainsFunc(a.Documents.Broken, func(b model.BrokenRegister) bool { return b.File == card.File })
	})
	return err
}

// askers picks the not-found calls of the callers that have enough of them for a sweep. Tokens change, so a caller
// is its principal and tenant wherever the log names one.
func (a *Access) askers() []store.Asker {
	type caller struct{ agent, principal, tenant, credential string }
	missed := map[caller][]*Use{}
	for _, agent := range a.Agents.Called {
		for _, u := range agent.Uses {
			if u.Call.Outcome != model.NotFound || u.Calls() == 0 {
				continue
			}
			who := caller{agent: agent.Name, principal: u.Actor.Principal, tenant: u.Actor.Tenant}
			if who.principal+who.tenant == "" {
				who.credential = u.Actor.Label()
			}
			missed[who] = append(missed[who], u)
		}
	}
	var askers []store.Asker
	for _, uses := range missed {
		if calls, _, _ := Span(uses); calls < SweepIDs {
			continue
		}
		number, seen := int32(len(askers)), map[store.Asker]bool{}
		for _, u := range uses {
			if asker := (store.Asker{Actor: u.ActorID, Call: u.CallID, Caller: number}); !seen[asker] {
				seen[asker], askers = true, append(askers, asker)
			}
		}
	}
	return askers
}

func (a *Access) loadCancels(ctx context.Context, tasks *store.Tasks) error {
	stored, err := tasks.Cancels(ctx)
	for _, c := range stored {
		if t := a.wrapTouch(&c.Touch); t != nil {
			a.Agents.Cancels = append(a.Agents.Cancels, &Cancel{Touch: t, Finished: c.Finished, Racing: c.Racing, Stateless: c.Stateless})
		}
	}
	slices.SortFunc(a.Agents.Cancels, func(x, y *Cancel) int { return compareTouches(x.Touch, y.Touch) })
	return err
}

func (a *Access) loadHandovers(ctx context.Context, tasks *store.Tasks) error {
	loggers, err := tasks.ArtifactLoggers(ctx)
	if err != nil {
		return err
	}
	var limits []store.Limit
	for agent, secrets := range loggers {
		if policy := a.Policy(agent).Artifacts; secrets || policy.MaxBytes > 0 || len(policy.MediaTypes) > 0 {
			limits = append(limits, store.Limit{Agent: agent, ArtifactPolicy: policy})
		}
	}
	for _, agent := range a.Agents.Called {
		_, agent.LogsArtifacts = loggers[AgentKey(agent.Name)]
	}
	stored, err := tasks.Handovers(ctx, limits)
	for _, h := range stored {
		if t := a.wrapTouch(&h.Touch); t != nil && !t.Refused() && t.Call.Outcome != model.NotFound {
			a.Agents.Handovers = append(a.Agents.Handovers, &Handover{
				Touch: t, Secrets: h.Secrets, Barred: h.Barred, Oversize: h.Oversize, Unsized: h.Unsized, Untyped: h.Untyped,
			})
		}
	}
	slices.SortFunc(a.Agents.Handovers, func(x, y *Handover) int { return compareTouches(x.Touch, y.Touch) })
	return err
}
