package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// This file knows the tables that belong to the review. Ingestion only names them, and the review reads them.

// Formats of the review's own tables.
const (
	// FormatDecisions is the plain file in which scopedrift keeps reviewers' decisions.
	FormatDecisions = "decisions"
	// FormatOwners gives credentials their teams.
	FormatOwners = "owners"
)

var reviewColumns = record.NewColumns("ID", "Decision", "Reason", "Reviewer", "Until", "Ticket", "As written", "batch", "imported", "edition")

// ErrReviewAsCSV is why a sheet of decisions that was saved as text is not read.
var ErrReviewAsCSV = errors.New("it is a sheet of decisions saved as CSV, and those are read from workbooks only: save it as .xlsx, and remove this file")

var errReviewBesideInputs = errors.New("this sheet holds decisions, which are not read from a workbook of logs or inventories: move it to a workbook of its own")

// IsReviewCSV reports whether text starts like a sheet of decisions.
func IsReviewCSV(head []byte) bool {
	for _, separator := range record.Separators {
		if holdsDecisions(record.NewCSVRows(bytes.NewReader(head), separator)) {
			return true
		}
	}
	return false
}

// holdsDecisions recognises a table of decisions, one made by hand too. A log or an inventory may have the columns
// id and decision as well, so a table with other columns must also show an ID that scopedrift gave.
func holdsDecisions(rows record.Rows) bool {
	at := -1
	for range 2 * record.MaxTitleRows {
		row, ok := rows.Next()
		if !ok {
			break
		}
		if at >= 0 {
			if at < len(row.Cells) && model.ParseRowID(strings.TrimSpace(row.Cells[at])) != "" {
				return true
			}
			continue
		}
		names := make([]string, len(row.Cells))
		for i, title := range row.Cells {
			names[i] = reviewColumns.Name(strings.TrimSpace(title))
		}
		switch {
		case reviewFormat(row.Cells) != nil:
			return false
		case len(names) > 1 && slices.Contains(names, "As written"):
			return true
		case !slices.Contains(names, "ID") || !slices.Contains(names, "Decision"):
		case !slices.ContainsFunc(names, func(name string) bool { return name != "" && reviewColumns[name] == "" }):
			return true
		default:
			at = slices.Index(names, "ID")
		}
	}
	return false
}

func sheetHoldsDecisions(book *record.Workbook, sheet string) bool {
	rows, err := book.Rows(sheet)
	if err != nil {
		return false
	}
	defer rows.Close()
	return holdsDecisions(rows)
}

// isReview reports whether some sheet has the columns in which reviewers decide.
func isReview(book *record.Workbook) bool {
	return slices.ContainsFunc(book.Sheets(), func(sheet string) bool {
		rows, err := book.Rows(sheet)
		if err != nil {
			return false
		}
		defer rows.Close()
		name := strings.ToLower(sheet)
		named := strings.HasPrefix(name, "findings") || strings.HasPrefix(name, "credentials")
		for range record.MaxTitleRows {
			row, _ := rows.Next()
			if header := record.Header(row.Cells, reviewColumns); header.Has("As written") || named && header.Has("ID", "Decision") {
				return true
			}
		}
		return false
	})
}

// reviewFormat recognises the decisions file and an owners file by their headers.
func reviewFormat(header []string) *Format {
	var name string
	if record.Header(header, reviewColumns).Has("batch", "imported", "ID", "Decision", "edition") {
		name = FormatDecisions
	} else if _, ok := teamHeader(header); ok {
		name = FormatOwners
	} else {
		return nil
	}
	return &Format{Name: name, Columns: record.Columns{}, Open: func(Source) RecordReader {
		return func(_ record.Value, out *Output) error {
			out.parts++
			return nil
		}
	}}
}

// TeamRow is one row of an owners file. All but Team are patterns in lower case, and an empty one matches anything.
type TeamRow struct {
	Team, Provider, Credential, Owner, Task string
}

var teamColumns = record.NewColumns("team", "provider", "credential", "owner", "principal", "task", "note")

// teamHeader finds an owners file's columns. It allows no others, since an inventory can have a team column too.
func teamHeader(header []string) (map[string]int, bool) {
	at := map[string]int{}
	for i, title := range header {
		name := teamColumns.Name(strings.TrimSpace(title))
		if _, known := teamColumns[name]; known {
			at[name] = i
		} else if name != "" {
			return nil, false
		}
	}
	if i, named := at["principal"]; named {
		at["owner"] = i
		delete(at, "principal")
	}
	delete(at, "note")
	_, ok := at["team"]
	return at, ok && len(at) > 1
}

// ReadTeams reads an owners file.
func ReadTeams(text []byte) ([]TeamRow, error) {
	for _, separator := range record.Separators {
		rows := record.NewCSVRows(bytes.NewReader(text), separator)
		for range record.MaxTitleRows {
			header, _ := rows.Next()
			if at, ok := teamHeader(header.Cells); ok {
				return readTeamRows(rows, at)
			}
		}
	}
	return nil, errors.New("an owners file is CSV with the column team and one or more of credential, owner, task and provider; note is the only other column allowed")
}

func readTeamRows(rows record.Rows, at map[string]int) ([]TeamRow, error) {
	var teams []TeamRow
	for row, ok := rows.Next(); ok; row, ok = rows.Next() {
		if row.Err != nil {
			return nil, fmt.Errorf("line %d: %w", row.Line, row.Err)
		}
		get := func(column string) string {
			if i, there := at[column]; there && i < len(row.Cells) {
				return strings.Clone(strings.TrimSpace(row.Cells[i]))
			}
			return ""
		}
		pattern := func(column string) string { return strings.ToLower(get(column)) }
		t := TeamRow{Team: get("team"), Provider: pattern("provider"), Credential: pattern("credential"), Owner: pattern("owner"), Task: pattern("task")}
		// A team with nothing beside it would take everything, which is written with a *.
		if t.Team != "" && t != (TeamRow{Team: t.Team}) {
			teams = append(teams, t)
		}
	}
	return teams, nil
}
