package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xuri/excelize/v2"
)

// Limits on a workbook: as a file, and once unpacked.
const (
	MaxWorkbookBytes    = 128 << 20
	MaxWorkbookUnpacked = 1 << 30
)

// Workbook is an open XLSX file.
type Workbook struct{ file *excelize.File }

// OpenWorkbook reads a whole XLSX file.
func OpenWorkbook(source io.Reader) (*Workbook, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxWorkbookBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxWorkbookBytes {
		return nil, fmt.Errorf("the workbook is over the limit of %d MiB: save its data as CSV", MaxWorkbookBytes>>20)
	}
	file, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{RawCellValue: true, UnzipSizeLimit: MaxWorkbookUnpacked})
	if err != nil {
		return nil, err
	}
	w := &Workbook{file}
	if len(w.Sheets()) == 0 {
		return nil, errors.Join(errors.New("it has no sheets"), w.Close())
	}
	return w, nil
}

// Close removes what opening it unpacked.
func (w *Workbook) Close() error { return w.file.Close() }

// Sheets lists the sheets' names in order.
func (w *Workbook) Sheets() []string { return w.file.GetSheetList() }

// Uses1904 reports whether its serial days count from 1904, as old Mac workbooks do.
func (w *Workbook) Uses1904() bool {
	properties, err := w.file.GetWorkbookProps()
	return err == nil && properties.Date1904 != nil && *properties.Date1904
}

// SheetRows are the rows of one sheet. A date is its serial day, which Value.Time reads.
type SheetRows struct {
	rows *excelize.Rows
	line int64
	done bool
}

// Rows starts at the top of a sheet.
func (w *Workbook) Rows(sheet string) (*SheetRows, error) {
	rows, err := w.file.Rows(sheet)
	return &SheetRows{rows: rows}, err
}

// Next implements Rows.
func (r *SheetRows) Next() (Row, bool) {
	if r.done {
		return Row{}, false
	}
	if r.line++; !r.rows.Next() {
		r.done = true
		err := r.rows.Error()
		return Row{Line: r.line, Err: err}, err != nil
	}
	cells, err := r.rows.Columns(excelize.Options{RawCellValue: true})
	return Row{Cells: cells, Line: r.line, Err: err}, true
}

// Close releases the sheet.
func (r *SheetRows) Close() error { return r.rows.Close() }
