package record

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Limits on a table.
const (
	// MaxTitleRows is how far down a header may be.
	MaxTitleRows = 30
	MaxColumns   = 1024
)

// Columns finds the name that a reader knows for a header, whatever its letter case, spaces and underscores.
type Columns map[string]string

// NewColumns indexes the names that a reader knows.
func NewColumns(names ...string) Columns {
	columns := make(Columns, 2*len(names))
	for _, name := range names {
		columns[name], columns[squash(name)] = name, name
	}
	return columns
}

// Name returns the known name for a header, or the header itself.
func (c Columns) Name(header string) string {
	if name, ok := c[header]; ok {
		return name
	}
	if name, ok := c[strings.TrimSuffix(squash(header), "utc")]; ok {
		return name
	}
	return header
}

func squash(header string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, header)
}

// Rows yields the rows of a CSV file or a sheet.
type Rows interface {
	// Next returns false after the last row. The cells are valid until the next call.
	Next() (Row, bool)
}

// Row is one row of a table.
type Row struct {
	Cells []string
	Line  int64
	// Unfinished: the file ends here with no line break, so the row may still be being written.
	Unfinished bool
	Err        error
}

// Header returns a record with a row's cells as its keys, for a format to recognise.
func Header(cells []string, columns Columns) Value {
	var b Builder
	b.Start()
	for _, cell := range cells[:min(len(cells), MaxColumns)] {
		b.Set(columns.Name(strings.TrimSpace(cell)), "")
	}
	return b.Value()
}

// Table makes records of the rows below a header.
type Table struct {
	Builder
	rows   Rows
	header []string
	keys   []string
}

// NewTable starts on the rows that follow the given header row.
func NewTable(rows Rows, header []string, columns Columns) (*Table, error) {
	if len(header) > MaxColumns {
		return nil, fmt.Errorf("the table is over the limit of %d columns", MaxColumns)
	}
	t := &Table{rows: rows, header: trimRow(slices.Clone(header))}
	for _, cell := range t.header {
		key := columns.Name(cell)
		if _, known := columns[key]; known && slices.Contains(t.keys, key) {
			return nil, fmt.Errorf("two columns are named %s: remove or rename one", key)
		}
		t.keys = append(t.keys, key)
	}
	return t, nil
}

// trimRow drops the blanks around cells and the empty cells at the end.
func trimRow(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF"))
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// Next implements Scanner. It passes over empty rows and repeats of the header.
func (t *Table) Next() (Record, bool) {
	for {
		row, ok := t.rows.Next()
		if !ok || row.Err != nil {
			return Record{Line: row.Line, Err: row.Err}, ok
		}
		cells := trimRow(row.Cells)
		switch {
		case len(cells) == 0 || slices.Equal(cells, t.header) || strings.HasPrefix(cells[0], "#") && len(cells) == 1:
			continue
		case len(cells) > len(t.keys):
			return Record{Line: row.Line, Err: fmt.Errorf("the row has %d cells but the header has %d: quote any cell that holds the separator", len(cells), len(t.keys))}, true
		case row.Unfinished && len(row.Cells) < len(t.keys):
			return Record{Line: row.Line, Err: errTorn}, true
		}
		t.Start()
		for i, key := range t.keys {
			if i < len(cells) {
				t.Set(key, cells[i])
			} else {
				t.Set(key, "")
			}
		}
		return Record{Value: t.Value(), Line: row.Line}, true
	}
}
