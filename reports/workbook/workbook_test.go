package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/scopedrift/scopedrift/internal/model"
)

var asOf = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// synthetic is a report with the given numbers of credentials, findings, and pieces of evidence for each finding.
func synthetic(credentials, findings, evidence int) *model.Report {
	r := &model.Report{
		Run:   model.Run{AsOf: asOf, Workbook: "reports/2026-12-01T000000Z/review.xlsx", Thresholds: model.DefaultThresholds()},
		Rules: []model.RuleInfo{{ID: "forbidden-call"}, {ID: "unregistered-call"}}, History: []model.RunSummary{{AsOf: asOf}},
	}
	r.Credentials = make([]model.CredentialRow, credentials)
	permissions := []string{"contents:write", "issues:read", "metadata:read", "pull_requests:write"}
	for i := range r.Credentials {
		ref := model.Ref{Provider: "github", Type: model.TypePAT, ID: fmt.Sprintf("0047110000000%05d", i)}
		r.Credentials[i] = model.CredentialRow{
			ID: model.CredentialID(ref), Ref: ref, Name: fmt.Sprint("bot-", i), Owner: fmt.Sprint("svc-", i), Team: "platform", State: model.Live,
			Permissions: permissions, Resources: []string{fmt.Sprint("acme/repo-", i)}, Created: asOf, LastUsed: model.At(asOf), Listed: asOf,
		}
		for _, permission := range permissions[:3+i%2] {
			r.Permissions = append(r.Permissions, model.PermissionRow{
				Credential: &r.Credentials[i], Permission: permission, Declared: model.IsDeclared, Use: model.Used, Calls: int64(i), LastUsed: asOf, Granted: asOf,
			})
		}
	}
	for i := range findings {
		c := &r.Credentials[i%credentials]
		call := fmt.Sprintf("POST /repos/%s/issues/{number}/labels-%d", c.Resources[0], i)
		f := &model.Finding{
			Rule: "unregistered-call", Category: model.ScopeCreep, Severity: model.High, Confidence: model.Sure, Status: model.New, Provider: c.Provider,
			Credential: c.Label(), CredentialName: c.Name, Principal: c.Owner, Task: "label issues", Owner: c.Team, Permission: "issues:write", Resource: c.Resources[0],
			Call: call, Count: int64(i), FirstSeen: asOf.Add(-time.Hour), LastSeen: asOf, Opened: asOf, Subject: model.Subject{Credential: c.Ref, Parts: []string{call}},
			Summary: fmt.Sprintf(`%s made %s 6 times from 2026-11-02 to 2026-11-30, which the register for "label issues" does not list.`, c.Title(), call),
			Fix:     fmt.Sprintf("If the task needs %s, declare it with its purpose; otherwise stop it.", call),
		}
		f.ID = model.FindingID(f.Rule, f.Subject)
		for j := range evidence {
			f.Evidence = append(f.Evidence, model.Evidence{
				File: fmt.Sprintf("logs/github/2026/11/%02d/%x.json.log.gz", j+1, i*7919), Record: int64(i + j + 1), EventID: fmt.Sprintf("NbCLbh_4ki%012x", i*31+j),
				Time: asOf.Add(-time.Duration(i+j) * time.Second), What: call + ": ok (201)",
			})
		}
		r.Findings = append(r.Findings, f)
		r.Review.Changes = append(r.Review.Changes, model.ChangeRow{Change: model.Change{ID: f.ID, Run: 1, AsOf: asOf, Status: model.New}, Finding: f})
	}
	return r
}

// written returns a report's workbook, once it has passed the checks of its structure.
func written(t rapid.TB, r *model.Report, limits limits) ([]byte, *excelize.File) {
	t.Helper()
	var out bytes.Buffer
	must(t, write(&out, r, "", limits))
	checkParts(t, out.Bytes())
	file, err := excelize.OpenReader(bytes.NewReader(out.Bytes()))
	must(t, err)
	return out.Bytes(), file
}

// sheetOrder is the order that ECMA-376 gives the elements that we use of a worksheet. Excel repairs a file
// that strays from it.
var sheetOrder = strings.Fields(`sheetPr dimension sheetViews sheetFormatPr cols sheetData autoFilter mergeCells
	dataValidations hyperlinks pageMargins pageSetup headerFooter ignoredErrors drawing`)

func checkParts(t rapid.TB, data []byte) {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	for _, part := range archive.File {
		source, err := part.Open()
		must(t, err)
		if err := checkPart(xml.NewDecoder(source)); err != nil {
			t.Errorf("%s: %v", part.Name, err)
		}
	}
}

// checkPart fails on XML that is not well-formed, and on a sheet that Excel would repair or that holds a formula.
func checkPart(decoder *xml.Decoder) error {
	var open []string
	position, lastColumn := -1, 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if n := len(utf16.Encode([]rune(string(token)))); n > excelize.TotalCellChars || slices.Contains(open, "formula1") && n > excelize.MaxFieldLength {
				return fmt.Errorf("%s holds %d characters", open, n)
			}
		case xml.StartElement:
			name := token.Name.Local
			switch open = append(open, name); {
			case open[0] != "worksheet":
			case name == "f":
				return errors.New("a cell is a formula")
			case len(open) == 2:
				if slices.Index(sheetOrder, name) <= position {
					return fmt.Errorf("%s is out of order", name)
				}
				position = slices.Index(sheetOrder, name)
			case name == "col":
				var first int
				_, _ = fmt.Sscan(token.Attr[slices.IndexFunc(token.Attr, func(a xml.Attr) bool { return a.Name.Local == "min" })].Value, &first)
				if first <= lastColumn {
					return fmt.Errorf("column %d follows column %d", first, lastColumn)
				}
				lastColumn = first
			}
		}
	}
}

// valueOf reads the cell under a header.
func valueOf(t rapid.TB, file *excelize.File, sheet, header string, row int) (name, value string) {
	rows, err := file.GetRows(sheet)
	must(t, err)
	name = fmt.Sprint(columnName(slices.Index(rows[0], header)), row)
	value, err = file.GetCellValue(sheet, name)
	must(t, err)
	return name, value
}

func TestSheetsAndTheirManners(t *testing.T) {
	want := []string{"Summary", "Findings", "Credentials", "Permissions", "Revocations", "Tasks", "Register changes", "Evidence", "Coverage", "Sign-off", "Rules"}
	if _, empty := written(t, &model.Report{Run: model.Run{AsOf: asOf}}, excelLimits); !slices.Equal(empty.GetSheetList(), want) {
		t.Errorf("an empty report has the sheets %q", empty.GetSheetList())
	}
	r := synthetic(2, 3, 2)
	r.Probes = []model.Probe{{ID: "p1", Task: "label issues", Checks: []model.ProbeCheck{{Call: "GET /a", Verdict: model.ProbeFailed}}}}
	_, file := written(t, r, excelLimits)
	for _, sheet := range []string{findingsSheet, credentialsSheet} {
		panes, err := file.GetPanes(sheet)
		must(t, err)
		rules, err := file.GetDataValidations(sheet)
		must(t, err)
		if cell, _ := valueOf(t, file, sheet, "Decision", 2); !panes.Freeze || panes.YSplit != 1 || !strings.HasPrefix(rules[0].Sqref, cell) || rules[0].Type != "list" {
			t.Errorf("%s has the panes %+v and the drop-down %+v", sheet, panes, rules[0])
		}
	}
	for _, c := range [][3]string{
		{findingsSheet, "Credential", "004711000000000001"},
		{findingsSheet, "First seen (UTC)", "2026-11-30 23:00:00"},
		{credentialsSheet, "Expires (UTC)", "unknown"},
	} {
		if _, got := valueOf(t, file, c[0], c[1], 3); got != c[2] {
			t.Errorf("%s on %s is %q, want %q", c[1], c[0], got, c[2])
		}
	}
	if _, got := valueOf(t, file, evidenceSheet, "What", 9); !strings.HasPrefix(got, "fail: GET /a") {
		t.Errorf("the probe's evidence is %q", got)
	}
}

func TestLimitsAreMetByContinuingOrSayingSo(t *testing.T) {
	r := synthetic(2, 7, 2)
	r.Findings[0].Resource = strings.Repeat("😀 ", 20_000)
	r.Review.SignOffs = []model.SignOff{{Role: model.ReviewerRole, AsOf: asOf.Add(-model.Day)}}
	data, file := written(t, r, limits{rows: 5, block: 3, linked: 6})
	for _, c := range []struct {
		sheet, header string
		row           int
		want          string
	}{
		{"Findings", "Evidence", 5, r.Findings[3].ID},
		{"Findings 2", "Evidence", 2, r.Findings[5].ID},
		{"Findings 2", "Rule", 2, "unregistered-call"},
	} {
		cell, _ := valueOf(t, file, c.sheet, c.header, c.row)
		_, link, err := file.GetCellHyperLink(c.sheet, cell)
		must(t, err)
		sheet, target, _ := strings.Cut(link, "!")
		if got, _ := file.GetCellValue(strings.Trim(sheet, "'"), target); got != c.want {
			t.Errorf("%s on %s leads to %s, which holds %q", cell, c.sheet, link, got)
		}
	}
	for sheet, want := range map[string]string{
		"Findings 2": "Evidence 3, row 4", "Findings": "[28,000 more characters left out]", "Sign-off": "4 more rows left out", "Summary": "Only the first 6 findings have links",
	} {
		if rows, _ := file.GetRows(sheet); !strings.Contains(fmt.Sprint(rows), want) {
			t.Errorf("%s does not say %q", sheet, want)
		}
	}

	cell, _ := valueOf(t, file, "Findings 2", "Decision", 3)
	must(t, file.SetCellValue("Findings 2", cell, "to fix"))
	edited, err := file.WriteToBuffer()
	must(t, err)
	before, err := Read(data)
	must(t, err)
	after, err := Read(edited.Bytes())
	must(t, err)
	if !before.Untouched || after.Untouched || len(before.Rows) != 0 || len(after.Rows) != 1 || after.Rows[0].ID != r.Findings[6].ID {
		t.Errorf("read %+v, and after an edit %+v", before, after)
	}
}

func TestAnyTextStaysTextAndReadsBackUnchanged(t *testing.T) {
	hostile := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"=cmd|'/c calc'!A0", "@SUM(1)", "_x0041_", "_x005F_", "_x0041_x0042_", "_x000D_", "\x00\x1b", "\xff", "\uFFFE", "\u202e", "]]></t>&", "\r\n", " ",
	})), 1, 4)
	r := synthetic(1, 200, 1)
	texts := make([]string, len(r.Findings))
	for i, f := range r.Findings {
		texts[i] = strings.Join(hostile.Example(i), "")
		f.Summary, f.Resource, f.Evidence[0].What = texts[i], texts[i], texts[i]
		f.Decision = &model.Decision{Decision: model.Accept, Reason: "a" + texts[i], Until: asOf.Add(time.Hour)}
	}
	data, file := written(t, r, excelLimits)
	saved, err := Read(data)
	must(t, err)
	if len(saved.Rows) != len(texts) || saved.Problems != nil {
		t.Fatalf("read %d rows and the problems %v", len(saved.Rows), saved.Problems)
	}
	rows, err := file.GetRows(evidenceSheet)
	must(t, err)
	for i, row := range saved.Rows {
		if len(row.Changed) > 0 {
			t.Errorf("%q, as it was written, reads as an edit of %s", texts[i], row.Changed)
		}
		if got := rows[i+1][2]; got != fit(texts[i]) {
			t.Errorf("%q is shown as %q", texts[i], got)
		}
	}
}

func TestDatesAsReviewersTypeThem(t *testing.T) {
	for _, c := range []struct {
		text     string
		uses1904 bool
		want     string
	}{
		{"46357", false, "2026-12-01"}, {"46357.9", false, "2026-12-01"}, {"44895", true, "2026-12-01"}, {"2958465", false, "9999-12-31"},
		{"2026-12-01", true, "2026-12-01"}, {"1 Dec 2026", false, "2026-12-01"}, {"20261201", false, "2026-12-01"},
		{"30", false, ""}, {"2027", false, ""}, {"01/12/2026", false, ""}, {"next quarter", false, ""},
	} {
		got, err := (&reader{uses1904: c.uses1904}).day(c.text)
		if (err != nil) != (c.want == "") || err == nil && model.Date(got) != c.want {
			t.Errorf("%q reads as %v, %v; want %q", c.text, got, err, c.want)
		}
	}
}
