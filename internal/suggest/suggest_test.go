package suggest_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/internal/suggest"
)

var end = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string) *model.Report {
	t.Helper()
	result, err := pipeline.Run(t.Context(), pipeline.Options{Dir: dir, AsOf: end, NoReports: true})
	must(t, err)
	if result.Degraded {
		t.Fatalf("degraded: %+v", slices.DeleteFunc(result.Report.Inputs, func(in model.Input) bool { return in.Status == model.Read }))
	}
	return result.Report
}

// oddCalls are neutral and GitHub calls with paths, methods and outcomes of every sort.
func oddCalls(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var log strings.Builder
	for range 400 {
		provider, path := pick("shop", "github"), pick("", "/repos/Acme/a", "/repos/acme/b", "/repositories/77", "/orgs/acme")
		for range 1 + random.IntN(3) {
			path += "/" + pick("pulls", "contents", "issues", "git/refs", "7", "1042", "merge", "a%2Fb", "*", "{x}", "it's: #1", "café", "slug"+pick(strings.Split("abcdefghijkl", "")...))
		}
		call := fmt.Sprintf(`"method":%q,"path":%q`, pick("GET", "GET", "HEAD", "POST", "PUT", "DELETE"), path)
		if random.IntN(10) == 0 {
			call = fmt.Sprintf(`"action":%q,"resource":%q`, pick("git.push", "queue.delete", "queue.read"), pick("acme/a", ""))
		}
		fmt.Fprintf(&log, `{"time":"2026-11-%02dT10:00:00Z","provider":%q,"credential":"odd-%d",%s,"status":%s}`+"\n",
			1+random.IntN(28), provider, random.IntN(4), call, pick("200", "200", "200", "403", "404", "500", "401"))
	}
	return log.String()
}

func TestDraftsPassCheckAndFitTheirHistory(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			dir, drafts := t.TempDir(), 0
			_, err := fixtures.Generate(dir, fixtures.Spec{Seed: seed, End: end, Events: 5000, Tokens: 8})
			must(t, err)
			registers := filepath.Join(dir, "registers")
			must(t, os.RemoveAll(registers))
			must(t, os.Mkdir(registers, 0o700))
			must(t, os.WriteFile(filepath.Join(dir, "odd.jsonl"), []byte(oddCalls(rand.New(rand.NewPCG(seed, 2)))), 0o600))
			run(t, dir)

			in, err := pipeline.Inspect(t.Context(), pipeline.Options{Dir: dir})
			must(t, err)
			access, err := in.Analyze(t.Context(), analyze.Everyone)
			must(t, err)
			must(t, in.Close())
			for i, c := range access.Credentials {
				draft, err := suggest.For(access, model.CredentialID(c.Ref), c.Ref.Provider)
				if err != nil {
					if !strings.Contains(err.Error(), "nothing to draft from") {
						t.Error(err)
					}
					continue
				}
				draft.Register.Task += fmt.Sprint(" ", i)
				text, err := draft.YAML()
				must(t, err)
				must(t, os.WriteFile(filepath.Join(registers, fmt.Sprint(i, ".yaml")), text, 0o600))
				drafts++
			}

			checked, err := pipeline.Check(t.Context(), []string{registers}, "", "test")
			must(t, err)
			// Mixed authority is a fact about what the agent did, which no draft can help.
			findings := slices.DeleteFunc(checked.Report.Findings, func(f *model.Finding) bool { return f.Rule == "mixed-authority" })
			for _, f := range run(t, dir).Findings {
				if slices.Contains([]string{"forbidden-call", "constraint-violation", "unregistered-call", "denied-call", "unused-call"}, f.Rule) {
					findings = append(findings, f)
				}
			}
			for _, f := range findings {
				t.Errorf("%s: %s", f.Rule, f.Summary)
			}
			if checked.Degraded || drafts < 80 {
				t.Errorf("%d drafts, degraded %t", drafts, checked.Degraded)
			}
		})
	}
}

func TestNamelessTokenIsNamedByItsID(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "log.jsonl"),
		[]byte(`{"time":"2026-11-20T10:00:00Z","provider":"shop","credential":"k","method":"GET","path":"/orders","status":200}`), 0o600))
	run(t, dir)
	in, err := pipeline.Inspect(t.Context(), pipeline.Options{Dir: dir})
	must(t, err)
	defer in.Close()
	access, err := in.Analyze(t.Context(), "k")
	must(t, err)
	draft, err := suggest.For(access, "k", "")
	if must(t, err); !slices.Equal(draft.Register.Credentials, []string{"k"}) {
		t.Errorf("it binds %q", draft.Register.Credentials)
	}
}
