// Package pipeline runs the stages in order: ingest, store, analyze, rules, history, reports.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
	"github.com/scopedrift/scopedrift/rules"
)

// StateDir is the folder of a workspace in which scopedrift keeps what it remembers.
const StateDir = ".scopedrift"

// ErrNoInput is returned for a workspace with nothing to read and no history.
var ErrNoInput = errors.New("no input")

// Options say what to run. Only Dir is required.
type Options struct {
	Dir string
	// Store is the store's file, and Out the folder that holds the runs' report folders.
	Store, Out string
	// AsOf is the run's clock. The default is Now.
	AsOf time.Time
	Now  func() time.Time
	// Config, if set, is used in place of the workspace's file.
	Config  *config.Config
	Version string
	// NoReports leaves the report files unwritten.
	NoReports bool
	// SplitByOwner also writes a workbook for each team.
	SplitByOwner bool
	Observer     Observer
}

// Observer is told how a run is going. Any of its functions may be nil.
type Observer struct {
	// Reading announces how many bytes are about to be read; Read counts them off, from several goroutines.
	Reading func(total int64)
	Read    func(bytes int)
	// Stage names the work that begins once the files are read.
	Stage func(name string)
	// Warn is given each thing that the user should know of, such as a rejected record.
	Warn func(text string)
}

// Result is a finished run.
type Result struct {
	Report *model.Report
	// Degraded: this run rejected records, or a file or register is unreadable.
	Degraded bool
}

// StorePath is where a workspace's store is by default.
func StorePath(dir string) string { return filepath.Join(dir, StateDir, "store.duckdb") }

// run is the state of one run.
type run struct {
	Options
	started   time.Time
	providers model.Providers
	db        *store.Store
	// live: the clock is the present, and not one that the user set.
	live bool

	inputs    []*model.Input
	documents model.Documents
	degraded  bool
}

func newRun(options Options) (*run, error) {
	r := &run{Options: options, started: time.Now(), providers: Providers(), live: options.AsOf.IsZero()}
	if info, err := os.Stat(r.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: give the workspace, the folder that holds your logs, tokens and registers", r.Dir)
	}
	if r.Now != nil {
		r.started = r.Now()
	}
	r.started = r.started.UTC().Truncate(time.Microsecond)
	r.AsOf = cmp.Or(r.AsOf.UTC(), r.started)
	r.Store, r.Out = cmp.Or(r.Store, StorePath(r.Dir)), cmp.Or(r.Out, filepath.Join(r.Dir, "reports"))
	var err error
	if r.Config == nil {
		r.Config, err = config.Load(r.Dir)
	}
	return r, err
}

func (r *run) warn(text string) {
	if r.Observer.Warn != nil {
		r.Observer.Warn(text)
	}
}

func (r *run) stage(name string) {
	if r.Observer.Stage != nil {
		r.Observer.Stage(name)
	}
}

func (r *run) open(ctx context.Context, readOnly bool) (err error) {
	r.db, err = store.Open(ctx, r.Store, store.Options{ReadOnly: readOnly, Waiting: func() { r.warn("waiting for another run to finish with " + r.Store) }})
	return err
}

// Run ingests what is new, analyzes, and reports.
func Run(ctx context.Context, options Options) (result *Result, err error) {
	r, err := newRun(options)
	if err != nil {
		return nil, err
	}
	_, absent := os.Stat(r.Store)
	if err := r.open(ctx, false); err != nil {
		return nil, err
	}
	defer func() {
		if errors.Is(err, ErrNoInput) && absent != nil {
			err = errors.Join(err, r.db.Discard())
		}
		if err = errors.Join(err, r.db.Close()); err != nil {
			result = nil
		}
	}()
	if r.live && r.Now == nil {
		// The wait for another run is over, and that run must not seem to lie in the future.
		r.started = time.Now().UTC().Truncate(time.Microsecond)
		r.AsOf = r.started
	}
	if err := r.ingest(ctx); err != nil {
		return nil, err
	}
	r.stage("analyzing")
	access, results, err := r.judge(ctx)
	if err != nil {
		return nil, err
	}
	report, err := r.report(ctx, access, results)
	return &Result{Report: report, Degraded: r.degraded}, err
}

func (r *run) analyze(ctx context.Context, focus string, declarations []model.Declaration) (*analyze.Access, error) {
	return analyze.Run(ctx, r.db, analyze.Input{
		AsOf: r.AsOf, Thresholds: r.Config.Thresholds, Providers: r.providers, Documents: r.documents, Declarations: declarations, Focus: focus,
	})
}

func (r *run) judge(ctx context.Context) (*analyze.Access, *rules.Results, error) {
	declarations, err := r.db.Declarations(ctx, r.AsOf)
	if err != nil {
		return nil, nil, err
	}
	access, err := r.analyze(ctx, "", declarations)
	if err != nil {
		return nil, nil, err
	}
	r.rejectFaults(access.Faults)
	return access, rules.Run(access), nil
}

// rejectFaults accounts for the registers that loaded but cannot be bound.
func (r *run) rejectFaults(faults []analyze.Fault) {
	rejected := map[analyze.Fault]bool{}
	for _, fault := range faults {
		in := r.input(fault.File)
		in.Problem(int64(fault.Line), fault.Text)
		r.warn(in.Problems[len(in.Problems)-1])
		if fault.Text = ""; !rejected[fault] {
			rejected[fault], r.degraded = true, true
			if in.Loaded, in.Rejected, in.Status = in.Loaded-1, in.Rejected+1, model.PartlyRead; in.Loaded == 0 {
				in.Status, in.Reason = model.Unreadable, "none of its registers can be bound"
			}
		}
	}
}
