package store

import (
	"context"
	"time"
)

// Coarse is a stored event that stands for many, which an analysis needed apart.
type Coarse struct {
	// Path is the input that brought it, and Time and ID are its first event's.
	Path, ID string
	Time     time.Time
	// Edge: it only lies across an end of the window, so two groups would do.
	Edge bool
}

// coarseGroups finds the groups that are no calls, or calls on a task, whose order matters; that lie across an end
// of the window; or whose events another input may hold too, since a duplicate shows only between single events.
const coarseGroups = `
WITH inside AS (FROM event WHERE weight > 1 AND time + span >= $1 AND time <= $2),
rival AS (
  SELECT actor, call, time // 86400000000 AS day, input, min(time) AS first, max(time + span) AS last
  FROM event WHERE kind = 0 AND time + span >= $1 GROUP BY ALL)
SELECT path, time, event_id, bool_and(edge) FROM (
  SELECT input, time, event_id, false AS edge FROM event WHERE weight > 1 AND (kind <> 0 OR task IS NOT NULL)
  UNION ALL
  SELECT input, time, event_id, true FROM inside WHERE time < $1 OR time + span > $2
  UNION ALL
  SELECT g.input, time, event_id, false FROM inside g JOIN rival r ON r.actor = g.actor AND r.call = g.call AND r.day = time // 86400000000
  WHERE r.input <> g.input AND r.first <= time + span AND r.last >= time`

// refinedGroups finds those of which Refine was asked for paths, request fields or single calls. It reads the
// tables that Refine leaves.
const refinedGroups = `
  UNION ALL
  SELECT input, time, event_id, false FROM inside JOIN wanted USING (actor, call)
  WHERE concrete OR time + span > singly OR session IN (SELECT id FROM watched)`

// TooCoarse lists the groups that kept the latest analysis, of the window from from to asOf, from seeing what it
// would have seen in single events.
func (s *Store) TooCoarse(ctx context.Context, from, asOf time.Time) ([]Coarse, error) {
	var refined bool
	if err := s.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM duckdb_tables() WHERE temporary AND table_name = 'wanted'").Scan(&refined); err != nil {
		return nil, err
	}
	query := coarseGroups
	if refined {
		query += refinedGroups
	}
	var (
		groups []Coarse
		group  Coarse
		at     int64
	)
	err := s.each(ctx, query+") JOIN ledger ON ledger.id = input GROUP BY ALL ORDER BY ALL",
		[]any{from.UnixMicro(), asOf.UnixMicro()}, []any{&group.Path, &at, &group.ID, &group.Edge}, func() error {
			group.Time = fromMicros(at)
			groups = append(groups, group)
			return nil
		})
	return groups, err
}
