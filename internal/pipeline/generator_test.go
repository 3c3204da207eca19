package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/rules"
)

var end = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

// runAt runs a workspace without writing reports.
func runAt(t testing.TB, dir string, asOf time.Time) *pipeline.Result {
	t.Helper()
	result, err := pipeline.Run(t.Context(), pipeline.Options{Dir: dir, AsOf: asOf, NoReports: true})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generated runs a generated workspace before and after its registers' edits, and checks the answer.
func generated(t *testing.T, spec fixtures.Spec) *model.Report {
	t.Helper()
	ws, err := fixtures.Generate(t.TempDir(), spec)
	must(t, err)
	must(t, ws.Rewind())
	runAt(t, ws.Dir, ws.End.Add(-time.Hour))
	must(t, ws.Restore())
	result := runAt(t, ws.Dir, ws.End)
	for _, fault := range ws.Check(result.Report.Findings, result.Report.Coverage) {
		t.Error(fault)
	}
	for _, in := range result.Report.Inputs {
		if in.Status != model.Read || len(in.Problems) > 0 || in.Records != in.Loaded+in.Duplicate+in.Ignored {
			t.Errorf("not read cleanly: %+v", in)
		}
	}
	for _, f := range result.Report.Findings {
		if f.Summary == "" || f.Fix == "" || len(f.Evidence) == 0 || slices.ContainsFunc(f.Evidence, func(e model.Evidence) bool { return e.File == "" }) {
			t.Errorf("%s cannot be checked or acted on: %+v", f.Rule, f)
		}
	}
	return result.Report
}

func TestEveryPlantedFaultIsFoundAndNothingElse(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			// The end moves through the day and the week with the seed.
			at := end.Add(time.Duration(seed) * 7 * time.Hour)
			generated(t, fixtures.Spec{Seed: seed, End: at, Events: 6000, Files: 1 + int(seed)*3, Tokens: 12, Registers: 8})
		})
	}
}

func TestEveryRuleHasCasesOfEachKind(t *testing.T) {
	for _, rule := range rules.Reference() {
		for _, kind := range []fixtures.Kind{fixtures.Fires, fixtures.NearlyFires, fixtures.Undecidable} {
			// What a rule about documents cannot decide is a broken one: see TestBrokenRegisterResolvesNothing.
			if kind == fixtures.Undecidable && rule.Basis == model.OnDocuments {
				continue
			}
			if !slices.ContainsFunc(fixtures.Cases(), func(c fixtures.Case) bool { return c.Rule == rule.ID && c.Kind == kind }) {
				t.Errorf("%s has no case that %s", rule.ID, kind)
			}
		}
	}
}

func TestDemoShowsEachFamily(t *testing.T) {
	t.Parallel()
	findings := generated(t, fixtures.Demo(end)).Findings
	for _, category := range model.Categories {
		if !slices.ContainsFunc(findings, func(f *model.Finding) bool { return f.Category == category && f.Status.Active() }) {
			t.Errorf("the demo has no finding under %s", category)
		}
	}
}
