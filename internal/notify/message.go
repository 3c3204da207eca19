package notify

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/reports"
)

// What a message lists; it counts the rest. With the escapes that chat needs, the longest stays under the 40,000
// characters at which Slack cuts a message.
const (
	maxFindings = 12
	maxProblems = 5
	maxText     = 400
)

// Message is one notification. A command reads it as JSON.
type Message struct {
	Workspace string `json:"workspace"`
	// Workbook is that of the latest run that brought findings.
	Workbook     string    `json:"workbook,omitempty"`
	Findings     []Finding `json:"findings"`
	MoreFindings int       `json:"more_findings"`
	Problems     []Problem `json:"problems"`
	MoreProblems int       `json:"more_problems"`
}

// Finding is what a message says of a finding.
type Finding struct {
	ID       string         `json:"id"`
	Rule     string         `json:"rule"`
	Severity model.Severity `json:"severity"`
	Summary  string         `json:"summary"`
	Fix      string         `json:"fix"`
}

// Stage is a part of the service's work that can fail.
type Stage string

// Stages.
const (
	Configuration Stage = "configuration"
	Collection    Stage = "collect"
	Run           Stage = "run"
	Inputs        Stage = "inputs"
)

// Problem is something that failed, or left a gap.
type Problem struct {
	Stage Stage  `json:"stage"`
	Text  string `json:"text"`
	// Subject tells apart the problems whose texts differ only in numbers.
	Subject string `json:"-"`
}

// numbered matches the words that differ between two reports of one failure: times, ports, temporary names.
var numbered = regexp.MustCompile(`\S*\d\S*`)

func (p Problem) key() string {
	return line(p.Subject) + "\n" + line(numbered.ReplaceAllString(p.Text, "#"))
}

// line makes any text one short line without secrets.
func line(text string) string {
	runes := []rune(reports.Plain(strings.Join(strings.Fields(secrets.Redact(text)), " ")))
	if len(runes) > maxText {
		runes = append(runes[:maxText-1], '…')
	}
	return string(runes)
}

func (m *Message) empty() bool { return len(m.Findings)+len(m.Problems) == 0 }

// add takes in a later message, and keeps the worst findings and the latest problems.
func (m *Message) add(later Message) {
	if later.Workbook != "" {
		m.Workbook = later.Workbook
	}
	findings := append(append([]Finding{}, m.Findings...), later.Findings...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	m.Findings = slices.Clone(findings[:min(len(findings), maxFindings)])
	m.MoreFindings += len(findings) - len(m.Findings)

	problems := append(append([]Problem{}, m.Problems...), later.Problems...)
	m.Problems = slices.Clone(problems[max(len(problems)-maxProblems, 0):])
	m.MoreProblems += len(problems) - len(m.Problems)
}

// text words the message for people. foreign is applied to what logs and servers can influence, and own to paths.
func (m *Message) text(foreign, own func(string) string) string {
	var counts, lines []string
	if n := len(m.Problems) + m.MoreProblems; n > 0 {
		counts = append(counts, model.Count(n, "problem"))
	}
	for _, p := range m.Problems {
		lines = append(lines, "• "+foreign(p.Text))
	}
	if m.MoreProblems > 0 {
		lines = append(lines, fmt.Sprintf("• and %s more in the log", model.Number(m.MoreProblems)))
	}
	if n := len(m.Findings) + m.MoreFindings; n > 0 {
		counts = append(counts, model.Count(n, "new finding"))
	}
	for _, f := range m.Findings {
		lines = append(lines, fmt.Sprintf("• %s %s %s: %s", f.Severity, f.Rule, f.ID, foreign(f.Summary)))
	}
	if m.MoreFindings > 0 {
		lines = append(lines, fmt.Sprintf("• and %s more in the workbook", model.Number(m.MoreFindings)))
	}
	if m.Workbook != "" {
		lines = append(lines, "Workbook: "+own(m.Workbook))
	}
	return fmt.Sprintf("scopedrift has %s in %s\n%s", model.List(counts), own(m.Workspace), strings.Join(lines, "\n"))
}
