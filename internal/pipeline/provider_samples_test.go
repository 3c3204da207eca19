package pipeline_test

import (
	"archive/zip"
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/internal/store"
)

// plantedSecret looks like no kind of secret, so only a reader that leaves the field alone keeps it out.
const plantedSecret = "plantedvalue"

var secretField = regexp.MustCompile(`"(sessionToken|token)":\s*"[^"]*"`)

// runPublished runs the samples that match a pattern, with a marker in place of each redacted secret. It fails unless
// every file is read whole and no marker is in what the run writes.
func runPublished(t *testing.T, pattern string, asOf time.Time, more exports) (report *model.Report, dir string, secrets int) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples"), pattern))
	if must(t, err); len(names) == 0 {
		t.Fatalf("no sample matches %s", pattern)
	}
	files := exports{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		must(t, err)
		text = secretField.ReplaceAll(text, []byte(`"$1":"`+plantedSecret+`"`))
		files[asOf.AddDate(0, 0, -1).Format("2006-01-02/")+filepath.Base(name)], secrets = text, secrets+bytes.Count(text, []byte(plantedSecret))
	}
	maps.Copy(files, more)
	dir = files.saveIn(t, t.TempDir())
	result, err := pipeline.Run(t.Context(), pipeline.Options{Dir: dir, AsOf: asOf})
	must(t, err)
	for _, in := range result.Report.Inputs {
		if in.Status != model.Read || in.Rejected > 0 {
			t.Errorf("not read whole: %+v", in)
		}
	}
	for _, folder := range []string{pipeline.StateDir, "reports"} {
		wantNoSecret(t, os.DirFS(filepath.Join(dir, folder)))
	}
	// The store compresses text, so its bytes alone prove little.
	for _, table := range rowsOf(t, dir, "SELECT table_name FROM duckdb_tables()") {
		if rows := rowsOf(t, dir, fmt.Sprintf("SELECT t::VARCHAR FROM %q t WHERE contains(t::VARCHAR, '%s')", table, plantedSecret)); len(rows) > 0 {
			t.Errorf("the table %s holds a secret: %s", table, rows[0])
		}
	}
	return result.Report, dir, secrets
}

func wantNoSecret(t *testing.T, folder fs.FS) {
	t.Helper()
	must(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		if bytes.Contains(content, []byte(plantedSecret)) {
			t.Errorf("%s holds a secret", name)
		}
		if strings.HasSuffix(name, ".xlsx") {
			workbook, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
			must(t, err)
			wantNoSecret(t, workbook)
		}
		return err
	}))
}

func rowsOf(t *testing.T, dir, query string) (texts []string) {
	t.Helper()
	db, err := sql.Open("duckdb", pipeline.StorePath(dir)+"?access_mode=read_only")
	must(t, err)
	defer db.Close()
	rows, err := db.QueryContext(t.Context(), query)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		texts = append(texts, "")
		must(t, rows.Scan(&texts[len(texts)-1]))
	}
	must(t, rows.Err())
	return texts
}

const attackRegister = `task: run an attack exercise
provider: aws
credentials: [bert-jan]
calls:
  - {action: "*", purpose: run the exercise, rare: true}
forbidden_calls: [cloudtrail:StopLogging]
`

func TestRecordedAttackTrail(t *testing.T) {
	t.Parallel()
	asOf := time.Date(2023, 7, 11, 0, 0, 0, 0, time.UTC)
	report, dir, secrets := runPublished(t, "aws/invictus/CloudTrail/*", asOf, exports{"task.yaml": []byte(attackRegister)})
	got := map[string]int64{"session tokens": int64(secrets)}
	for _, in := range report.Inputs {
		if in.Format == "aws-cloudtrail" {
			got["records"] += in.Records
		}
	}
	db, err := store.Open(t.Context(), pipeline.StorePath(dir), store.Options{ReadOnly: true})
	must(t, err)
	events, err := db.Events(t.Context(), asOf.AddDate(0, 0, -1), asOf)
	must(t, err)
	uses, _, err := events.Usage(t.Context())
	must(t, err)
	must(t, db.Close())
	for _, u := range uses {
		if u.Call.Outcome != model.OK && !u.Call.Flags.Has(model.Continued) {
			if got["errors"] += u.Count; u.Call.Outcome == model.Denied {
				got["refusals"] += u.Count
			}
		}
	}
	got["traced"] = int64(len(rowsOf(t, dir, `SELECT DISTINCT event_id FROM event WHERE kind = 0 AND session IN (SELECT session FROM event WHERE kind = 1 AND session <> '')`)))
	if want := map[string]int64{"records": 2900, "errors": 300, "refusals": 60, "traced": 70, "session tokens": 36}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	// The exercise tried to stop one trail and deleted two. Its keys and roles were not used after their deletion.
	wantActive(t, report, "forbidden-call AKIAexample0009", "source-silent aws", "source-silent aws",
		"denied-call AKIAexample0009", "denied-call 123837392027:user/bert-jan", "denied-call 123837392027:user/bert-jan")
}

func TestAWSCommandLineSamples(t *testing.T) {
	t.Parallel()
	report, _, _ := runPublished(t, "aws/[am][wa]*/*.json", time.Date(2016, 2, 1, 0, 0, 0, 0, time.UTC), nil)
	var formats []string
	for _, in := range report.Inputs {
		formats = append(formats, in.Format)
	}
	want := []string{"aws-access-keys", "aws-authorization-details", "aws-cloudtrail", "aws-key-last-used", "aws-policy-document"}
	if formats = model.Set(formats); !slices.Equal(formats, want) {
		t.Errorf("read as %v, want %v", formats, want)
	}
	wantStates(t, report, "AKIAexample0000 live, AKIAexample0001 revoked, "+
		"arn:aws:iam::123456789012:role/EC2role live, arn:aws:iam::123456789012:role/my-role live")
	wantActive(t, report)
}

func TestRecordedGitLabReplies(t *testing.T) {
	for release, states := range map[string]string{
		"17.11.7": "2 live, 3 live, 34 expired, 35 revoked, 36 revoked, 37 revoked",
		"18.11.5": "34 expired, 35 revoked, 36 revoked, 37 revoked, 5 live, 6 live",
		"19.0.2":  "37 expired, 38 revoked, 39 revoked, 4 live, 40 revoked, 6 live",
		"19.1.1":  "42 live, 43 revoked, 44 revoked, 45 revoked, 5 live, 6 live",
	} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			report, _, secrets := runPublished(t, "gitlab/vault-plugin/*-"+release+".jsonl", time.Date(2026, 6, 26, 0, 0, 0, 0, time.UTC), nil)
			if secrets == 0 {
				t.Error("the sample has no secret to keep out")
			}
			wantStates(t, report, states)
			wantActive(t, report)
		})
	}
}
