// Package analyze joins what is declared, what is granted and what is observed: it resolves credentials, binds
// them to registers, matches their calls and weighs what the logs can prove. It reports nothing; rules do.
package analyze

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// Input is what an analysis needs besides the store.
type Input struct {
	AsOf       time.Time
	Thresholds model.Thresholds
	Providers  model.Providers
	Documents  model.Documents
	// Declarations are the earlier versions of registers and policies.
	Declarations []model.Declaration
	// Focus, if set, names a credential whose calls are all wanted with their paths and request fields.
	Focus string
}

// Access is the joined picture of who may do what, and who did.
type Access struct {
	Input
	// From is the start of the window.
	From time.Time

	Credentials []*Credential
	Tasks       []*Task
	// Uses are the window's calls, with or without a credential.
	Uses        []*Use
	Revocations []*Revocation
	Survivors   []*Survivor
	Touches     []*Touch
	Agents      Agents
	Logs        Logs
	Snapshots   []*Snapshot
	Edits       Edits
	// Faults are registers that load but cannot be bound.
	Faults []Fault
	// Gaps are faults of the data as a whole. Rules add those of their own checks.
	Gaps []model.Gap

	// Stored is false for an analysis of documents alone, which knows no credentials.
	Stored bool

	events   *store.Events
	names    names
	resolver resolver
	byHandle handles
	// unplaced holds, by key, the references that could each be any of several credentials.
	unplaced  map[string]*Credential
	lifecycle []*Use
	earlier   []*Use
	approvals approvals
	kin       []*relative
	// unboundBy lists the unbound credentials by the resources that they called.
	unboundBy map[string][]*Credential
	policies  map[string]*model.Policy
}

// Fault is an error at a line of a register.
type Fault struct {
	File string
	Line int
	Text string
}

func newAccess(in Input) *Access {
	return &Access{Input: in, From: in.AsOf.Add(-in.Thresholds.Window.Duration), names: names{}}
}

// Documents analyses registers, policies and cards by themselves.
func Documents(in Input) *Access {
	a := newAccess(in)
	a.compareDeclarations()
	a.bind()
	return a
}

// Run analyses the store as it stood at in.AsOf.
func Run(ctx context.Context, db *store.Store, in Input) (*Access, error) {
	a := newAccess(in)
	a.Stored = true
	rows, err := a.load(ctx, db)
	if err == nil {
		a.identify(rows)
		a.compareDeclarations()
		err = a.conclude(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	return a, nil
}

// conclude judges the credentials and, beside that, asks the store about agents' tasks.
func (a *Access) conclude(ctx context.Context, db *store.Store) error {
	var tasks taskFacts
	called := filter(a.Uses, (*Use).toAgent)
	askers := askersAmong(called)
	wait := db.Beside(ctx, func(side *store.Store) error {
		return tasks.fetch(ctx, a.events.Through(side), len(called) > 0, askers, a.Policy)
	})
	a.bind()
	err := a.trace(ctx)
	if err == nil {
		a.weigh()
	}
	if err := cmp.Or(err, wait()); err != nil {
		return err
	}
	a.placeTouches(&tasks)
	return nil
}

func (a *Access) load(ctx context.Context, db *store.Store) (rows []*row, err error) {
	if a.events, err = db.Events(ctx, a.From, a.AsOf); err != nil {
		return nil, err
	}
	days, daysErr := a.events.LogDays(ctx)
	known, namesErr := db.Names(ctx)
	pages, pagesErr := db.Pages(ctx)
	pages = a.leaveOutLater(pages)
	ids := make([]int32, len(pages))
	for i, page := range pages {
		ids[i] = page.ID
	}
	var tokens []model.StoredToken
	wait := db.Beside(ctx, func(side *store.Store) (err error) {
		tokens, err = side.Tokens(ctx, ids)
		return err
	})
	recent, earlier, usageErr := a.events.Usage(ctx)
	lifecycle, lifecycleErr := a.events.Lifecycle(ctx)
	if err := cmp.Or(daysErr, namesErr, pagesErr, usageErr, lifecycleErr, wait()); err != nil {
		return nil, err
	}

	a.Uses, a.earlier, a.lifecycle = a.wrap(recent), a.wrap(earlier), a.wrap(lifecycle)
	sortUses(a.Uses)
	sortUses(a.earlier)
	a.learnNames(known, tokens)
	a.Logs = newLogs(days, a.names, a.lifecycle)
	a.resolver = newResolver(pages, tokens, a.allUses())
	return a.groupSnapshots(pages, tokens), nil
}

func (a *Access) allUses() []*Use { return slices.Concat(a.earlier, a.Uses, a.lifecycle) }

// trace finds the revocations, fetches in detail the calls that a verdict depends on, and judges every call.
func (a *Access) trace(ctx context.Context) error {
	a.findRevocations()
	if err := a.followSessions(ctx); err != nil {
		return err
	}
	if err := a.refine(ctx); err != nil {
		return err
	}
	a.judgeRevocations()
	a.findSurvivors()
	for _, c := range a.Credentials {
		c.judgeCalls()
	}
	return nil
}

// Locate fills in the file, record and id of the evidence that points at stored events.
func (a *Access) Locate(ctx context.Context, evidence []*model.Evidence) error {
	evidence = slices.DeleteFunc(evidence, func(e *model.Evidence) bool { return e.Event == model.EventKey{} })
	err := a.events.Locate(ctx, evidence)
	for _, e := range evidence {
		e.Event = model.EventKey{}
	}
	return err
}

// Resolve returns the credential that a reference from an earlier run names today, or nil.
func (a *Access) Resolve(ref model.Ref) *Credential {
	c, _ := a.resolver.find(ref, hint{})
	return c
}

func (a *Access) gap(provider, reason string, subjects ...string) {
	a.Gaps = append(a.Gaps, model.Gap{Provider: provider, Rule: "inputs", Reason: reason, Subjects: subjects})
}
