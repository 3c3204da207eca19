package pipeline_test

import (
	"archive/zip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

var release = flag.Bool("release", false, "write the current format's store into testdata, if it is not there yet")

// contentsOf sums up all that a report shows of what the store holds.
func contentsOf(report *model.Report) string {
	var text strings.Builder
	for _, f := range report.Findings {
		fmt.Fprintln(&text, f.ID, f.Rule, f.Status, f.Count, len(f.Evidence), model.Date(f.Opened))
	}
	for _, c := range report.Credentials {
		fmt.Fprintln(&text, c.ID, c.State, c.Permissions, c.Succeeded, c.Refused)
	}
	fmt.Fprintln(&text, len(report.Revocations), "revocations,", len(report.Crossings), "crossings,", len(report.Review.Decisions), "decisions")
	return text.String()
}

// writeRelease archives the demo after a review, without its logs and inventories.
func writeRelease(t *testing.T, path string) {
	d, spec := &desk{t: t, dir: t.TempDir()}, fixtures.Demo(end)
	spec.Events = 0
	_, err := fixtures.Generate(d.dir, spec)
	must(t, err)
	d.decide(d.run(0), "stale-token", accepted())
	d.run(0)
	for _, folder := range []string{"logs", "tokens", "reports"} {
		must(t, os.RemoveAll(d.path(folder)))
	}
	d.write(".want", contentsOf(d.report))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(d.dir)))
	must(t, archive.Close())
	must(t, file.Close())
}

func TestEveryReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	for version := 1; version <= store.FormatVersion; version++ {
		path := filepath.Join("testdata", fmt.Sprintf("store-%d.zip", version))
		if *release && version == store.FormatVersion {
			writeRelease(t, path)
		}
		archive, err := zip.OpenReader(path)
		must(t, err)
		d := &desk{t: t, dir: t.TempDir()}
		must(t, os.CopyFS(d.dir, archive))
		must(t, archive.Close())
		want, err := os.ReadFile(d.path(".want"))
		must(t, err)
		d.run(0)
		if diff := cmp.Diff(string(want), contentsOf(d.report)); diff != "" || !strings.Contains(string(want), "waived") {
			t.Errorf("format %d (-then +now):\n%s", version, diff)
		}
	}
}
