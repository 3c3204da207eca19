package reports

import (
	"fmt"
	"io"

	"github.com/scopedrift/scopedrift/internal/model"
)

// A pull-request comment holds 65,536 characters, so Markdown stops short of that and says what it left out.
const (
	markdownBytes = 55_000
	markdownGaps  = 10
)

// Markdown writes a run's summary for a pull-request comment or a job's page.
func Markdown(w io.Writer, r *model.Report) error {
	p := NewPrinter(w)
	p.Line("## scopedrift")
	p.Line("")
	p.Line("%s %s", findingsLine(r), inputsLine(r.Inputs))
	if line := probesLine(r.Probes); line != "" {
		p.Line("%s", markdown(line))
	}
	findingsTable(p, activeOf(r.Findings))
	if len(r.Coverage) > 0 {
		p.Line("")
		p.Line("### Not checked")
		p.Line("")
		shown := mainGaps(r.Coverage, markdownGaps)
		for _, gap := range shown {
			p.Line("- %s", markdown(clip(gapLine(gap))))
		}
		if more := len(r.Coverage) - len(shown); more > 0 {
			p.Line("- and %d more in the workbook", more)
		}
	}
	p.Line("")
	p.Line("Workbook: %s", markdown(r.Run.Workbook))
	return p.Flush()
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > 700 {
		return string(runes[:700]) + "…"
	}
	return text
}

func findingsTable(p Printer, findings []*model.Finding) {
	if len(findings) == 0 {
		return
	}
	p.Line("")
	p.Line("| Severity | Status | Rule | Finding | Fix |")
	p.Line("|---|---|---|---|---|")
	size := 0
	for i, f := range findings {
		row := fmt.Sprintf("| %s | %s | `%s` `%s` | %s | %s |", f.Severity, f.Status, f.Rule, f.ID, markdown(clip(f.Summary)), markdown(clip(f.Fix)))
		if size += len(row); size > markdownBytes {
			p.Line("")
			p.Line("%s not shown; `--format json` lists them all.", model.Count(len(findings)-i, "more finding"))
			return
		}
		p.Line("%s", row)
	}
}
