package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

const day = model.Day

func putFile(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// shopCall is a synthetic neutral event.
func shopCall(at time.Time, path, extra string) string {
	return fmt.Sprintf(`{"time":%q,"provider":"shop","id":"e%d","credential":"key-1","principal":"svc","method":"POST","path":%q,"status":200%s}`+"\n",
		at.Format(time.RFC3339Nano), at.UnixMicro(), path, extra)
}

const shopRegister = "task: take orders\nprovider: shop\ncredentials: [key-1]\ncalls:\n  - method: POST\n    path: /orders/{id}\n"

// night runs a workspace as if the time were now, and checks that every input's counts add up.
func night(t *testing.T, dir string, now time.Time) *pipeline.Result {
	t.Helper()
	result, err := pipeline.Run(t.Context(), pipeline.Options{Dir: dir, Now: func() time.Time { return now }, NoReports: true})
	must(t, err)
	for _, in := range result.Report.Inputs {
		if in.Records != in.Loaded+in.Duplicate+in.Ignored+in.Rejected {
			t.Errorf("the counts do not add up: %+v", in)
		}
	}
	return result
}

// loadedFrom counts the inputs below a path and the records that they loaded, in a run that read everything.
func loadedFrom(t *testing.T, result *pipeline.Result, prefix string) (inputs int, loaded int64) {
	t.Helper()
	for _, in := range result.Report.Inputs {
		if in.Status == model.Unreadable || in.Rejected > 0 {
			t.Errorf("not read: %+v", in)
		}
		if strings.HasPrefix(in.Path, prefix) {
			inputs, loaded = inputs+1, loaded+in.Loaded
		}
	}
	return inputs, loaded
}

func wantUnreadable(t *testing.T, result *pipeline.Result, path, cause string) {
	t.Helper()
	if !result.Degraded || !slices.ContainsFunc(result.Report.Inputs, func(in model.Input) bool {
		return in.Path == path && in.Status == model.Unreadable && strings.Contains(in.Reason, cause)
	}) {
		t.Errorf("want a degraded run with %s unreadable for %q, got degraded %v and %+v", path, cause, result.Degraded, result.Report.Inputs)
	}
}

func TestLocalSources(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for i, name := range []string{"ws/own.json", "audit/a.json", "audit/2026/b.json", "audit/2026/c.log", "audit/.partial.json", "other [1]/d.json"} {
		putFile(t, filepath.Join(root, name), shopCall(end.Add(-time.Duration(i+1)*time.Hour), "/orders/1", ""))
	}
	putFile(t, filepath.Join(root, "ws/reports/old/copy.json"), shopCall(end, "/orders/1", ""))
	must(t, os.Mkdir(filepath.Join(root, "empty"), 0o700))
	for sources, want := range map[string]string{
		"../audit":                             "../audit/2026/b.json ../audit/2026/c.log ../audit/a.json",
		"../audit/a.json":                      "../audit/a.json",
		"'../audit/**/*.json'":                 "../audit/2026/b.json ../audit/a.json",
		"'../audit/*.json'":                    "../audit/a.json",
		"'../au*/20*/'":                        "../audit/2026/b.json ../audit/2026/c.log",
		"'../{audit/2026,none}/*.log'":         "../audit/2026/c.log",
		"'../other [1]'":                       "../other [1]/d.json",
		"[../audit/2026, '../audit/**/*.log']": "../audit/2026/b.json ../audit/2026/c.log",
		root + "/audit/a.json":                 root + "/audit/a.json",
		root + "/ws":                           "",
		"..":                                   "../audit/2026/b.json ../audit/2026/c.log ../audit/a.json ../other [1]/d.json",
	} {
		putFile(t, filepath.Join(root, "ws/scopedrift.yaml"), "sources: "+sources)
		var got []string
		result := night(t, filepath.Join(root, "ws"), end)
		for _, in := range result.Report.Inputs {
			got = append(got, in.Path)
		}
		if listed := strings.Join(got, " "); listed != strings.TrimSpace(want+" own.json scopedrift.yaml") || result.Degraded {
			t.Errorf("%s: read %s (degraded %v), want %s", sources, listed, result.Degraded, want)
		}
	}
	for source, cause := range map[string]string{
		"../missing": "no such file", "../empty": "no file is there", "../audit/*.gz": "no file is there", "../audit/[a": "valid glob",
	} {
		putFile(t, filepath.Join(root, "ws/scopedrift.yaml"), "sources: ['"+source+"']")
		wantUnreadable(t, night(t, filepath.Join(root, "ws"), end), source, cause)
	}
}

func TestALogCannotClaimAWeight(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	putFile(t, filepath.Join(dir, "log.json"), shopCall(end.Add(-day), "/admin", `,"weight":500,"Weight":500,"until":"2026-11-30T23:00:00Z"`))
	putFile(t, filepath.Join(dir, "register.yaml"), shopRegister)
	findings := night(t, dir, end).Report.Findings
	if i := slices.IndexFunc(findings, func(f *model.Finding) bool { return f.Call == "POST /admin" }); i < 0 || findings[i].Count != 1 {
		t.Errorf("want one call outside the register, got %+v", findings)
	}
}
