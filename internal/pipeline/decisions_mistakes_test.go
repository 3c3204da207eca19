package pipeline_test

import (
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
)

// wantWarnings checks that the last run gave one warning for each text.
func (d *desk) wantWarnings(texts ...string) {
	d.t.Helper()
	ok := len(d.warnings) == len(texts)
	for _, text := range texts {
		ok = ok && strings.Contains(strings.Join(d.warnings, "\n"), text)
	}
	if !ok {
		d.t.Errorf("as of %s, the warnings are %q, want %q", model.Date(d.report.Run.AsOf), d.warnings, texts)
	}
}

func TestALaterDecisionEndsTheWarningAboutAMistake(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	old := d.run(0)
	d.decide(old, reachRule, cellsOf{"Decision": "acept"})
	d.decide(old, forbiddenRule, cellsOf{"Decision": "fxed"})
	later := d.run(1)
	d.wantWarnings("acept", "fxed")
	d.decide(later, reachRule, accepted())
	d.run(2)
	d.wantWarnings("fxed")
	latest := d.run(3)
	d.wantWarnings("fxed")
	d.decide(latest, forbiddenRule, cellsOf{"Decision": "to fix"})
	d.run(4)
	d.wantWarnings()

	// A mistake made after the decision is news, in a newer workbook or an older one.
	d.decide(latest, reachRule, cellsOf{"Decision": "to fx"})
	d.edit(later, later, resave)
	d.decide(old, forbiddenRule, cellsOf{"Decision": "need inf"})
	d.decide(old, reachRule, cellsOf{"Decision": ""})
	d.run(5)
	d.wantWarnings("to fx", "need inf")
}

func TestAReasonWithNoDecisionIsNamed(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	d.decide(book, reachRule, cellsOf{"Reason": "needed for the migration"})
	d.decide(book, forbiddenRule, cellsOf{"Ticket": "SEC-1"})
	later := d.run(1)
	d.wantWarnings("row 3: Reason is filled in, but Decision is not")
	d.want(reachRule, model.Open, "")
	d.decide(later, reachRule, accepted())
	d.run(2)
	d.wantWarnings()
	d.want(reachRule, model.Waived, "")
}
