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
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// maxRounds bounds how often a run reads a day again. The last time, it asks for no groups at all.
const maxRounds = 4

// partialError ends a pass with nothing stored, since part of a day must not replace the whole.
type partialError struct {
	path  string
	cause error
}

func (e *partialError) Error() string {
	return fmt.Sprintf("reading %s failed, so the store keeps what it had of this source: %v", e.path, e.cause)
}

func (e *partialError) Unwrap() error { return e.cause }

func (r *run) windowStart() time.Time { return r.AsOf.Add(-r.Config.Window.Duration) }

// readLakes reads the lakes' new and changed days in groups. Which calls must be seen one by one depends on
// registers, inventories and revocations that may arrive long after the calls, so it then analyses the store and
// reads again the days whose groups stood in the way, until none does.
func (g *ingestion) readLakes(ctx context.Context, remotes []*remote) error {
	lakes := slices.DeleteFunc(slices.Clone(remotes), func(m *remote) bool { return m.lake == nil })
	for round := 0; ; round++ {
		for _, m := range lakes {
			if err := g.readLake(ctx, m, round); err != nil {
				return err
			}
		}
		clear(g.stale)
		groups, err := g.tooCoarse(ctx)
		if err != nil {
			return err
		}
		for _, group := range groups {
			i := slices.IndexFunc(lakes, func(m *remote) bool { return m.has(group.Path) })
			if i < 0 || g.gone[group.Path] || round == maxRounds {
				continue
			}
			if g.stale[group.Path] = true; round == maxRounds-1 {
				lakes[i].lake.Ungroup(group.Path)
			} else if !group.Edge {
				lakes[i].lake.Split(group.Path, group.Time, group.ID)
			}
		}
		if len(g.stale) == 0 {
			g.reportCoarse(groups)
			return nil
		}
	}
}

func (m *remote) has(path string) bool {
	_, found := slices.BinarySearchFunc(m.files, path, func(f ingest.File, path string) int { return strings.Compare(f.Path, path) })
	return found && m.failure == nil
}

func (g *ingestion) readLake(ctx context.Context, m *remote, round int) error {
	err := g.pass(ctx, slices.DeleteFunc(slices.Clone(m.files), func(f ingest.File) bool { return m.failure != nil || round > 0 && !g.stale[f.Path] }))
	if partial, ok := errors.AsType[*partialError](err); ok && ctx.Err() == nil {
		m.failure = partial
		return g.pass(ctx, []ingest.File{source.Failed(m.Name(), partial)})
	}
	return err
}

// tooCoarse costs an analysis, and so asks only where a lake has ever been read.
func (g *ingestion) tooCoarse(ctx context.Context) ([]store.Coarse, error) {
	for path := range g.ledger.Current {
		if !strings.HasPrefix(path, trino.Scheme) {
			continue
		}
		if _, err := g.analyze(ctx, "", nil); err != nil {
			return nil, err
		}
		return g.db.TooCoarse(ctx, g.windowStart(), g.AsOf)
	}
	return nil, nil
}

// reportCoarse accounts for the days that were needed in more detail and could not be had. A group's last call is
// always stored by itself, so at the window's start only a count suffers.
func (g *ingestion) reportCoarse(groups []store.Coarse) {
	reported := map[string]bool{}
	for _, group := range groups {
		if reported[group.Path] || group.Edge && group.Time.Before(g.windowStart()) {
			continue
		}
		in := *g.ledger.Current[group.Path]
		in.Status, in.Problems = model.Unreadable, nil
		in.Reason = "a check needs this day's calls one by one, and the lake no longer gives them: restore the source or the day"
		in.Problem(0, in.Reason)
		g.warn(in.Problems[0])
		reported[in.Path], g.accounts[in.Path], g.degraded = true, &in, true
	}
}
