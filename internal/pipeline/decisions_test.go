package pipeline_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

const (
	reachRule     = "excess-reach"
	forbiddenRule = "forbidden-call"
)

func TestWaiverLastsNinetyDaysFromItsFirstImport(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	first := d.run(0)
	d.decide(first, reachRule, cellsOf{"Decision": " Accept", "Reason": "=1+1\ntask: x", "Reviewer": "pay-bot@shop.example"})
	second := d.run(1)
	d.want(reachRule, model.Waived, "own owner")

	// None of these is a new decision.
	d.edit(first, first, d.fill(d.finding(reachRule).ID, cellsOf{"Ticket": "SEC-1"}))
	d.edit(first, d.path("inbox/copy.xlsx"), resave)
	d.edit(second, second, resave)
	d.run(50)
	must(t, os.RemoveAll(d.path(pipeline.StateDir)))
	d.run(91)
	d.want(reachRule, model.Waived, "through 2027-03-02")
	if got := d.finding(reachRule).Decision; got.Ticket != "SEC-1" || !model.SameText(got.Reason, "=1+1 task: x") || !got.ByOwner {
		t.Errorf("the decision is %+v", got)
	}
	if d.degraded || d.warnings != nil {
		t.Errorf("the review's own files gave warnings: %q", d.warnings)
	}

	last := d.run(92)
	d.want(reachRule, model.Reopened, "expired")
	d.wantStanding(d.finding(reachRule).ID, model.HasExpired)
	d.decide(last, reachRule, cellsOf{"Decision": "accept", "Reason": "=1+1\ntask: x", "Reviewer": "pay-bot@shop.example"})
	d.run(93)
	d.want(reachRule, model.Waived, "through 2027-06-02")
}

func TestWaiverEndsWhenItsFindingGetsWorse(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.inventory(-1, "ledger vault safe")
	book := d.run(0)
	d.decide(book, reachRule, accepted())
	d.decide(book, forbiddenRule, cellsOf{"Decision": "false-positive", "Reason": "a drill", "Until": dayOf(30)})
	d.inventory(1, "ledger vault")
	d.run(2)
	d.want(reachRule, model.Waived, "")
	d.want(forbiddenRule, model.Waived, "through 2026-12-31")

	d.inventory(3, "ledger vault payroll")
	d.forbidden(3)
	d.run(4)
	d.want(reachRule, model.Reopened, "did not cover payroll")
	d.want(forbiddenRule, model.Reopened, "new events")
	d.edit(book, book, resave)
	d.run(5)
	d.want(reachRule, model.Open, "")
}

func TestDecisionCoversOnlyWhatItsReviewerSaw(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	old := d.run(0)
	d.forbidden(1)
	d.run(2)
	d.decide(old, forbiddenRule, accepted())
	d.run(3)
	d.want(forbiddenRule, model.Open, "new events")
}

func TestFixedResolvesEventsUntilTheyHappenAgain(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.decide(d.run(0), forbiddenRule, cellsOf{"Decision": "fixed"})
	d.run(1)
	d.want(forbiddenRule, model.Resolved, "")
	d.run(2)
	d.want(forbiddenRule, "", "")
	d.forbidden(3)
	d.run(4)
	d.want(forbiddenRule, model.Reopened, "happened again")
	d.run(200)
	d.want(forbiddenRule, model.Open, "waits for a decision")
	d.decide(d.report.Run.Workbook, forbiddenRule, cellsOf{"Decision": "fixed"})
	d.run(201)
	d.want(forbiddenRule, model.Resolved, "")
}

func TestTheNextSnapshotHasTheLastWordOnGrants(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	ids := []string{d.finding(reachRule).ID, d.credential("payer").ID, d.credential("spare").ID}
	for i, decision := range []string{"fixed", "reduce", "revoke"} {
		d.edit(book, book, d.fill(ids[i], cellsOf{"Decision": decision}))
	}
	wantAll := func(day int, status model.Status, standing model.Standing) {
		t.Helper()
		d.run(day)
		d.want(reachRule, status, "")
		for _, id := range ids {
			d.wantStanding(id, standing)
		}
	}
	wantAll(1, model.Open, model.Unconfirmed)
	d.inventory(2, "ledger vault", "t2,spare,dev-7,invoices:write,ledger,")
	wantAll(3, model.Open, model.NotMade)
	d.inventory(4, "ledger", "t3,other,dev-7,invoices:read,ledger,2027-01-01")
	wantAll(5, model.Resolved, model.ChangeMade)
}

func TestALaterEditWinsAndAConflictWaivesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	first := d.run(0)
	id := d.finding(reachRule).ID
	d.edit(first, d.path("a.xlsx"), d.fill(id, accepted()))
	d.edit(first, d.path("b.xlsx"), d.fill(id, cellsOf{"Decision": "to fix"}))
	d.run(1)
	second := d.run(2)
	d.want(reachRule, model.Open, "conflict")
	d.wantStanding(id, model.InConflict, model.InConflict)

	d.decide(second, reachRule, accepted())
	filled := d.run(3)
	d.want(reachRule, model.Waived, "")
	d.decide(d.run(4), reachRule, cellsOf{"Decision": "need info"})
	d.run(5)
	d.want(reachRule, model.Reopened, "")

	// Older workbooks, saved again or blanked, bring nothing back: not even to a new store.
	for _, book := range []string{second, filled, d.path("a.xlsx")} {
		d.edit(book, book, resave)
	}
	d.edit(filled, d.path("c.xlsx"), d.fill(id, cellsOf{"Decision": "", "Reason": ""}))
	d.run(6)
	d.want(reachRule, model.Open, "")
	must(t, os.RemoveAll(d.path(pipeline.StateDir)))
	d.run(7)
	if got := d.finding(reachRule); got.Decision.Decision != model.NeedInfo {
		t.Errorf("the decision is %+v", got.Decision)
	}

	// A reviewer may change their mind, and change it back, in one file.
	for day, step := range []struct {
		decision string
		status   model.Status
	}{{"false positive", model.Waived}, {"to fix", model.Reopened}, {"false positive", model.Waived}} {
		d.decide(second, reachRule, cellsOf{"Decision": step.decision})
		d.run(8 + day)
		d.want(reachRule, step.status, "")
	}
}

func TestAnUneditedCopyDoesNotUndoAnAmendment(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.decide(d.run(0), reachRule, accepted())
	filled := d.run(1)
	d.edit(filled, d.path("shorter.xlsx"), d.fill(d.finding(reachRule).ID, cellsOf{"Until": "2026-12-10"}))
	d.run(2)
	d.edit(filled, filled, resave)
	d.run(3)
	d.want(reachRule, model.Waived, "through 2026-12-10")
}

func TestRowsAreFoundWhereverTheyMove(t *testing.T) {
	t.Parallel()
	for name, rearrange := range map[string]func(*excelize.File) error{
		"a column added":    func(f *excelize.File) error { return f.InsertCols("Findings", "A", 2) },
		"a title above":     func(f *excelize.File) error { return f.InsertRows("Findings", 1, 2) },
		"the sheet renamed": func(f *excelize.File) error { return f.SetSheetName("Findings", "Q4") },
		"a chart sheet added": func(f *excelize.File) error {
			return f.AddChartSheet("Chart", &excelize.Chart{Type: excelize.Col, Series: []excelize.ChartSeries{{Values: "Findings!$Y$2:$Y$3"}}})
		},
		"a row repeated":         func(f *excelize.File) error { return f.DuplicateRow("Findings", 3) },
		"the hidden column gone": func(f *excelize.File) error { return f.RemoveCol("Findings", "AC") },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			book := d.run(0)
			d.decide(book, reachRule, accepted())
			d.edit(book, d.path("done.xlsx"), func(f *excelize.File) { must(t, rearrange(f)) })
			must(t, os.RemoveAll(d.path("reports")))
			filled := d.run(1)
			d.want(reachRule, model.Waived, "through 2027-03-02")
			d.edit(filled, filled, func(f *excelize.File) { must(t, rearrange(f)) })
			d.run(92)
			d.want(reachRule, model.Reopened, "expired")
		})
	}
}

func TestAMistakeIsNamedOnEveryRunUntilItIsMended(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	d.decide(book, forbiddenRule, cellsOf{"Decision": "acept"})
	d.decide(book, reachRule, cellsOf{"Decision": "accept"})
	d.edit(book, book, d.fill(d.credential("spare").ID, cellsOf{"Decision": "keep", "Until": "03/04/2027"}))
	d.edit(book, book, d.fill(d.credential("payer").ID, cellsOf{"Decision": "keep"}))
	for day := range 2 {
		latest := d.run(1 + day)
		for _, want := range []string{`review.xlsx: sheet Findings, row 2: unknown decision "acept"`, `sheet Findings, row 3: "accept" needs a reason`, "sheet Credentials, row 3: its date"} {
			if !strings.Contains(strings.Join(d.warnings, "\n"), want) || !strings.Contains(d.textOf(latest, "Coverage"), want) {
				t.Errorf("no %q in the workbook and in %q", want, d.warnings)
			}
		}
	}
	d.want(reachRule, model.Open, "")
	if !d.credential("payer").Decision.Made() {
		t.Error("a good row was lost with the bad ones")
	}
	d.decide(book, reachRule, accepted())
	d.write("reports/torn.xlsx", "PK\x03\x04 and no more")
	d.run(3)
	d.want(reachRule, model.Waived, "")
	if !d.degraded || !strings.Contains(d.warnings[len(d.warnings)-1], "reports/torn.xlsx: not a readable") {
		t.Errorf("a damaged workbook gave %q", d.warnings)
	}
}

func TestDecisionsOutliveTheStoreTheReportsAndAFailedWrite(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	d.decide(book, reachRule, cellsOf{"Decision": "accept", "Reason": "'quoted', with ghp_" + strings.Repeat("aB3", 12)})
	d.write(".blocked", "")
	d.options.Out = d.path(".blocked")
	if err := d.try(1); err == nil {
		t.Fatal("a run that could not write its reports succeeded")
	}
	d.options.Out = ""
	must(t, os.RemoveAll(d.path("reports")))
	d.run(2)
	if d.want(reachRule, model.Waived, "through 2027-03-02"); len(d.report.History) != 2 {
		t.Errorf("history holds %d runs, want 2", len(d.report.History))
	}

	must(t, os.Remove(d.path(history.JournalFile)))
	d.run(3)
	must(t, os.RemoveAll(d.path("reports")))
	must(t, os.RemoveAll(d.path(pipeline.StateDir)))
	d.run(0)
	d.want(reachRule, model.Waived, "")
	if reason := d.finding(reachRule).Decision.Reason; !strings.HasPrefix(reason, "'quoted', with") || strings.Contains(reason, "aB3aB3") {
		t.Errorf("the reason came back as %q", reason)
	}

	text, err := os.ReadFile(d.path(history.JournalFile))
	must(t, err)
	d.write(history.JournalFile, string(text)+"<<<<<<< HEAD\n")
	if err := d.try(4); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("a damaged file of decisions gave %v", err)
	}
}

func TestWaiversInTheConfiguration(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.run(0)
	d.write("scopedrift.yaml", `waivers:
  - {rule: excess-reach, credential: pay*, reason: planned, until: 2026-12-20}
  - {id: `+d.finding(forbiddenRule).ID+`, reason: a drill, until: 2026-12-03}
  - {rule: stale-token, credential: nobody, reason: gone, until: 2027-01-01}
`)
	d.run(1)
	d.want(reachRule, model.Waived, "scopedrift.yaml")
	d.want(forbiddenRule, model.Waived, "")
	d.wantStanding("", model.Unmatched)
	d.inventory(2, "ledger vault payroll", "t2,spare,dev-7,invoices:write,ledger,")
	d.run(3)
	d.want(reachRule, model.Reopened, "payroll")
	d.want(forbiddenRule, model.Reopened, "expired")
}

func TestWaivedRegisterEditReopensOnALaterOne(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.run(0)
	widen := func(path string) {
		text, err := os.ReadFile(d.path("registers/pay.yaml"))
		must(t, err)
		d.write("registers/pay.yaml", strings.Replace(string(text), "calls:\n", "calls:\n  - {method: GET, path: "+path+", permission: \"invoices:read\", purpose: more}\n", 1))
	}
	widen("/a")
	d.decide(d.run(1), model.RegisterWidened, accepted())
	d.run(2)
	d.want(model.RegisterWidened, model.Waived, "")
	widen("/b")
	d.run(3)
	d.want(model.RegisterWidened, model.Reopened, "another edit")
}

func TestChangesAreListedFromTheLastSignOff(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	d.edit(book, book, d.fill(model.PreparerRole, cellsOf{"Name": "dev-7"}))
	if d.run(0); len(d.report.Review.Changes) != len(d.report.Findings) {
		t.Errorf("before any sign-off the changes are %+v", d.report.Review.Changes)
	}
	d.edit(book, book, d.fill(model.ReviewerRole, cellsOf{"Name": "lead-1", "Date": dayOf(1), "Comment": "done"}))
	d.inventory(1, "ledger", "t2,spare,dev-7,invoices:write,ledger,")
	d.run(2)
	latest := d.run(3)
	review := d.report.Review
	if len(review.Changes) != 1 || review.Changes[0].Status != model.Resolved || review.Changes[0].Finding.Rule != reachRule {
		t.Errorf("the changes are %+v", review.Changes)
	}
	i := slices.IndexFunc(review.SignOffs, func(s model.SignOff) bool { return s.Name == "lead-1" && s.Date.Equal(dayOf(1)) && s.AsOf.Equal(end) })
	if len(review.SignOffs) != 2 || i < 0 || !strings.Contains(d.textOf(latest, "Sign-off"), review.SignOffs[i].SHA256) {
		t.Errorf("the sign-offs are %+v", review.SignOffs)
	}
	d.edit(latest, latest, resave)
	if d.run(4); len(d.report.Review.SignOffs) != 2 || d.warnings != nil {
		t.Errorf("the sheet's own tables were read as signatures: %+v %q", d.report.Review.SignOffs, d.warnings)
	}
}

func TestDecisionsFollowAHashThatIsTiedToAnID(t *testing.T) {
	t.Parallel()
	for _, newStore := range []bool{false, true} {
		d := &desk{t: t, dir: t.TempDir()}
		event := func(day int, members string) {
			d.write(fmt.Sprintf("logs/%d.json", day), fmt.Sprintf(`{"@timestamp":%d,"_document_id":"e%d","org":"acme","actor":"dev-7","action":"api.request",`+
				`"programmatic_access_type":"Fine-grained personal access token","hashed_token":"%s=",%s}`+"\n", dayOf(day).UnixMilli(), day, strings.Repeat("A", 43), members))
		}
		d.write("registers/read.yaml", "task: read\nprovider: github\ncredentials: [\""+strings.Repeat("A", 43)+"=\"]\n"+
			"calls: [{method: GET, path: /repos/acme/web, purpose: read it, permission: \"metadata:read\"}]\nforbidden_calls: [DELETE /repos/acme/web]\n")
		event(-2, `"request_method":"DELETE","url_path":"/repos/acme/web","status_code":204`)
		book := d.run(0)
		oldFinding, oldCredential := d.finding(forbiddenRule).ID, d.report.Credentials[0].ID
		if oldFinding == "" {
			t.Fatalf("no forbidden call among %+v", d.report.Findings)
		}
		event(1, `"token_id":4711,"request_method":"GET","url_path":"/repos/acme/web","status_code":200`)
		d.run(2)
		if d.finding(forbiddenRule).ID == oldFinding || d.report.Credentials[0].ID == oldCredential {
			t.Fatal("the ids did not change")
		}
		d.edit(book, book, d.fill(oldFinding, accepted()))
		d.edit(book, book, d.fill(oldCredential, cellsOf{"Decision": "revoke"}))
		if newStore {
			must(t, os.RemoveAll(d.path(pipeline.StateDir)))
		}
		d.run(3)
		d.want(forbiddenRule, model.Waived, "")
		d.wantStanding(d.report.Credentials[0].ID, model.Unconfirmed)
	}
}
