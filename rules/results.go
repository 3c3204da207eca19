package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// MaxSubjects is how many credentials or tasks a gap lists.
const MaxSubjects = 50

// Results is what the rules found, and what they could not check.
type Results struct {
	Findings []*model.Finding
	Gaps     []model.Gap

	access *analyze.Access
	ids    map[string]bool
	gaps   map[[3]string]int
	holds  map[hold]string
}

// hold says that a rule lacked data for a provider, or one credential, or one part of a credential's subject.
type hold struct{ rule, provider, credential, part string }

func newResults(a *analyze.Access) *Results {
	r := &Results{access: a, ids: map[string]bool{}, gaps: map[[3]string]int{}, holds: map[hold]string{}}
	for _, gap := range a.Gaps {
		r.gap(gap.Provider, gap.Rule, gap.Reason, gap.Subjects...)
	}
	return r
}

func (r *Results) gap(provider, rule, reason string, subjects ...string) {
	key := [3]string{provider, rule, reason}
	if _, known := r.gaps[key]; !known {
		r.gaps[key], r.Gaps = len(r.Gaps), append(r.Gaps, model.Gap{Provider: provider, Rule: rule, Reason: reason})
	}
	gap := &r.Gaps[r.gaps[key]]
	gap.Subjects = append(gap.Subjects, subjects...)
}

func (r *Results) finish() {
	for i := range r.Gaps {
		gap := &r.Gaps[i]
		gap.Subjects = model.Set(gap.Subjects)
		gap.Count, gap.Subjects = len(gap.Subjects), gap.Subjects[:min(len(gap.Subjects), MaxSubjects)]
	}
	slices.SortFunc(r.Gaps, func(a, b model.Gap) int {
		return cmp.Or(strings.Compare(a.Provider, b.Provider), strings.Compare(a.Rule, b.Rule), strings.Compare(a.Reason, b.Reason))
	})
}

// Held says why an earlier finding that this run did not find must keep its status, or returns "".
func (r *Results) Held(f *model.Finding) string {
	edits, c := &r.access.Edits, r.credential(f)
	rebound := c != nil && slices.ContainsFunc(c.TaskNames(), func(task string) bool { return !slices.Contains(f.Subject.Tasks, task) })
	for _, task := range f.Subject.Tasks {
		deleted, gone := edits.Deleted[task]
		switch {
		case edits.Broken[task]:
			return "its register does not load"
		case gone && !rebound && (c != nil && c.Live() || !deleted.Before(r.access.From)):
			return "its register was deleted"
		}
	}
	if c != nil && c.Unjudged && (len(f.Subject.Tasks) > 0 || f.Category == model.UnusedPermissions || f.Category == model.ScopeCreep) {
		return "a register that names its credential does not load"
	}
	if agent := analyze.AgentKey(f.Provider); f.Category == model.CrossTenant {
		if deleted, gone := edits.DeletedAgents[agent]; edits.BrokenAgents[agent] || gone && !deleted.Before(r.access.From) {
			return "its agent's policy was deleted or does not load"
		}
	}
	key := f.Subject.Credential.Key()
	reason := cmp.Or(r.holds[hold{f.Rule, f.Provider, "", ""}], r.holds[hold{f.Rule, f.Provider, key, ""}])
	for _, part := range slices.Concat(strings.Fields(f.Permission), f.Subject.Parts) {
		reason = cmp.Or(reason, r.holds[hold{f.Rule, f.Provider, key, part}])
	}
	if c == nil {
		return reason
	}
	// Raising a permission to a level that cannot be checked yet does not take it away.
	for _, raised := range c.Permissions {
		why := r.holds[hold{f.Rule, f.Provider, key, raised}]
		if why != "" && slices.ContainsFunc(strings.Fields(f.Permission), func(p string) bool { return c.Provider.Includes(raised, p) }) {
			reason = cmp.Or(reason, why)
		}
	}
	return reason
}

func (r *Results) credential(f *model.Finding) *analyze.Credential {
	if !f.Subject.Credential.Named() {
		return nil
	}
	return r.access.Resolve(f.Subject.Credential)
}

// Output takes one rule's results.
type Output struct {
	results *Results
	rule    model.RuleInfo
}

// Report adds a finding. Its severity and confidence default to the rule's and high.
func (o *Output) Report(f *model.Finding) {
	f.ID, f.Rule, f.Category = model.FindingID(o.rule.ID, f.Subject), o.rule.ID, o.rule.Category
	f.Severity, f.Confidence, f.Count = cmp.Or(f.Severity, o.rule.Severity), cmp.Or(f.Confidence, model.Sure), max(f.Count, 1)
	if f.Evidence == nil {
		f.Evidence = []model.Evidence{}
	}
	if !o.results.ids[f.ID] {
		o.results.ids[f.ID], o.results.Findings = true, append(o.results.Findings, f)
	}
}

// Undecided puts a check that lacked data under coverage, and keeps the credential's earlier findings as they
// are: all of this rule's or, if parts are given, those with one of them as a permission or in their subject.
func (o *Output) Undecided(c *analyze.Credential, reason string, parts ...string) {
	o.Note(c.Ref.Provider, reason, c.Title())
	if len(parts) == 0 {
		parts = []string{""}
	}
	for _, part := range parts {
		o.results.holds[hold{o.rule.ID, c.Ref.Provider, c.Key(), part}] = reason
	}
}

// UndecidedFor is Undecided for all of a provider's findings.
func (o *Output) UndecidedFor(provider, reason string, subjects ...string) {
	o.Note(provider, reason, subjects...)
	o.results.holds[hold{rule: o.rule.ID, provider: provider}] = reason
}

// Note puts a blind spot under coverage, where no earlier finding can depend on it.
func (o *Output) Note(provider, reason string, subjects ...string) {
	o.results.gap(provider, o.rule.ID, reason, subjects...)
}
