package pipeline_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// folder is a hand-made workspace.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir()}
}

func (w folder) put(path string, lines ...string) {
	w.Helper()
	path = filepath.Join(w.dir, path)
	must(w, os.MkdirAll(filepath.Dir(path), 0o700))
	must(w, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600))
}

func (w folder) remove(path string) { must(w, os.RemoveAll(filepath.Join(w.dir, path))) }

// on runs the workspace that many days after the end.
func (w folder) on(day int) *pipeline.Result {
	w.Helper()
	return runAt(w, w.dir, end.AddDate(0, 0, day))
}

// expect compares a run's findings, each written "rule status", in any order.
func (w folder) expect(result *pipeline.Result, want ...string) {
	w.Helper()
	var got []string
	for _, f := range result.Report.Findings {
		got = append(got, f.Rule+" "+string(f.Status))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.Fatalf("got %q, want %q", got, want)
	}
}

func ruled(result *pipeline.Result, rule string) *model.Finding {
	return result.Report.Findings[slices.IndexFunc(result.Report.Findings, func(f *model.Finding) bool { return f.Rule == rule })]
}

func accountOf(result *pipeline.Result, path string) string {
	in := result.Report.Inputs[slices.IndexFunc(result.Report.Inputs, func(in model.Input) bool { return in.Path == path })]
	return fmt.Sprintf("%s: %d = %d + %d + %d + %d", in.Status, in.Records, in.Loaded, in.Duplicate, in.Ignored, in.Rejected)
}

func compress(text string) string {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, _ = zip.Write([]byte(text))
	_ = zip.Close()
	return out.String()
}

// orderCall is a neutral event of the key k, at noon that many days after the end.
func orderCall(day int, call string, more ...string) string {
	method, path, _ := strings.Cut(call, " ")
	return fmt.Sprintf(`{"time":%q,"provider":"shop","credential":"k","method":%q,"path":%q,"status":200%s}`+"\n",
		end.AddDate(0, 0, day).Add(12*time.Hour).Format(time.RFC3339), method, path, strings.Join(more, ""))
}

func shopDays(from, to int) string {
	var log strings.Builder
	for day := from; day < to; day++ {
		log.WriteString(orderCall(day, "GET /orders", `,"permission":"orders:read"`))
	}
	return log.String()
}

const orderRegister = `task: list orders
credentials: [k]
calls:
  - {method: GET, path: /orders, permission: "orders:read", purpose: list}
forbidden_calls: [DELETE /orders/*]
`

func shopTokens(permissions string) string {
	return "provider,id,type,permissions,created_at\nshop,k,service," + permissions + ",2026-01-01\n"
}
