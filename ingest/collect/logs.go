package collect

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	day                 = 24 * time.Hour
	defaultBackfillDays = 180
	defaultOverlapDays  = 1
)

// auditLog is a log that can be asked for by date. It is read oldest first, in spans of whole UTC days, since that
// needs no paging cursor to stay valid from one night to the next and no particular order within a span.
type auditLog struct {
	name          string // unique within its tenant; names its files and its cursor
	spanDays      int
	retentionDays int // 0 where the provider keeps events indefinitely
	backfillDays  int
	overlapDays   int
	// address asks for the events from one midnight up to another. The last span may be left open.
	address func(from, to time.Time, last bool) string
}

// cursor is how far a log has been read into published files.
type cursor struct {
	// ReadThrough is the time up to which events were asked for.
	ReadThrough time.Time `json:"read_through"`
	// ResumeAt lags behind it where late events could still arrive.
	ResumeAt time.Time `json:"resume_at"`
}

// fetchLog reads what is new in a log, moving the cursor after each span.
func (r *run) fetchLog(ctx context.Context, s *Source, a api, l auditLog) error {
	now := r.Now().UTC()
	settled := daysBefore(now, cmp.Or(l.overlapDays, defaultOverlapDays)).Truncate(day)
	cursorName := filepath.Join(s.folder(), l.name+".json")
	saved, err := r.files.loadCursor(s, cursorName)
	if err != nil {
		return err
	}

	from := daysBefore(now, cmp.Or(l.backfillDays, defaultBackfillDays))
	if !saved.ResumeAt.IsZero() {
		from = earlier(saved.ResumeAt, settled)
	}
	if oldest := daysBefore(now, l.retentionDays); l.retentionDays > 0 && from.Before(oldest) {
		if !saved.ReadThrough.IsZero() && saved.ReadThrough.Before(oldest) {
			s.warn("gap: the events from %s to %s are past the provider's retention of %d days and were never collected; collect more often",
				saved.ReadThrough.Format(time.RFC3339), oldest.Format(time.RFC3339), l.retentionDays)
		}
		from = oldest
	}

	tomorrow := now.Truncate(day).Add(day)
	for from = from.UTC().Truncate(day); from.Before(tomorrow); {
		to := earlier(from.AddDate(0, 0, l.spanDays), tomorrow)
		if err := r.fetchSpan(ctx, s, a, l.name+"-"+from.Format(time.DateOnly), l.address(from, to, to.Equal(tomorrow))); err != nil {
			return fmt.Errorf("events from %s, where the next collect resumes: %w", from.Format(time.DateOnly), err)
		}
		if err := r.files.saveCursor(cursorName, cursor{ReadThrough: earlier(to, now), ResumeAt: earlier(to, settled)}); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// fetchSpan names its file after the content, so a span that is read again unchanged adds nothing to the workspace.
func (r *run) fetchSpan(ctx context.Context, s *Source, a api, label, address string) error {
	return r.files.save(s, func(file io.Writer) (string, error) {
		compressed, digest := gzip.NewWriter(file), sha256.New()
		lines := io.MultiWriter(compressed, digest)
		records := 0
		err := a.walk(ctx, list{address: address}, func(p page) error {
			if p.withheld {
				return errors.New(withheldForSSO)
			}
			for _, event := range p.items {
				if err := writeRecord(lines, event); err != nil {
					return err
				}
			}
			records += len(p.items)
			return nil
		})
		if err != nil || records == 0 {
			return "", err
		}
		s.Records += records
		name := filepath.Join(s.folder(), "logs", fmt.Sprintf("%s-%x.jsonl.gz", label, digest.Sum(nil)[:8]))
		if _, err := os.Stat(filepath.Join(r.files.dir, collectedFolder, name)); err == nil {
			name = ""
		}
		return name, compressed.Close()
	})
}

// loadCursor returns the zero cursor for a log that was never read. A damaged one costs only a second backfill.
func (w *workspace) loadCursor(s *Source, name string) (cursor, error) {
	path := filepath.Join(w.dir, stateFolder, name)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return cursor{}, nil
	}
	if err != nil {
		return cursor{}, err
	}
	var c cursor
	if err := json.Unmarshal(content, &c); err != nil {
		s.warn("%s is damaged (%v), so the log is read again as on a first collect", path, err)
		c = cursor{}
	}
	return c, nil
}

func (w *workspace) saveCursor(name string, c cursor) error {
	_, err := w.publish(stateFolder, func(file io.Writer) (string, error) {
		return name, json.NewEncoder(file).Encode(c)
	})
	return err
}

func daysBefore(t time.Time, days int) time.Time { return t.AddDate(0, 0, -days) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
