package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
)

func TestNewOpenResolvedReopened(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("t-2026-11-30.csv", shopTokens("orders:write"))
	first := w.on(0)
	w.expect(first, "undeclared-permission new")
	w.expect(w.on(0), "undeclared-permission open")
	w.put("t-2026-12-02.csv", shopTokens("orders:read"))
	w.expect(w.on(1), "undeclared-permission resolved")
	w.expect(w.on(2))
	w.put("t-2026-12-04.csv", shopTokens("orders:write"))
	again := w.on(3)
	w.expect(again, "undeclared-permission reopened")
	if a, b := first.Report.Findings[0], again.Report.Findings[0]; a.ID != b.ID || !strings.Contains(b.Summary, "since 2026-12-04") {
		t.Errorf("first %+v\nthen %+v", a, b)
	}

	// Looking back shows that day's state, names what it left out, and changes nothing later.
	back := w.on(2)
	if w.expect(back); !slices.ContainsFunc(back.Report.Coverage, func(g model.Gap) bool { return slices.Contains(g.Subjects, "t-2026-12-04.csv") }) {
		t.Errorf("coverage: %+v", back.Report.Coverage)
	}
	w.expect(w.on(4), "undeclared-permission open")
}

func TestEventsAgeOutButCriticalFindingsWait(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("log.jsonl", orderCall(-1, "GET /customers"), orderCall(-1, "DELETE /orders/7"))
	w.expect(w.on(0), "forbidden-call new", "unregistered-call new")
	w.remove("log.jsonl")
	w.expect(w.on(89), "forbidden-call open", "unregistered-call open")
	late := w.on(91)
	if w.expect(late, "forbidden-call open", "unregistered-call resolved"); !strings.Contains(ruled(late, "unregistered-call").Note, "Aged out") {
		t.Errorf("got %+v", ruled(late, "unregistered-call"))
	}
}

func TestShortOldOrGappedLogsProveNothing(t *testing.T) {
	var gapped string
	for day := -85; day < 0; day += 3 {
		gapped += shopDays(day, day+1)
	}
	for name, c := range map[string]struct{ log, reason string }{
		"short": {shopDays(-29, 0), "only 29 days"}, "old": {shopDays(-80, -70) + shopDays(-69, -20) + shopDays(-19, -9), "ends on"}, "gapped": {gapped, "only 29 days"},
		"none": {"", "there is no log"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFolder(t)
			w.put("t-2026-11-30.csv", shopTokens("orders:read refunds:write"))
			w.put("log.jsonl", c.log)
			result := w.on(0)
			if w.expect(result); !slices.ContainsFunc(result.Report.Coverage, func(g model.Gap) bool {
				return g.Rule == "unused-permission" && strings.Contains(g.Reason, c.reason) && strings.Contains(g.Reason, "export every call")
			}) {
				t.Errorf("coverage: %+v", result.Report.Coverage)
			}
		})
	}
}

func TestLogsThatStopResolveNothing(t *testing.T) {
	w := newFolder(t)
	w.put("t-2026-11-30.csv", shopTokens("orders:read refunds:write"))
	w.put("log.jsonl", shopDays(-30, 0))
	w.expect(w.on(0), "unused-permission new")
	w.expect(w.on(20), "unused-permission open", "source-silent new")
	w.put("t-2026-12-22.csv", shopTokens("orders:read"))
	w.expect(w.on(21), "unused-permission resolved", "source-silent open")
}

func TestPartialSnapshotResolvesNothing(t *testing.T) {
	w := newFolder(t)
	sheet := func(ids ...int) string {
		text := "provider,id,last_used_at,created_at\n"
		for _, id := range ids {
			text += fmt.Sprintf("shop,%d,%s,2026-01-01\n", id, map[bool]string{true: "2026-02-01", false: "2026-11-29"}[id == 1])
		}
		return text
	}
	w.put("2026-11-30/t.csv", sheet(1, 2, 3, 4, 5))
	w.expect(w.on(0), "stale-token new")
	w.put("2026-12-02/t.csv", sheet(2, 3))
	w.expect(w.on(1), "stale-token open")
	w.put("2026-12-03/t.csv", sheet(2, 3, 4)+"shop,,\n")
	w.expect(w.on(2), "stale-token open")
	w.put("2026-12-04/page-1.csv", sheet(2, 3))
	w.put("2026-12-04/page-2.csv", sheet(4, 5))
	w.expect(w.on(3), "stale-token resolved")
}

func TestBrokenRegisterResolvesNothing(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", strings.Replace(orderRegister, ", purpose: list", "", 1))
	w.put("t-2026-11-30.csv", shopTokens("orders:read refunds:write"))
	w.put("log.jsonl", shopDays(-40, 0), orderCall(-1, "GET /customers"))
	w.expect(w.on(0), "undeclared-permission new", "unregistered-call new", "register-lint new")
	held := []string{"undeclared-permission open", "unregistered-call open", "register-lint open"}
	for _, broken := range []string{orderRegister + "ownr: x\n", "task: [\n", "calls:\n\t-"} {
		w.put("r.yaml", broken)
		result := w.on(0)
		if w.expect(result, held...); !result.Degraded {
			t.Errorf("%q should degrade the run", broken)
		}
	}
	// With no register the permission is merely unused, and that is new. What the register found stays.
	w.remove("r.yaml")
	w.expect(w.on(0), append(held, "register-widened new", "unused-permission new")...)
}

func TestEditNamesWhatItResolved(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", orderRegister)
	w.put("log.jsonl", orderCall(-1, "GET /customers"))
	id := w.on(0).Report.Findings[0].ID
	w.put("r.yaml", strings.Replace(orderRegister, "calls:\n", "calls:\n  - {method: GET, path: /customers, purpose: list}\n", 1))
	w.expect(w.on(1), "unregistered-call resolved", "register-widened new")
	w.remove("r.yaml")
	w.put("moved/elsewhere.yaml", strings.Replace(orderRegister, "calls:\n", "calls:\n  - {method: GET, path: /customers, purpose: reworded}\n", 1))
	later := w.on(60)
	if w.expect(later, "register-widened open"); !strings.Contains(later.Report.Findings[0].Summary, id) || later.Report.Findings[0].Count != 1 {
		t.Errorf("got %+v", later.Report.Findings[0])
	}
	w.expect(w.on(92), "register-widened resolved")
}

func TestHistoryFollowsAHashToItsID(t *testing.T) {
	w := newFolder(t)
	event := func(day int, fields string) string {
		return fmt.Sprintf(`{"@timestamp":%d,"org":"acme","repo":"acme/a",%s}`+"\n", end.AddDate(0, 0, day).UnixMilli(), fields)
	}
	const hash = `"K7gNU3sdo+OL0wNhqoVWhr3g6s1xYv72ol/pe/Unols="`
	w.put("a.json", event(-5, `"action":"org_credential_authorization.revoke","managed_hashed_token":`+hash), event(-2, `"action":"git.clone","hashed_token":`+hash))
	before := w.on(0)
	w.expect(before, "use-after-revocation new")
	w.put("late.json", event(-9, `"action":"repo.access","token_id":4711,"hashed_token":`+hash))
	after := w.on(0)
	if w.expect(after, "use-after-revocation open"); after.Report.Findings[0].Credential != "4711" || after.Report.Findings[0].ID == before.Report.Findings[0].ID {
		t.Errorf("got %+v", after.Report.Findings[0])
	}
	w.expect(w.on(1), "use-after-revocation open")
}

func TestAmbiguousNameIsAnError(t *testing.T) {
	w := newFolder(t)
	w.put("t-2026-11-30.csv", "provider,id,name,owner,type,permissions\nshop,1,k,dev-1,service,orders:write\nshop,2,k,dev-2,service,orders:read\n")
	w.put("r.yaml", orderRegister)
	result := w.on(0)
	if w.expect(result); !result.Degraded || accountOf(result, "r.yaml") != "unreadable: 1 = 0 + 0 + 0 + 1" || !strings.HasPrefix(result.Report.Inputs[0].Problems[0], `r.yaml:2: credentials: "k" is ambiguous`) {
		t.Errorf("got %+v", result.Report.Inputs)
	}
	w.put("r.yaml", strings.Replace(orderRegister, "[k]", "[dev-1/k]", 1))
	w.expect(w.on(0), "undeclared-permission new")
}
