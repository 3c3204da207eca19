package proberesult_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/ingest/proberesult"
	"github.com/scopedrift/scopedrift/internal/model"
)

// saved is synthetic.
const saved = `{
  "scopedrift_probe": 1, "id": "5e1f", "kind": "calls", "task": "bump", "target": "https://api.example",
  "started": "2026-11-30T10:00:00Z", "ended": "2026-11-30T10:01:00Z",
  "checks": [{"call": "DELETE /repos/acme/sandbox", "expectation": "refused", "status": 204, "verdict": "fail", "reason": "it succeeded"}]
}`

func TestARecordCoversOnlyItsOwnMarkAndTime(t *testing.T) {
	got := ingesttest.Read(t, "probes/a.json", []byte(saved), proberesult.Formats())
	if got.Status != model.Read || got.Class != model.ClassDocument || len(got.Probes) != 1 {
		t.Fatalf("got %+v", got)
	}
	probe := got.Probes[0]
	if probe.File != "probes/a.json" || probe.Verdict() != model.ProbeFailed {
		t.Errorf("got %+v", probe)
	}
	for _, c := range []struct {
		mark  string
		after time.Duration
		want  bool
	}{{"5e1f", 0, true}, {"5e1f", -5 * time.Minute, true}, {"5e1f", 6 * time.Minute, true},
		{"5e1f", -6 * time.Minute, false}, {"5e1f", 7 * time.Minute, false}, {"other", 0, false}, {"", 0, false}} {
		if probe.Covers(c.mark, probe.Started.Add(c.after)) != c.want {
			t.Errorf("mark %q, %v after the start: want %v", c.mark, c.after, c.want)
		}
	}
}

func TestDamagedRecordsAreRejected(t *testing.T) {
	for _, c := range [][3]string{
		{`probe": 1`, `probe": 2`, "version 2"},
		{`"5e1f"`, `""`, "needs an id"},
		{"2026-11-30T10:01", "2026-11-29T10:01", "no earlier"},
		{"2026-11-30T10:01", "2027-11-30T10:01", "no probe makes"},
		{`"fail"`, `"fine"`, "verdict"},
		{"204", `"x"`, "damaged"},
	} {
		got := ingesttest.Read(t, "a.json", []byte(strings.Replace(saved, c[0], c[1], 1)), proberesult.Formats())
		if got.Rejected != 1 || len(got.Probes) != 0 || !strings.Contains(got.Problems[0], c[2]) {
			t.Errorf("with %s: got %+v", c[1], got.Input)
		}
	}
}
