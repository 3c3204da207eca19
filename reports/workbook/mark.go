package workbook

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/internal/model"
)

// markColumn is hidden. It lies inside the filtered range, so it moves with its row.
const markColumn = "As written"

// mark is what a row held when it was written. It lets any later run, with any store, tell a reviewer's edits
// from scopedrift's own cells, and know what the reviewer saw.
type mark struct {
	ID      string       `json:"id"`
	Edition string       `json:"run"`
	Facts   *model.Facts `json:"facts,omitempty"`
	// Cells holds a digest of each decision cell that was not blank.
	Cells map[model.Cell]string `json:"cells,omitempty"`
}

// digest ignores what spreadsheet programs do to spaces and line ends.
func digest(text string) string {
	return strconv.FormatUint(xxh3.HashString(strings.Join(strings.Fields(text), " ")), 36)
}

// shown is the decision that a row's cells are filled with. A waiver in the configuration is edited there.
func shown(d *model.Decision) *model.Decision {
	if d == nil || d.Configured {
		return nil
	}
	return d
}

func (b *book) mark(id string, facts *model.Facts, d *model.Decision) cell {
	m := mark{ID: id, Edition: b.edition, Facts: facts}
	if d = shown(d); d != nil {
		m.Cells = map[model.Cell]string{}
		for _, name := range model.Cells {
			if text := d.Text(name); text != "" {
				m.Cells[name] = digest(fit(text))
			}
		}
	}
	encoded, err := json.Marshal(m)
	if err != nil || len(encoded) > maxText {
		return b.mark(id, nil, d) // The store's facts stand in for those that no cell can hold.
	}
	return cell{value: string(encoded), style: noteStyle}
}

// decisionColumns are the cells that a reviewer fills in.
func decisionColumns[T any](decision func(*T) *model.Decision) []column[T] {
	widths := map[model.Cell]float64{model.DecisionCell: 13, model.ReasonCell: 28, model.ReviewerCell: 13, model.UntilCell: 11, model.TicketCell: 11}
	var columns []column[T]
	for _, name := range model.Cells {
		columns = append(columns, column[T]{string(name), widths[name], func(row *T) cell {
			d := shown(decision(row))
			switch {
			case name == model.UntilCell && d == nil:
				return cell{style: inputDateStyle}
			case name == model.UntilCell:
				return serial(d.Until.Truncate(model.Day), inputDateStyle)
			case d == nil:
				return cell{style: inputStyle}
			}
			return styled(d.Text(name), inputStyle)
		}})
	}
	return columns
}
