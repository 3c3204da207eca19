// Package explain tells the story of a finding, a credential, a principal or a task.
package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/rules"
)

// Explain returns the story of each thing that goes by a name.
func Explain(ctx context.Context, in *pipeline.Inspection, name string) ([]*model.Story, error) {
	findings, err := in.Findings(ctx)
	if err != nil {
		return nil, err
	}
	history.Sort(findings)
	if id := strings.ToLower(name); strings.HasPrefix(id, "sd-") {
		matches := slices.DeleteFunc(slices.Clone(findings), func(f *model.Finding) bool { return !strings.HasPrefix(strings.ToLower(f.ID), id) })
		if len(matches) > 1 {
			return nil, fmt.Errorf("%s is the start of %d findings' ids: give more of it", name, len(matches))
		}
		if len(matches) == 1 {
			changes, err := in.Changes(ctx, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
			return []*model.Story{ofFinding(matches[0], changes)}, err
		}
	}
	access, err := in.Analyze(ctx, "")
	if err != nil {
		return nil, err
	}
	n := narrator{access, findings}
	// A name that several owners use is no error here: each of them is explained.
	credentials, _ := access.Find(name, "")
	var stories []*model.Story
	for _, c := range credentials {
		stories = append(stories, n.ofCredential(c))
	}
	stories = slices.DeleteFunc(append(stories, n.ofPrincipal(name), n.ofRegister(name)), func(s *model.Story) bool { return s == nil })
	if len(stories) > 0 {
		return stories, nil
	}
	events, err := in.Events(ctx, access.From, access.AsOf)
	if err != nil {
		return nil, err
	}
	uses, err := events.OnTask(ctx, name)
	if err != nil || len(uses) == 0 {
		return nil, errors.Join(err, fmt.Errorf("no finding, credential, principal or task is called %q: scopedrift query \"SELECT credential, name FROM credentials\" lists the credentials", name))
	}
	return []*model.Story{n.ofTask(name, uses)}, nil
}

func ofFinding(f *model.Finding, changes []model.Change) *model.Story {
	s := &model.Story{Kind: "finding", Title: fmt.Sprintf("%s %s (%s, %s confidence, %s)", f.ID, f.Rule, f.Severity, f.Confidence, f.Status), Finding: f}
	reference := rules.Reference()
	s.Fact("What", f.Summary)
	s.Fact("Fix", f.Fix)
	if i := slices.IndexFunc(reference, func(r model.RuleInfo) bool { return r.ID == f.Rule }); i >= 0 {
		s.Fact("Why", reference[i].Why)
		s.Fact("Fires when", strings.ReplaceAll(reference[i].Fires, "`", ""))
		s.Fact("Evidence for", strings.Join(reference[i].Controls, ", "))
	}
	s.Fact("Owner", f.Owner)
	s.Fact("Note", f.Note)
	if d := f.Decision; d != nil {
		s.Fact("Decision", strings.Join(slices.DeleteFunc([]string{d.Decision, d.Reason, d.Reviewer, d.Ticket}, func(part string) bool { return part == "" }), "; "))
	}
	evidence, past := s.Section("Evidence"), s.Section("History")
	for _, e := range f.Evidence {
		where := strings.TrimSuffix(fmt.Sprintf("%s:%d", e.File, e.Record), ":0")
		evidence.Add(e.Time, "%s [%s]", e.What, strings.TrimSpace(where+" "+e.EventID))
	}
	for _, c := range changes {
		if c.ID == f.ID {
			past.Add(c.AsOf, "%s", strings.TrimSuffix(string(c.Status)+": "+c.Note, ": "))
		}
	}
	return s
}

// narrator tells the stories that need an analysis.
type narrator struct {
	access   *analyze.Access
	findings []*model.Finding
}

func (n narrator) addFindings(s *model.Story, about func(*model.Finding) bool) {
	section := s.Section("Findings")
	for _, f := range n.findings {
		if about(f) {
			section.Add(time.Time{}, "%s %s %s (%s): %s", f.ID, f.Severity, f.Rule, f.Status, f.Summary)
		}
	}
}
