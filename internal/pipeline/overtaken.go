package pipeline

import (
	"cmp"
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// dropOvertaken forgets the mistakes in rows that have since been decided in another workbook. A workbook with
// none left is settled.
func (v *review) dropOvertaken(journal []model.Edit) {
	if len(v.faulty) == 0 {
		return
	}
	current := func(id string) string { return cmp.Or(v.Renamed[id], id) }
	latest := map[string]*model.Edit{}
	for i := range journal {
		if e := &journal[i]; !e.Configured && slices.Contains(e.Changed, model.DecisionCell) {
			latest[current(e.ID)] = e
		}
	}
	v.problems = slices.DeleteFunc(v.problems, func(p model.ReviewProblem) bool {
		e := latest[current(p.ID)]
		return e != nil && v.overtakes(e, p)
	})
	for name, book := range v.faulty {
		if !slices.ContainsFunc(v.problems, func(p model.ReviewProblem) bool { return p.File == name }) {
			v.settled[name] = book
		}
	}
}

// overtakes reports whether a decision came after a mistake: its workbook is of no earlier run, and was saved later.
// A mistake that came second may be an attempt to withdraw the decision.
func (v *review) overtakes(e *model.Edit, p model.ReviewProblem) bool {
	if runFolder.MatchString(e.Edition) && runFolder.MatchString(p.Edition) && compareFolders(e.Edition, p.Edition) < 0 {
		return false
	}
	return cmp.Or(v.settled[e.Source], v.faulty[e.Source]).Modified.After(v.faulty[p.File].Modified)
}
