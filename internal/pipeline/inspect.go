package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/store"
)

// Inspection is a workspace's store, open for reading as its last run left it.
type Inspection struct {
	*store.Store
	run *run
}

// Inspect opens a workspace's store. Only Dir, Store and Observer of the options count.
func Inspect(ctx context.Context, options Options) (*Inspection, error) {
	r, err := newRun(options)
	if err != nil {
		return nil, err
	}
	if err := r.open(ctx, true); errors.Is(err, store.ErrNoStore) {
		return nil, fmt.Errorf("%s has no store yet: run scopedrift run %[1]s first, or name the workspace with --dir", r.Dir)
	} else if err != nil {
		return nil, err
	}
	runs, err := r.db.Runs(ctx)
	if err != nil {
		return nil, errors.Join(err, r.db.Close())
	}
	if len(runs) > 0 {
		r.AsOf = runs[len(runs)-1].AsOf
	}
	return &Inspection{r.db, r}, nil
}

// Analyze repeats the last run's analysis, with the registers that it saw. The calls of the credential that focus
// names come with their paths.
func (i *Inspection) Analyze(ctx context.Context, focus string) (*analyze.Access, error) {
	declarations, err := i.Declarations(ctx, i.run.AsOf)
	if err != nil {
		return nil, err
	}
	i.run.documents = analyze.Undeclare(declarations)
	return i.run.analyze(ctx, focus, declarations)
}
