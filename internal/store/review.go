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

// Workbook is a workbook that holds nothing that has not been imported.
type Workbook struct {
	Path     string
	Size     int64
	Modified time.Time
	SHA256   string
	// Untouched: nobody has saved it since it was written.
	Untouched bool
}

// Review is what the store holds of the review.
type Review struct {
	Journal   []model.Edit
	Workbooks map[string]Workbook
	Renamed   map[string]string
}

// Review reads the decisions, and what is needed to import more.
func (s *Store) Review(ctx context.Context) (Review, error) {
	var (
		r        = Review{Workbooks: map[string]Workbook{}, Renamed: map[string]string{}}
		state    []byte
		w        Workbook
		modified int64
		old, id  string
	)
	err := errors.Join(
		s.each(ctx, "SELECT state FROM decision ORDER BY batch, rowid", nil, []any{&state}, func() error {
			r.Journal = append(r.Journal, model.Edit{})
			return json.Unmarshal(state, &r.Journal[len(r.Journal)-1])
		}),
		s.each(ctx, "SELECT path, size, modified, sha256, untouched FROM workbook", nil, []any{&w.Path, &w.Size, &modified, &w.SHA256, &w.Untouched}, func() error {
			w.Modified = fromMicros(modified)
			r.Workbooks[w.Path] = w
			return nil
		}),
		s.each(ctx, "SELECT old, new FROM renamed", nil, []any{&old, &id}, func() error {
			r.Renamed[old] = id
			return nil
		}))
	return r, err
}

// Imports is what one run changes of the review.
type Imports struct {
	// Journal, if not nil, replaces the stored one. Workbooks always replace those remembered.
	Journal   []model.Edit
	Workbooks []Workbook
}

// RecordImports commits imports without a run, for one that leaves history alone.
func (s *Store) RecordImports(ctx context.Context, imports Imports) error {
	if err := s.transact(ctx, func() error { return s.replaceImports(ctx, imports) }); err != nil {
		return fmt.Errorf("writing the decisions: %w", err)
	}
	return nil
}

func (s *Store) replaceImports(ctx context.Context, imports Imports) error {
	deletes := "DELETE FROM workbook"
	if imports.Journal != nil {
		deletes += "; DELETE FROM decision"
	}
	if err := s.exec(ctx, deletes); err != nil {
		return err
	}
	return errors.Join(
		appendRows(s, "decision", imports.Journal, func(e *model.Edit) []driver.Value {
			return []driver.Value{int32(e.Batch), micros(e.Imported), e.ID, e.Decision.Decision, encode(e)}
		}),
		appendRows(s, "workbook", imports.Workbooks, func(w *Workbook) []driver.Value {
			return []driver.Value{w.Path, w.Size, micros(w.Modified), w.SHA256, w.Untouched}
		}))
}
