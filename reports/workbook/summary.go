package workbook

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The Summary is a grid of equal columns, after one that serves as a margin.
const (
	gridColumns = 8
	gridWidth   = 18
	// How many of each it shows.
	shownGaps     = 3
	shownFindings = 5
	shownNew      = 3
)

// summary writes the first sheet. It has merged cells and charts, so it is not streamed.
type summary struct {
	*book
	row    int
	active []*model.Finding
}

func (b *book) addSummary() {
	s := &summary{book: b, active: slices.DeleteFunc(slices.Clone(b.Findings), func(f *model.Finding) bool { return !f.Status.Active() })}
	b.layOut(summarySheet, "portrait")
	b.check(b.file.SetColWidth(summarySheet, "A", "A", 2))
	b.check(b.file.SetColWidth(summarySheet, "B", columnName(gridColumns), gridWidth))

	s.line(38, styled(b.title(), titleStyle))
	s.line(18, styled(s.scope(), noteStyle))
	s.warnings()
	s.line(38, styled(s.headline(), leadStyle))
	s.tiles()
	s.urgent()
	s.next(8)
	charts := s.row + 1
	s.next(chartRowHeight)
	s.guide()
	b.check(b.file.SetDefinedName(&excelize.DefinedName{
		Name: "_xlnm.Print_Area", Scope: summarySheet, RefersTo: fmt.Sprintf("%s!$A$1:$%s$%d", summarySheet, columnName(gridColumns), s.row),
	}))
	b.check(b.file.SetPageLayout(summarySheet, &excelize.PageLayoutOptions{FitToHeight: new(1)}))
	s.charts(charts)
	b.check(b.file.SetSheetDimension(summarySheet, fmt.Sprintf("A1:%s%d", columnName(gridColumns), s.row)))
}

func (s *summary) next(height float64) {
	s.row++
	s.check(s.file.SetRowHeight(summarySheet, s.row, min(height, excelize.MaxRowHeight)))
}

// put writes a cell of the current row over some of the grid's columns, which count from 1.
func (s *summary) put(column, span int, c cell) {
	first, last := columnName(column)+strconv.Itoa(s.row), columnName(column+span-1)+strconv.Itoa(s.row)
	s.check(s.file.SetCellValue(summarySheet, first, c.value))
	s.check(s.file.SetCellStyle(summarySheet, first, last, s.styles[c.style]))
	if span > 1 {
		s.check(s.file.MergeCell(summarySheet, first, last))
	}
	if c.link != "" {
		s.check(s.file.SetCellHyperLink(summarySheet, first, c.link, "Location"))
	}
}

func (s *summary) line(height float64, c cell) {
	s.next(height)
	s.put(1, gridColumns, c)
}

// room is the height that text takes in a cell of the given span.
func room(text string, span int) float64 { return heightOf(text, float64(span*gridWidth)) + 3 }

func (s *summary) heading(title string) {
	s.next(8)
	s.line(22, styled(title, headingStyle))
}

func (s *summary) scope() string {
	var records int64
	for _, in := range s.Inputs {
		records += in.Loaded
	}
	return fmt.Sprintf("As of %s  ·  last %s  ·  %s  ·  %s from %s",
		model.Minute(s.Run.AsOf), model.Count(s.Run.Thresholds.Window.Days(), "day"), model.Count(len(s.Credentials), "credential"),
		model.Count(records, "record"), model.Count(len(s.Inputs), "file"))
}

// mainGaps picks lost input and then the gaps that affect most, each reason once.
func (s *summary) mainGaps() []model.Gap {
	credentials := map[string]int{}
	for i := range s.Credentials {
		credentials[s.Credentials[i].Provider]++
	}
	weight := func(g model.Gap) int {
		switch {
		case g.Provider == "":
			return 1 << 30
		case g.Count == 0:
			return max(credentials[g.Provider], 1)
		}
		return g.Count
	}
	var chosen []model.Gap
	for _, gap := range slices.SortedStableFunc(slices.Values(s.Coverage), func(a, b model.Gap) int { return weight(b) - weight(a) }) {
		if len(chosen) < shownGaps && gap.Rule != model.DecisionsGap && !slices.ContainsFunc(chosen, func(g model.Gap) bool { return g.Reason == gap.Reason }) {
			chosen = append(chosen, gap)
		}
	}
	return chosen
}

func (s *summary) warnings() {
	warn := func(text, sheet string) {
		s.next(4)
		s.next(22)
		s.put(1, gridColumns-1, styled(text, warningHeadStyle))
		s.put(gridColumns, 1, cell{value: "See " + sheet, style: warningLinkStyle, link: place(sheet, 1)})
	}
	if len(s.Coverage) > 0 {
		warn("Not everything could be checked: "+model.Count(len(s.Coverage), "gap")+" in coverage", coverageSheet)
	}
	for _, gap := range s.mainGaps() {
		affected := ""
		if gap.Count > 0 {
			affected = gap.Subjects[0]
		}
		if gap.Count > 1 {
			affected += " and " + model.Number(gap.Count-1) + " more"
		}
		if affected != "" && gap.Provider != "" {
			affected += " at "
		}
		line := "•  " + strings.TrimPrefix(affected+gap.Provider+": ", ": ") + gap.Reason + "."
		s.line(room(line, gridColumns), styled(line, warningStyle))
	}
	if trouble := s.reviewTrouble(); trouble != "" {
		warn("Decisions to look at again: "+trouble, signOffSheet)
	}
}

func (s *summary) reviewTrouble() string {
	var parts []string
	if n := len(s.Review.Problems); n > 0 {
		parts = append(parts, model.Number(n)+" not imported")
	}
	for _, standing := range []model.Standing{model.InConflict, model.NotMade, model.GotWorse, model.HasExpired, model.Unmatched} {
		if n := count(s.Review.Decisions, func(d model.DecisionRow) bool { return d.Standing == standing }); n > 0 {
			parts = append(parts, model.Number(n)+" "+string(standing))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *summary) headline() string {
	if len(s.active) == 0 {
		return "No finding is open" + either(len(s.Coverage) > 0, " in what could be checked.", ".")
	}
	verb := func(n int) string { return either(n == 1, "is", "are") }
	undecided := count(s.active, func(f *model.Finding) bool { return !f.Decision.Made() })
	line := fmt.Sprintf("%s %s open", model.Count(len(s.active), "finding"), verb(len(s.active)))
	switch undecided {
	case 0:
		line += ", with a decision on each."
	case len(s.active):
		line += " and " + either(undecided == 1, "needs", "need") + " a decision."
	default:
		line += fmt.Sprintf(", and %s of them still %s a decision.", model.Number(undecided), either(undecided == 1, "needs", "need"))
	}
	if signed := s.Review.LastSignOff(s.Run.Team).AsOf; !signed.IsZero() {
		changes := s.unsigned()
		resolved := count(changes, func(c model.ChangeRow) bool { return c.Status == model.Resolved })
		line += fmt.Sprintf(" Since the signed review of %s: %s opened, %s resolved.", model.Date(signed), model.Number(len(changes)-resolved), model.Number(resolved))
	}
	return line
}

func (s *summary) tiles() {
	var labels []string
	alarms := map[model.Severity]style{model.Critical: criticalTileStyle, model.High: highTileStyle}
	s.next(36)
	tile := func(label string, n int, alarm style) {
		labels = append(labels, label)
		if n == 0 {
			alarm = tileStyle
		}
		s.put(len(labels), 1, cell{value: int64(n), style: alarm})
	}
	for _, severity := range model.Severities {
		tile(string(severity), count(s.active, func(f *model.Finding) bool { return f.Severity == severity }), cmp.Or(alarms[severity], tileStyle))
	}
	for _, status := range []model.Status{model.New, model.Reopened, model.Resolved, model.Waived} {
		tile(string(status)+either(status == model.Waived, "", " in this run"), count(s.Findings, func(f *model.Finding) bool { return f.Status == status }), tileStyle)
	}
	s.next(20)
	for i, label := range labels {
		s.put(i+1, 1, styled(label, tileLabelStyle))
	}
}

// urgent shows the worst findings, and then the worst of the new ones that were not among them.
func (s *summary) urgent() {
	var top, fresh []int
	for i, f := range s.Findings {
		switch {
		case !f.Status.Active():
		case len(top) < shownFindings:
			top = append(top, i)
		case f.Status != model.Open && len(fresh) < shownNew && len(s.History) > 1:
			fresh = append(fresh, i)
		}
	}
	s.findings("Most urgent", top)
	s.findings("Also new since the last run", fresh)
}

func (s *summary) findings(title string, indexes []int) {
	if len(indexes) > 0 {
		s.heading(title)
	}
	for _, i := range indexes {
		f := s.Findings[i]
		s.next(room(f.Summary, gridColumns-2))
		s.put(1, 1, styled(string(f.Severity)+either(f.Status == model.Open, "", ", "+string(f.Status)), severityStyles[f.Severity]))
		s.put(2, gridColumns-2, text(f.Summary))
		s.put(gridColumns, 1, linked(f.ID, place(s.locate(findingsSheet, i))))
	}
}

func (s *summary) guide() {
	step := func(label, sheet, advice string) {
		s.next(room(advice, gridColumns-1))
		s.put(1, 1, linked(label, place(sheet, 1)))
		s.put(2, gridColumns-1, text(advice))
	}
	s.heading("How to finish this review")
	step("1. Findings", findingsSheet, "Fill in the yellow cells: accept, false positive, to fix, fixed or need info. The first two need a reason, and last through Until (90 days if blank) or until the finding gets worse.")
	step("2. Credentials", credentialsSheet, "Choose keep, reduce or revoke for each live credential. The next inventory shows whether the change was made.")
	step("3. Sign-off", signOffSheet, "Add your name and the date. Save this file where it is, or anywhere in the workspace: the next run reads it. Sorting, filtering and adding columns do no harm.")

	s.heading("For the record")
	for _, sheet := range []struct {
		name, holds string
		rows        int
	}{
		{permissionsSheet, "Each permission of each live credential: declared, granted and used", len(s.Permissions)},
		{revocationsSheet, "Each revocation, and whether it is known to have worked", len(s.Revocations)},
		{tasksSheet, "Who reached into whose tasks and resources", len(s.Crossings)},
		{changesSheet, "Each edit that widened a register or a policy", len(s.RegisterChanges)},
		{evidenceSheet, "The file and record behind each finding, and the results of probes", len(s.evidence)},
		{coverageSheet, "What was not checked, and each input with its hash and counts", len(s.Inputs)},
		{rulesSheet, "When each rule fires, and the controls that it is evidence for", len(s.Rules)},
	} {
		holds := fmt.Sprintf("%s (%s).", sheet.holds, model.Number(sheet.rows))
		if sheet.rows > s.rows {
			holds += fmt.Sprintf(" It continues on the sheet %q.", part(sheet.name, 1))
		}
		step(sheet.name, sheet.name, holds)
	}
	if len(s.Findings) > s.linked {
		s.line(18, styled(fmt.Sprintf("Only the first %s have links. The others name their row on the Evidence sheet.", model.Count(s.linked, "finding")), noteStyle))
	}
}
