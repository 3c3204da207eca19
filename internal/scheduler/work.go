package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/collect"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/notify"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

const (
	// stuckAfter is how long a collection or a run may last before people are told. It is left to go on.
	stuckAfter = 6 * time.Hour
	// maxCutOff is how many runs in a row may end with the process before people are told. One can be a reboot.
	maxCutOff = 2
	// maxWarnings is how many of a run's warnings are logged. The reports hold the rest.
	maxWarnings = 40
)

// report records how a stage went, and tells people of a failure that is news.
func (s *service) report(stage notify.Stage, err error) {
	if err == nil {
		s.monitor.set(stage, false)
		s.notifier.Problems(stage)
		return
	}
	s.Logger.Error("failed", "stage", string(stage), "error", err)
	s.monitor.set(stage, true)
	s.notifier.Problems(stage, notify.Problem{Text: err.Error()})
}

// alarm reports a stage as stuck unless it is stopped in time. It delivers too, since Once would never get that far.
func (s *service) alarm(ctx context.Context, stage notify.Stage) *time.Timer {
	return time.AfterFunc(stuckAfter, func() {
		s.report(stage, fmt.Errorf("%s has not finished after %v hours", stage, stuckAfter.Hours()))
		_ = s.notifier.Flush(ctx) // It logs a failure, and keeps the message.
	})
}

// collect fetches what is configured. Each source's failure, and each gap, is a problem of its own.
func (s *service) collect(ctx context.Context, settings config.Collect) error {
	alarm := s.alarm(ctx, notify.Collection)
	result, err := collect.Run(ctx, s.Dir, settings, collect.Env{Getenv: s.Getenv, Logger: s.Logger})
	alarm.Stop()
	var warnings, failures []notify.Problem
	for _, source := range result.Sources {
		for _, warning := range source.Warnings {
			text := fmt.Sprintf("collecting %s: %s", source, warning)
			warnings = append(warnings, notify.Problem{Subject: text, Text: text})
		}
		if source.Err != nil {
			failures = append(failures, notify.Problem{Subject: source.String(), Text: fmt.Sprintf("could not collect %s: %v", source, source.Err)})
		}
	}
	switch {
	case ctx.Err() != nil:
		// Being stopped is no failure, but the collector tells of a gap only once.
		if len(warnings) > 0 {
			s.notifier.Problems(notify.Collection, warnings...)
		}
	case err != nil && len(failures) == 0:
		s.report(notify.Collection, fmt.Errorf("could not collect: %w", err))
	default:
		s.monitor.set(notify.Collection, err != nil)
		s.notifier.Problems(notify.Collection, append(failures, warnings...)...)
	}
	return err
}

// run is one run, with all that is logged, counted and notified about it.
func (s *service) run(ctx context.Context, trigger string) (*pipeline.Result, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	defer s.markUnfinished(ctx)()
	log, started, warnings := s.Logger.With("trigger", trigger), time.Now(), 0
	log.Info("run started")
	alarm := s.alarm(ctx, notify.Run)
	result, err := pipeline.Run(ctx, pipeline.Options{Dir: s.Dir, Config: s.settings, Version: s.Version, Observer: pipeline.Observer{
		Warn: func(text string) {
			if warnings++; warnings <= maxWarnings {
				log.Warn(text)
			}
		},
	}})
	alarm.Stop()
	// The next run may be a day away.
	debug.FreeOSMemory()
	if err != nil {
		if ctx.Err() == nil {
			s.monitor.ran(nil, time.Since(started))
			s.report(notify.Run, fmt.Errorf("the run failed: %w", err))
		}
		return nil, err
	}

	report := result.Report
	s.report(notify.Run, nil)
	s.notifier.Findings(report.Findings, report.Run.Workbook)
	s.notifier.Problems(notify.Inputs, unchecked(report.Inputs)...)
	s.monitor.ran(report, time.Since(started))
	statuses := map[model.Status]int{}
	for _, f := range report.Findings {
		statuses[f.Status]++
	}
	log.Info("run finished", "took", time.Since(started).Round(time.Millisecond).String(), "new", statuses[model.New], "reopened", statuses[model.Reopened],
		"open", statuses[model.Open], "resolved", statuses[model.Resolved], "warnings", warnings, "degraded", result.Degraded, "workbook", report.Run.Workbook)
	return result, nil
}

// unchecked lists the inputs that a run had to do without, so that its silence about them is not taken for good news.
func unchecked(inputs []model.Input) []notify.Problem {
	var problems []notify.Problem
	for _, in := range inputs {
		declares := in.Format == ingest.FormatRegister || in.Format == ingest.FormatPolicy
		if in.Status == model.Unreadable || declares && in.Rejected > 0 {
			why := in.Path + ": " + in.Reason
			if len(in.Problems) > 0 {
				why = in.Problems[0]
			}
			problems = append(problems, notify.Problem{Subject: in.Path, Text: "not checked: " + why})
		}
	}
	return problems
}

// markUnfinished keeps a tally, on disk, of the runs that began and did not end. A run that takes the process with
// it, as for want of memory, can report nothing itself, and would be restarted in silence for ever.
func (s *service) markUnfinished(ctx context.Context) (finished func()) {
	file := s.stateFile("serve.unfinished")
	tally, _ := os.ReadFile(file) // No file is no run.
	if len(tally) >= maxCutOff {
		s.report(notify.Run, errors.New("the latest runs were each cut off when the process ended: see whether it is killed for memory or time"))
		_ = s.notifier.Flush(ctx) // It logs a failure, and keeps the message.
	}
	// If these fail then so does the run, which says why.
	_ = os.WriteFile(file, []byte(strings.Repeat("|", min(len(tally)+1, maxCutOff))), 0o600)
	return func() { _ = os.Remove(file) }
}
