package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// storedFinding adds to a finding's JSON what reports leave out.
type storedFinding struct {
	*model.Finding
	Subject *model.Subject `json:"subject"`
}

// Findings returns the latest state of every finding that was ever reported.
func (s *Store) Findings(ctx context.Context) ([]*model.Finding, error) {
	var findings []*model.Finding
	var state []byte
	err := s.each(ctx, "SELECT state FROM finding ORDER BY id", nil, []any{&state}, func() error {
		f := new(model.Finding)
		findings = append(findings, f)
		return json.Unmarshal(state, &storedFinding{f, &f.Subject})
	})
	return findings, err
}

// Changes returns the changes of findings' statuses in runs up to a time, oldest first.
func (s *Store) Changes(ctx context.Context, asOf time.Time) ([]model.Change, error) {
	var (
		changes []model.Change
		c       model.Change
		at      int64
	)
	err := s.each(ctx, "SELECT id, run, as_of, status, note FROM finding_change WHERE as_of <= ? ORDER BY run, id", []any{asOf.UnixMicro()},
		[]any{&c.ID, &c.Run, &at, (*string)(&c.Status), &c.Note}, func() error {
			c.AsOf = fromMicros(at)
			changes = append(changes, c)
			return nil
		})
	return changes, err
}

// Runs returns the runs that history holds, oldest first.
func (s *Store) Runs(ctx context.Context) ([]model.RunSummary, error) {
	var runs []model.RunSummary
	var summary []byte
	err := s.each(ctx, "SELECT summary FROM run ORDER BY id", nil, []any{&summary}, func() error {
		runs = append(runs, model.RunSummary{})
		return json.Unmarshal(summary, &runs[len(runs)-1])
	})
	return runs, err
}

// Declarations returns every version of each register and policy in runs up to a time, oldest first.
func (s *Store) Declarations(ctx context.Context, asOf time.Time) ([]model.Declaration, error) {
	var (
		all []model.Declaration
		d   model.Declaration
		at  int64
	)
	err := s.each(ctx, "SELECT kind, name, as_of, file, body FROM declaration WHERE as_of <= ? ORDER BY run, kind, name", []any{asOf.UnixMicro()},
		[]any{(*string)(&d.Kind), &d.Name, &at, &d.File, &d.Body}, func() error {
			d.AsOf = fromMicros(at)
			all = append(all, d)
			return nil
		})
	return all, err
}

// Record is what one run adds to history.
type Record struct {
	Run model.RunSummary
	// Findings are those whose state changed, and Renamed maps an old id to the one that takes its history.
	Findings     []*model.Finding
	Renamed      map[string]string
	Changes      []model.Change
	Declarations []model.Declaration
	Imports      Imports
}

// Record commits a run to history.
func (s *Store) Record(ctx context.Context, r Record) error {
	err := s.transact(ctx, func() error {
		var run int32
		if err := s.conn.QueryRowContext(ctx, "INSERT INTO run SELECT coalesce(max(id), 0) + 1, ?, ? FROM run RETURNING id",
			micros(r.Run.AsOf), encode(r.Run)).Scan(&run); err != nil {
			return err
		}
		if err := s.replaceFindings(ctx, r); err != nil {
			return err
		}
		return errors.Join(
			s.replaceImports(ctx, r.Imports),
			appendRows(s, "finding_change", r.Changes, func(c *model.Change) []driver.Value {
				return []driver.Value{c.ID, run, micros(c.AsOf), string(c.Status), c.Note}
			}),
			appendRows(s, "declaration", r.Declarations, func(d *model.Declaration) []driver.Value {
				return []driver.Value{string(d.Kind), d.Name, run, micros(d.AsOf), d.File, d.Body}
			}))
	})
	if err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	return nil
}

func (s *Store) replaceFindings(ctx context.Context, r Record) error {
	ids := make([][2]string, 0, len(r.Findings)+len(r.Renamed))
	for _, f := range r.Findings {
		ids = append(ids, [2]string{f.ID, f.ID})
	}
	for old, id := range r.Renamed {
		ids = append(ids, [2]string{old, id})
	}
	if len(ids) == 0 {
		return nil
	}
	if err := fill(ctx, s, "replaced", "old VARCHAR, new VARCHAR", ids, func(id *[2]string) []driver.Value { return []driver.Value{id[0], id[1]} }); err != nil {
		return err
	}
	if err := s.exec(ctx, `DELETE FROM finding WHERE id IN (SELECT old FROM replaced);
		UPDATE finding_change SET id = new FROM replaced WHERE id = old AND old <> new;
		INSERT INTO renamed SELECT old, new FROM replaced WHERE old <> new`); err != nil {
		return err
	}
	return appendRows(s, "finding", r.Findings, func(f **model.Finding) []driver.Value {
		return []driver.Value{(*f).ID, string((*f).Status), encode(storedFinding{*f, &(*f).Subject})}
	})
}
