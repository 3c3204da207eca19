package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// desk is a small synthetic workspace and a reviewer who works in its workbooks. It starts with a critical
// finding about an event (forbidden-call) and one about a grant (excess-reach).
type desk struct {
	t        *testing.T
	dir      string
	options  pipeline.Options
	report   *model.Report
	degraded bool
	warnings []string
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t, dir: t.TempDir()}
	d.write("registers/pay.yaml", `task: pay invoices
provider: shop
resource: ledger
credentials: [payer]
owner: payments
calls:
  - {method: GET, path: /invoices, permission: "invoices:read", purpose: list them}
forbidden_calls: [DELETE /invoices]
`)
	d.inventory(-1, "ledger vault", "t2,spare,dev-7,invoices:write,ledger,")
	d.forbidden(-2)
	return d
}

func dayOf(n int) time.Time { return end.AddDate(0, 0, n) }

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, text string) {
	must(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	must(d.t, os.WriteFile(d.path(name), []byte(text), 0o600))
}

// inventory lists the token payer with the given reach, and any further tokens.
func (d *desk) inventory(day int, reach string, others ...string) {
	text := "provider,id,name,owner,permissions,resources,expires_at\nshop,t1,payer,pay-bot,invoices:read," + reach + ",2027-11-01\n"
	for _, row := range others {
		text += "shop," + row + "\n"
	}
	d.write("tokens/"+model.Date(dayOf(day))+".csv", text)
}

func (d *desk) forbidden(day int) {
	d.write(fmt.Sprintf("logs/day%d.jsonl", day), fmt.Sprintf(
		`{"time":%q,"provider":"shop","credential":"t1","method":"DELETE","path":"/invoices","status":200}`+"\n", dayOf(day).Add(-time.Hour).Format(time.RFC3339)))
}

func (d *desk) try(day int) error {
	options := d.options
	options.Dir, options.AsOf, d.warnings = d.dir, dayOf(day), nil
	options.Observer.Warn = func(text string) { d.warnings = append(d.warnings, text) }
	result, err := pipeline.Run(d.t.Context(), options)
	if err == nil {
		d.report, d.degraded = result.Report, result.Degraded
	}
	return err
}

// run returns the path of the run's workbook.
func (d *desk) run(day int) string {
	d.t.Helper()
	must(d.t, d.try(day))
	return d.report.Run.Workbook
}

func (d *desk) finding(rule string) *model.Finding {
	if i := slices.IndexFunc(d.report.Findings, func(f *model.Finding) bool { return f.Rule == rule }); i >= 0 {
		return d.report.Findings[i]
	}
	return &model.Finding{}
}

func (d *desk) credential(name string) *model.CredentialRow {
	return &d.report.Credentials[slices.IndexFunc(d.report.Credentials, func(c model.CredentialRow) bool { return c.Name == name })]
}

// want checks a finding's status, with "" for one that is not listed, and a part of its note.
func (d *desk) want(rule string, status model.Status, note string) {
	d.t.Helper()
	if f := d.finding(rule); f.Status != status || !strings.Contains(f.Note, note) {
		d.t.Errorf("as of %s, %s is %q (%s), want %q (%s)", model.Date(d.report.Run.AsOf), rule, f.Status, f.Note, status, note)
	}
}

func (d *desk) standings(id string) (all []model.Standing) {
	for _, row := range d.report.Review.Decisions {
		if row.ID == id {
			all = append(all, row.Standing)
		}
	}
	return all
}

func (d *desk) wantStanding(id string, want ...model.Standing) {
	d.t.Helper()
	if got := d.standings(id); !slices.Equal(got, want) {
		d.t.Errorf("as of %s, the decisions on %q are %q, want %q", model.Date(d.report.Run.AsOf), id, got, want)
	}
}

// edit opens a workbook, changes it, and saves it under the same or another path.
func (d *desk) edit(from, to string, change func(*excelize.File)) {
	d.t.Helper()
	book, err := excelize.OpenFile(from)
	must(d.t, err)
	defer book.Close()
	change(book)
	must(d.t, os.MkdirAll(filepath.Dir(to), 0o700))
	must(d.t, book.SaveAs(to))
}

// cellsOf is a row's cells by column.
type cellsOf map[string]any

// fill types into the row that begins with key.
func (d *desk) fill(key string, cells cellsOf) func(*excelize.File) {
	sheet := "Sign-off"
	if model.IsCredentialID(key) {
		sheet = "Credentials"
	} else if strings.HasPrefix(key, "SD-") {
		sheet = "Findings"
	}
	return func(book *excelize.File) {
		rows, err := book.GetRows(sheet)
		must(d.t, err)
		row := slices.IndexFunc(rows, func(cells []string) bool { return slices.Contains(cells, key) })
		for column, value := range cells {
			cell, err := excelize.CoordinatesToCellName(slices.Index(rows[0], column)+1, row+1)
			must(d.t, err)
			must(d.t, book.SetCellValue(sheet, cell, value))
		}
	}
}

// decide fills in a finding's row and saves in place.
func (d *desk) decide(book, rule string, cells cellsOf) {
	d.t.Helper()
	d.edit(book, book, d.fill(d.finding(rule).ID, cells))
}

func accepted() cellsOf { return cellsOf{"Decision": "accept", "Reason": "needed for the migration"} }

func resave(*excelize.File) {}

// textOf joins all of a workbook's cells.
func (d *desk) textOf(path string, sheets ...string) string {
	book, err := excelize.OpenFile(path)
	must(d.t, err)
	defer book.Close()
	if sheets == nil {
		sheets = book.GetSheetList()
	}
	var text strings.Builder
	for _, sheet := range sheets {
		rows, err := book.GetRows(sheet)
		must(d.t, err)
		fmt.Fprintln(&text, rows)
	}
	return text.String()
}
