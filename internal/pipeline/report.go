package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/rules"
)

// report gives the findings their statuses, writes the reports, and only then commits the run to history.
func (r *run) report(ctx context.Context, access *analyze.Access, results *rules.Results) (*model.Report, error) {
	report := &model.Report{
		Run:      model.Run{AsOf: r.AsOf, Version: r.Version, Workspace: r.Dir, Thresholds: r.Config.Thresholds, ConfigSHA256: r.Config.SHA256},
		Coverage: append(r.inputGaps(), results.Gaps...), Rules: rules.Reference(), Probes: r.documents.Probes, Tables: access.Tables(),
	}
	for _, in := range r.inputs {
		report.Inputs = append(report.Inputs, *in)
	}
	runs, runsErr := r.db.Runs(ctx)
	earlier, findingsErr := r.db.Findings(ctx)
	if err := errors.Join(runsErr, findingsErr, access.Locate(ctx, evidenceOf(results.Findings, report.Revocations))); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	// A run that looks back leaves later history alone.
	lookingBack := !r.live && len(runs) > 0 && r.AsOf.Before(runs[len(runs)-1].AsOf)
	if lookingBack {
		changes, err := r.db.Changes(ctx, r.AsOf)
		if err != nil {
			return nil, err
		}
		earlier = history.Rewind(earlier, changes)
	}
	findings, record := history.Reconcile(r.view(access, results, earlier))
	record.Declarations = access.Edits.Fresh
	report.Findings = findings
	report.History = append(slices.DeleteFunc(runs, func(run model.RunSummary) bool { return run.AsOf.After(r.AsOf) }), record.Run)

	if !r.NoReports {
		r.stage("writing the reports")
		if err := r.publish(report); err != nil {
			return nil, fmt.Errorf("writing the reports: %w", err)
		}
	}
	if lookingBack {
		return report, nil
	}
	return report, r.db.Record(ctx, record)
}

func evidenceOf(findings []*model.Finding, revocations []model.RevocationRow) []*model.Evidence {
	var evidence []*model.Evidence
	for _, f := range findings {
		for i := range f.Evidence {
			evidence = append(evidence, &f.Evidence[i])
		}
	}
	for i := range revocations {
		evidence = append(evidence, &revocations[i].Evidence)
	}
	return evidence
}

func (r *run) view(access *analyze.Access, results *rules.Results, earlier []*model.Finding) history.Run {
	view := history.Run{
		AsOf: r.AsOf, From: access.From, Found: results.Findings, Earlier: earlier, Held: results.Held,
		Rules: map[string]model.RuleInfo{}, Edited: map[string]bool{},
		Resolve: func(ref model.Ref) model.Ref {
			if c := access.Resolve(ref); c != nil {
				return c.Ref
			}
			return ref
		},
	}
	for _, rule := range rules.Reference() {
		view.Rules[rule.ID] = rule
	}
	for _, w := range access.Edits.Widenings {
		view.Edited[w.Name] = view.Edited[w.Name] || w.Today
	}
	return view
}

// inputGaps puts under coverage what was in the workspace and did not reach the analysis.
func (r *run) inputGaps() []model.Gap {
	var gaps []model.Gap
	for _, kind := range []struct {
		reason string
		is     func(*model.Input) bool
	}{
		{"some files could not be read, so what they hold was not checked", func(in *model.Input) bool { return in.Status == model.Unreadable }},
		{"some records were rejected, so what they hold was not checked", func(in *model.Input) bool { return in.Status == model.PartlyRead }},
		{"some fields could not be read and were left out", func(in *model.Input) bool { return in.Status == model.Read && len(in.Problems) > 0 }},
		{
			fmt.Sprintf("some files hold only calls older than retain (%v), which were ignored: run with --as-of to look at that time", r.Config.Retain),
			func(in *model.Input) bool { return in.Horizon.After(in.Last) && in.Ignored > 0 },
		},
	} {
		gap := model.Gap{Rule: "inputs", Reason: kind.reason}
		for _, in := range r.inputs {
			if !kind.is(in) {
				continue
			}
			if gap.Count++; gap.Count <= rules.MaxSubjects {
				gap.Subjects = append(gap.Subjects, in.Path)
			}
		}
		if gap.Count > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
