package source

import (
	"context"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Remote is a source that is too large or too slow to list whole every night.
type Remote interface {
	Calendar
	// Name is how all its paths begin.
	Name() string
	// List connects, and lists all but the given ranges.
	List(ctx context.Context, skip model.PathRanges) ([]ingest.File, error)
	// File is a file that an earlier run listed. If it is gone, reading it fails with fs.ErrNotExist.
	File(ctx context.Context, path string, size int64, modified time.Time) ingest.File
	Close() error
}

// Calendar reads dates in paths.
type Calendar interface {
	// Period returns the stream of dated paths that one belongs to, and when its day or month ends. The time is
	// zero if it has no date.
	Period(path string) (stream string, end time.Time)
}

// Settle returns the ranges of the sorted paths that need no listing again: runs of one stream's files that are
// all done with, and older by overlap than both the clock and the stream's newest file. So a stream that has
// stalled is picked up where it stopped, and whatever appears before, between or after the runs is found.
func Settle(calendar Calendar, paths []string, now time.Time, overlap time.Duration, done func(path string) bool) model.PathRanges {
	streams, ends := make([]string, len(paths)), make([]time.Time, len(paths))
	newest := map[string]time.Time{}
	for i, path := range paths {
		streams[i], ends[i] = calendar.Period(path)
		// A period that has not ended, or a date in the future, does not show how far the stream has come.
		if ends[i].After(newest[streams[i]]) && !ends[i].After(now) {
			newest[streams[i]] = ends[i]
		}
	}
	var ranges model.PathRanges
	open := false
	for i, path := range paths {
		switch settled := !ends[i].IsZero() && !ends[i].Add(overlap).After(newest[streams[i]]) && done(path); {
		case !settled:
			open = false
		case open && streams[i] == streams[i-1]:
			ranges[len(ranges)-1].Last = path
		default:
			ranges, open = append(ranges, model.PathRange{First: path, Last: path}), true
		}
	}
	return ranges
}
