package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
)

// findHeader reads rows up to the first that some format knows as its header.
func (r *Reader) findHeader(rows record.Rows) (*Format, []string, [][]string) {
	var passed [][]string
	for range record.MaxTitleRows {
		row, ok := rows.Next()
		if !ok {
			break
		}
		for i := range r.options.Formats {
			if format := &r.options.Formats[i]; format.Columns != nil && len(row.Cells) > 1 && format.Detect(record.Header(row.Cells, format.Columns)) {
				return format, row.Cells, nil
			}
		}
		if format := reviewFormat(row.Cells); format != nil {
			return format, row.Cells, nil
		}
		passed = append(passed, slices.Clone(row.Cells))
	}
	return nil, nil, passed
}

func (r *Reader) findCSV(head []byte) (*Format, rune) {
	for _, separator := range record.Separators {
		if format, _, _ := r.findHeader(record.NewCSVRows(bytes.NewReader(head), separator)); format != nil {
			return format, separator
		}
	}
	return nil, 0
}

func (r *Reader) readTable(rows record.Rows, out *Output) error {
	format, header, passed := r.findHeader(rows)
	if format == nil {
		return unknownTable(passed)
	}
	table, err := record.NewTable(rows, header, format.Columns)
	if err == nil {
		r.readAll(format, table, out)
	}
	return err
}

// isInput reports whether some format knows a sheet's header.
func (r *Reader) isInput(book *record.Workbook, sheet string) bool {
	rows, err := book.Rows(sheet)
	if err != nil {
		return false
	}
	defer rows.Close()
	format, _, _ := r.findHeader(rows)
	return format != nil
}

func (r *Reader) readWorkbook(source io.Reader, out *Output) error {
	extension := strings.ToLower(path.Ext(out.input.Path))
	book, err := record.OpenWorkbook(source)
	switch {
	case err != nil && slices.Contains([]string{".docx", ".pptx", ".odt", ".odp", ".jar", ".whl"}, extension):
		return skip("a document, not an input")
	case err != nil:
		return fmt.Errorf("not a readable XLSX workbook (%w): unpack an archive, or save the sheet as XLSX or CSV", err)
	}
	defer book.Close()
	if isReview(book) {
		out.input.Format = FormatReview // With no class, it is not opened again until it changes.
		return nil
	}
	var decided, others []string
	for _, sheet := range book.Sheets() {
		if sheetHoldsDecisions(book, sheet) {
			decided = append(decided, sheet)
		} else {
			others = append(others, sheet)
		}
	}
	if len(decided) > 0 && !slices.ContainsFunc(others, func(sheet string) bool { return r.isInput(book, sheet) }) {
		out.input.Format = FormatReview
		return nil
	}
	if book.Uses1904() {
		return errors.New("the workbook counts dates from 1904: save it as CSV with dates like 2026-11-30")
	}
	for _, sheet := range decided {
		out.sheet, out.line = sheet, 0
		out.take(nil, record.Record{Err: errReviewBesideInputs})
	}
	var reason error
	for _, sheet := range others {
		out.sheet, out.line = sheet, 0
		rows, err := book.Rows(sheet)
		if err != nil {
			continue // A chart sheet has no rows.
		}
		err = r.readTable(rows, out)
		_ = rows.Close() // It only closes a temporary file that was read.
		if _, notInput := errors.AsType[skip](err); err != nil && !notInput {
			out.take(nil, record.Record{Err: err})
		}
		if reason == nil {
			reason = err
		}
	}
	if out.input.Format == "" && out.input.Rejected == 0 {
		return reason
	}
	return nil
}
