//go:build soak && linux

// Package soak puts the real binary through kills, full disks, rival runs, hundreds of triggers and installation.
package soak

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/reports"
)

const repository = "../.."

// binaryVariable hands the built binary to a test that runs itself again.
const binaryVariable = "SCOPEDRIFT_SOAK_BINARY"

var binary = os.Getenv(binaryVariable)

func TestMain(m *testing.M) {
	if binary == "" {
		dir, err := os.MkdirTemp("", "scopedrift-soak-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "scopedrift")
		if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, repository+"/cmd/scopedrift").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v\n%s", err, out))
		}
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command that has to work.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// outcome is all that a run leaves: its report, the rows of each table, and the files beside the store.
type outcome struct {
	Report reports.Document
	Rows   map[string]int
	State  []string
}

// night is a workspace that can be put back, any number of times, to just before a run.
type night struct {
	*fixtures.Workspace
	// before holds the state folder as it was, and is empty before a first run.
	before string
	// undisturbed holds the outcomes of one run and of two in a row, and took how long the first lasted.
	undisturbed [2]outcome
	took        time.Duration
}

// nights are the two situations that a run can be in.
var nights = []struct {
	name    string
	prepare func(t *testing.T, dir string) *night
}{{"first", firstNight}, {"later", laterNight}}

func generate(t *testing.T, dir string) *night {
	spec := fixtures.Demo(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC))
	spec.Files = 12
	ws, err := fixtures.Generate(dir, spec)
	must(t, err)
	return &night{Workspace: ws, before: t.TempDir()}
}

func firstNight(t *testing.T, dir string) *night { return generate(t, dir).measure(t) }

// laterNight has a store and a history, and brings new logs, a copy of an old one, and edited registers.
func laterNight(t *testing.T, dir string) *night {
	n := generate(t, dir)
	logs := slices.DeleteFunc(files(t, dir), func(name string) bool { return !strings.HasSuffix(name, ".gz") })
	hidden := func(name string) string { return filepath.Join(dir, filepath.Dir(name), "."+filepath.Base(name)) }
	for _, name := range logs[len(logs)/2:] {
		must(t, os.Rename(filepath.Join(dir, name), hidden(name)))
	}
	must(t, n.Rewind())
	output(t, exec.Command(binary, "run", dir, "--as-of", n.End.Add(-model.Day).Format(time.RFC3339)))
	must(t, os.CopyFS(n.before, os.DirFS(n.state())))
	must(t, n.Restore())
	for _, name := range logs[len(logs)/2:] {
		must(t, os.Rename(hidden(name), filepath.Join(dir, name)))
	}
	must(t, os.Link(filepath.Join(dir, logs[0]), filepath.Join(dir, "copy.json.gz")))
	return n.measure(t)
}

func (n *night) measure(t *testing.T) *night {
	n.reset(t)
	started := time.Now()
	printed := output(t, n.command())
	n.took = time.Since(started)
	n.undisturbed[0] = n.outcome(t, printed)
	n.undisturbed[1] = n.outcome(t, output(t, n.command()))
	if first := n.undisturbed[0]; len(first.Report.Findings) == 0 || first.Rows["event"] < 10_000 {
		t.Fatalf("an undisturbed run gives too little to compare with: %d findings, rows %v", len(first.Report.Findings), first.Rows)
	}
	return n
}

func (n *night) state() string { return filepath.Join(n.Dir, pipeline.StateDir) }

func (n *night) reset(t *testing.T) {
	must(t, os.RemoveAll(n.state()))
	must(t, os.RemoveAll(filepath.Join(n.Dir, "reports")))
	must(t, os.CopyFS(n.state(), os.DirFS(n.before)))
}

func (n *night) command() *exec.Cmd {
	return exec.Command(binary, "run", n.Dir, "--as-of", n.End.Format(time.RFC3339), "--format", "json")
}

func files(t *testing.T, dir string) []string {
	var names []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

func parse(t *testing.T, text []byte) reports.Document {
	t.Helper()
	var report reports.Document
	must(t, json.Unmarshal(text, &report))
	report.Run.Workbook = ""
	return report
}

func (n *night) outcome(t *testing.T, printed []byte) outcome {
	o := outcome{Report: parse(t, printed), Rows: map[string]int{}, State: files(t, n.state())}
	db, err := sql.Open("duckdb", pipeline.StorePath(n.Dir)+"?access_mode=read_only")
	must(t, err)
	defer db.Close()
	var tables string
	must(t, db.QueryRow("SELECT string_agg(table_name, ' ') FROM duckdb_tables()").Scan(&tables))
	for table := range strings.FieldsSeq(tables) {
		// How many rows a day of a log takes depends on which worker read which file.
		if table != "log_day" {
			var rows int
			must(t, db.QueryRow(`SELECT count(*) FROM "`+table+`"`).Scan(&rows))
			o.Rows[table] = rows
		}
	}
	// A run that is cut off between its reports and its history leaves a whole report, which the next one notes.
	books, err := filepath.Glob(filepath.Join(n.Dir, "reports", "*", "review.xlsx"))
	must(t, err)
	o.Rows["workbook"] -= len(books)
	return o
}

// recovers checks that the next run equals an undisturbed one: the first, or the second if the disturbed run had
// got as far as to count. It reports which.
func (n *night) recovers(t *testing.T, after string) (counted bool) {
	t.Helper()
	got := n.outcome(t, output(t, n.command()))
	want := n.undisturbed[0]
	if counted = got.Rows["run"] > want.Rows["run"]; counted {
		want = n.undisturbed[1]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("after %s (-undisturbed +got):\n%s", after, diff)
	}
	n.checkReports(t, after)
	return counted
}

// checkReports fails on anything in the reports folder but whole reports.
func (n *night) checkReports(t *testing.T, after string) {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join(n.Dir, "reports", "*"))
	must(t, err)
	for _, folder := range folders {
		text, err := os.ReadFile(filepath.Join(folder, "findings.json"))
		if err != nil || !json.Valid(text) || strings.HasPrefix(filepath.Base(folder), ".") ||
			!slices.Equal(files(t, folder), files(t, folders[len(folders)-1])) {
			t.Errorf("after %s, %s is left with %q", after, folder, files(t, folder))
		}
	}
}
