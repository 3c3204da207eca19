package store

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Settled is the part of a remote source that has been read and can gain nothing more.
type Settled struct {
	Ranges model.PathRanges
	// Swept is when the source was last listed whole.
	Swept time.Time
}

// Settled reads what SaveSettled last recorded of a source.
func (s *Store) Settled(ctx context.Context, source string) (Settled, error) {
	var (
		settled Settled
		r       model.PathRange
		swept   int64
	)
	err := s.each(ctx, "SELECT first, last, swept FROM settled WHERE source = ? ORDER BY first", []any{source}, []any{&r.First, &r.Last, &swept}, func() error {
		settled.Ranges, settled.Swept = append(settled.Ranges, r), fromMicros(swept)
		return nil
	})
	return settled, err
}

// SaveSettled records what need not be listed again. The inputs in gone are no longer in the source: their events
// stay, and their paths leave the ledger.
func (s *Store) SaveSettled(ctx context.Context, source string, settled Settled, gone []int32) error {
	return s.transact(ctx, func() error {
		if len(gone) > 0 {
			if err := s.exec(ctx, "UPDATE ledger SET current = false WHERE id IN (SELECT unnest(?))", gone); err != nil {
				return err
			}
		}
		if err := s.exec(ctx, "DELETE FROM settled WHERE source = ?", source); err != nil {
			return err
		}
		return appendRows(s, "settled", settled.Ranges, func(r *model.PathRange) []driver.Value {
			return []driver.Value{source, r.First, r.Last, micros(settled.Swept)}
		})
	})
}
