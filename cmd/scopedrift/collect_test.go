package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/config"
)

func TestCollect(t *testing.T) {
	gitlab := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Private-Token") != "test-token-1":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/v4/user":
			fmt.Fprint(w, `{"id": 7, "username": "dev-7"}`)
		default:
			fmt.Fprint(w, `[{"id": 1, "name": "deploy", "user_id": 7, "scopes": ["api"], "active": true, "revoked": false, "created_at": "2026-01-01T00:00:00Z", "expires_at": null}]`)
		}
	}))
	defer gitlab.Close()
	settings := "collect: {gitlab: {url: " + gitlab.URL + "}}"
	for _, c := range []struct {
		command, settings, token string
		code                     int
		says                     []string
	}{
		{"collect", "", "", exitCannotRun, []string{"nothing to collect", collectExample}},
		{"collect", settings, "test-token-1", 0, []string{"personal-tokens: 1 record, 1 file", "instance-audit-events: skipped", "warning: ", "marked incomplete"}},
		{"collect", settings, "test-token-2", exitCannotRun, []string{"sign-in: failed", "GITLAB_TOKEN"}},
		{"serve --once", settings + "\nnotify: {command: [sh, -c, 'grep -o \"marked incomplete\" >&2; exit 1']}", "test-token-1", exitCannotRun, []string{"run finished", "exit status 1 marked incomplete"}},
	} {
		t.Setenv("GITLAB_TOKEN", c.token)
		var out strings.Builder
		code := execute(t.Context(), append(strings.Fields(c.command), servedWorkspace(t, c.settings, "")), &out, &out)
		for _, says := range c.says {
			if code != c.code || !strings.Contains(out.String(), says) || strings.Contains(out.String(), "test-token") {
				t.Errorf("%+v: want %q and no token; got exit %d:\n%s", c, says, code, &out)
			}
		}
	}
}

func TestTheCollectExampleIsValid(t *testing.T) {
	settings, err := config.Parse("example", []byte(collectExample))
	if err != nil || settings.Collect.Validate() != nil || len(settings.Collect.GitHub)+len(settings.Collect.GitLab) != 2 {
		t.Errorf("it gives %+v, %v", settings, err)
	}
}
