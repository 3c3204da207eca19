package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// servedWorkspace writes a configuration and a synthetic register.
func servedWorkspace(t *testing.T, settings, register string) string {
	dir := t.TempDir()
	for name, text := range map[string]string{"scopedrift.yaml": settings, "read.yaml": register} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const soundRegister = "task: read\ncalls: [GET /a]"

func TestServeExitCodes(t *testing.T) {
	t.Setenv("HOOK", "")
	for _, c := range []struct {
		settings, register, flag string
		code                     int
		says                     string
	}{
		{"", soundRegister, "--once", 0, "run finished"},
		{"", "task: read\ncals: []", "--once", exitDegraded, "read.yaml:2"},
		{"", "", "--once", exitCannotRun, "no input"},
		{"notify: {command: ['false']}", "task: read\ncals: []", "--once", exitCannotRun, "notifying the command"},
		{"schedule: nightly", soundRegister, "--listen=0", exitCannotRun, "scopedrift.yaml:1: schedule"},
		{"notify: {webhook_env: HOOK}", soundRegister, "--listen=0", exitCannotRun, "HOOK"},
		{"", soundRegister, "--listen=everywhere", exitCannotRun, "--listen"},
	} {
		var out strings.Builder
		if code := execute(t.Context(), []string{"serve", servedWorkspace(t, c.settings, c.register), c.flag}, &out, &out); code != c.code || !strings.Contains(out.String(), c.says) {
			t.Errorf("%+v: got exit %d:\n%s", c, code, &out)
		}
	}
}

// stopAt is a log that ends the service at a message, as SIGTERM does.
type stopAt struct {
	strings.Builder
	message string
	stop    func()
}

func (s *stopAt) Write(line []byte) (int, error) {
	if strings.Contains(string(line), s.message) {
		s.stop()
	}
	return s.Builder.Write(line)
}

func TestServeStopsCleanlyWhetherIdleOrRunning(t *testing.T) {
	for _, message := range []string{"run started", "run finished"} {
		ctx, stop := context.WithCancel(t.Context())
		log := &stopAt{message: message, stop: stop}
		if code := execute(ctx, []string{"serve", servedWorkspace(t, "", soundRegister), "--log-format=json"}, log, log); code != 0 {
			t.Errorf("stopped at %q, it exits %d", message, code)
		}
		for line := range strings.Lines(log.String()) {
			var entry struct{ Level string }
			if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level != "INFO" {
				t.Errorf("stopped at %q, it logs %s", message, line)
			}
		}
	}
}

func TestTheLogHoldsNoSecretOrControlCharacter(t *testing.T) {
	var out strings.Builder
	token := "ghp_" + strings.Repeat("aB3", 12)
	newLogger(&out, "json").Warn("saw "+token, "error", &os.PathError{Op: "open", Path: token + "\u009b2J", Err: os.ErrNotExist})
	if got := out.String(); strings.Contains(got, token) || strings.Contains(got, "\u009b") || !strings.Contains(got, "does not exist") {
		t.Errorf("it logs %s", got)
	}
}
