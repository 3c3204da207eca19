package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
	"github.com/scopedrift/scopedrift/rules"
)

// report gives the findings their statuses, writes the reports, and only then commits the run to history.
func (r *run) report(ctx context.Context, access *analyze.Access, results *rules.Results) (*model.Report, error) {
	population, leftOut := access.Population(results.Findings)
	report := &model.Report{
		Run:      model.Run{AsOf: r.AsOf, Version: r.Version, Workspace: r.Dir, Thresholds: r.Config.Thresholds, ConfigSHA256: r.Config.SHA256},
		Coverage: slices.Concat(r.inputGaps(), results.Gaps, leftOut), Rules: rules.Reference(), Probes: r.documents.Probes, Tables: access.Tables(population),
	}
	for _, in := range r.inputs {
		report.Inputs = append(report.Inputs, *in)
	}
	runs, runsErr := r.db.Runs(ctx)
	earlier, findingsErr := r.db.Findings(ctx)
	changes, changesErr := r.db.Changes(ctx, r.AsOf)
	if err := errors.Join(runsErr, findingsErr, changesErr, access.Locate(ctx, evidenceOf(results.Findings, report.Revocations))); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	// A run that looks back leaves later history alone, and what it imports counts from history's own clock.
	lookingBack, clock := !r.live && len(runs) > 0 && r.AsOf.Before(runs[len(runs)-1].AsOf), r.AsOf
	if lookingBack {
		earlier, clock = history.Rewind(earlier, changes), runs[len(runs)-1].AsOf
	}
	owners, err := r.readOwners()
	if err != nil {
		return nil, err
	}
	owners.assign(results.Findings, &report.Tables)
	review, edits, err := r.importDecisions(ctx, clock)
	if err != nil {
		return nil, err
	}
	review.add(edits, earlier, results.Findings, report.Credentials)
	imported := len(review.Journal)

	view := r.view(access, results, earlier)
	view.Decisions = &review.Decisions
	findings, record := history.Reconcile(view)
	if lookingBack {
		review.Journal = review.Journal[:imported] // A waiver covers the facts of today, not those of then.
	}
	report.Findings, report.Coverage = findings, append(review.gaps(), report.Coverage...)
	report.History = append(slices.DeleteFunc(runs, func(run model.RunSummary) bool { return run.AsOf.After(r.AsOf) }), record.Run)
	for i := range record.Changes {
		record.Changes[i].Run = len(report.History)
	}
	report.Review = view.Review(report.Credentials)
	report.Review.Changes, report.Review.Problems = view.Unsigned(&report.Review, append(changes, record.Changes...), findings), review.problems
	record.Declarations = access.Edits.Fresh
	return report, review.commit(ctx, report, owners, record, lookingBack)
}

// commit makes a run last. Decisions come first and pruning last, so that a failure or a kill at any point loses
// no reviewer's work.
func (v *review) commit(ctx context.Context, report *model.Report, owners *owners, record store.Record, lookingBack bool) error {
	if err := v.writeJournal(); err != nil {
		return err
	}
	if !v.NoReports {
		v.stage("writing the reports")
		checkpoint := v.db.Beside(ctx, func(side *store.Store) error { return side.Checkpoint(ctx) })
		written, err := v.publish(report, owners)
		if storeErr := checkpoint(); err != nil {
			return fmt.Errorf("writing the reports: %w", err)
		} else if storeErr != nil {
			return fmt.Errorf("writing the store: %w", storeErr)
		}
		for _, book := range written {
			v.settled[book.Path] = book
		}
	}
	var err error
	if record.Imports = v.imports(); lookingBack {
		err = v.db.RecordImports(ctx, record.Imports)
	} else {
		err = v.db.Record(ctx, record)
	}
	if err == nil && !v.NoReports {
		v.prune(filepath.Dir(report.Run.Workbook))
	}
	return err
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
		TasksOf: func(ref model.Ref) []string {
			if c := access.Resolve(ref); c != nil {
				return c.TaskNames()
			}
			return nil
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
