package pipeline_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/rules"
)

// exports are files by their paths in a workspace.
type exports map[string][]byte

func (e exports) saveIn(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range e {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, content, 0o600))
	}
	return dir
}

func (e exports) report(t *testing.T) *model.Report {
	t.Helper()
	return runAt(t, e.saveIn(t, t.TempDir()), end).Report
}

// wantActive compares the findings that need someone, each written as its rule and subject.
func wantActive(t *testing.T, report *model.Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		if f.Status.Active() {
			got = append(got, f.Rule+" "+fixtures.SubjectOf(f))
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func wantStates(t *testing.T, report *model.Report, want string) {
	t.Helper()
	var states []string
	for _, c := range report.Credentials {
		states = append(states, c.Label()+" "+string(c.State))
	}
	if got := strings.Join(states, ", "); got != want {
		t.Errorf("the credentials are %s, want %s", got, want)
	}
}

// columnsOf says under which providers of the table a finding comes.
func columnsOf(f *model.Finding) []string {
	switch instance := f.Subject.Credential.Instance; {
	case f.Provider == "github":
		return []string{"GitHub"}
	case f.Provider == "aws":
		return []string{"AWS"}
	case f.Provider != "gitlab":
		return []string{"Neutral"}
	case instance == "gitlab.com":
		return []string{"GitLab.com"}
	case instance != "":
		return []string{"GitLab, self-managed"}
	}
	return []string{"GitLab.com", "GitLab, self-managed"}
}

func TestProviderTableAgreesWithTheCases(t *testing.T) {
	t.Parallel()
	fired := map[[2]string]bool{}
	for _, f := range generated(t, fixtures.Spec{Seed: 21, End: end, Events: 3000, Files: 1}).Findings {
		for _, column := range columnsOf(f) {
			fired[[2]string{f.Rule, column}] = true
		}
	}
	page, err := os.ReadFile("../../docs/providers.md")
	must(t, err)
	rows := map[string][]string{}
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		rows[strings.Trim(cells[0], "`")] = cells[1:]
	}
	for _, rule := range rules.Reference() {
		if len(rows[rule.ID]) != len(rows["Rule"]) {
			t.Errorf("docs/providers.md has no whole row for %s", rule.ID)
			continue
		}
		for i, column := range rows["Rule"] {
			if cell, fires := rows[rule.ID][i], fired[[2]string{rule.ID, column}]; fires == (cell == "No") {
				t.Errorf("docs/providers.md says %q of %s on %s; a case makes it fire: %t", cell, rule.ID, column, fires)
			}
		}
	}
}

func TestBulkWorkspacesGiveNoFinding(t *testing.T) {
	for name, write := range map[string]func(string, uint64, int, int, time.Time) error{"aws": awsgen.WriteBulk, "gitlab": gitlabgen.WriteBulk} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, write(dir, 1, 15_000, 3, end))
			result := runAt(t, dir, end)
			if found := result.Report.Findings; len(found) > 0 {
				t.Errorf("%d findings, the first %s: %s", len(found), found[0].Rule, found[0].Summary)
			}
			if result.Degraded || len(result.Report.Credentials) < 1000 {
				t.Errorf("degraded: %t, with %d credentials", result.Degraded, len(result.Report.Credentials))
			}
		})
	}
}

func TestOneLineTrailIsStreamed(t *testing.T) {
	const records, padding = 40_000, 4000
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "trail.json"))
	must(t, err)
	out, separator := bufio.NewWriter(file), `{"Records":[`
	for i := range records {
		r := awsgen.Call(end.Add(-time.Duration(i)*time.Second), awsgen.AsRole(awsgen.Account, "reader", awsgen.SessionID(1)), "ec2:DescribeInstances", nil)
		r.UserAgent = strings.Repeat("a", padding)
		text := awsgen.Trail(r)
		fmt.Fprintf(out, "%s%s", separator, text[bytes.IndexByte(text, '[')+1:len(text)-2])
		separator = ","
	}
	fmt.Fprint(out, "]}")
	must(t, out.Flush())
	must(t, file.Close())

	// The live heap is as of the last collection, which reading the file whole would set off.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, peak := live(), uint64(0)
	result, err := pipeline.Run(t.Context(), pipeline.Options{Dir: dir, AsOf: end, NoReports: true, Observer: pipeline.Observer{
		Read: func(int) { peak = max(peak, live()) },
	}})
	must(t, err)
	if in := result.Report.Inputs[0]; in.Loaded != records {
		t.Errorf("loaded %d of %d records: %v", in.Loaded, records, in.Problems)
	}
	if limit := before + records*padding/4; peak == 0 || peak > limit {
		t.Errorf("the heap went from %d to %d bytes, over %d", before, peak, limit)
	}
}
