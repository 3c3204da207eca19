package store

import (
	"context"
	"database/sql/driver"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Ledger is what the store knows of the files that it has read.
type Ledger struct {
	// Current holds the latest reading of each path.
	Current map[string]*model.Input
	// FirstSeen is the modification time at which each inventory's content, by its hash, was first read.
	FirstSeen map[string]time.Time
	// Fields are all the request fields that were ever kept.
	Fields []string
	NextID int32
}

func splitList(text string) []string {
	if text == "" {
		return []string{}
	}
	return strings.Split(text, separator)
}

// Ledger reads the ledger.
func (s *Store) Ledger(ctx context.Context) (*Ledger, error) {
	ledger := &Ledger{Current: map[string]*model.Input{}, FirstSeen: map[string]time.Time{}, NextID: 1}
	var (
		in                             model.Input
		current                        bool
		modified, first, last, horizon int64
		fields, problems               string
		fieldLists                     = map[string][]string{"": nil}
	)
	err := s.each(ctx, "FROM ledger ORDER BY id", nil, []any{
		&in.ID, &in.Path, &current, (*string)(&in.Class), &in.Format, (*string)(&in.Status), &in.Reason, &in.Size, &modified, &in.SHA256,
		&in.Records, &in.Loaded, &in.Duplicate, &in.Ignored, &in.Rejected, &in.LastRejected, &first, &last, &horizon, &fields, &problems, &in.Recipe,
	}, func() error {
		if _, seen := fieldLists[fields]; !seen {
			fieldLists[fields] = splitList(fields)
			ledger.Fields = append(ledger.Fields, fieldLists[fields]...)
		}
		row := in
		row.Modified, row.First, row.Last, row.Horizon = fromMicros(modified), fromMicros(first), fromMicros(last), fromMicros(horizon)
		row.Fields, row.Problems = fieldLists[fields], splitList(problems)
		if current {
			ledger.Current[row.Path] = &row
		}
		ledger.NextID = row.ID + 1
		return nil
	})
	if err != nil {
		return nil, err
	}
	return ledger, s.each(ctx, "SELECT sha256, min(taken) FROM page JOIN ledger ON ledger.id = input WHERE precision = ? GROUP BY ALL",
		[]any{string(model.Modified)}, []any{&in.SHA256, &modified}, func() error {
			ledger.FirstSeen[in.SHA256] = fromMicros(modified)
			return nil
		})
}

func (s *Store) saveLedger(ctx context.Context, entries []Entry) error {
	if err := fill(ctx, s, "entry", "id INTEGER, path VARCHAR", entries, func(e *Entry) []driver.Value {
		return []driver.Value{e.Input.ID, e.Input.Path}
	}); err != nil {
		return err
	}
	if err := s.exec(ctx, `DELETE FROM ledger WHERE id IN (SELECT id FROM entry);
		UPDATE ledger SET current = false WHERE current AND path IN (SELECT path FROM entry)`); err != nil {
		return err
	}
	return appendRows(s, "ledger", entries, func(e *Entry) []driver.Value {
		in := e.Input
		return []driver.Value{
			in.ID, in.Path, true, string(in.Class), in.Format, string(in.Status), in.Reason, in.Size, micros(in.Modified), in.SHA256,
			in.Records, in.Loaded, in.Duplicate, in.Ignored, in.Rejected, in.LastRejected, micros(in.First), micros(in.Last), micros(in.Horizon),
			strings.Join(in.Fields, separator), strings.Join(in.Problems, separator), in.Recipe,
		}
	})
}

// pruneCalls keeps, of the calls before the horizon, each actor's last of each outcome: its last use, and the
// pairing of a token's hash with its id. Kinds 1 to 20 last for ever.
const pruneCalls = `
DELETE FROM event WHERE time + span < $1 AND kind NOT BETWEEN 1 AND 20 AND rowid NOT IN (
  SELECT arg_max(e.rowid, time) FROM event e JOIN call ON call.id = e.call
  WHERE time + span < $1 AND kind = 0 GROUP BY actor, split_part(packed, chr(31), 14))`

// Prune removes the calls before the horizon. Their files are read again if a later run looks further back.
func (s *Store) Prune(ctx context.Context, horizon time.Time) error {
	var due bool
	at := horizon.UnixMicro()
	if err := s.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM log_day WHERE first < ?", at).Scan(&due); err != nil || !due {
		return err
	}
	return s.transact(ctx, func() error {
		for _, statement := range []string{
			pruneCalls,
			"DELETE FROM log_day WHERE first < $1",
			"UPDATE ledger SET horizon = $1 WHERE first_event > 0 AND first_event < $1 AND horizon < $1 AND horizon <= last_event",
		} {
			if err := s.exec(ctx, statement, at); err != nil {
				return err
			}
		}
		return nil
	})
}
