package reports

import (
	"io"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// RulesText lists rules a line each, or explains one in full.
func RulesText(w io.Writer, rules []model.RuleInfo) error {
	p := NewPrinter(w)
	if len(rules) == 1 {
		r := rules[0]
		p.Line("%s (%s, %s): %s", r.ID, r.Category, r.Severity, r.Title)
		p.Line("")
		for _, field := range ruleFields(r) {
			p.Field(field[0], strings.ReplaceAll(field[1], "`", ""))
		}
		return p.Flush()
	}
	for i, r := range rules {
		if i == 0 || r.Category != rules[i-1].Category {
			p.Line("%s", r.Category)
		}
		p.Line("  %-24s %-9s %s", r.ID, r.Severity, r.Title)
	}
	p.Line("")
	p.Line("scopedrift rules RULE says when a rule fires, when it does not, and what to do.")
	return p.Flush()
}

func ruleFields(r model.RuleInfo) [][2]string {
	return [][2]string{{"Fires when", r.Fires}, {"Not when", r.NotWhen}, {"Why", r.Why}, {"Fix", r.Fix}, {"Evidence for", strings.Join(r.Controls, ", ")}}
}

// Field writes a labelled paragraph, wrapped for a terminal. An empty one is left out.
func (p Printer) Field(label, text string) {
	const width = 86
	line := ""
	for word := range strings.FieldsSeq(Plain(text)) {
		if line != "" && len(line)+len(word) >= width {
			p.Line("%-13s %s", label, line)
			label, line = "", ""
		}
		line += word + " "
	}
	if line != "" {
		p.Line("%-13s %s", label, line)
	}
}

const rulesIntroduction = `# Rules

<!-- Written by "scopedrift rules --format markdown"; run "make generate" after changing a rule. -->

Four principles hold for every rule:

1. **Silence is not evidence.** A check that lacked data is listed under coverage with what would enable it. It never shows as
   clean and never resolves a finding.
2. **A refused call is not use.** Nor is one that ended in an error or an unknown outcome.
3. **One cause, one row.** A finding groups all its events. A stale or dead credential gets no rows about unused permissions,
   and a dead one none about its grants. A call is reported under the first of forbidden-call, constraint-violation,
   unregistered-call and denied-call that fits, and under none of them if it is a failed revocation.
4. **Every finding cites its evidence and names the change to make.**

A credential is *bound* when a register's credentials name it. Thresholds are in [configuration.md](configuration.md). The control
ids say what a finding is evidence for, in this project's judgement; they do not make anyone compliant.
`

// RulesMarkdown writes the rule reference.
func RulesMarkdown(w io.Writer, rules []model.RuleInfo) error {
	p := NewPrinter(w)
	for line := range strings.Lines(rulesIntroduction) {
		p.Line("%s", strings.TrimSuffix(line, "\n"))
	}
	for i, r := range rules {
		if p.Line(""); i == 0 || r.Category != rules[i-1].Category {
			p.Line("## %s", r.Category)
			p.Line("")
		}
		p.Line("### %s", r.ID)
		p.Line("")
		p.Line("%s. Usual severity: %s.", r.Title, r.Severity)
		p.Line("")
		for _, field := range ruleFields(r) {
			p.Line("- **%s:** %s", field[0], field[1])
		}
	}
	return p.Flush()
}
