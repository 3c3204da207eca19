package history

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// JournalFile is the plain file of decisions, at the top of a workspace.
const JournalFile = "scopedrift-decisions.csv"

var journalHeader = []string{"batch", "imported", "id", "decision", "reason", "reviewer", "until", "ticket", "changed", "file", "place", "sha256", "edition", "facts"}

// configuredPlace stands where a workbook's edit has its sheet and row.
const configuredPlace = "waivers"

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func journalRow(e *model.Edit) []string {
	changed, place := make([]string, len(e.Changed)), e.Place
	for i, cell := range e.Changed {
		changed[i] = string(cell)
	}
	if e.Configured {
		place = configuredPlace
	}
	facts, _ := json.Marshal(e.Facts) // Its times came from JSON or from the store.
	return []string{
		strconv.Itoa(e.Batch), e.Imported.Format(time.RFC3339Nano), e.ID, e.Decision.Decision, oneLine(e.Reason), oneLine(e.Reviewer), e.Text(model.UntilCell), oneLine(e.Ticket),
		strings.Join(changed, " "), e.Source, place, e.SHA256, e.Edition, string(facts),
	}
}

// WriteJournal writes edits as CSV in which no cell is a formula.
func WriteJournal(w io.Writer, journal []model.Edit) error {
	out := csv.NewWriter(w)
	rows := [][]string{journalHeader}
	for i := range journal {
		row := journalRow(&journal[i])
		for j, text := range row {
			if row[j] = model.CSVCell(text); strings.HasPrefix(text, "'") {
				row[j] = "'" + text
			}
		}
		rows = append(rows, row)
	}
	return out.WriteAll(rows)
}

// ReadJournal reads what WriteJournal wrote. Its errors name the line.
func ReadJournal(text []byte) ([]model.Edit, error) {
	in := csv.NewReader(bytes.NewReader(text))
	var journal []model.Edit
	for first := true; ; first = false {
		row, err := in.Read()
		if errors.Is(err, io.EOF) {
			return journal, nil
		}
		if err != nil {
			return nil, err
		}
		if first {
			if !slices.Equal(row, journalHeader) {
				return nil, fmt.Errorf("line 1: the header is not %s", strings.Join(journalHeader, ","))
			}
			continue
		}
		e, err := parseEdit(row)
		if err != nil {
			line, _ := in.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		journal = append(journal, e)
	}
}

func parseEdit(row []string) (model.Edit, error) {
	get := func(column string) string { return strings.TrimPrefix(row[slices.Index(journalHeader, column)], "'") }
	e := model.Edit{Place: get("place"), SHA256: get("sha256"), Edition: get("edition"), Decision: model.Decision{
		ID: get("id"), Decision: get("decision"), Reason: get("reason"), Reviewer: get("reviewer"), Ticket: get("ticket"), Source: get("file"),
	}}
	if e.Place == configuredPlace {
		e.Place, e.Configured = "", true
	}
	for cell := range strings.FieldsSeq(get("changed")) {
		e.Changed = append(e.Changed, model.Cell(cell))
	}
	var batchErr, importedErr, untilErr error
	e.Batch, batchErr = strconv.Atoi(get("batch"))
	e.Imported, importedErr = time.Parse(time.RFC3339, get("imported"))
	if until := get("until"); until != "" {
		e.Until, untilErr = time.Parse(time.DateOnly, until)
	}
	if !slices.Contains(slices.Concat(model.FindingDecisions, model.CredentialDecisions, []string{model.Signed, ""}), e.Decision.Decision) {
		return e, fmt.Errorf("unknown decision %q", e.Decision.Decision)
	}
	return e, errors.Join(batchErr, importedErr, untilErr, json.Unmarshal([]byte(get("facts")), &e.Facts))
}

// Merge returns the edits of both journals, each once, oldest first.
func Merge(journal, other []model.Edit) []model.Edit {
	seen := make(map[string]bool, len(journal))
	merged := slices.DeleteFunc(slices.Concat(journal, other), func(e model.Edit) bool {
		key := strings.Join(journalRow(&e), "\x00")
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	slices.SortStableFunc(merged, func(a, b model.Edit) int { return a.Batch - b.Batch })
	return merged
}
