package workbook

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Saved is what a saved workbook holds of a review.
type Saved struct {
	// Rows are those with any decision cell filled, by a reviewer or by scopedrift.
	Rows []model.Edit
	// Problems lack their File.
	Problems []model.ReviewProblem
	// Untouched: nobody has saved the file since scopedrift wrote it.
	Untouched bool
}

const idColumn = "ID"

var knownColumns = record.NewColumns(idColumn, markColumn, roleColumn, nameColumn, dateColumn, commentColumn,
	string(model.DecisionCell), string(model.ReasonCell), string(model.ReviewerCell), string(model.UntilCell), string(model.TicketCell))

// form says in which columns a kind of table has its key and its decision cells.
type form struct {
	key     string
	columns map[model.Cell]string
	// needs is the cell without which a header is not this table's.
	needs model.Cell
}

var (
	decisionForm = form{key: idColumn, needs: model.DecisionCell, columns: map[model.Cell]string{
		model.DecisionCell: string(model.DecisionCell), model.ReasonCell: string(model.ReasonCell), model.ReviewerCell: string(model.ReviewerCell),
		model.UntilCell: string(model.UntilCell), model.TicketCell: string(model.TicketCell),
	}}
	signOffForm = form{key: roleColumn, needs: model.ReviewerCell, columns: map[model.Cell]string{
		model.ReviewerCell: nameColumn, model.UntilCell: dateColumn, model.ReasonCell: commentColumn,
	}}
)

// Read finds the decisions in a workbook. It goes by headers and ids, so the order of sheets, rows and columns
// does not matter.
func Read(data []byte) (*Saved, error) {
	book, err := record.OpenWorkbook(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("not a readable XLSX workbook (%w): save it again as XLSX, with no password", err)
	}
	defer book.Close()
	r := reader{uses1904: book.Uses1904(), index: map[string]int{}, editions: map[string]string{}}
	if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		r.Untouched = archive.Comment == untouchedComment
	}
	for _, name := range book.Sheets() {
		if err := r.readSheet(book, name); err != nil {
			return nil, fmt.Errorf("sheet %s is damaged (%w): open the file and save it again", name, err)
		}
	}
	r.Rows = slices.DeleteFunc(r.Rows, func(e model.Edit) bool { return e.ID == "" })
	return &r.Saved, nil
}

type reader struct {
	Saved
	uses1904 bool
	// index finds an id's row in Rows.
	index map[string]int
	// editions gives the edition of an id's row.
	editions map[string]string
}

// savedRow is a row with something in a decision cell.
type savedRow struct {
	place, key, mark string
	cells            map[model.Cell]string
}

func (r *reader) problem(place, id, format string, args ...any) {
	r.Problems = append(r.Problems, model.ReviewProblem{Place: place, ID: id, Edition: r.editions[id], Text: secrets.Redact(fmt.Sprintf(format, args...))})
}

func (r *reader) readSheet(book *record.Workbook, name string) error {
	named := func(sheet string) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(sheet)) }
	rows, err := book.Rows(name)
	if err != nil && (named(findingsSheet) || named(credentialsSheet) || named(signOffSheet)) {
		return err
	} else if err != nil {
		return nil // A chart that a reviewer added has a sheet with no rows.
	}
	defer rows.Close()
	for range record.MaxTitleRows {
		row, _ := rows.Next()
		if row.Err != nil {
			return row.Err
		}
		header := make([]string, len(row.Cells))
		for i, title := range row.Cells {
			header[i] = knownColumns.Name(strings.TrimSpace(title))
		}
		for _, f := range []form{decisionForm, signOffForm} {
			// Role and Name could head any table that a reviewer adds.
			ours := f.key == idColumn || named(signOffSheet) || slices.Contains(header, markColumn)
			if ours && slices.Contains(header, f.key) && slices.Contains(header, f.columns[f.needs]) {
				return r.readTable(name, f, header, rows)
			}
		}
	}
	switch name {
	case findingsSheet, credentialsSheet:
		r.problem("sheet "+name, "", "it has no header with ID and Decision: put those names back")
	case signOffSheet:
		r.problem("sheet "+name, "", "it has no header with Role and Name: put those names back")
	}
	return nil
}

func (r *reader) readTable(sheet string, f form, header []string, rows record.Rows) error {
	at := map[string]int{}
	for i, name := range header {
		if _, repeated := at[name]; !repeated {
			at[name] = i
		} else if name == f.key || slices.ContainsFunc(model.Cells, func(c model.Cell) bool { return name != "" && f.columns[c] == name }) {
			r.problem("sheet "+sheet, "", "two columns are named %s: rename the one that was added", name)
			return nil
		}
	}
	var filled []savedRow
	marks := map[string]string{}
	for row, ok := rows.Next(); ok; row, ok = rows.Next() {
		if row.Err != nil {
			return row.Err
		}
		get := func(column string) string {
			if i, there := at[column]; there && column != "" && i < len(row.Cells) {
				return strings.TrimSpace(row.Cells[i])
			}
			return ""
		}
		saved := savedRow{key: get(f.key), mark: get(markColumn), cells: map[model.Cell]string{}}
		marks[markedID(saved.mark)] = saved.mark
		for cell, column := range f.columns {
			if text := get(column); text != "" {
				saved.cells[cell] = fit(spacing.Replace(text))
			}
		}
		if f.key == roleColumn && saved.key == "" && saved.mark == "" && len(saved.cells) == 0 {
			break // Below the signatures come tables that are only to be read.
		}
		if len(saved.cells) > 0 {
			saved.place = fmt.Sprintf("sheet %s, row %d", sheet, row.Line)
			filled = append(filled, saved)
		}
	}
	for _, row := range filled {
		if f.key == roleColumn {
			r.readSignature(row, marks[model.ReviewerRole])
		} else {
			r.readDecision(row, marks)
		}
	}
	return nil
}

// markedID is the id that a mark begins with.
func markedID(mark string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(mark, `{"id":"`), `"`)
	return id
}

func parseMark(text string) (m mark) {
	if json.Unmarshal([]byte(text), &m) != nil {
		return mark{} // The row is then read as one of a workbook made by hand.
	}
	return m
}

func (r *reader) readDecision(row savedRow, marks map[string]string) {
	id := model.ParseRowID(row.key)
	if id == "" {
		r.problem(row.place, "", "%s is not the ID of a finding or a credential: put the row's ID back", record.Quote(row.key))
		return
	}
	if markedID(row.mark) != id { // A sort left the hidden column behind.
		row.mark = marks[id]
	}
	m := parseMark(row.mark)
	r.editions[id] = m.Edition
	e, ok := r.edit(id, row, m)
	if !ok {
		return
	}
	choices := model.FindingDecisions
	if model.IsCredentialID(id) {
		choices = model.CredentialDecisions
	}
	switch {
	case e.Decision.Decision != "" && !slices.Contains(choices, e.Decision.Decision):
		r.problem(row.place, id, "unknown decision %s: choose one of %s", record.Quote(row.cells[model.DecisionCell]), strings.Join(choices, ", "))
	case e.Waives() && e.Reason == "" && slices.Contains(e.Changed, model.DecisionCell):
		r.problem(row.place, id, "%q needs a reason: fill in Reason", e.Decision.Decision)
	default:
		// A reviewer's name or a ticket is only a note, but these two are part of a decision.
		i := slices.IndexFunc(e.Changed, func(cell model.Cell) bool { return cell == model.ReasonCell || cell == model.UntilCell })
		if i >= 0 && !e.Made() && m.Cells[model.DecisionCell] == "" {
			r.problem(row.place, id, "%s is filled in, but Decision is not: choose one of %s", e.Changed[i], strings.Join(choices, ", "))
		}
		r.keep(e)
	}
}

func (r *reader) readSignature(row savedRow, anyMark string) {
	m := parseMark(cmp.Or(row.mark, anyMark))
	e, ok := r.edit(secrets.Redact(cmp.Or(row.key, m.ID, model.ReviewerRole)), row, m)
	switch {
	case !ok:
	case e.Reviewer == "":
		r.problem(row.place, "", "the sign-off has no name: fill in Name")
	default:
		e.Decision.Decision = model.Signed
		r.Rows = append(r.Rows, e)
	}
}

var (
	spacing    = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ")
	wordBreaks = strings.NewReplacer("-", " ", "_", " ")
)

func (r *reader) edit(id string, row savedRow, m mark) (model.Edit, bool) {
	e := model.Edit{Facts: m.Facts, Edition: m.Edition, Place: row.place, Decision: model.Decision{
		ID: id, Decision: strings.Join(strings.Fields(wordBreaks.Replace(strings.ToLower(row.cells[model.DecisionCell]))), " "),
		Reason: secrets.Redact(row.cells[model.ReasonCell]), Reviewer: secrets.Redact(row.cells[model.ReviewerCell]), Ticket: secrets.Redact(row.cells[model.TicketCell]),
	}}
	if text := row.cells[model.UntilCell]; text != "" {
		var err error
		if e.Until, err = r.day(text); err != nil {
			r.problem(row.place, id, "its date cannot be read: %v", err)
			return e, false
		}
	}
	for _, cell := range model.Cells {
		if text := e.Text(cell); text != "" && digest(text) != m.Cells[cell] {
			e.Changed = append(e.Changed, cell)
		}
	}
	return e, true
}

// days1904 is how much later an old Mac workbook starts to count its days.
const days1904 = 1462

func (r *reader) day(text string) (time.Time, error) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 && n <= lastExcelDay {
		if r.uses1904 {
			n += days1904
		}
		if n < unixEpochDay {
			return time.Time{}, fmt.Errorf("%s is no date: write dates like 2026-11-30", text)
		}
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(n)-unixEpochDay), nil
	}
	t, err := record.ParseTime(text)
	return t.Truncate(model.Day), err
}

// keep adds a row. Of two rows with one id the edited one counts, and neither if they disagree.
func (r *reader) keep(e model.Edit) {
	i, repeated := r.index[e.ID]
	if !repeated {
		r.index[e.ID], r.Rows = len(r.Rows), append(r.Rows, e)
		return
	}
	switch first := &r.Rows[i]; {
	case len(e.Changed) == 0 || first.SameCells(&e.Decision):
	case len(first.Changed) == 0:
		*first = e
	default:
		r.problem(e.Place, e.ID, "it conflicts with %s, which has the same ID: clear one of the two", first.Place)
		first.ID = ""
	}
}
