package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Load is one run's ingestion. Events are staged beside the store, and enter it with their ledger rows in one
// transaction, so a run that is killed loses and doubles nothing.
type Load struct {
	store   *Store
	dict    *dictionaries
	dir     string
	writers []*Writer

	mu sync.Mutex
	// files lists the staged files by the columns that they hold.
	files  map[string][]string
	staged int
}

// Entry is a file's change to the store.
type Entry struct {
	// Input replaces the ledger row with its id, and becomes the current one for its path. Commit moves the
	// records that were already stored from Loaded to Duplicate.
	Input    *model.Input
	Contents model.Contents
	// Earlier is how many of those the file itself had brought before it grew. They stay loaded.
	Earlier int64
	// Backfill: the stored events take their request fields from this reading.
	Backfill bool
	// Replace: the events that this input brought before are removed first.
	Replace bool
}

// NewLoad starts an ingestion. Close it when done.
func (s *Store) NewLoad(ctx context.Context) (*Load, error) {
	dict, err := s.dictionaries(ctx)
	if err != nil {
		return nil, err
	}
	l := &Load{store: s, dict: dict, dir: s.path + ".staging", files: map[string][]string{}}
	return l, errors.Join(os.RemoveAll(l.dir), os.Mkdir(l.dir, 0o700))
}

// Close removes the staged files.
func (l *Load) Close() error { return os.RemoveAll(l.dir) }

// Writer returns a new writer.
func (l *Load) Writer() *Writer {
	w := &Writer{
		load: l, actors: map[uint64]interned{}, calls: map[uint64]interned{},
		logs: map[logName]int32{}, days: map[logDay]*model.LogDay{},
	}
	l.writers = append(l.writers, w)
	return w
}

func (l *Load) stage(b *batch) error {
	l.mu.Lock()
	l.staged++
	path := filepath.Join(l.dir, fmt.Sprintf("%d.parquet", l.staged))
	l.mu.Unlock()

	columns, err := b.stage(path)
	l.mu.Lock()
	defer l.mu.Unlock()
	key := strings.Join(columns, " ")
	l.files[key] = append(l.files[key], literal(path))
	return err
}

// Commit stores what the writers staged, with the entries that account for it.
func (l *Load) Commit(ctx context.Context, entries []Entry) error {
	s := l.store
	var days []model.LogDay
	for _, w := range l.writers {
		if w.Flush(); w.err != nil {
			return fmt.Errorf("staging events: %w", w.err)
		}
		days = append(days, w.logDays()...)
	}
	l.writers = nil
	err := s.transact(ctx, func() error {
		if err := l.removeReplaced(ctx, entries); err != nil {
			return err
		}
		if l.staged > 0 {
			if err := l.insertEvents(ctx, entries, days); err != nil {
				return err
			}
		}
		if err := errors.Join(l.dict.actors.save(s), l.dict.calls.save(s), s.saveLogDays(days)); err != nil {
			return err
		}
		if err := s.saveInventories(ctx, entries); err != nil {
			return err
		}
		return s.saveLedger(ctx, entries)
	})
	if err != nil {
		s.dict = nil
		return fmt.Errorf("writing the store: %w", err)
	}
	return nil
}

func inputIDs(entries []Entry, wanted func(*Entry) bool) []int32 {
	var ids []int32
	for i := range entries {
		if wanted(&entries[i]) {
			ids = append(ids, entries[i].Input.ID)
		}
	}
	return ids
}

func (l *Load) removeReplaced(ctx context.Context, entries []Entry) error {
	if ids := inputIDs(entries, func(e *Entry) bool { return e.Replace }); len(ids) > 0 {
		return l.store.exec(ctx, "DELETE FROM event WHERE input IN (SELECT unnest(?))", ids)
	}
	return nil
}

// stagedView reads the staged files as one table.
func (l *Load) stagedView() string {
	var selects []string
	for key, files := range l.files {
		held := strings.Fields(key)
		columns := make([]string, len(stagedColumns))
		for i, c := range stagedColumns {
			switch columns[i] = c.name; {
			case !slices.Contains(held, c.name):
				columns[i] = c.absent + " AS " + c.name
			case c.absent == noText:
				columns[i] = fmt.Sprintf("nullif(%s, '') AS %[1]s", c.name)
			}
		}
		selects = append(selects, fmt.Sprintf("SELECT %s FROM read_parquet([%s], hive_partitioning = false)", strings.Join(columns, ", "), strings.Join(files, ", ")))
	}
	return "CREATE OR REPLACE TEMP VIEW staged AS " + strings.Join(selects, " UNION ALL ")
}

// findDuplicates lists the staged events that are not to be stored. Among events with one key, one with an id
// counts once; without an id the file that has most of them decides how many there are. Only keys that
// repeat reach the window functions, and only the staged days of the store are searched.
const findDuplicates = `
CREATE OR REPLACE TEMP TABLE duplicate AS
WITH stored AS MATERIALIZED (
  SELECT key, time, count(*) AS copies FROM event
  WHERE time BETWEEN $1 AND $2 AND time // 86400000000 IN (SELECT unnest($3)) AND key IN (SELECT key FROM staged)
  GROUP BY ALL
), repeated AS (
  SELECT key FROM staged GROUP BY key HAVING count(*) > 1
  UNION ALL SELECT key FROM stored
), numbered AS (
  SELECT key, time, input, record, part,
         CASE WHEN key & 1 = 0 THEN row_number() OVER (PARTITION BY key, time, input ORDER BY record, part) ELSE 1 END AS nth
  FROM staged WHERE key IN (SELECT key FROM repeated)
)
SELECT input, record, part FROM numbered LEFT JOIN stored USING (key, time)
QUALIFY nth <= coalesce(copies, 0) OR row_number() OVER (PARTITION BY key, time, nth ORDER BY input, record, part) > 1`

const insertEvents = `
INSERT INTO event
SELECT time, kind, a2a, actor, call, extra + 1, span, key, input, record, event_id, args, session, task, detail
FROM staged ANTI JOIN duplicate USING (input, record, part)`

const backfillEvents = `
UPDATE event SET detail = fresh.detail
FROM (SELECT DISTINCT ON (key, time) key, time, detail FROM staged WHERE detail IS NOT NULL AND input IN (SELECT unnest(?))) fresh
WHERE event.key = fresh.key AND event.time = fresh.time AND event.detail IS DISTINCT FROM fresh.detail`

func (l *Load) insertEvents(ctx context.Context, entries []Entry, days []model.LogDay) error {
	s, numbers := l.store, make([]int64, len(days))
	day := model.Day.Microseconds()
	for i := range days {
		numbers[i] = days[i].First.UnixMicro() / day
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	if err := s.exec(ctx, l.stagedView()); err != nil {
		return err
	}
	if err := s.exec(ctx, findDuplicates, numbers[0]*day, (numbers[len(numbers)-1]+1)*day, numbers); err != nil {
		return err
	}
	if ids := inputIDs(entries, func(e *Entry) bool { return e.Backfill }); len(ids) > 0 {
		if err := s.exec(ctx, backfillEvents, ids); err != nil {
			return err
		}
	}
	if err := s.exec(ctx, insertEvents); err != nil {
		return err
	}
	duplicates := map[int32]int64{}
	var input int32
	var count int64
	err := s.each(ctx, "SELECT input, count(*) FROM duplicate WHERE part = 0 GROUP BY input", nil, []any{&input, &count}, func() error {
		duplicates[input] = count
		return nil
	})
	for _, e := range entries {
		n := max(duplicates[e.Input.ID]-e.Earlier, 0)
		e.Input.Loaded, e.Input.Duplicate = e.Input.Loaded-n, e.Input.Duplicate+n
	}
	return err
}

func (s *Store) saveLogDays(days []model.LogDay) error {
	return appendRows(s, "log_day", days, func(d *model.LogDay) []driver.Value {
		return []driver.Value{d.Provider, d.Org, string(d.Log), micros(d.First), micros(d.Last)}
	})
}
