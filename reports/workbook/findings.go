package workbook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

var statusStyles = map[model.Status]style{model.New: strongStyle, model.Reopened: badStyle, model.Waived: quietStyle, model.Resolved: goodStyle}

var familyNames = map[model.Category]string{
	model.UnusedPermissions: "Unused permissions", model.ScopeCreep: "Scope creep", model.StaleTokens: "Stale tokens",
	model.CrossTenant: "Cross-tenant", model.FailedRevocations: "Failed revocations", model.CoverageCategory: "Coverage",
}

// severity colours only what still needs someone.
func severity(f *model.Finding) cell {
	if !f.Status.Active() {
		return quiet(f.Severity)
	}
	return graded(f.Severity, severityStyles)
}

type findingRow struct {
	*model.Finding
	linked bool
}

func (b *book) addFindings() {
	type row = findingRow
	rows := make([]row, len(b.Findings))
	for i, f := range b.Findings {
		rows[i] = row{f, i < b.linked}
	}
	columns := slices.Concat([]column[row]{
		{"ID", 15.5, func(f *row) cell { return quiet(f.ID) }},
		{"Severity", 10, func(f *row) cell { return severity(f.Finding) }},
		{"Status", 9.5, func(f *row) cell { return graded(f.Status, statusStyles) }},
		{"Summary", 54, func(f *row) cell { return text(f.Summary) }},
		{"Fix", 48, func(f *row) cell { return text(f.Fix) }},
	}, decisionColumns(func(f *row) *model.Decision { return f.Decision }), []column[row]{
		{"Note", 34, func(f *row) cell { return text(f.Note) }},
		{"Evidence", 15, b.evidenceLink},
		{"Rule", 23, b.ruleLink},
		{"Family", 18, func(f *row) cell { return text(f.Category) }},
		{"Confidence", 12, func(f *row) cell { return text(f.Confidence) }},
		{"Team", 19, func(f *row) cell { return text(f.Owner) }},
		{"Provider", 15, func(f *row) cell { return text(f.Provider) }},
		{"Credential", 22, func(f *row) cell { return text(f.Credential) }},
		{"Credential name", 22, func(f *row) cell { return text(f.CredentialName) }},
		{"Principal", 18, func(f *row) cell { return text(f.Principal) }},
		{"Task", 28, func(f *row) cell { return text(f.Task) }},
		{"Permission", 24, func(f *row) cell { return text(f.Permission) }},
		{"Resource", 26, func(f *row) cell { return text(f.Resource) }},
		{"Call", 38, func(f *row) cell { return text(f.Call) }},
		{"Count", 9, func(f *row) cell { return number(f.Count) }},
		{"First seen (UTC)", 19, func(f *row) cell { return clock(f.FirstSeen) }},
		{"Last seen (UTC)", 19, func(f *row) cell { return clock(f.LastSeen) }},
		{"Opened (UTC)", 12, func(f *row) cell { return date(f.Opened) }},
		{markColumn, 10, func(f *row) cell { return b.mark(f.ID, f.Facts(), f.Decision) }},
	})
	addTable(b, table[row]{name: findingsSheet, columns: columns, rows: rows, frozen: 2, printed: 11, decisions: model.FindingDecisions})
}

func (b *book) evidenceLink(f *findingRow) cell {
	if len(f.Evidence) == 0 {
		return quiet("none")
	}
	sheet, row := b.locate(evidenceSheet, b.evidenceAt[f.ID])
	if !f.linked {
		return text(fmt.Sprintf("%s, row %d", sheet, row))
	}
	return linked(model.Count(len(f.Evidence), "record"), place(sheet, row))
}

func (b *book) ruleLink(f *findingRow) cell {
	if index, known := b.ruleAt[f.Rule]; known && f.linked {
		return linked(f.Rule, place(b.locate(rulesSheet, index)))
	}
	return text(f.Rule)
}

// evidenceRow is evidence for a finding or, from a probe run, for a task or an agent.
type evidenceRow struct {
	id string
	*model.Evidence
}

func probeEvidence(probes []model.Probe) []evidenceRow {
	var rows []evidenceRow
	for _, p := range probes {
		add := func(record int, what string) {
			rows = append(rows, evidenceRow{"probe " + p.ID, &model.Evidence{File: p.File, Record: int64(record), Time: p.Started, What: what}})
		}
		add(0, fmt.Sprintf("%s: probe of the %s of %q at %s", p.Verdict(), p.Kind, cmp.Or(p.Task, p.Agent), p.Target))
		for i, check := range p.Checks {
			add(i+1, fmt.Sprintf("%s: %s (expected: %s): %s", check.Verdict, check.Call, check.Expectation, check.Reason))
		}
	}
	return rows
}

func recordNumber(n int64) cell {
	if n == 0 {
		return cell{}
	}
	return number(n)
}

func (b *book) addEvidence() {
	type row = evidenceRow
	addTable(b, table[row]{name: evidenceSheet, rows: b.evidence, frozen: 1, columns: []column[row]{
		{"Finding", 16, func(e *row) cell { return quiet(e.id) }},
		{"Time (UTC)", 19, func(e *row) cell { return clock(e.Time) }},
		{"What", 62, func(e *row) cell { return text(e.What) }},
		{"File", 64, func(e *row) cell { return text(e.File) }},
		{"Record or line", 10, func(e *row) cell { return recordNumber(e.Record) }},
		{"Event ID", 34, func(e *row) cell { return text(e.EventID) }},
	}})
}

// prose drops the Markdown that the reference is written in.
func prose(markdown string) cell { return text(strings.ReplaceAll(markdown, "`", "")) }

func (b *book) addRules() {
	type row = model.RuleInfo
	active := map[string]int{}
	for _, f := range b.Findings {
		if f.Status.Active() {
			active[f.Rule]++
		}
	}
	addTable(b, table[row]{name: rulesSheet, rows: b.Rules, frozen: 1, columns: []column[row]{
		{"Rule", 24, func(r *row) cell { return styled(r.ID, strongStyle) }},
		{"Family", 18, func(r *row) cell { return text(r.Category) }},
		{"Usual severity", 10, func(r *row) cell { return graded(r.Severity, severityStyles) }},
		{"Open findings", 10, func(r *row) cell { return number(active[r.ID]) }},
		{"Fires when", 44, func(r *row) cell { return prose(r.Fires) }},
		{"Not when", 40, func(r *row) cell { return prose(r.NotWhen) }},
		{"Why it matters", 36, func(r *row) cell { return prose(r.Why) }},
		{"Fix", 36, func(r *row) cell { return prose(r.Fix) }},
		{"Evidence for", 30, func(r *row) cell { return quiet(strings.Join(r.Controls, ", ")) }},
	}})
}
