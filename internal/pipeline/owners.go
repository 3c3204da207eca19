package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// owners gives a team to what no register gives one. The first row that matches wins.
type owners struct {
	rows []ingest.TeamRow
	// byCredential indexes the rows that name a credential outright, and others lists the rest.
	byCredential map[string][]int
	others       []int
}

// readOwners reads the owners file that the configuration names, and those among the inputs.
func (r *run) readOwners() (*owners, error) {
	locations := r.inputsOf(ingest.FormatOwners)
	if r.Config.Owners != "" {
		named := r.locate(r.Config.Owners)
		locations = append([]string{named}, slices.DeleteFunc(locations, func(location string) bool { return location == named })...)
	}
	o := &owners{byCredential: map[string][]int{}}
	for _, location := range locations {
		text, err := readText(location)
		if err != nil {
			return nil, fmt.Errorf("reading the owners file: %w", err)
		}
		rows, err := ingest.ReadTeams(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		o.rows = append(o.rows, rows...)
	}
	for i, row := range o.rows {
		if row.Credential == "" || strings.Contains(row.Credential, "*") {
			o.others = append(o.others, i)
		} else {
			o.byCredential[row.Credential] = append(o.byCredential[row.Credential], i)
		}
	}
	return o, nil
}

// team finds the team of a credential, a caller or a task. Any part may be empty.
func (o *owners) team(provider, id, name, owner string, tasks ...string) string {
	if len(o.rows) == 0 {
		return ""
	}
	is := func(pattern string, values ...string) bool {
		return pattern == "" || slices.ContainsFunc(values, func(value string) bool { return value != "" && route.Glob(pattern, strings.ToLower(value)) })
	}
	names, candidates := []string{id, name, owner + "/" + name}, slices.Clone(o.others)
	for _, name := range names {
		candidates = append(candidates, o.byCredential[strings.ToLower(name)]...)
	}
	slices.Sort(candidates)
	for _, i := range candidates {
		if row := o.rows[i]; is(row.Provider, provider) && is(row.Credential, names...) && is(row.Owner, owner) && is(row.Task, tasks...) {
			return row.Team
		}
	}
	return ""
}

// assign fills in the teams that registers left empty. A finding goes with its credential.
func (o *owners) assign(findings []*model.Finding, tables *model.Tables) {
	teams := make(map[string]string, len(tables.Credentials))
	for i := range tables.Credentials {
		c := &tables.Credentials[i]
		if c.Team == "" {
			c.Team = o.team(c.Provider, c.Label(), c.Name, c.Owner, c.Tasks...)
		}
		teams[c.Key()] = c.Team
	}
	for _, f := range findings {
		if f.Owner = cmp.Or(f.Owner, teams[f.Subject.Credential.Key()]); f.Owner == "" {
			f.Owner = o.team(f.Provider, f.Credential, f.CredentialName, f.Principal, f.Task)
		}
	}
	for i := range tables.RegisterChanges {
		if c := &tables.RegisterChanges[i]; c.Kind == model.PolicyKind {
			c.Team = cmp.Or(c.Team, o.team(c.Name, "", "", ""))
		} else {
			c.Team = cmp.Or(c.Team, o.team("", "", "", "", c.Name))
		}
	}
}
