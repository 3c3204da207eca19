// Package history gives each finding its status, by holding a run's findings against the earlier ones.
package history

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// Run is one run's view of the world.
type Run struct {
	AsOf, From time.Time
	Found      []*model.Finding
	// Earlier holds the state, as of this run, of every finding that was ever reported.
	Earlier []*model.Finding
	Rules   map[string]model.RuleInfo
	// Held says why a finding that was not found again must keep its status, or returns "".
	Held func(*model.Finding) string
	// Resolve returns what an earlier run's credential is known as today.
	Resolve func(model.Ref) model.Ref
	// Edited holds the tasks whose registers this run found widened.
	Edited map[string]bool
	// TasksOf names the registers that bind a credential today.
	TasksOf func(model.Ref) []string
	// Decisions may be nil.
	Decisions *Decisions
}

// Notes on a finding that was not found again as it was.
const (
	noLongerFound  = "No longer found."
	awaitsDecision = "No longer found, but a critical finding waits for a decision."
	staysCritical  = "The calls that made it critical have left the window, but it waits for a decision."
	agedOut        = "Aged out: its events left the window."
)

// Rewind puts findings back to their statuses after the given changes, and drops those not yet reported by then.
func Rewind(findings []*model.Finding, changes []model.Change) []*model.Finding {
	last := make(map[string]model.Change, len(changes))
	for _, c := range changes {
		last[c.ID] = c
	}
	return slices.DeleteFunc(findings, func(f *model.Finding) bool {
		c, reported := last[f.ID]
		f.Status, f.Note = c.Status, c.Note
		return !reported
	})
}

// Reconcile returns the findings to report, in order, and what to add to history.
func Reconcile(run Run) ([]*model.Finding, store.Record) {
	earlier, record := rekey(run)
	findings := slices.Clone(run.Found)
	found := make(map[string]bool, len(findings))
	for _, f := range findings {
		found[f.ID] = true
		continueFinding(f, earlier[f.ID], run.AsOf)
	}
	for _, old := range run.Earlier {
		if earlier[old.ID] == old && !found[old.ID] && old.Status != model.Resolved {
			findings = append(findings, run.conclude(*old))
		}
	}
	run.nameResolved(findings, earlier)
	if run.Decisions != nil {
		run.Decisions.prepare(run.Resolve, record.Renamed)
		for _, f := range findings {
			run.decide(f, !found[f.ID] && (run.agedOut(f) || run.Held(f) == ""))
		}
	}
	findings = slices.DeleteFunc(findings, func(f *model.Finding) bool {
		old := earlier[f.ID]
		if old != nil && old.Status == model.Waived && f.Status.Active() {
			f.Status, f.Opened = model.Reopened, run.AsOf
		}
		// The events of a finding that was marked fixed are found again until they age out.
		return old != nil && old.Status == model.Resolved && f.Status == model.Resolved
	})
	Sort(findings)

	record.Run = model.RunSummary{AsOf: run.AsOf, Active: map[model.Category]int{}, Teams: map[string]int{}}
	renamed := map[string]bool{}
	for _, id := range record.Renamed {
		renamed[id] = true
	}
	for _, f := range findings {
		old := earlier[f.ID]
		if f.Status.Active() {
			record.Run.Active[f.Category]++
			record.Run.Teams[f.Owner]++
		}
		if old == nil || old.Status != f.Status {
			record.Changes = append(record.Changes, model.Change{ID: f.ID, AsOf: run.AsOf, Status: f.Status, Note: f.Note})
		}
		if renamed[f.ID] || !reflect.DeepEqual(old, f) {
			record.Findings = append(record.Findings, f)
		}
		delete(renamed, f.ID)
	}
	for id := range renamed {
		record.Findings = append(record.Findings, earlier[id])
	}
	return findings, record
}

// rekey indexes the earlier findings by the ids that they have today. One changes when its credential, once known
// only by a hash, is tied to an id.
func rekey(run Run) (map[string]*model.Finding, store.Record) {
	earlier, record := make(map[string]*model.Finding, len(run.Earlier)), store.Record{Renamed: map[string]string{}}
	for _, f := range run.Earlier {
		if ref := f.Subject.Credential; ref.Named() {
			if today := run.Resolve(ref); today.Key() != ref.Key() {
				old := f.ID
				f.Subject.Credential = today
				f.ID = model.FindingID(f.Rule, f.Subject)
				record.Renamed[old] = f.ID
			}
		}
		// Where two turn out to be one, the one still open carries on.
		if twin := earlier[f.ID]; twin == nil || twin.Status == model.Resolved {
			earlier[f.ID] = f
		}
	}
	return earlier, record
}

func continueFinding(f, old *model.Finding, asOf time.Time) {
	switch {
	case old == nil:
		f.Status, f.Opened = model.New, asOf
	case old.Status == model.Resolved:
		f.Status, f.Opened = model.Reopened, asOf
	default:
		f.Status, f.Opened = model.Open, old.Opened
	}
	if old != nil && old.Status.Active() && old.Severity == model.Critical && f.Severity != model.Critical {
		f.Severity, f.Confidence, f.Summary, f.Fix, f.Evidence = old.Severity, old.Confidence, old.Summary, old.Fix, old.Evidence
		f.Count, f.FirstSeen, f.LastSeen, f.Note = old.Count, old.FirstSeen, old.LastSeen, staysCritical
	}
}

// conclude settles a finding that this run did not find.
func (run Run) conclude(f model.Finding) *model.Finding {
	f.Status = model.Open
	switch held := run.Held(&f); {
	case f.Severity == model.Critical:
		f.Note = awaitsDecision
	case run.agedOut(&f):
		f.Status, f.Note = model.Resolved, agedOut
	case held != "":
		f.Note = "Not checked in this run: " + held + "."
	default:
		f.Status, f.Note = model.Resolved, noLongerFound
	}
	return &f
}

func (run Run) agedOut(f *model.Finding) bool {
	return run.Rules[f.Rule].Basis == model.OnEvents && f.LastSeen.Before(run.From)
}

// nameResolved lists, in each register-widened finding, the findings that its edit made go away.
func (run Run) nameResolved(findings []*model.Finding, earlier map[string]*model.Finding) {
	resolved := map[string][]string{}
	gone := func(f *model.Finding) bool { return strings.HasPrefix(f.Note, strings.TrimSuffix(noLongerFound, ".")) }
	for _, f := range findings {
		if gone(f) && !gone(earlier[f.ID]) {
			for _, task := range model.Set(slices.Concat(f.Subject.Tasks, run.TasksOf(f.Subject.Credential))) {
				if run.Edited[task] {
					resolved[task] = append(resolved[task], fmt.Sprintf("%s (%s)", f.ID, f.Rule))
				}
			}
		}
	}
	for _, f := range findings {
		if f.Rule != model.RegisterWidened || f.Note != "" {
			continue
		}
		if f.Resolves = resolved[f.Task]; f.Status == model.Open {
			f.Resolves = model.Set(append(f.Resolves, earlier[f.ID].Resolves...))
		}
		if len(f.Resolves) > 0 {
			f.Summary += " The edit resolved " + strings.Join(f.Resolves, ", ") + "."
		}
	}
}

// Sort puts first the findings that need someone, the worst at the top. The order depends on nothing but the
// findings themselves.
func Sort(findings []*model.Finding) {
	standing := func(f *model.Finding) int {
		return slices.Index([]model.Status{model.Waived, model.Resolved}, f.Status)
	}
	slices.SortFunc(findings, func(a, b *model.Finding) int {
		if order := cmp.Or(standing(a)-standing(b), b.Severity.Rank()-a.Severity.Rank()); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Rule, b.Rule), strings.Compare(a.Provider, b.Provider), strings.Compare(a.Credential, b.Credential), strings.Compare(a.ID, b.ID))
	})
}
