package workbook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// This file holds the sheets that show everything, whether or not a rule fired on it.

var (
	stateStyles    = map[model.State]style{model.Revoked: quietStyle, model.Expired: quietStyle, model.Gone: quietStyle}
	declaredStyles = map[model.DeclaredVerdict]style{model.IsDeclared: goodStyle, model.Undeclared: badStyle, model.DeclaredUnknown: doubtStyle, model.NoRegister: quietStyle}
	useStyles      = map[model.UseVerdict]style{
		model.Used: goodStyle, model.PartlyUsed: doubtStyle, model.Unused: badStyle, model.NotObservable: quietStyle,
		model.TooEarly: quietStyle, model.ImpliedUse: quietStyle, model.RareUse: quietStyle, model.NotGranted: doubtStyle,
	}
	revocationStyles = map[model.RevocationVerdict]style{model.RevocationConfirmed: goodStyle, model.RevocationFailed: badStyle, model.RevocationUnverified: doubtStyle}
)

func (b *book) addCredentials() {
	type row = model.CredentialRow
	open := map[string][]*model.Finding{}
	for _, f := range b.Findings {
		if f.Status.Active() {
			key := f.Subject.Credential.Key()
			open[key] = append(open[key], f)
		}
	}
	// Those that can still be used come first, the worst at the top.
	urgency := func(c *row) (n int) {
		if findings := open[c.Key()]; len(findings) > 0 {
			n = findings[0].Severity.Rank()
		}
		if c.State == model.Live {
			n += len(model.Severities) + 1
		}
		return n
	}
	rows := slices.Clone(b.Credentials)
	slices.SortStableFunc(rows, func(a, b row) int { return urgency(&b) - urgency(&a) })
	columns := slices.Concat([]column[row]{
		{"ID", 15.5, func(c *row) cell { return quiet(c.ID) }},
		{"Name", 21, func(c *row) cell { return styled(cmp.Or(c.Name, c.Label()), strongStyle) }},
		{"Provider", 12, func(c *row) cell { return text(c.Provider) }},
		{"Owner", 21, func(c *row) cell { return text(c.Owner) }},
		{"State", 9, func(c *row) cell { return graded(c.State, stateStyles) }},
		{"Open findings", 13, func(c *row) cell { return worst(open[c.Key()]) }},
		{"Permissions", 34, func(c *row) cell { return list(c.Permissions) }},
		{"Last used (UTC)", 11.5, func(c *row) cell { return moment(c.LastUsed) }},
	}, decisionColumns(func(c *row) *model.Decision { return c.Decision }), []column[row]{
		{"Note", 34, func(c *row) cell { return text(c.Note) }},
		{"Team", 19, func(c *row) cell { return text(c.Team) }},
		{"Tasks", 32, func(c *row) cell { return text(strings.Join(c.Tasks, "; ")) }},
		{"Resources", 30, func(c *row) cell { return list(c.Resources) }},
		{"Credential", 22, func(c *row) cell { return text(c.Label()) }},
		{"Type", 16, func(c *row) cell { return text(c.Type) }},
		{"Instance", 16, func(c *row) cell { return text(c.Instance) }},
		{"Organisation", 15, func(c *row) cell { return text(strings.Join(c.Orgs, ", ")) }},
		{"Created (UTC)", 11.5, func(c *row) cell { return date(c.Created) }},
		{"Expires (UTC)", 11.5, func(c *row) cell { return moment(c.Expires) }},
		{"Last inventory (UTC)", 15, listed},
		{"Calls that succeeded", 12, func(c *row) cell { return number(c.Succeeded) }},
		{"Calls refused", 10, func(c *row) cell { return number(c.Refused) }},
		{"Days of logs", 9, func(c *row) cell { return number(c.Days) }},
		{markColumn, 10, func(c *row) cell { return b.mark(c.ID, c.Facts(), c.Decision) }},
	})
	addTable(b, table[row]{name: credentialsSheet, columns: columns, rows: rows, frozen: 2, printed: 14, decisions: model.CredentialDecisions})
}

// worst counts a credential's findings of its worst severity, which come first, and then the others.
func worst(findings []*model.Finding) cell {
	if len(findings) == 0 {
		return quiet("none")
	}
	top := findings[0].Severity
	n := count(findings, func(f *model.Finding) bool { return f.Severity == top })
	label := fmt.Sprintf("%d %s", n, top)
	if n < len(findings) {
		label += fmt.Sprintf(", %d lower", len(findings)-n)
	}
	return styled(label, severityStyles[top])
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

func listed(c *model.CredentialRow) cell {
	if c.Listed.IsZero() {
		return styled("in no inventory", doubtStyle)
	}
	return date(c.Listed)
}

func (b *book) addPermissions() {
	type row = model.PermissionRow
	addTable(b, table[row]{name: permissionsSheet, rows: b.Permissions, frozen: 1, printed: 12, columns: []column[row]{
		{"Name", 24, func(p *row) cell { return text(cmp.Or(p.Credential.Name, p.Credential.Label())) }},
		{"Provider", 12, func(p *row) cell { return text(p.Credential.Provider) }},
		{"Permission", 26, func(p *row) cell { return styled(p.Permission, strongStyle) }},
		{"Declared", 11, func(p *row) cell { return graded(p.Declared, declaredStyles) }},
		{"Granted", 10, granted},
		{"Calls", 9, func(p *row) cell { return number(p.Calls) }},
		{"Verdict", 15, func(p *row) cell { return graded(p.Use, useStyles) }},
		{"Last used (UTC)", 11.5, func(p *row) cell { return date(p.LastUsed) }},
		{"Days of logs", 9, func(p *row) cell { return number(p.Days) }},
		{"Granted since (UTC)", 13, func(p *row) cell { return date(p.Granted) }},
		{"Declared purpose", 36, func(p *row) cell { return text(strings.Join(p.Purposes, "; ")) }},
		{"Note", 48, func(p *row) cell { return quiet(p.Note) }},
		{"Credential", 40, func(p *row) cell { return quiet(p.Credential.Label()) }},
	}})
}

func granted(p *model.PermissionRow) cell {
	if p.Use == model.NotGranted {
		return styled("no", doubtStyle)
	}
	return text("yes")
}

func (b *book) addRevocations() {
	type row = model.RevocationRow
	addTable(b, table[row]{name: revocationsSheet, rows: b.Revocations, frozen: 1, columns: []column[row]{
		{"Credential", 30, revoked},
		{"Provider", 15, func(r *row) cell { return text(r.Provider) }},
		{"Principal", 17, func(r *row) cell { return text(r.Principal) }},
		{"Cause", 16, func(r *row) cell { return text(r.Cause) }},
		{"When (UTC)", 19, func(r *row) cell { return clock(r.At) }},
		{"Time is", 12, func(r *row) cell { return quiet(either(r.Bounded, "at the latest", "exact")) }},
		{"Verdict", 11, func(r *row) cell { return graded(r.Verdict, revocationStyles) }},
		{"Because", 42, func(r *row) cell { return text(r.Because) }},
		{"Successes afterwards", 12, func(r *row) cell { return number(r.Succeeded) }},
		{"First success (UTC)", 19, func(r *row) cell { return clock(r.FirstSuccess) }},
		{"Last success (UTC)", 19, func(r *row) cell { return clock(r.LastSuccess) }},
		{"First refusal (UTC)", 19, func(r *row) cell { return clock(r.FirstRefusal) }},
		{"Organisation", 15, func(r *row) cell { return text(r.Org) }},
		{"File", 44, func(r *row) cell { return quiet(r.Evidence.File) }},
		{"Record", 10, func(r *row) cell { return recordNumber(r.Evidence.Record) }},
	}, printed: 12})
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func revoked(r *model.RevocationRow) cell {
	switch {
	case r.Session != "" && r.Credential != nil:
		return text(r.Credential.Title() + ", session " + r.Session)
	case r.Session != "":
		return text("session " + r.Session)
	case r.Credential != nil:
		return text(r.Credential.Title())
	}
	return text("all of " + r.Principal)
}

func (b *book) addTasks() {
	type row = model.CrossingRow
	addTable(b, table[row]{name: tasksSheet, rows: b.Crossings, columns: []column[row]{
		{"Agent or provider", 19, func(c *row) cell { return text(c.Provider) }},
		{"Caller", 22, func(c *row) cell { return styled(c.Principal, strongStyle) }},
		{"Caller's tenant", 16, func(c *row) cell { return text(c.Tenant) }},
		{"Reached into", 22, func(c *row) cell { return styled(c.Reached, strongStyle) }},
		{"Standing", 20, func(c *row) cell { return text(c.Standing) }},
		{"Succeeded", 12, func(c *row) cell { return number(c.Succeeded) }},
		{"Refused", 10, func(c *row) cell { return number(c.Refused) }},
		{"Other outcome", 10, func(c *row) cell { return number(c.Other) }},
		{"Operations", 30, func(c *row) cell { return text(strings.Join(c.Operations, ", ")) }},
		{"First (UTC)", 19, func(c *row) cell { return clock(c.First) }},
		{"Last (UTC)", 19, func(c *row) cell { return clock(c.Last) }},
		{"Example task", 30, func(c *row) cell { return quiet(c.Example) }},
	}})
}

func (b *book) addRegisterChanges() {
	type row = model.RegisterChangeRow
	addTable(b, table[row]{name: changesSheet, rows: b.RegisterChanges, columns: []column[row]{
		{"First seen (UTC)", 19, func(c *row) cell { return clock(c.At) }},
		{"Kind", 10, func(c *row) cell { return text(c.Kind) }},
		{"Task or agent", 36, func(c *row) cell { return styled(c.Name, strongStyle) }},
		{"What widened", 70, func(c *row) cell { return text(c.Change) }},
		{"Team", 19, func(c *row) cell { return text(c.Team) }},
		{"File", 40, func(c *row) cell { return quiet(c.File) }},
	}})
}
