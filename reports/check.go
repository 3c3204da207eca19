package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Check is what the check command found.
type Check struct {
	*model.Report
	// Base is the revision that was compared with, if any, and Added the tasks that are new since then.
	Base  string
	Added []string
}

func (c Check) problems() []string {
	var problems []string
	for _, in := range c.Inputs {
		problems = append(problems, in.Problems...)
	}
	return problems
}

// brought returns the findings that the change brings, which without a base is all of them.
func (c Check) brought() []*model.Finding {
	return slices.DeleteFunc(slices.Clone(c.Findings), func(f *model.Finding) bool { return f.Status != model.New })
}

func (c Check) verdict() string {
	brought := c.brought()
	found := tally(model.Severities, func(s model.Severity) int {
		return count(brought, func(f *model.Finding) bool { return f.Severity == s })
	})
	line := "Checked " + model.Count(len(c.Inputs), "file")
	if broken := count(c.Inputs, func(in model.Input) bool { return in.Status != model.Read }); broken > 0 {
		line += fmt.Sprintf(", of which %d did not load", broken)
	}
	switch {
	case c.Base == "" && found == "":
		return line + ": no findings."
	case c.Base == "":
		return line + ": " + found + "."
	case found == "":
		line += ": the change since " + c.Base + " widens no register that loads, and brings no findings."
	default:
		line += ": the change since " + c.Base + " brings " + found + "."
	}
	if old := len(c.Findings) - len(brought); old > 0 {
		line += " Not shown: " + model.Count(old, "earlier finding") + "."
	}
	return line
}

// Text writes each finding as a compiler would, by file and line.
func (c Check) Text(w io.Writer) error {
	p := NewPrinter(w)
	for _, problem := range c.problems() {
		p.Line("%s", problem)
	}
	for _, f := range c.brought() {
		subject := f.Provider
		if f.Task != "" {
			subject = fmt.Sprintf("%q", f.Task)
		}
		if f.Rule != model.RegisterWidened && f.Rule != "register-lint" {
			p.Line("%s: %s %s: %s", place(f.Evidence[0]), f.Severity, f.Rule, f.Summary)
		} else {
			for _, e := range f.Evidence {
				p.Line("%s: %s %s: %s: %s", place(e), f.Severity, f.Rule, subject, e.What)
			}
		}
		p.Line("    %s", f.Fix)
	}
	for _, task := range c.Added {
		p.Line("New register: %q", task)
	}
	p.Line("%s", c.verdict())
	return p.Flush()
}

func place(e model.Evidence) string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d", e.File, e.Record), ":0")
}

// Markdown writes a pull-request comment.
func (c Check) Markdown(w io.Writer) error {
	p := NewPrinter(w)
	p.Line("## scopedrift check")
	p.Line("")
	p.Line("%s", markdown(c.verdict()))
	notes := c.problems()
	for _, task := range c.Added {
		notes = append(notes, "New register: "+task)
	}
	for i, note := range notes[:min(len(notes), markdownGaps)] {
		if i == 0 {
			p.Line("")
		}
		p.Line("- %s", markdown(clip(note)))
	}
	if more := len(notes) - markdownGaps; more > 0 {
		p.Line("- and %d more", more)
	}
	findingsTable(p, c.brought())
	return p.Flush()
}
