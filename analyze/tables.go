package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// maxSpent is how many spent credentials a report lists. A broker can issue millions.
const maxSpent = 10_000

// Population lists the credentials for a report: all of them or, with a gap that says so, all but the spent ones. Those
// are known only from logs, have expired, and have no finding or revocation.
func (a *Access) Population(findings []*model.Finding) ([]*Credential, []model.Gap) {
	reported := map[model.Ref]bool{}
	for _, f := range findings {
		reported[f.Subject.Credential] = true
	}
	kept := filter(a.Credentials, func(c *Credential) bool {
		return c.Listed != nil || c.State != model.Expired || len(c.Revocations) > 0 || reported[c.Ref]
	})
	spent := len(a.Credentials) - len(kept)
	if spent <= maxSpent {
		return a.Credentials, nil
	}
	return kept, []model.Gap{{Rule: "inputs", Reason: model.Count(spent, "expired credential") +
		", known only from logs, were checked and have no finding. They are too many for the Credentials sheet: scopedrift query lists them"}}
}

// Tables lays out the credentials, and all else that reviewers and auditors are shown in full.
func (a *Access) Tables(credentials []*Credential) model.Tables {
	t := model.Tables{Crossings: a.crossingRows(), Unmapped: a.unmappedRows(), Credentials: make([]model.CredentialRow, len(credentials))}
	rows := make(map[*Credential]*model.CredentialRow, len(credentials))
	for i, c := range credentials {
		t.Credentials[i], rows[c] = c.Row(), &t.Credentials[i]
		if c.Live() {
			t.Permissions = append(t.Permissions, c.PermissionRows(rows[c])...)
		}
	}
	for _, r := range slices.Backward(a.Revocations) {
		t.Revocations = append(t.Revocations, r.row(rows[r.Credential]))
	}
	teams := map[string]string{}
	for _, task := range a.Tasks {
		teams[task.Task] = task.Owner
	}
	for _, w := range slices.Backward(a.Edits.Widenings) {
		for _, change := range w.Changes {
			t.RegisterChanges = append(t.RegisterChanges, model.RegisterChangeRow{Kind: w.Kind, Name: w.Name, Team: teams[w.Name], At: w.At, File: w.File, Change: change.What})
		}
	}
	for _, s := range a.Logs.Series {
		t.Logs = append(t.Logs, a.logRow(s))
	}
	for _, s := range a.Snapshots {
		if s.Latest() && len(s.members) > 0 {
			row := model.SnapshotRow{Listing: s.Listing, Taken: s.Taken, Rows: len(s.members), Earlier: s.index}
			for _, page := range s.Pages {
				row.Files = append(row.Files, page.Path)
			}
			t.Snapshots = append(t.Snapshots, row)
		}
	}
	return t
}

// Row describes the credential for a report.
func (c *Credential) Row() model.CredentialRow {
	row := model.CredentialRow{
		ID: model.CredentialID(c.Ref), Ref: c.Ref, Name: c.Name, Owner: c.Owner, Team: c.Team(), Tasks: c.TaskNames(), Orgs: c.Orgs, State: c.State,
		Permissions: c.Permissions, Resources: c.Resources, Created: c.Born(), Expires: c.Expires, LastUsed: c.LastUsed(),
		Days: len(c.coverage().Since(latest(c.Since(), c.access.From))),
	}
	if c.Listed != nil {
		row.Listed = c.Listed.Until.Taken.Time
	}
	for _, u := range c.Uses {
		if u.Succeeded() {
			row.Succeeded += u.Calls()
		} else if u.Refused() {
			row.Refused += u.Calls()
		}
	}
	return row
}

// PermissionRows describes its grants, and what its registers declare that it does not hold.
func (c *Credential) PermissionRows(credential *model.CredentialRow) []model.PermissionRow {
	var calls []*Allowed
	for _, plan := range c.Plans() {
		calls = append(calls, plan.Allowed...)
	}
	purposes := func(permission string) (list []string) {
		for _, call := range calls {
			if call.Declared.Purpose != "" && slices.ContainsFunc(call.Needed(), func(needed string) bool { return c.Provider.Includes(permission, needed) }) {
				list = append(list, call.Declared.Purpose)
			}
		}
		return model.Set(list)
	}
	var rows []model.PermissionRow
	for _, g := range c.Grants {
		row := model.PermissionRow{
			Credential: credential, Permission: g.Permission, Declared: g.Declared, Purposes: purposes(g.Permission),
			Granted: c.Since(), Use: g.Use, Note: g.Why, Calls: g.Calls, Days: g.Days,
		}
		if d := c.Added(g.Permission, ""); d != nil {
			row.Granted = d.Since
		}
		if g.Last != nil {
			row.LastUsed = g.Last.Last
		}
		if g.Use == model.PartlyUsed {
			row.Note = model.List(g.ReduceTo) + " would do"
		}
		rows = append(rows, row)
	}
	var absent []string
	for _, call := range calls {
		absent = append(absent, filter(call.Permissions, func(p string) bool { return c.Permissions != nil && !model.Holds(c.Provider, c.Permissions, p) })...)
	}
	for _, permission := range model.Set(absent) {
		rows = append(rows, model.PermissionRow{Credential: credential, Permission: permission, Declared: model.IsDeclared, Purposes: purposes(permission), Use: model.NotGranted})
	}
	return rows
}

// Span returns how many calls the groups hold, and the times of the first and the last.
func Span(uses []*Use) (count int64, first, last time.Time) {
	var lines int64
	for _, u := range uses {
		count, lines, first, last = count+u.Calls(), lines+u.Count, earliest(first, u.First), latest(last, u.Last)
	}
	return cmp.Or(count, lines), first, last
}

func (r *Revocation) row(credential *model.CredentialRow) model.RevocationRow {
	row := model.RevocationRow{
		Credential: credential, Provider: r.Provider.Traits().Name, Principal: r.Principal, Session: r.Session, Org: r.Org,
		Cause: string(r.Cause), At: r.At, Bounded: r.Bounded, Evidence: r.Evidence,
	}
	if credential != nil {
		row.Principal = cmp.Or(credential.Owner, r.Principal)
	}
	row.Verdict, row.Because = r.Verdict()
	row.Succeeded, row.FirstSuccess, row.LastSuccess = Span(r.Succeeded)
	_, row.FirstRefusal, _ = Span(r.Turned)
	return row
}

var standings = map[Side]string{Across: "across the boundary", Operator: "operator", Inside: "inside the boundary", Anonymous: "anonymous"}

func (a *Access) crossingRows() []model.CrossingRow {
	var rows []model.CrossingRow
	index := map[[5]string]int{}
	for _, t := range a.Touches {
		standing, shown := standings[t.Side]
		if !shown {
			continue
		}
		key := [5]string{t.Actor.Provider, t.Actor.Principal, t.Actor.Tenant, t.Reached(), standing}
		if t.Side == Inside {
			key[3] = cmp.Or(t.OwnerTenant, t.OwnerPrincipal)
		}
		if _, known := index[key]; !known {
			index[key], rows = len(rows), append(rows, model.CrossingRow{Provider: key[0], Principal: key[1], Tenant: key[2], Reached: key[3], Standing: standing, Example: t.Task})
		}
		row := &rows[index[key]]
		row.Operations, row.First, row.Last = model.Set(append(row.Operations, t.Describe())), earliest(row.First, t.First), latest(row.Last, t.Last)
		switch {
		case t.Succeeded():
			row.Succeeded += t.Count
		case t.Refused() || t.Call.Outcome == model.NotFound:
			row.Refused += t.Count
		default:
			row.Other += t.Count
		}
	}
	slices.SortStableFunc(rows, func(x, y model.CrossingRow) int {
		return cmp.Or(strings.Compare(x.Standing, y.Standing), cmp.Compare(y.Succeeded, x.Succeeded))
	})
	return rows
}

func (a *Access) unmappedRows() []model.UnmappedRow {
	var rows []model.UnmappedRow
	index, counted := map[[2]string]int{}, map[int]*Credential{}
	for _, c := range filter(a.Credentials, func(c *Credential) bool { return c.Unmapped > 0 && c.Permissions != nil }) {
		for _, u := range filter(c.Uses, (*Use).unmapped) {
			key := [2]string{c.Ref.Provider, u.Describe()}
			if _, known := index[key]; !known {
				index[key], rows = len(rows), append(rows, model.UnmappedRow{Provider: key[0], Call: key[1]})
			}
			i := index[key]
			if rows[i].Count += u.Count; counted[i] != c {
				counted[i] = c
				rows[i].Credentials++
			}
		}
	}
	slices.SortStableFunc(rows, func(x, y model.UnmappedRow) int { return cmp.Compare(y.Count, x.Count) })
	return rows
}

func (a *Access) logRow(s *LogSeries) model.LogRow {
	days := (&Coverage{Days: s.Days}).Since(a.From)
	row := model.LogRow{Provider: s.Provider, Org: s.Org, Log: s.Log, First: s.First, Last: s.Last, Days: len(days)}
	next := a.From.Add(model.Day - 1).Truncate(model.Day)
	for _, day := range append(slices.Clip(days), a.AsOf.Truncate(model.Day)) {
		if last := day.Add(-model.Day); last.Equal(next) {
			row.Missing = append(row.Missing, model.Date(next))
		} else if last.After(next) {
			row.Missing = append(row.Missing, model.Date(next)+" to "+model.Date(last))
		}
		next = latest(next, day.Add(model.Day))
	}
	return row
}
