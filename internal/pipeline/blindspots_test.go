package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
)

// These tests give inputs that show less than they seem to.

func hasGap(report *model.Report, part string) bool {
	return slices.ContainsFunc(report.Coverage, func(g model.Gap) bool { return strings.Contains(g.Reason, part) })
}

func TestLogThatNamesNoCredentialShowsNoDisuse(t *testing.T) {
	nameless := func(from, to int, who string) string {
		return strings.ReplaceAll(shopDays(from, to), `"credential":"k",`, who)
	}
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"none is named":      {log: nameless(-60, 0, "")},
		"only its owner":     {log: nameless(-60, 0, `"principal":"dev-1",`)},
		"named only of late": {log: nameless(-60, -10, "") + shopDays(-10, 0)},
		"named long enough":  {nameless(-60, -40, "") + shopDays(-40, 0), []string{"unused-permission new"}},
		"someone else's":     {nameless(-60, 0, `"principal":"dev-2",`), []string{"unused-permission new"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFolder(t)
			w.put("t-2026-11-30.csv", "provider,id,owner,permissions,created_at,last_used_at\nshop,k,dev-1,orders:read refunds:write,2026-01-01,2026-11-29\n")
			w.put("log.jsonl", c.log)
			result := w.on(0)
			if w.expect(result, c.want...); !hasGap(result.Report, "name no credential") {
				t.Errorf("coverage: %+v", result.Report.Coverage)
			}
		})
	}
}

func TestAnotherTeamsSheetShowsNothingGone(t *testing.T) {
	t.Parallel()
	sheet := func(ids ...int) []byte {
		text := "provider,id,created_at\n"
		for _, id := range ids {
			text += fmt.Sprintf("shop,%d,2026-01-01\n", id)
		}
		return []byte(text)
	}
	for _, c := range []struct {
		name  string
		later []byte
		want  string
	}{
		{"search", sheet(3, 4), "1 live, 2 live, 3 live, 4 live"},
		{"search", sheet(2, 3), "1 live, 2 live, 3 live"},
		{"search", sheet(2), "1 gone, 2 live"},
		{"billing", sheet(3, 4), "1 gone, 2 gone, 3 live, 4 live"},
	} {
		wantStates(t, exports{"billing-2026-11-20.csv": sheet(1, 2), c.name + "-2026-11-30.csv": c.later}.report(t), c.want)
	}
}

func TestOneIDWithTwoBirthsIsListed(t *testing.T) {
	t.Parallel()
	for created, want := range map[string]bool{"2026-01-01T09:00:00Z": false, "2026-06-01": true} {
		report := exports{
			"2026-11-20.csv": []byte("provider,id,created_at\nshop,1,2026-01-01\n"), "2026-11-30.csv": []byte("provider,id,created_at\nshop,1," + created + "\n"),
		}.report(t)
		if hasGap(report, "different creation times") != want {
			t.Errorf("%s: %+v", created, report.Coverage)
		}
	}
}

func TestRemovedMembersCloneWithNoToken(t *testing.T) {
	t.Parallel()
	log := newAuditLog()
	log.add(9, "git.clone", `"actor":"dev-7","org":"acme","repo":"acme/app"`)
	log.add(5, "org.remove_member", `"actor":"admin-1","org":"acme","user":"dev-7"`)
	wantActive(t, log.with(exports{}).report(t))
	log.add(2, "git.clone", `"actor":"dev-7","org":"acme","repo":"acme/app"`)
	wantActive(t, log.with(exports{}).report(t), "use-after-revocation dev-7")
}

func TestRevokedTokenKnownInGitEventsOnlyByHash(t *testing.T) {
	t.Parallel()
	clone := func(hash string) string {
		return `"actor":"dev-7","org":"acme","repo":"acme/app","programmatic_access_type":"Fine-grained personal access token",` +
			`"user_programmatic_access_name":"tool","hashed_token":"` + hashOf(hash) + `"`
	}
	for later, want := range map[string][]string{"same": {"use-after-revocation 77"}, "successor": nil} {
		log := newAuditLog()
		log.add(9, "git.clone", clone("same"))
		log.add(5, "personal_access_token.destroy", `"actor":"dev-7","org":"acme","user_programmatic_access_id":77,"user_programmatic_access_name":"tool"`)
		log.add(2, "git.clone", clone(later))
		report := log.with(exports{}).report(t)
		if wantActive(t, report, want...); hasGap(report, "only a token's hash") != (want == nil) {
			t.Errorf("%s: %+v", later, report.Coverage)
		}
	}
}

func TestOldRepositoryListResolvesNothing(t *testing.T) {
	w := newFolder(t)
	pats := func(selection string) string {
		return `[{"id":5,"token_id":77,"token_name":"tool","owner":{"login":"ci","type":"Bot"},"repository_selection":"` + selection + `",
			"repositories_url":"https://api.github.com/orgs/acme/personal-access-tokens/5/repositories","permissions":{"repository":{"issues":"read"}},
			"access_granted_at":"2026-11-01T00:00:00Z","token_last_used_at":"2026-11-19T00:00:00Z","token_expires_at":"2027-03-01T00:00:00Z"}]`
	}
	const repositories = `[{"id":1,"full_name":"acme/app"}]`
	w.put("r.yaml", fmt.Sprintf(readerRegister, "tool"))
	w.put("2026-11-10/77-repositories.json", repositories)
	w.put("2026-11-20/pats.json", pats("all"))
	w.expect(w.on(0), "excess-reach new")
	w.put("2026-12-01/pats.json", pats("subset"))
	w.expect(w.on(1), "excess-reach open")
	w.put("2026-12-02/77-repositories.json", repositories)
	w.expect(w.on(2), "excess-reach resolved")
}

func TestUndeclaredToolCallThatAGatewayLetThrough(t *testing.T) {
	w := newFolder(t)
	w.put("r.yaml", "task: search\ncredentials: [dev-7]\ncalls:\n  - {action: \"tools/call:search\", purpose: find, permission: \"search:read\"}\n")
	for _, tool := range []string{"search", "drop"} {
		w.put(tool+".log", "2026-11-30T10:00:00.000000Z\tinfo\trequest gateway=g listener=l route=default/tools http.method=POST http.path=/mcp http.status=200 ",
			"protocol=mcp jwt.sub=dev-7 mcp.method.name=tools/call gen_ai.tool.name=", tool, " duration=3ms\n")
	}
	if f := ruled(w.on(0), "unregistered-call"); f.Call != "tools/call:drop" || f.Confidence != model.Likely {
		t.Errorf("got %+v", f)
	}
	w.put("revoked.jsonl", `{"time":"2026-11-29T10:00:00Z","provider":"tools","kind":"revoked","credential":"dev-7"}`)
	if summary := ruled(w.on(0), "use-after-revocation").Summary; !strings.Contains(summary, "2 authorized calls") {
		t.Error(summary)
	}
}

func TestAFloodOfSpentCredentialsIsCountedNotListed(t *testing.T) {
	t.Parallel()
	for spent, rows := range map[int]int{10: 12, 10_001: 2} {
		var log strings.Builder
		for i := range spent + 1 {
			fmt.Fprintf(&log, `{"time":"2026-11-20T10:00:00Z","provider":"shop","kind":"issued","credential":"at-%d","parent":"rt","expires_at":"2026-11-20T11:00:00Z"}`+"\n", i)
		}
		log.WriteString(`{"time":"2026-11-21T10:00:00Z","provider":"shop","credential":"at-0","method":"GET","path":"/orders","status":200}`)
		report := exports{"log.jsonl": []byte(log.String())}.report(t)
		if wantActive(t, report, "use-after-expiry at-0"); len(report.Credentials) != rows || hasGap(report, "10,001 expired credentials") != (rows == 2) {
			t.Errorf("%d spent: %d rows, coverage %+v", spent, len(report.Credentials), report.Coverage)
		}
	}
}
