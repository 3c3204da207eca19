package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scopedrift/scopedrift/internal/a2atest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/probe"
)

// probeWorkspace writes a synthetic document, and returns its folder and a way to probe it.
func probeWorkspace(t *testing.T, document string) (string, func(code int, says string, args ...string)) {
	dir := t.TempDir()
	path := filepath.Join(dir, "probed.yaml")
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, func(code int, says string, args ...string) {
		t.Helper()
		var out strings.Builder
		got := execute(t.Context(), append([]string{"probe", path, "--dir", dir}, args...), &out, &out)
		if got != code || !strings.Contains(out.String(), says) || strings.Contains(out.String(), "test-token") {
			t.Errorf("%q: want exit %d, %q and no token; got exit %d:\n%s", args, code, says, got, &out)
		}
	}
}

func TestProbeARegister(t *testing.T) {
	var requests atomic.Int32
	var strong, revoked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "Bearer test-token-1" || revoked.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method != http.MethodGet && !strong.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	_, expect := probeWorkspace(t, "task: read\nresource: acme/billing\ncalls: [GET /repos/acme/billing]\nforbidden_calls: [DELETE /repos/acme/billing]")
	target, sandbox := "--target="+server.URL, "--disposable=acme/sandbox"

	t.Setenv(probe.TokenVariable, "")
	expect(2, probe.TokenVariable, target, "--execute")
	t.Setenv(probe.TokenVariable, "test-token-1")
	expect(2, "no default target", "--execute")
	expect(2, "own resource", target, "--disposable=acme/billing", "--execute")
	expect(2, "without --execute", target, "--format=junit")
	expect(2, "--task", target, "--task=other")
	expect(0, "send  DELETE /repos/acme/sandbox", target, sandbox)
	if n := requests.Load(); n > 0 {
		t.Fatalf("%d requests were sent before any was asked for", n)
	}

	expect(3, "not proven", target, "--execute")
	expect(0, `"verdict": "pass"`, target, sandbox, "--execute", "--format=json")
	strong.Store(true)
	expect(1, "<failure ", target, sandbox, "--execute", "--format=junit")
	expect(1, "revocation failed", target, "--revoked", "--grace=0s", "--execute")
	revoked.Store(true)
	expect(0, "revocation is confirmed", target, "--revoked", "--execute")
}

func TestProbeOfAnAgentIsShownAndItsTrafficSetAside(t *testing.T) {
	dir, expect := probeWorkspace(t, "agent: release-reviewer")
	agent := a2atest.Start(t, a2atest.Config{Leaking: true, AuditLog: filepath.Join(dir, "audit.jsonl")})
	t.Setenv(probe.TokenVariable, a2atest.Acme.Token)
	t.Setenv(probe.OtherVariable, a2atest.Acme.Token)
	expect(2, probe.OtherVariable, "--target", agent.URL, "--execute")
	t.Setenv(probe.OtherVariable, a2atest.Globex.Token)
	expect(1, "succeeded on another tenant's task", "--target", agent.URL, "--message", a2atest.LeaveOpen, "--execute")
	agent.Close()

	var stdout, stderr strings.Builder
	var report struct {
		Probes   []model.Probe
		Findings []struct{ Rule string }
	}
	if text := output(t, 0, "run", dir); !strings.Contains(text, "Latest probes: 1 fail. Failed: ") {
		t.Errorf("the summary hides the failed probe:\n%s", text)
	}
	code := execute(t.Context(), []string{"run", dir, "--format", "json"}, &stdout, &stderr)
	if err := json.Unmarshal([]byte(stdout.String()), &report); code != 0 || err != nil {
		t.Fatalf("exit %d, error %v:\n%s", code, err, &stderr)
	}
	if len(report.Probes) != 1 || report.Probes[0].Verdict() != model.ProbeFailed || len(report.Findings) > 0 {
		t.Errorf("want the failed probe and no finding from its traffic, got %+v", report)
	}
}
