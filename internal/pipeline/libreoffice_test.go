//go:build libreoffice

package pipeline_test

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// officeMacro opens a workbook, does a reviewer's steps in it, and saves it in place.
const officeMacro = `
Dim book
Function Find(sheet, text, across)
  For i = 0 To 60
    If sheet.getCellByPosition(IIf(across, i, 0), IIf(across, 0, i)).String = text Then Find = i : Exit Function
  Next
End Function
Sub Enter(name, key, header, text)
  sheet = book.Sheets.getByName(name)
  sheet.getCellByPosition(Find(sheet, header, True), Find(sheet, key, False)).FormulaLocal = text
End Sub
Sub Rearrange(name)
  sheet = book.Sheets.getByName(name)
  sheet.Columns.insertByIndex(2, 1)
  sheet.getCellByPosition(2, 0).String = "My notes"
  area = sheet.createCursor()
  area.gotoEndOfUsedArea(True)
  Dim fields(0) As New com.sun.star.table.TableSortField
  fields(0).Field = 1 : fields(0).IsAscending = False
  Dim how(1) As New com.sun.star.beans.PropertyValue
  how(0).Name = "SortFields" : how(0).Value = fields()
  how(1).Name = "ContainsHeader" : how(1).Value = True
  area.sort(how())
  sheet.Rows.getByIndex(1).IsVisible = False
End Sub
Sub Main
  On Error GoTo Done
  Dim how(0) As New com.sun.star.beans.PropertyValue
  how(0).Name = "Hidden" : how(0).Value = True
  book = StarDesktop.loadComponentFromURL(ConvertToURL("%s"), "_blank", 0, how())
  %s
  book.store()
  book.close(True)
Done:
  StarDesktop.terminate()
End Sub`

// office is a real LibreOffice with a profile of its own.
type office struct {
	t       *testing.T
	profile string
}

func (o office) start(argument string) {
	ctx, cancel := context.WithTimeout(o.t.Context(), 3*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "soffice", "-env:UserInstallation=file://"+o.profile, "--headless", "--norestore", argument).CombinedOutput(); err != nil {
		o.t.Fatalf("soffice: %v\n%s", err, out)
	}
}

func (o office) work(book string, steps ...string) {
	module := `<?xml version="1.0" encoding="UTF-8"?>
<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" script:language="StarBasic">` +
		html.EscapeString(fmt.Sprintf(officeMacro, book, strings.Join(steps, "\n"))) + "</script:module>"
	must(o.t, os.WriteFile(filepath.Join(o.profile, "user/basic/Standard/Module1.xba"), []byte(module), 0o600))
	before, err := os.Stat(book)
	must(o.t, err)
	o.start("macro:///Standard.Module1.Main")
	if after, err := os.Stat(book); err != nil || after.ModTime().Equal(before.ModTime()) {
		o.t.Fatalf("LibreOffice did not save %s (%v)", book, err)
	}
}

func TestDecisionsSavedByLibreOffice(t *testing.T) {
	o := office{t, t.TempDir()}
	o.start("--terminate_after_init")
	enter := func(sheet, key, header, text string) string {
		return fmt.Sprintf("Enter(%q, %q, %q, %q)", sheet, key, header, text)
	}
	d := newDesk(t)
	book := d.run(0)
	reach, forbidden := d.finding(reachRule).ID, d.finding(forbiddenRule).ID
	o.work(book,
		enter("Findings", reach, "Decision", "accept"), enter("Findings", reach, "Reason", "=planned für Q1"), enter("Findings", reach, "Until", "2026-12-20"),
		enter("Findings", reach, "Ticket", "00123"), `Rearrange("Findings")`,
		enter("Findings", forbidden, "Decision", "false positive"), enter("Findings", forbidden, "Reason", "a drill"),
		enter("Credentials", d.credential("spare").ID, "Decision", "revoke"), `Rearrange("Credentials")`,
		enter("Sign-off", model.ReviewerRole, "Name", "lead-1"), enter("Sign-off", model.ReviewerRole, "Date", "2026-12-01"))

	filled := d.run(1)
	d.want(reachRule, model.Waived, "through 2026-12-20")
	d.want(forbiddenRule, model.Waived, "through 2027-03-02")
	d.wantStanding(d.credential("spare").ID, model.Unconfirmed)
	if got := d.finding(reachRule).Decision; got.Reason != "=planned für Q1" || got.Ticket != "00123" || d.warnings != nil {
		t.Errorf("the decision is %+v, and the warnings are %q", got, d.warnings)
	}
	if signed := d.report.Review.LastSignOff(""); signed.Name != "lead-1" || !signed.Date.Equal(end) || !signed.AsOf.Equal(end) {
		t.Errorf("the sign-off is %+v", signed)
	}

	d.forbidden(2)
	d.run(3)
	d.want(forbiddenRule, model.Reopened, "new events")
	d.run(20)
	d.want(reachRule, model.Reopened, "expired")

	// A workbook whose cells scopedrift filled changes nothing when it is saved, whatever the store remembers.
	o.work(filled, `Rearrange("Findings")`)
	must(t, os.RemoveAll(d.path(pipeline.StateDir)))
	d.run(21)
	if got := d.report.Review.Decisions; len(got) != 3 || got[0].Imported != dayOf(1) || got[1].Imported != dayOf(1) || got[2].Imported != dayOf(1) {
		t.Errorf("the decisions are %+v", got)
	}
	d.want(reachRule, model.New, "expired")
}
