package reports

import (
	"bufio"
	"database/sql"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Rows writes a query's result as it comes.
type Rows interface {
	Columns(names []string)
	Row(values []sql.NullString) error
	Close() error
}

// NewRows returns a writer for the format table, csv or json. For json each row is already one JSON object.
func NewRows(w io.Writer, format string) Rows {
	switch format {
	case "csv":
		return csvRows{csv.NewWriter(w)}
	case "json":
		return &jsonRows{out: bufio.NewWriter(w), before: "[\n"}
	}
	return &tableRows{out: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
}

type csvRows struct{ out *csv.Writer }

func (r csvRows) Columns(names []string) {
	for i, name := range names {
		names[i] = model.CSVCell(name)
	}
	_ = r.out.Write(names) // Close returns the first error.
}

func (r csvRows) Row(values []sql.NullString) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if _, err := strconv.ParseFloat(value.String, 64); err == nil {
			cells[i] = value.String // A negative number is no formula.
		} else {
			cells[i] = model.CSVCell(Plain(value.String))
		}
	}
	return r.out.Write(cells)
}

func (r csvRows) Close() error {
	r.out.Flush()
	return r.out.Error()
}

type jsonRows struct {
	out    *bufio.Writer
	before string
}

func (*jsonRows) Columns([]string) {}

func (r *jsonRows) Row(values []sql.NullString) error {
	_, err := r.out.Write(model.EscapeQuoted([]byte(r.before + "  " + values[0].String)))
	r.before = ",\n"
	return err
}

func (r *jsonRows) Close() error {
	if r.before == "[\n" {
		fmt.Fprintln(r.out, "[]")
	} else {
		fmt.Fprint(r.out, "\n]\n")
	}
	return r.out.Flush()
}

// alignedRows is how many rows share their columns' widths, which bounds memory.
const alignedRows = 2000

type tableRows struct {
	out  *tabwriter.Writer
	rows int
}

func (r *tableRows) Columns(names []string) {
	for i, name := range names {
		names[i] = Plain(name)
	}
	fmt.Fprintln(r.out, strings.Join(names, "\t"))
}

func (r *tableRows) Row(values []sql.NullString) error {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = Plain(value.String)
	}
	_, err := fmt.Fprintln(r.out, strings.Join(cells, "\t"))
	if r.rows++; r.rows%alignedRows == 0 {
		return r.out.Flush()
	}
	return err
}

func (r *tableRows) Close() error { return r.out.Flush() }
