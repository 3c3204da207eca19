package history

import (
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Import returns the edits among saved workbooks' rows that the journal does not hold yet, as its next batch.
// Saving a workbook again, or copying it, brings nothing new.
func Import(journal, rows []model.Edit, now time.Time) []model.Edit {
	earlier := map[string][]*model.Edit{}
	for i := range journal {
		if e := &journal[i]; !e.Configured {
			earlier[e.ID] = append(earlier[e.ID], e)
		}
	}
	batch := nextBatch(journal)
	var edits []model.Edit
	for _, row := range rows {
		if base := baseOf(&row, earlier[row.ID]); base != nil {
			// Only in the file that was edited is a return to scopedrift's own cell an edit too.
			filled := row.Changed
			row.Changed = slices.DeleteFunc(changedSince(&row, base), func(cell model.Cell) bool {
				return base.Source != row.Source && !slices.Contains(filled, cell)
			})
		}
		if len(row.Changed) > 0 {
			row.Imported, row.Batch = now, batch
			edits = append(edits, row)
		}
	}
	return edits
}

func nextBatch(journal []model.Edit) int {
	last := 0
	for i := range journal {
		last = max(last, journal[i].Batch)
	}
	return last + 1
}

// baseOf finds the imported row that this one was edited from: the last from its own file or else, in a copy, the
// one most like it. A row that has lost its mark may come from any edition.
func baseOf(row *model.Edit, earlier []*model.Edit) *model.Edit {
	var own, equal, alike *model.Edit
	for _, e := range earlier {
		if row.Edition != "" && e.Edition != row.Edition {
			continue
		}
		signs := row.Decision.Decision == model.Signed
		if signs && (e.Reviewer != row.Reviewer || e.Facts != nil && row.Facts != nil && e.Facts.Team != row.Facts.Team) {
			continue
		}
		if e.Source == row.Source {
			own = e
		}
		if len(changedSince(row, e)) == 0 {
			equal = e
		}
		if e.Decision.Decision == row.Decision.Decision && e.Reason == row.Reason {
			alike = e
		}
	}
	switch {
	case own != nil:
		return own
	case equal != nil:
		return equal
	}
	return alike
}

// changedSince lists the cells that hold something else than they did. Blank cells change nothing.
func changedSince(row, base *model.Edit) []model.Cell {
	return slices.DeleteFunc(slices.Clone(model.Cells), func(cell model.Cell) bool {
		text := row.Text(cell)
		return text == "" || model.SameText(text, base.Text(cell)) || cell == model.UntilCell && row.Until.Equal(lastDay(base))
	})
}

// lastDay is an edit's Until, or the default for a decision that must end.
func lastDay(e *model.Edit) time.Time {
	if e.Until.IsZero() && (e.Waives() || e.Decision.Decision == model.Keep) {
		return e.Imported.Add(model.DefaultTerm).Truncate(model.Day)
	}
	return e.Until
}
