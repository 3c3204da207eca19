package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/scopedrift/scopedrift/internal/model"
)

// unassigned names the workbook of the rows that belong to no team.
const unassigned = "unassigned"

// teamReport is a report and the name of its workbook.
type teamReport struct {
	file   string
	report *model.Report
}

// split deals a report's rows out to teams. The team "" takes the unassigned.
type split struct {
	whole  *model.Report
	owners *owners
	parts  map[string]*model.Report
	// teams gives the teams of whatever a row may name: an id, a credential's title, a task, or a caller.
	teams map[string][]string
}

// splitByTeam makes a report for each team, holding that team's rows only, and one for the unassigned.
func (r *run) splitByTeam(whole *model.Report, owners *owners) []teamReport {
	s := split{whole: whole, owners: owners, parts: map[string]*model.Report{}, teams: map[string][]string{}}
	s.part("")
	for _, register := range r.documents.Registers {
		s.note(register.Task, cmp.Or(register.Owner, owners.team(register.Provider, "", "", "", register.Task)))
	}
	s.dealFindings()
	s.dealTables()
	s.dealReview()
	s.dealCoverage()

	var books []teamReport
	taken := map[string]bool{}
	for _, team := range slices.Sorted(maps.Keys(s.parts)) {
		name := slug(cmp.Or(team, unassigned))
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s-%d", slug(team), n)
		}
		taken[name] = true
		books = append(books, teamReport{"review-" + name + ".xlsx", s.parts[team]})
	}
	return books
}

// slug makes a team's name safe as part of a file's, also where letter case does not count.
func slug(team string) string {
	words := strings.FieldsFunc(strings.ToLower(team), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	letters := []rune(strings.Join(words, "-"))
	return cmp.Or(string(letters[:min(len(letters), 50)]), "team")
}

func (s *split) part(team string) *model.Report {
	if s.parts[team] == nil {
		w := s.whole
		part := &model.Report{Run: w.Run, Inputs: w.Inputs, Rules: w.Rules, Tables: model.Tables{Logs: w.Logs, Snapshots: w.Snapshots}}
		part.Run.Team = cmp.Or(team, unassigned)
		for _, run := range w.History {
			part.History = append(part.History, model.RunSummary{AsOf: run.AsOf, Teams: map[string]int{team: run.Teams[team]}})
		}
		for _, signed := range w.Review.SignOffs {
			if signed.Team == "" || signed.Team == part.Run.Team {
				part.Review.SignOffs = append(part.Review.SignOffs, signed)
			}
		}
		s.parts[team] = part
	}
	return s.parts[team]
}

func (s *split) note(name, team string) {
	if name != "" && !slices.Contains(s.teams[name], team) {
		s.teams[name] = append(s.teams[name], team)
	}
}

// partsOf returns the reports of the teams that a name belongs to, or else that of the given team.
func (s *split) partsOf(name, otherwise string) []*model.Report {
	var parts []*model.Report
	for _, team := range s.teams[name] {
		parts = append(parts, s.part(team))
	}
	if parts == nil {
		parts = append(parts, s.part(otherwise))
	}
	return parts
}

func caller(provider, principal string) string { return provider + "\x00" + principal }

func (s *split) dealFindings() {
	for _, f := range s.whole.Findings {
		part := s.part(f.Owner)
		part.Findings = append(part.Findings, f)
		if s.note(f.ID, f.Owner); f.Principal != "" && (f.Category == model.CrossTenant || f.Category == model.FailedRevocations) {
			s.note(caller(f.Provider, f.Principal), f.Owner)
		}
	}
}

func (s *split) dealTables() {
	w := s.whole
	for _, c := range w.Credentials {
		part := s.part(c.Team)
		part.Credentials = append(part.Credentials, c)
		s.note(c.ID, c.Team)
		s.note(c.Title(), c.Team)
	}
	for _, p := range w.Permissions {
		part := s.part(p.Credential.Team)
		part.Permissions = append(part.Permissions, p)
	}
	ofCaller := func(provider, principal string) []*model.Report {
		return s.partsOf(caller(provider, principal), s.owners.team(provider, "", "", principal))
	}
	for _, r := range w.Revocations {
		var parts []*model.Report
		if r.Credential != nil {
			parts = append(parts, s.part(r.Credential.Team))
		} else {
			parts = ofCaller(r.Provider, r.Principal)
		}
		for _, part := range parts {
			part.Revocations = append(part.Revocations, r)
		}
	}
	for _, c := range w.Crossings {
		for _, part := range ofCaller(c.Provider, c.Principal) {
			part.Crossings = append(part.Crossings, c)
		}
	}
	for _, c := range w.RegisterChanges {
		part := s.part(c.Team)
		part.RegisterChanges = append(part.RegisterChanges, c)
	}
	for _, p := range w.Probes {
		for _, part := range s.partsOf(p.Task, s.owners.team(p.Agent, "", "", "")) {
			part.Probes = append(part.Probes, p)
		}
	}
	// An unmapped call is counted over all credentials, so it is no one team's.
	s.part("").Unmapped = w.Unmapped
}

func (s *split) dealReview() {
	review := &s.whole.Review
	for _, d := range review.Decisions {
		part := s.part(d.Team)
		part.Review.Decisions = append(part.Review.Decisions, d)
	}
	for _, c := range review.Changes {
		part := s.part(c.Finding.Owner)
		part.Review.Changes = append(part.Review.Changes, c)
	}
	for _, p := range review.Problems {
		parts := s.partsOf(p.ID, "")
		if s.teams[p.ID] == nil {
			parts = slices.Collect(maps.Values(s.parts)) // Anyone's decisions may be in it.
		}
		for _, part := range parts {
			part.Review.Problems = append(part.Review.Problems, p)
		}
	}
}

// dealCoverage gives each team the gaps that may touch it, naming only its own credentials and tasks.
func (s *split) dealCoverage() {
	for _, gap := range s.whole.Coverage {
		if gap.Rule == model.DecisionsGap {
			continue
		}
		for team, part := range s.parts {
			own := gap
			own.Subjects = slices.DeleteFunc(slices.Clone(gap.Subjects), func(subject string) bool {
				return s.teams[subject] != nil && !slices.Contains(s.teams[subject], team)
			})
			own.Count = len(own.Subjects)
			// Past those that a gap lists, there is no telling whose the rest are.
			unlisted := gap.Count > len(gap.Subjects)
			if unlisted {
				own.Subjects, own.Count = nil, 0
			}
			if own.Count > 0 || gap.Count == 0 || unlisted {
				part.Coverage = append(part.Coverage, own)
			}
		}
	}
}
