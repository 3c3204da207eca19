package pipeline_test

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
)

// makeWorkbook saves each table as a sheet of a new workbook.
func (d *desk) makeWorkbook(name string, tables ...[][]string) {
	book := excelize.NewFile()
	defer book.Close()
	for i, rows := range tables {
		sheet := fmt.Sprintf("Sheet%d", i+1)
		_, err := book.NewSheet(sheet)
		must(d.t, err)
		for n, row := range rows {
			must(d.t, book.SetSheetRow(sheet, fmt.Sprintf("A%d", n+1), &row))
		}
	}
	must(d.t, book.SaveAs(d.path(name)))
}

func TestAHandMadeSheetOfDecisions(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.run(0)
	decisions := [][]string{{"ID", "Decision", "Reason", "Provider"}, {d.finding(reachRule).ID, "accept", "planned", "shop"}}
	tokens := [][]string{{"provider", "id", "name", "decision"}, {"depot", "t9", "loader", "keep"}}
	d.makeWorkbook("mine-2026-11-30.xlsx", decisions, tokens)
	d.run(1)
	d.wantWarnings("a workbook of its own")
	if d.credential("loader").Provider != "depot" {
		t.Error("the inventory beside the decisions was lost")
	}

	d.makeWorkbook("mine-2026-11-30.xlsx", decisions)
	d.makeWorkbook("wrong.xlsx", [][]string{{"id", "decision", "reason"}, {"7", "accept", "planned"}})
	d.run(2)
	d.want(reachRule, model.Waived, "")
	d.wantWarnings(`"7" is not the ID`)
}

func TestASheetSavedAsCSVIsNamed(t *testing.T) {
	t.Parallel()
	for path, sheet := range map[string]string{"done.csv": "Findings", "keys.csv": "Credentials", "reports/Findings.csv": "Findings"} {
		d := newDesk(t)
		book, err := excelize.OpenFile(d.run(0))
		must(t, err)
		rows, err := book.GetRows(sheet)
		must(t, err)
		must(t, book.Close())
		var text strings.Builder
		must(t, csv.NewWriter(&text).WriteAll(rows))
		d.write(path, "\uFEFF"+text.String())
		d.run(1)
		if d.wantWarnings("save it as .xlsx"); !d.degraded || len(d.report.Credentials) != 2 {
			t.Errorf("%s: degraded is %t, with %d credentials", path, d.degraded, len(d.report.Credentials))
		}
	}
}
