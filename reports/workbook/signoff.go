package workbook

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The Sign-off sheet's own columns.
const (
	roleColumn    = "Role"
	nameColumn    = "Name"
	dateColumn    = "Date"
	commentColumn = "Comment"
)

var standingStyles = map[model.Standing]style{
	model.InForce: goodStyle, model.ChangeMade: goodStyle, model.HasExpired: badStyle, model.GotWorse: badStyle,
	model.InConflict: badStyle, model.NotMade: badStyle, model.Unmatched: doubtStyle, model.Unconfirmed: doubtStyle,
}

func (b *book) addSignOff() {
	widths := []float64{27, 22, 12, 48, 17, 44, 12, 14, 36, 10}
	s := b.addSheet(signOffSheet, frame{widths: widths, marked: true}, func(s *sheet) {
		b.signatures(s, len(widths))
		b.problems(s)
		b.followUp(s)
		b.sinceSignOff(s)
		b.earlierSignOffs(s)
	})
	s.wantDate(fmt.Sprintf("C2:C%d", len(model.Roles)+1))
}

func (b *book) signatures(s *sheet, width int) {
	row := func(height float64, mark cell, cells ...cell) {
		s.add(height, append(append(cells, slices.Repeat([]cell{{style: noteStyle}}, width-len(cells)-1)...), mark)...)
	}
	row(headerHeight, styled(markColumn, noteStyle),
		styled(roleColumn, headerStyle), styled(nameColumn, inputHeaderStyle), styled(dateColumn, inputHeaderStyle), styled(commentColumn, inputHeaderStyle))
	for _, role := range model.Roles {
		row(28, b.mark(role, &model.Facts{Last: b.Run.AsOf, Count: int64(len(b.History)), Team: b.Run.Team}, nil),
			styled(role, strongStyle), cell{style: inputStyle}, cell{style: inputDateStyle}, cell{style: inputStyle})
	}
	s.row++
	undecided := count(b.Findings, func(f *model.Finding) bool { return f.Status.Active() && !f.Decision.Made() })
	unreviewed := count(b.Credentials, func(c model.CredentialRow) bool { return c.State == model.Live && !c.Decision.Made() })
	s.add(0, styled(fmt.Sprintf("You are signing the review as of %s. When it was written, %s and %s had no decision.",
		model.Minute(b.Run.AsOf), model.Count(undecided, "open finding"), model.Count(unreviewed, "live credential")), noteStyle))
	s.add(0, styled("The next run records your name with this file's hash. A typed name is a record, not a signature.", noteStyle))
}

func (b *book) problems(s *sheet) {
	if len(b.Review.Problems) == 0 {
		return
	}
	type row = model.ReviewProblem
	s.heading("Not imported", "Mend these in the file named. Until then they change nothing, and the file is kept.")
	addBlock(s, []column[row]{
		{name: "Row's ID", cell: func(p *row) cell { return quiet(p.ID) }},
		{name: "Sheet and row", cell: func(p *row) cell { return text(p.Place) }},
		{cell: func(*row) cell { return cell{} }},
		{name: "Problem", cell: func(p *row) cell { return styled(sentence(p.Text), badStyle) }},
		{cell: func(*row) cell { return cell{} }},
		{name: "File", cell: func(p *row) cell { return text(p.File) }},
	}, b.Review.Problems, "")
}

func (b *book) followUp(s *sheet) {
	type row = model.DecisionRow
	columns := []column[row]{
		{name: "Finding or credential", cell: func(d *row) cell { return quiet(d.ID) }},
		{name: "What was decided", cell: func(d *row) cell { return text(decided(&d.Decision)) }},
		{name: "Imported (UTC)", cell: func(d *row) cell { return date(d.Imported) }},
		{name: "About", cell: func(d *row) cell { return text(d.About) }},
		{name: "Standing", cell: func(d *row) cell { return graded(d.Standing, standingStyles) }},
		{name: "Reason and outcome", cell: func(d *row) cell { return text(lines(d.Reason, d.Because)) }},
		{name: "Last day (UTC)", cell: func(d *row) cell { return date(d.Until) }},
		{name: "Ticket", cell: func(d *row) cell { return text(d.Ticket) }},
		{name: "From", cell: func(d *row) cell { return quiet(d.Source) }},
	}
	var conflicts, waivers, promises []row
	for _, d := range b.Review.Decisions {
		switch {
		case d.Standing == model.InConflict:
			conflicts = append(conflicts, d)
		case d.Waives():
			waivers = append(waivers, d)
		default:
			promises = append(promises, d)
		}
	}
	if len(conflicts) > 0 {
		s.heading("Conflicting decisions", "None of these applies. Decide again in this workbook.")
		addBlock(s, columns, conflicts, "")
	}
	s.heading("Promised changes")
	addBlock(s, columns, promises, "Nothing is marked to fix, fixed, reduce or revoke.")
	s.heading("Waivers")
	addBlock(s, columns, waivers, "Nothing is accepted or marked as a false positive.")
}

func lines(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n" + second
}

func decided(d *model.Decision) string {
	switch {
	case d.ByOwner:
		return fmt.Sprintf("%s, by %s, the credential's own owner", d.Decision, d.Reviewer)
	case d.Reviewer != "":
		return d.Decision + ", by " + d.Reviewer
	}
	return d.Decision
}

// unsigned are the changes since the last sign-off that covers this workbook.
func (b *book) unsigned() []model.ChangeRow {
	signed := b.Review.LastSignOff(b.Run.Team)
	return slices.DeleteFunc(slices.Clone(b.Review.Changes), func(c model.ChangeRow) bool { return signed.Covers(c.Change) })
}

func (b *book) sinceSignOff(s *sheet) {
	type row = model.ChangeRow
	signed := b.Review.LastSignOff(b.Run.Team).AsOf
	rows := b.unsigned()
	if signed.IsZero() {
		s.heading("Resolved since the first run", "No sign-off is on record yet, so every row of the Findings sheet is also still to be signed for.")
		rows = slices.DeleteFunc(rows, func(c row) bool { return c.Status != model.Resolved })
	} else {
		s.heading("Opened or resolved since the last sign-off", "The last workbook to be signed was as of "+model.Minute(signed)+".")
	}
	addBlock(s, []column[row]{
		{name: "Finding", cell: func(c *row) cell { return quiet(c.ID) }},
		{name: "Change", cell: func(c *row) cell { return graded(c.Status, statusStyles) }},
		{name: "On (UTC)", cell: func(c *row) cell { return date(c.AsOf) }},
		{name: "About", cell: func(c *row) cell { return text(about(c.Finding)) }},
		{name: "Severity", cell: func(c *row) cell { return severity(c.Finding) }},
		{name: "Note", cell: func(c *row) cell { return text(c.Note) }},
	}, rows, "Nothing.")
}

// about gives a finding's sentence only if the Findings sheet does not.
func about(f *model.Finding) string {
	if f.Status == model.Resolved {
		return f.Summary
	}
	return joined(f.Rule, cmp.Or(f.CredentialName, f.Credential, f.Principal, f.Task, f.Provider))
}

func (b *book) earlierSignOffs(s *sheet) {
	type row = model.SignOff
	s.heading("Sign-offs on record")
	addBlock(s, []column[row]{
		{name: "Signed as", cell: func(o *row) cell { return text(joined(o.Role, o.Team)) }},
		{name: "Signed by", cell: func(o *row) cell { return text(o.Name) }},
		{name: "Signed on", cell: func(o *row) cell { return date(cmp.Or(o.Date, o.Imported)) }},
		{name: "With the comment", cell: func(o *row) cell { return text(o.Comment) }},
		{name: "Workbook as of (UTC)", cell: func(o *row) cell { return date(o.AsOf) }},
		{name: "File and its SHA-256", cell: func(o *row) cell { return quiet(lines(o.Source, o.SHA256)) }},
	}, b.Review.SignOffs, "None.")
}
