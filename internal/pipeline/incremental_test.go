package pipeline_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/gzip"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// takeLines removes a workspace's logs of one record a line, and returns their lines by format.
func takeLines(t *testing.T, dir string, inputs []model.Input) map[string][]string {
	lines := map[string][]string{}
	for _, in := range inputs {
		if in.Format != "github-audit" && in.Format != "neutral-events" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, in.Path))
		must(t, err)
		if zip, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = io.ReadAll(zip)
			must(t, err)
		}
		lines[in.Format] = slices.AppendSeq(lines[in.Format], strings.Lines(string(data)))
		must(t, os.Remove(filepath.Join(dir, in.Path)))
	}
	return lines
}

func TestSplittingShufflingRepeatingAndRenamingChangeNoFinding(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newFolder(t), rand.New(rand.NewPCG(seed, 1))
			_, err := fixtures.Generate(w.dir, fixtures.Spec{Seed: seed, End: end, Events: 5000, Files: 3, Tokens: 8, Registers: 4})
			must(t, err)
			whole := w.on(0).Report
			logs := takeLines(t, w.dir, whole.Inputs)
			w.remove(pipeline.StateDir)

			var files []string
			for _, format := range []string{"github-audit", "neutral-events"} {
				lines := logs[format]
				for range len(lines) / 5 {
					lines = append(lines, lines[random.IntN(len(lines))])
				}
				random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
				for part := range slices.Chunk(lines, 1+len(lines)/(1+random.IntN(8))) {
					layouts := []string{strings.Join(part, ""), compress(strings.Join(part, "")), "[" + strings.Join(part, ",") + "]"}
					files = append(files, layouts[random.IntN(len(layouts))])
				}
			}
			random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
			for i, text := range files {
				name := fmt.Sprintf("in/%x", random.Uint32())
				if w.put(name, text); seed > 0 && i%4 == 3 {
					w.on(0)
					must(t, os.Rename(filepath.Join(w.dir, name), filepath.Join(w.dir, name+".1")))
				}
			}
			// A finding that an incomplete log gave can stay open with a note: it is critical, or its check now lacks data.
			pieces := slices.DeleteFunc(w.on(0).Report.Findings, func(f *model.Finding) bool {
				return f.Status == model.Resolved || f.Note != ""
			})
			if diff := cmp.Diff(whole.Findings, pieces, cmpopts.IgnoreFields(model.Finding{}, "Status"), cmpopts.IgnoreFields(model.Evidence{}, "File", "Record")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDamageCostsOnlyItself(t *testing.T) {
	w := newFolder(t)
	var padding strings.Builder
	for i := range 3000 {
		padding.WriteString(orderCall(-2, "GET /orders", fmt.Sprintf(`,"id":"%x"`, rand.New(rand.NewPCG(uint64(i), 0)).Uint64())))
	}
	cut := compress(orderCall(-3, "DELETE /orders/1") + padding.String())
	w.put("cut.gz", cut[:len(cut)/2])
	w.put("bad.jsonl", orderCall(-1, "GET /orders"), "{\"time\":\n", orderCall(-1, "GET /customers"))
	w.put("r.yaml", "task: other\ncalls:\n  - metod: GET\n---\n", orderRegister)
	result := w.on(0)
	w.expect(result, "forbidden-call new", "unregistered-call new")
	var problems []string
	for _, in := range result.Report.Inputs {
		if problems = append(problems, in.Problems...); in.Status != model.PartlyRead || in.Rejected != 1 {
			t.Errorf("got %+v", in)
		}
	}
	if !result.Degraded || len(problems) != 3 || !strings.HasPrefix(problems[0], "bad.jsonl:2: ") || !strings.Contains(problems[1], "ends early") || !strings.HasPrefix(problems[2], "r.yaml:3: ") {
		t.Errorf("degraded %t: %q", result.Degraded, problems)
	}

	// Old rejections do not degrade later runs, and the whole file adds only its rest.
	w.put("r.yaml", orderRegister)
	w.put("cut.gz", cut)
	if result = w.on(0); result.Degraded || accountOf(result, "cut.gz") != "read: 3001 = 3001 + 0 + 0 + 0" || accountOf(result, "bad.jsonl") != "partly read: 3 = 2 + 0 + 0 + 1" {
		t.Errorf("degraded %t: %+v", result.Degraded, result.Report.Inputs)
	}
}

func TestFilesThatGrowRotateAndGetCompressed(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	// The records have no id, and are the same to the letter.
	call := orderCall(-1, "GET /customers")
	count := func(want int64, accounts ...string) {
		t.Helper()
		result := w.on(0)
		if got := ruled(result, "unregistered-call").Count; got != want {
			t.Fatalf("count = %d, want %d", got, want)
		}
		for pair := range slices.Chunk(accounts, 2) {
			if got := accountOf(result, pair[0]); got != pair[1] {
				t.Fatalf("%s is %s, want %s", pair[0], got, pair[1])
			}
		}
	}
	w.put("app.log", call, call, call[:40])
	count(2, "app.log", "partly read: 3 = 2 + 0 + 0 + 1")
	w.put("app.log", call, call, call)
	count(3, "app.log", "read: 3 = 3 + 0 + 0 + 0")
	w.put("app.log.1", call, call, call, call)
	w.put("app.log", orderCall(-5, "GET /customers"))
	count(5, "app.log.1", "read: 4 = 1 + 3 + 0 + 0", "app.log", "read: 1 = 1 + 0 + 0 + 0")
	w.remove("app.log.1")
	w.put("app.log.2.gz", compress(strings.Repeat(call, 4)))
	count(5, "app.log.2.gz", "read: 4 = 0 + 4 + 0 + 0")
	must(t, os.Rename(filepath.Join(w.dir, "app.log"), filepath.Join(w.dir, "renamed")))
	count(5, "renamed", "read: 1 = 1 + 0 + 0 + 0")
	if file := ruled(w.on(0), "unregistered-call").Evidence[0].File; file != "renamed" {
		t.Errorf("the evidence is in %s", file)
	}
}

func TestUnchangedFilesAreNotOpened(t *testing.T) {
	w := newFolder(t)
	w.put("log.jsonl", shopDays(-3, 0))
	w.put("t-2026-11-30.csv", shopTokens("orders:read"))
	w.put("README.md", "Exports.")
	w.on(0)
	_, err := pipeline.Run(t.Context(), pipeline.Options{Dir: w.dir, AsOf: end, NoReports: true, Observer: pipeline.Observer{
		Read: func(bytes int) { t.Errorf("read %d bytes", bytes) },
	}})
	must(t, err)
}

func TestNewlyNamedFieldIsBackfilled(t *testing.T) {
	w := newFolder(t)
	w.put("kept.jsonl", orderCall(-1, "GET /orders", `,"params":{"filter":{"region":"us"}}`))
	w.put("gone.jsonl", orderCall(-2, "GET /orders?filter.region=us"))
	w.put("r.yaml", orderRegister)
	w.expect(w.on(0))
	w.remove("gone.jsonl")
	w.remove("r.yaml")
	w.put("register-under-another-name", strings.Replace(orderRegister, "purpose: list", "purpose: list, constraint: filter.region is eu, enforced_by: gateway", 1))
	result := w.on(0)
	if w.expect(result, "constraint-violation new"); result.Report.Findings[0].Count != 1 || accountOf(result, "kept.jsonl") != "read: 1 = 1 + 0 + 0 + 0" ||
		!slices.ContainsFunc(result.Report.Coverage, func(g model.Gap) bool { return strings.Contains(g.Reason, "does not show filter.region") }) {
		t.Errorf("got %+v\n%+v", result.Report.Findings[0], result.Report.Coverage)
	}
}

func TestRetain(t *testing.T) {
	w := newFolder(t)
	w.put("scopedrift.yaml", "retain: 100d\nstale_after: 100d\n")
	w.put("r.yaml", orderRegister)
	w.put("log.jsonl", orderCall(-150, "GET /customers"), orderCall(-140, "GET /customers"), orderCall(-130, "GET /orders"),
		`{"time":"2020-01-01","provider":"shop","kind":"revoked","credential":"old"}`+"\n", strings.Replace(orderCall(-1, "GET /orders"), `"k"`, `"old"`, 1))
	result := w.on(0)
	if w.expect(result, "use-after-revocation new", "register-lint new"); accountOf(result, "log.jsonl") != "read: 5 = 2 + 0 + 3 + 0" {
		t.Errorf("got %s", accountOf(result, "log.jsonl"))
	}
	// Looking back reads the file again; the present prunes again, but remembers the last use.
	for range 2 {
		if got := ruled(w.on(-120), "unregistered-call").Count; got != 2 {
			t.Errorf("count = %d", got)
		}
		credentials := w.on(0).Report.Credentials
		if last := credentials[0].LastUsed.At; !last.Equal(end.AddDate(0, 0, -130).Add(12*time.Hour)) || credentials[0].Succeeded != 0 {
			t.Errorf("got %+v", credentials[0])
		}
	}
}

func TestStoreAndReportsArePrivate(t *testing.T) {
	w := newFolder(t)
	w.put("log.jsonl", shopDays(-3, 0))
	_, err := pipeline.Run(t.Context(), pipeline.Options{Dir: w.dir})
	must(t, err)
	must(t, filepath.Walk(w.dir, func(path string, info fs.FileInfo, err error) error {
		if path != w.dir && err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
}
