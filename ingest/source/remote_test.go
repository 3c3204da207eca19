package source

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/scopedrift/scopedrift/internal/model"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

// Whatever was listed, a file that is not done with, or that arrives within the overlap or in a new stream, is in
// no settled range.
func TestSettledRangesHideNothingNew(t *testing.T) {
	now, overlap := time.Date(2026, 12, 1, 2, 0, 0, 0, time.UTC), 7*model.Day
	streams := []struct{ root, layout string }{
		{"s3://b/", "2006/01/02/15/04"}, {"s3://b/older/", "2006/01/15/04"}, {"s3://b/trail/eu/", "2006/01/02"},
		{"s3://b/trail/us/", "2006/01/02"}, {"s3://b/trail/flat/", "2006-01-02"},
	}
	settled := 0
	rapid.Check(t, func(t *rapid.T) {
		path := func(stream, oldestHours, newestHours int) string {
			at := now.Add(-time.Duration(rapid.IntRange(newestHours, oldestHours).Draw(t, "hours ago")) * time.Hour)
			return fmt.Sprintf("%s%s/%d.gz", streams[stream].root, at.Format(streams[stream].layout), rapid.Uint8().Draw(t, "name"))
		}
		var paths, unread []string
		for range 60 {
			if paths = append(paths, path(rapid.IntRange(0, 4).Draw(t, "stream"), 2400, -2400)); rapid.IntRange(0, 9).Draw(t, "fate") == 9 {
				unread = append(unread, paths[len(paths)-1])
			}
		}
		ranges := Settle(new(S3), model.Set(paths), now, overlap, func(path string) bool { return !slices.Contains(unread, path) })
		settled += len(ranges)
		unread = append(unread, "s3://b/trail/sa/2026/10/01/1.gz", path(4, 2400, 0))
		for stream := range streams {
			unread = append(unread, path(stream, 7*24, -48))
		}
		if i := slices.IndexFunc(unread, ranges.Contains); i >= 0 {
			t.Fatalf("%s would never be listed: %v", unread[i], ranges)
		}
	})
	if settled == 0 {
		t.Error("nothing was ever settled")
	}
}
