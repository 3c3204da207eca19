package pipeline_test

import (
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
)

// These tests change something other than the fault, and expect its finding to stand or the change to be reported.

func TestCriticalFindingOutlastsItsSuccessfulCall(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("log.jsonl", orderCall(-80, "DELETE /orders/7"), orderCall(-1, "DELETE /orders/8", `,"outcome":"denied"`))
	w.expect(w.on(0), "forbidden-call new")
	for _, day := range []int{20, 21, 100} {
		result := w.on(day)
		if w.expect(result, "forbidden-call open"); result.Report.Findings[0].Severity != model.Critical || result.Report.Findings[0].Evidence[0].Record != 1 {
			t.Errorf("on day %d: %+v", day, result.Report.Findings[0])
		}
	}
}

func TestRenamedTokenStaysBound(t *testing.T) {
	w := newFolder(t)
	sheet := func(name string) string {
		return "provider,id,name,owner,type,permissions\nshop,1," + name + ",dev-1,service,orders:write\n"
	}
	w.put("r.yaml", orderRegister)
	w.put("t-2026-11-30.csv", sheet("k"))
	w.expect(w.on(0), "undeclared-permission new")
	w.put("t-2026-12-01.csv", sheet("harmless"))
	w.expect(w.on(1), "undeclared-permission open")
	w.put("t-2026-12-02.csv", sheet("harmless"), "shop,2,k,dev-1,service,orders:read\n")
	w.expect(w.on(2), "undeclared-permission open")
}

func TestRaisingAnUnusedPermissionResolvesNothing(t *testing.T) {
	w := newFolder(t)
	w.put("t-2026-11-30.csv", shopTokens("orders:read refunds:write"))
	w.put("log.jsonl", shopDays(-40, 2))
	w.expect(w.on(0), "unused-permission new")
	w.put("t-2026-12-02.csv", shopTokens("orders:read refunds:admin"))
	w.expect(w.on(2), "unused-permission open", "permission-growth new")
}

func TestNamingAnotherProviderIsAWidening(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"added":      {"", "provider: other\n", "moves to the provider other"},
		"changed":    {"provider: shop\n", "provider: other\n", "moves to the provider other"},
		"made plain": {"", "provider: shop\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFolder(t)
			w.put("t-2026-11-30.csv", shopTokens("orders:write"))
			w.put("r.yaml", orderRegister, c.before)
			id := w.on(0).Report.Findings[0].ID
			w.put("r.yaml", orderRegister, c.after)
			if result := w.on(1); c.want == "" {
				w.expect(result, "undeclared-permission open")
			} else if summary := ruled(result, "register-widened").Summary; !strings.Contains(summary, c.want) || !strings.Contains(summary, id) {
				t.Error(summary)
			}
		})
	}
}

const widerCalls = "calls:\n  - {method: GET, path: /customers, purpose: list}\n"

func TestRestoredRegisterIsHeldAgainstItsLastVersion(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("log.jsonl", orderCall(-1, "GET /customers"))
	id := w.on(0).Report.Findings[0].ID
	w.remove("r.yaml")
	w.on(1)
	w.put("r.yaml", strings.Replace(orderRegister, "calls:\n", widerCalls, 1))
	if summary := ruled(w.on(2), "register-widened").Summary; !strings.Contains(summary, "allows the new call GET /customers") || !strings.Contains(summary, id) {
		t.Error(summary)
	}
}

func TestSecondRegisterNamesWhatItResolved(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("t-2026-11-30.csv", "provider,id,name,type\nshop,k,lister,service\n")
	w.put("log.jsonl", orderCall(-1, "GET /customers"))
	id := w.on(0).Report.Findings[0].ID
	w.put("second.yaml", "task: list customers\ncredentials: [lister]\n", widerCalls)
	if summary := ruled(w.on(1), "register-widened").Summary; !strings.Contains(summary, "is new") || !strings.Contains(summary, id) {
		t.Error(summary)
	}
}

func TestLateEventsReopenAFixedFinding(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.decide(d.run(0), "forbidden-call", cellsOf{"Decision": "fixed"})
	d.run(1)
	d.want("forbidden-call", model.Resolved, "")
	d.forbidden(-5)
	d.run(2)
	d.want("forbidden-call", model.Reopened, "More events")
}

func TestWaiverOfAWholeCredentialEndsWhenItGains(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	sheet := func(day int, permissions string) {
		d.write("idle/"+model.Date(dayOf(day))+".csv", "provider,id,permissions,created_at,last_used_at\nmill,m1,"+permissions+",2026-01-01,2026-02-01\n")
	}
	sheet(-1, "grain:read")
	d.decide(d.run(0), "stale-token", accepted())
	d.run(1)
	d.want("stale-token", model.Waived, "")
	sheet(2, "grain:admin")
	d.run(3)
	d.want("stale-token", model.Reopened, "did not cover grain:admin")
}
