package reports

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Printer writes lines for a terminal. Every string that it is given as an argument stays text.
type Printer struct{ out *bufio.Writer }

// NewPrinter starts on a writer. Call Flush at the end.
func NewPrinter(w io.Writer) Printer { return Printer{bufio.NewWriter(w)} }

// Line writes one line.
func (p Printer) Line(format string, args ...any) {
	fmt.Fprintln(p.out, strings.TrimRight(Plain(fmt.Sprintf(format, args...)), " "))
}

// Flush writes what is left, and returns the first error.
func (p Printer) Flush() error { return p.out.Flush() }

// How many findings and gaps the summary shows.
const (
	shownFindings = 5
	shownGaps     = 3
)

// Text writes a run's short summary, which ends with the workbook's path.
func Text(w io.Writer, r *model.Report) error {
	p := NewPrinter(w)
	p.Line("%s", inputsLine(r.Inputs))
	p.Line("%s", findingsLine(r))
	active := activeOf(r.Findings)
	for _, category := range model.Categories {
		if n := count(active, func(f *model.Finding) bool { return f.Category == category }); n > 0 {
			p.Line("  %6s  %s", model.Number(n), category)
		}
	}
	if len(active) > 0 {
		p.Line("")
	}
	for _, f := range active[:min(len(active), shownFindings)] {
		p.Line("%-8s  %s  %s", f.Severity, f.ID, f.Rule)
		p.Line("          %s", f.Summary)
	}
	if line := probesLine(r.Probes); line != "" {
		p.Line("")
		p.Line("%s", line)
	}
	if len(r.Coverage) > 0 {
		p.Line("")
		p.Line("Not checked (%s, all on the Coverage sheet):", model.Count(len(r.Coverage), "gap"))
		for _, gap := range mainGaps(r.Coverage, shownGaps) {
			p.Line("  %s", gapLine(gap))
		}
	}
	p.Line("")
	p.Line("Workbook: %s", r.Run.Workbook)
	return p.Flush()
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

func activeOf(findings []*model.Finding) []*model.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f *model.Finding) bool { return !f.Status.Active() })
}

// tally lists the counts that are not zero, such as "2 critical, 5 high".
func tally[K ~string](keys []K, n func(K) int) string {
	var parts []string
	for _, key := range keys {
		if n(key) > 0 {
			parts = append(parts, model.Number(n(key))+" "+string(key))
		}
	}
	return strings.Join(parts, ", ")
}

func inputsLine(inputs []model.Input) string {
	var sum model.Input
	for _, in := range inputs {
		sum.Records, sum.Duplicate, sum.Ignored, sum.Rejected = sum.Records+in.Records, sum.Duplicate+in.Duplicate, sum.Ignored+in.Ignored, sum.Rejected+in.Rejected
	}
	files := tally([]model.InputStatus{model.Read, model.PartlyRead, model.Skipped, model.Unreadable}, func(status model.InputStatus) int {
		return count(inputs, func(in model.Input) bool { return in.Status == status })
	})
	line := fmt.Sprintf("Files: %s. Records: %s", cmp.Or(files, "none"), model.Number(sum.Records))
	counts := map[string]int64{"duplicate": sum.Duplicate, "ignored": sum.Ignored, "rejected": sum.Rejected}
	if others := tally([]string{"duplicate", "ignored", "rejected"}, func(key string) int { return int(counts[key]) }); others != "" {
		line += " (" + others + ")"
	}
	return line + "."
}

func findingsLine(r *model.Report) string {
	active := activeOf(r.Findings)
	line := fmt.Sprintf("Findings as of %s: none", model.Minute(r.Run.AsOf))
	if len(active) > 0 {
		line = strings.TrimSuffix(line, "none") + tally(model.Severities, func(s model.Severity) int {
			return count(active, func(f *model.Finding) bool { return f.Severity == s })
		})
	} else if len(r.Coverage) > 0 {
		line += " in what could be checked"
	}
	if changes := tally([]model.Status{model.New, model.Reopened, model.Waived, model.Resolved}, func(s model.Status) int {
		return count(r.Findings, func(f *model.Finding) bool { return f.Status == s })
	}); changes != "" {
		line += " (" + changes + ")"
	}
	return line + "."
}

// probesLine gives the latest verdict of each probe, since its traffic raises no findings.
func probesLine(probes []model.Probe) string {
	latest := map[[3]string]model.Probe{}
	for _, probe := range probes {
		if key := [3]string{string(probe.Kind), probe.Task, probe.Agent}; probe.Started.After(latest[key].Started) {
			latest[key] = probe
		}
	}
	verdicts, failed := map[model.ProbeVerdict]int{}, []string{}
	for _, probe := range latest {
		if verdicts[probe.Verdict()]++; probe.Verdict() == model.ProbeFailed {
			failed = append(failed, cmp.Or(probe.Task, probe.Agent))
		}
	}
	line := tally(model.ProbeVerdicts, func(v model.ProbeVerdict) int { return verdicts[v] })
	switch {
	case line == "":
		return ""
	case len(failed) > 0:
		return fmt.Sprintf("Latest probes: %s. Failed: %s; the Evidence sheet has each check.", line, model.List(model.Set(failed)))
	}
	return "Latest probes: " + line + "."
}

// mainGaps picks the gaps that affect most, each reason once.
func mainGaps(gaps []model.Gap, n int) []model.Gap {
	weight := func(g model.Gap) int {
		if g.Count == 0 || g.Provider == "" {
			return 1 << 30 // It is about a whole provider, or about lost input.
		}
		return g.Count
	}
	var chosen []model.Gap
	for _, gap := range slices.SortedStableFunc(slices.Values(gaps), func(a, b model.Gap) int { return weight(b) - weight(a) }) {
		if len(chosen) < n && !slices.ContainsFunc(chosen, func(g model.Gap) bool { return g.Reason == gap.Reason }) {
			chosen = append(chosen, gap)
		}
	}
	return chosen
}

func gapLine(gap model.Gap) string {
	about := slices.DeleteFunc([]string{gap.Provider, gap.Rule}, func(part string) bool { return part == "" || part == "inputs" })
	if gap.Count == 1 {
		about = append(about, gap.Subjects[0])
	} else if gap.Count > 1 {
		about = append(about, fmt.Sprintf("%s and %s more", gap.Subjects[0], model.Number(gap.Count-1)))
	}
	return strings.Join(about, ", ") + ": " + gap.Reason
}
