package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// maxWorkers bounds memory on large machines: each worker holds a batch.
const maxWorkers = 8

// A file over minAhead bytes that is more than one core's share of the work gets a second core.
const minAhead = 4 << 20

// ingestion is the reading of one run's files.
type ingestion struct {
	*run
	ledger  *store.Ledger
	options ingest.Options
	// recipes gives each format's current recipe, and under "" that of all formats together.
	recipes map[string]string
	// vanished lists, by size, the logs whose paths no longer exist, in case they were renamed.
	vanished map[int64][]*model.Input
	accounts map[string]*model.Input
	// remembered holds the paths that are known from the ledger and were not listed again, and gone those of them
	// that could not be found when they were wanted.
	remembered, gone map[string]bool
	// stale holds the paths that the next pass must read although they have not changed.
	stale map[string]bool
}

// ingest reads what is new into the store, and every document afresh.
func (r *run) ingest(ctx context.Context) error {
	ledger, err := r.db.Ledger(ctx)
	if err != nil {
		return err
	}
	remotes, err := r.listRemotes(ctx, ledger)
	defer closeRemotes(remotes)
	if err != nil {
		return err
	}
	files := r.listFiles(remotes)
	g := r.newIngestion(ledger, files, remotes)

	// Registers come first, since they name the request fields to keep. One that turns up under another name
	// costs a second reading of the logs that hold such fields.
	for _, wanted := range []func(ingest.File) bool{
		func(f ingest.File) bool { return ingest.IsYAML(f.Path) },
		func(f ingest.File) bool { return !ingest.IsYAML(f.Path) },
		func(f ingest.File) bool { return g.lacksFields(g.accounts[f.Path]) },
	} {
		g.options.Fields = model.Set(append(model.RequestFields(r.documents.Registers), ledger.Fields...))
		if err := g.pass(ctx, slices.DeleteFunc(slices.Clone(files), func(f ingest.File) bool { return !wanted(f) })); err != nil {
			return err
		}
	}
	if err := g.readLakes(ctx, remotes); err != nil {
		return err
	}
	if err := g.saveSettled(ctx, remotes); err != nil {
		return err
	}

	useful := slices.ContainsFunc(slices.Collect(maps.Values(ledger.Current)), func(in *model.Input) bool { return in.Class != "" })
	for _, in := range g.accounts {
		r.inputs, useful = append(r.inputs, in), useful || in.Status != model.Skipped && in.Format != ingest.FormatEmpty
	}
	if !useful {
		return fmt.Errorf("%w in %s: add audit logs, token inventories or registers, or see an example with scopedrift demo", ErrNoInput, r.Dir)
	}
	if c := r.Config; c.File != "" {
		r.inputs = append(r.inputs, &model.Input{Path: c.File, Format: "configuration", Status: model.Read, Records: 1, Loaded: 1, SHA256: c.SHA256, Problems: []string{}})
	}
	slices.SortFunc(r.inputs, func(a, b *model.Input) int { return strings.Compare(a.Path, b.Path) })
	return r.db.Prune(ctx, g.options.Horizon)
}

func (r *run) input(path string) *model.Input {
	i, _ := slices.BinarySearchFunc(r.inputs, path, func(in *model.Input, path string) int { return strings.Compare(in.Path, path) })
	return r.inputs[i]
}

func (r *run) newIngestion(ledger *store.Ledger, files []ingest.File, remotes []*remote) *ingestion {
	g := &ingestion{
		run: r, ledger: ledger, recipes: map[string]string{}, vanished: map[int64][]*model.Input{}, accounts: map[string]*model.Input{},
		remembered: map[string]bool{}, gone: map[string]bool{}, stale: map[string]bool{},
	}
	for _, m := range remotes {
		for _, f := range m.files {
			g.remembered[f.Path] = m.settled.Ranges.Contains(f.Path)
		}
	}
	// A clock set in the future must not prune what the present still needs.
	clock := slices.MinFunc([]time.Time{r.AsOf, r.started}, time.Time.Compare)
	g.options = ingest.Options{
		Formats: Formats(r.Config), Providers: r.providers, Progress: r.Observer.Read,
		Horizon: clock.Add(-r.Config.Retain.Duration).Truncate(model.Day),
	}
	for _, format := range g.options.Formats {
		g.recipes[format.Name], g.recipes[""] = format.Recipe, g.recipes[""]+format.Recipe
	}
	g.recipes[""] += r.Version
	present := make(map[string]bool, len(files))
	for _, f := range files {
		present[f.Path] = true
	}
	for _, in := range ledger.Current {
		if !present[in.Path] && in.Class == model.ClassLog && !isRemote(in.Path) {
			g.vanished[in.Size] = append(g.vanished[in.Size], in)
		}
	}
	return g
}

// pass reads those of the files that are new, changed or documents, and commits them together.
func (g *ingestion) pass(ctx context.Context, files []ingest.File) error {
	var jobs []*job
	var total int64
	for _, f := range files {
		j := &job{file: f, earlier: g.ledger.Current[f.Path]}
		if j.earlier != nil && j.earlier.Size == f.Size && j.earlier.Modified.Equal(f.Modified) && !g.outdated(j.earlier) && !g.stale[f.Path] {
			g.accounts[f.Path] = j.earlier
			continue
		}
		j.id, g.ledger.NextID = g.ledger.NextID, g.ledger.NextID+1
		jobs, total = append(jobs, j), total+max(f.Size, 0)
	}
	if len(jobs) == 0 {
		return nil
	}
	if g.Observer.Reading != nil {
		g.Observer.Reading(total)
	}
	load, err := g.db.NewLoad(ctx)
	if err != nil {
		return err
	}
	defer load.Close()
	if err := g.readAll(ctx, jobs, load); err != nil {
		return err
	}
	var entries []store.Entry
	renamed := map[int32]bool{}
	for _, j := range jobs {
		if entry, keep := g.settle(j, renamed); keep {
			entries, g.ledger.Current[j.file.Path] = append(entries, entry), entry.Input
		}
	}
	if len(entries) == 0 {
		return nil
	}
	g.stage("storing")
	return load.Commit(ctx, entries)
}

func (g *ingestion) readAll(ctx context.Context, jobs []*job, load *store.Load) error {
	// Files are taken in order, which keeps the store roughly in order of time; a large one goes first, so that
	// it is not left to finish alone.
	workers, queue := min(runtime.GOMAXPROCS(0), maxWorkers, len(jobs)), slices.Clone(jobs)
	var total int64
	for _, j := range jobs {
		total += j.file.Size
	}
	for _, j := range jobs {
		j.file.Ahead = j.file.Size > max(total/int64(runtime.GOMAXPROCS(0)), minAhead)
	}
	large := func(j *job) int64 {
		if j.file.Size > total/int64(4*workers) {
			return j.file.Size
		}
		return 0
	}
	slices.SortStableFunc(queue, func(a, b *job) int { return cmp.Compare(large(b), large(a)) })

	group, ctx := errgroup.WithContext(ctx)
	ready := prefetch(ctx, group, queue)
	for range workers {
		writer := load.Writer()
		reader := ingest.NewReader(g.options, writer)
		group.Go(func() error {
			for j := range ready {
				g.read(ctx, j, reader)
				j.file.Open = nil // It may hold the file's bytes.
				if j.file.Replaces && j.failure != nil {
					return &partialError{j.file.Path, j.failure}
				}
			}
			writer.Flush()
			return ctx.Err()
		})
	}
	return group.Wait()
}
