package collect

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

func TestLateEventsAreCaughtAndUnchangedDaysNotRewritten(t *testing.T) {
	g, b := newGitHub(t, config.GitHubAuditLog)
	g.record("repo.create", 40, 20, 1)
	b.succeed()
	equal(t, "files of a repeat", len(b.succeed().Sources[0].Files), 0)

	g.record("repo.destroy", 23, -5)
	b.now = noon.Add(day)
	b.succeed()
	equal(t, "events", b.events(), g.events())
	equal(t, "reads of a settled day", g.count("created:2026-11-29"), 1)
}

func TestEmptyPageWithMoreBehindIt(t *testing.T) {
	g, b := newGitHub(t, config.GitHubAuditLog)
	g.record("repo.create", 3, 2, 1)
	g.fault("created:>=", 1, func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusOK, "[]", "Link", "<"+r.URL.String()+`&after=1&before=>; rel="next"`)(w, r)
	})
	b.succeed()
	equal(t, "events", b.events(), g.events())
}

func TestBackfillResumesAndCursorsAreSeparate(t *testing.T) {
	g, b := newGitHub(t, config.GitHubAuditLog, config.GitHubGitEvents)
	g.record("repo.create", 70, 50, 49, 48, 1)
	g.record("git.push", 48, 1)
	g.fault("after=2", -1, reply(http.StatusInternalServerError, ""))
	b.failWith("audit-log: events from 2026-11-29, where the next collect resumes")
	equal(t, "events before the fault", len(b.events()), 3)

	g.mend()
	b.succeed()
	equal(t, "events", b.events(), g.events())
	equal(t, "reads of the first day, git and web", g.count("created:2026-11-28"), 2)
}

func TestCursorWaitsForItsFile(t *testing.T) {
	g, b := newGitHub(t, config.GitHubAuditLog)
	g.record("repo.create", 70)
	blocker := filepath.Join(b.dir, "collected", "github")
	if err := errors.Join(os.Mkdir(filepath.Dir(blocker), 0o700), os.WriteFile(blocker, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	b.failWith("not a directory")
	if err := os.Remove(blocker); err != nil {
		t.Fatal(err)
	}
	b.succeed()
	equal(t, "events", b.events(), g.events())
}

func TestDamagedOrFutureCursorLosesNothing(t *testing.T) {
	for content, warned := range map[string]bool{`{"resume`: true, `{"read_through":"2030-01-01T00:00:00Z","resume_at":"2030-01-01T00:00:00Z"}`: false} {
		g, b := newGitHub(t, config.GitHubAuditLog)
		cursor := filepath.Join(b.dir, stateFolder, b.succeed().Sources[0].folder(), "audit-log.json")
		if err := os.WriteFile(cursor, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		g.record("repo.create", 1)
		equal(t, "warned", warnings(b.succeed()) != "", warned)
		equal(t, "events", b.events(), g.events())
	}
}

// Only github.com has a retention, and no test may go there, so this drives the log reader directly.
func TestGapPastRetention(t *testing.T) {
	for pause, want := range map[time.Duration]string{
		7 * day: "",
		9 * day: "gap: the events from 2026-12-01T12:00:00Z to 2026-12-03T12:00:00Z are past the provider's retention of 7 days and were never collected; collect more often",
	} {
		g, b := newGitHub(t)
		files, err := openWorkspace(t.Context(), b.dir, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		defer files.close()
		collector := githubCollector{run: &run{Env: b.env(), files: files, network: g.Client().Transport}}
		collector.server, _ = locateGitHub(g.URL)
		collector.server.cloud = true
		if collector.signIn, err = collector.signInToGitHub(collector.settings, collector.server); err != nil {
			t.Fatal(err)
		}
		collector.settings.Sources = []string{config.GitHubGitEvents}

		collector.organization(t.Context(), "acme")
		equal(t, "days of the first backfill", g.count("audit-log"), 8)
		b.now = noon.Add(pause)
		collector.organization(t.Context(), "acme")
		equal(t, "warnings", warnings(collector.result), want)
	}
}

func TestCollectsAtOnceTakeTurns(t *testing.T) {
	g, b := newGitHub(t)
	g.record("repo.create", 70, 50, 3, 2, 1)
	b.second = 100 * time.Millisecond
	env := b.env()
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if _, err := Run(t.Context(), b.dir, b.settings, env); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	equal(t, "events", b.events(), g.events())
	equal(t, "reads of the first day, git and web", g.count("created:2026-11-28"), 2)
}

func TestBusyWorkspace(t *testing.T) {
	_, b := newGitHub(t)
	held, err := openWorkspace(t.Context(), b.dir, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer held.close()
	if _, err := b.runUntil(t.Context()); !errors.Is(err, ErrBusy) {
		t.Errorf("error = %v, want ErrBusy", err)
	}
}

// The test runs itself as the collector to kill, a little after each request in turn.
func TestKilledCollectLosesAndDoublesNothing(t *testing.T) {
	if dir := os.Getenv("COLLECT_INTO"); dir != "" {
		b := &bench{t: t, dir: dir, now: noon, variables: map[string]string{"GITHUB_TOKEN": testToken}}
		if err := json.Unmarshal([]byte(os.Getenv("COLLECT_SETTINGS")), &b.settings); err != nil {
			t.Fatal(err)
		}
		b.succeed()
		return
	}
	g, undisturbed := newGitHub(t, config.GitHubInstallations, config.GitHubAuditLog)
	g.record("repo.create", 70, 50, 49, 48, 20, 3, 2, 1)
	undisturbed.succeed()
	settings, _ := json.Marshal(undisturbed.settings)

	for moment := range 2 * g.count("") {
		b := newBench(t)
		b.settings = undisturbed.settings
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "COLLECT_INTO="+b.dir, "COLLECT_SETTINGS="+string(settings))
		due, left := make(chan struct{}), moment/2
		g.fault("", left+1, func(w http.ResponseWriter, r *http.Request) {
			g.api.ServeHTTP(w, r)
			if left--; left < 0 {
				close(due)
			}
		})
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		select {
		case <-due:
		case <-time.After(time.Minute):
			t.Error("the collector made too few requests")
		}
		time.Sleep(time.Duration(moment%2) * time.Millisecond)
		_ = child.Process.Kill()
		_ = child.Wait()

		for path, text := range b.files("") {
			equal(t, "a file that the killed collect left", text, undisturbed.files("")[path])
		}
		b.succeed()
		equal(t, "files", b.files(""), undisturbed.files(""))
		drafts, _ := filepath.Glob(filepath.Join(b.dir, "collected", ".*"))
		equal(t, "drafts", strings.Join(drafts, " "), "")
	}
}
