package ingest_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

type nowhere struct{}

func (nowhere) Write(*model.Event, model.Origin) {}

func TestDecompressingAheadChangesNothing(t *testing.T) {
	var log strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&log, `{"time":"2026-11-30T14:05:00Z","provider":"shop","credential":"k","method":"GET","path":"/orders/%d"}`+"\n", i)
	}
	whole := gzipped(log.String())
	reader := ingest.NewReader(ingest.Options{Formats: neutral.Formats(), Providers: neutral.Beside()}, nowhere{})
	for _, c := range []struct {
		data string
		want model.InputStatus
	}{
		{whole, model.Read},
		{zstded(log.String()), model.Read},
		{whole[:len(whole)/2], model.PartlyRead},
		{gzipped(strings.Repeat("{\"note\":1}\n", 1_000_000)), model.Unreadable},
	} {
		file := ingest.File{Path: "log.gz", Size: int64(len(c.data)), Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(c.data)), nil }}
		want, _ := reader.Read(file, 1)
		file.Ahead = true
		got, _ := reader.Read(file, 1)
		if diff := cmp.Diff(want, got); diff != "" || got.Status != c.want {
			t.Errorf("%s, want %s: %s", got.Status, c.want, diff)
		}
	}
}
