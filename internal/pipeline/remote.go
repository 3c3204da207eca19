package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/source"
	"github.com/scopedrift/scopedrift/ingest/trino"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// sweepEvery is how often a bucket is listed whole, to find what came later than the overlap and what has expired.
const sweepEvery = 30 * model.Day

// remote is a bucket or a lake, as this run found it.
type remote struct {
	source.Remote
	lake    *trino.Table
	overlap time.Duration
	// key stands for its settings. When they change it is listed whole.
	key string
	// settled is what was not listed. files holds that too, from the ledger, in order of path.
	settled store.Settled
	files   []ingest.File
	failure error
}

func isRemote(path string) bool {
	return strings.HasPrefix(path, source.S3Scheme) || strings.HasPrefix(path, trino.Scheme)
}

// listRemotes lists the remote sources. One that cannot be listed keeps its failure, to be reported as an input.
func (r *run) listRemotes(ctx context.Context, ledger *store.Ledger) (remotes []*remote, err error) {
	servers := map[string]string{}
	for _, s := range r.Config.Sources {
		if s.Local() {
			continue
		}
		m, place, server := r.newRemote(s)
		// Paths name no server, so one's files would pass for the other's.
		if other, seen := servers[place]; seen && (other != server || m.lake != nil) {
			return remotes, fmt.Errorf("two sources are both known as %s: keep one, or give the other a workspace of its own", place)
		}
		servers[place], remotes = server, append(remotes, m)
		m.key = fmt.Sprint(m.Name(), " ", server, " ", m.overlap)
		if m.settled, err = r.db.Settled(ctx, m.key); err != nil {
			return remotes, err
		}
		if len(m.settled.Ranges) == 0 || m.lake == nil && r.started.Sub(m.settled.Swept).Abs() >= sweepEvery {
			m.settled = store.Settled{Swept: r.started}
		}
		m.failure = m.list(ctx, ledger)
	}
	return remotes, ctx.Err()
}

func (r *run) newRemote(s config.Source) (m *remote, place, server string) {
	m = &remote{overlap: s.Lateness()}
	if bucket, _, ok := s.Bucket(); ok {
		m.Remote = source.NewS3(s)
		return m, source.S3Scheme + bucket, s.Endpoint
	}
	var known []string
	for _, p := range providers {
		known = append(known, p.new().Traits().Name)
	}
	m.lake = trino.NewTable(*s.Trino, trino.Options{From: r.windowStart(), AsOf: r.AsOf, Providers: known})
	m.Remote = m.lake
	return m, m.Name(), fmt.Sprint(s.Trino.URL, " ", s.Trino.Column, " ", s.Trino.Day)
}

func (m *remote) list(ctx context.Context, ledger *store.Ledger) error {
	files, err := m.List(ctx, m.settled.Ranges)
	if err != nil {
		return fmt.Errorf("it cannot be listed: %w", err)
	}
	// The newest days are never settled, so there is always something to list.
	if len(files) == 0 {
		return errors.New("nothing is there: check its name, and that logs still arrive")
	}
	for path, in := range ledger.Current {
		if m.settled.Ranges.Contains(path) {
			files = append(files, m.File(ctx, path, in.Size, in.Modified))
		}
	}
	slices.SortFunc(files, func(a, b ingest.File) int { return strings.Compare(a.Path, b.Path) })
	m.files = files
	return nil
}

func closeRemotes(remotes []*remote) {
	for _, m := range remotes {
		_ = m.Close() // Nothing was written to it.
	}
}

// saveSettled records what the next run need not list. It follows the files' own commit, so a run that is killed
// in between only lists more.
func (g *ingestion) saveSettled(ctx context.Context, remotes []*remote) error {
	for _, m := range remotes {
		if m.failure != nil {
			continue
		}
		paths := make([]string, len(m.files))
		for i, f := range m.files {
			paths[i] = f.Path
		}
		m.settled.Ranges = source.Settle(m, paths, g.started, m.overlap, func(path string) bool {
			in := g.ledger.Current[path]
			return in == g.accounts[path] && in.Status != model.Unreadable && !g.gone[path]
		})
		// A lake's day keeps its row, so that if it returns it replaces its own events.
		var gone []int32
		for path, in := range g.ledger.Current {
			if m.lake == nil && strings.HasPrefix(path, m.Name()) && g.accounts[path] == nil {
				gone = append(gone, in.ID)
			}
		}
		if err := g.db.SaveSettled(ctx, m.key, m.settled, gone); err != nil {
			return fmt.Errorf("writing the store: %w", err)
		}
	}
	return nil
}
