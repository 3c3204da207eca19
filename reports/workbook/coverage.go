package workbook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

var inputStyles = map[model.InputStatus]style{model.Read: goodStyle, model.PartlyRead: badStyle, model.Unreadable: badStyle, model.Skipped: quietStyle}

// addCoverage shows what was read and what was not. Its tables share the sheet's widths: two wide columns
// for words, then short facts.
func (b *book) addCoverage() {
	b.addSheet(coverageSheet, frame{widths: []float64{50, 44, 17, 11, 10, 10, 10, 9, 6, 12, 11, 11, 32}}, func(s *sheet) {
		b.coverGaps(s)
		b.coverLogs(s)
		b.coverInventories(s)
		b.coverUnknowns(s)
		b.coverSettings(s)
		b.coverInputs(s)
	})
}

func (b *book) coverGaps(s *sheet) {
	type row = model.Gap
	s.heading("Not checked", "A check that lacked data found nothing, which is not the same as clean.")
	addBlock(s, []column[row]{
		{name: "What is missing", cell: func(g *row) cell { return text(sentence(g.Reason)) }},
		{name: "Affects", cell: func(g *row) cell { return text(subjects(g)) }},
		{name: "Rule", cell: func(g *row) cell { return text(g.Rule) }},
		{name: "Provider", cell: func(g *row) cell { return text(g.Provider) }},
	}, b.Coverage, "Every check had the data that it needs.")
}

func sentence(text string) string {
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func subjects(g *model.Gap) string {
	names := strings.Join(g.Subjects, ", ")
	if more := g.Count - len(g.Subjects); more > 0 {
		return fmt.Sprintf("%s and %s more", names, model.Number(more))
	}
	return names
}

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (b *book) coverLogs(s *sheet) {
	type row = model.LogRow
	s.heading("Days with and without logs", fmt.Sprintf("Counted over the window of %s.", model.Count(b.Run.Thresholds.Window.Days(), "day")))
	addBlock(s, []column[row]{
		{name: "Log", cell: func(l *row) cell { return text(joined(l.Provider, l.Org, string(l.Log))) }},
		{name: "Days without events", cell: func(l *row) cell {
			if len(l.Missing) == 0 {
				return quiet("none")
			}
			return styled(strings.Join(l.Missing, ", "), doubtStyle)
		}},
		{name: "Days with events", cell: func(l *row) cell { return number(l.Days) }},
		{name: "First event (UTC)", cell: func(l *row) cell { return date(l.First) }},
		{name: "Last event (UTC)", cell: func(l *row) cell { return date(l.Last) }},
	}, b.Logs, "No log was read.")
}

var precisionNames = map[model.Precision]string{model.Exact: "stated time", model.Dated: "date only", model.Modified: "file's time"}

func (b *book) coverInventories(s *sheet) {
	type row = model.SnapshotRow
	s.heading("Latest inventories")
	addBlock(s, []column[row]{
		{name: "Listing", cell: func(n *row) cell {
			return text(joined(n.Listing.Provider, n.Listing.Instance, n.Listing.Org, n.Listing.Kind))
		}},
		{name: "Files", cell: func(n *row) cell { return text(strings.Join(n.Files, ", ")) }},
		{name: "Rows", cell: func(n *row) cell { return number(n.Rows) }},
		{name: "Taken (UTC)", cell: func(n *row) cell { return date(n.Taken.Time) }},
		{name: "Dated by", cell: func(n *row) cell { return text(precisionNames[n.Taken.Precision]) }},
		{name: "Age in days", cell: func(n *row) cell { return number(int64(max(b.Run.AsOf.Sub(n.Taken.Time), 0) / model.Day)) }},
		{name: "Earlier snapshots", cell: func(n *row) cell { return number(n.Earlier) }},
	}, b.Snapshots, "No inventory was read.")
}

func (b *book) coverUnknowns(s *sheet) {
	type row = *model.CredentialRow
	var unlisted []row
	for i := range b.Credentials {
		if b.Credentials[i].Listed.IsZero() {
			unlisted = append(unlisted, &b.Credentials[i])
		}
	}
	s.heading("Credentials seen in logs but in no inventory")
	addBlock(s, []column[row]{
		{name: "Credential", cell: func(c *row) cell { return text((*c).Title()) }},
		{name: "Owner", cell: func(c *row) cell { return text((*c).Owner) }},
		{name: "Provider", cell: func(c *row) cell { return text((*c).Provider) }},
		{name: "Calls that succeeded", cell: func(c *row) cell { return number((*c).Succeeded) }},
		{name: "Last used (UTC)", cell: func(c *row) cell { return moment((*c).LastUsed) }},
	}, unlisted, "None.")

	type call = model.UnmappedRow
	s.heading("Unmapped calls", "Calls that succeeded, and for which no permission is known.")
	addBlock(s, []column[call]{
		{name: "Call", cell: func(u *call) cell { return text(u.Call) }},
		{name: "Provider", cell: func(u *call) cell { return text(u.Provider) }},
		{name: "Calls", cell: func(u *call) cell { return number(u.Count) }},
		{name: "Credentials", cell: func(u *call) cell { return number(u.Credentials) }},
	}, b.Unmapped, "None.")
}

func (b *book) coverSettings(s *sheet) {
	type row = [2]string
	t, grace := b.Run.Thresholds, "the provider's default"
	if t.RevocationGrace != nil {
		grace = t.RevocationGrace.String()
	}
	rows := []row{
		{"As of", model.Minute(b.Run.AsOf)},
		{"Run", b.edition},
		{"scopedrift version", b.Run.Version},
		{"SHA-256 of the configuration", cmp.Or(b.Run.ConfigSHA256, "none: the defaults apply")},
		{"window", t.Window.String()},
		{"min_observed", t.MinObserved.String()},
		{"max_log_age", t.MaxLogAge.String()},
		{"retain", t.Retain.String()},
		{"stale_after", t.StaleAfter.String()},
		{"never_used_after", t.NeverUsedAfter.String()},
		{"revocation_grace", grace},
		{"service_accounts", cmp.Or(strings.Join(t.ServiceAccounts, ", "), "none")},
	}
	s.heading("This run")
	addBlock(s, []column[row]{
		{name: "Setting", cell: func(r *row) cell { return text(r[0]) }},
		{name: "Value", cell: func(r *row) cell { return text(r[1]) }},
	}, rows, "")
}

func (b *book) coverInputs(s *sheet) {
	type row = model.Input
	total := row{Path: "All " + model.Count(len(b.Inputs), "file")}
	for _, in := range b.Inputs {
		total.Records, total.Loaded, total.Duplicate = total.Records+in.Records, total.Loaded+in.Loaded, total.Duplicate+in.Duplicate
		total.Ignored, total.Rejected, total.Size = total.Ignored+in.Ignored, total.Rejected+in.Rejected, total.Size+max(in.Size, 0)
	}
	// After the total come the files that need a look.
	rows := append([]row{total}, b.Inputs...)
	slices.SortStableFunc(rows[1:], func(a, b row) int { return min(len(b.Problems), 1) - min(len(a.Problems), 1) })
	s.heading("Inputs", "Records = loaded + duplicate + ignored + rejected. A hash proves which file was read, not that the provider's export was whole.")
	addBlock(s, []column[row]{
		{name: "File", cell: func(in *row) cell { return text(in.Path) }},
		{name: "Format and problems", cell: func(in *row) cell {
			return text(strings.Join(append([]string{joined(in.Format, in.Reason)}, in.Problems...), "\n"))
		}},
		{name: "Status", cell: func(in *row) cell { return graded(in.Status, inputStyles) }},
		{name: "Records", cell: func(in *row) cell { return number(in.Records) }},
		{name: "Loaded", cell: func(in *row) cell { return number(in.Loaded) }},
		{name: "Duplicate", cell: func(in *row) cell { return number(in.Duplicate) }},
		{name: "Ignored", cell: func(in *row) cell { return number(in.Ignored) }},
		{name: "Rejected", cell: func(in *row) cell { return number(in.Rejected) }},
		{name: "Adds up", cell: addsUp},
		{name: "Bytes", cell: func(in *row) cell { return recordNumber(max(in.Size, 0)) }},
		{name: "First event (UTC)", cell: func(in *row) cell { return date(in.First) }},
		{name: "Last event (UTC)", cell: func(in *row) cell { return date(in.Last) }},
		{name: "SHA-256", cell: func(in *row) cell { return quiet(in.SHA256) }},
	}, rows, "")
}

func addsUp(in *model.Input) cell {
	if in.Records != in.Loaded+in.Duplicate+in.Ignored+in.Rejected {
		return styled("no", badStyle)
	}
	return styled("yes", goodStyle)
}
