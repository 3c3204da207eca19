package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/internal/store"
)

const (
	harmless   = "task: deploy\nprovider: ci\ncredentials: [deploy-bot]\ncalls: [DELETE /builds]\n"
	forbidding = "task: deploy\nprovider: ci\ncredentials: [deploy-bot]\ncalls: [GET /builds]\nforbidden_calls: [DELETE /builds]\n"
	notifying  = "notify: {webhook_env: HOOK}\nlisten: 0\n"
	quietYear  = "schedule: '@every 8760h'\n"
)

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// await returns the lines up to the first that holds text.
func (l lines) await(t *testing.T, text string) (passed string) {
	t.Helper()
	for limit := time.After(30 * time.Second); !strings.Contains(passed, text); {
		select {
		case line := <-l:
			passed += line
		case <-limit:
			t.Fatalf("waited in vain for %q, and got:\n%s", text, passed)
		}
	}
	return passed
}

func (l lines) expectNo(t *testing.T, text string) {
	t.Helper()
	for time.Sleep(3 * settleTime); len(l) > 0; {
		if line := <-l; strings.Contains(line, text) {
			t.Errorf("unexpected: %s", line)
		}
	}
}

// site is a synthetic workspace with one call in its log, and a webhook on loopback.
type site struct {
	Options
	t          *testing.T
	log, posts lines
	address    string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T, register, settings string) *site {
	t.Parallel()
	s := &site{t: t, log: make(lines, 1000), posts: make(lines, 100)}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
			t.Error(err)
		}
		s.posts <- strings.ReplaceAll(post.Text, "\u200b", "")
	}))
	t.Cleanup(hook.Close)
	s.Options = Options{
		Dir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(s.log, nil)),
		Getenv: func(name string) string {
			return map[string]string{"HOOK": hook.URL, "GITLAB_TOKEN": "test-token"}[name]
		},
	}
	s.write("calls.jsonl", fmt.Sprintf(`{"time":%q,"provider":"ci","credential":"deploy-bot","method":"DELETE","path":"/builds","status":200}`,
		time.Now().Add(-time.Hour).Format(time.RFC3339)))
	s.write("deploy.yaml", register)
	s.write("scopedrift.yaml", notifying+settings)
	return s
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.Dir, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s.t, os.WriteFile(path, []byte(text), 0o600))
}

// serve starts the service, and stops it when the test ends if stop has not been called.
func (s *site) serve() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := Serve(ctx, s.Options); err != nil {
			s.t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	s.t.Cleanup(stop)
	s.address = regexp.MustCompile(`address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(s.log.await(s.t, "msg=listening"))[1]
	return stop
}

func (s *site) expectPage(path string, status int, patterns ...string) {
	s.t.Helper()
	reply, err := http.Get("http://" + s.address + path)
	must(s.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(s.t, err)
	for _, pattern := range patterns {
		if reply.StatusCode != status || !regexp.MustCompile("(?m)^"+pattern+"$").Match(body) {
			s.t.Errorf("%s: want %d and %s, got %d:\n%s", path, status, pattern, reply.StatusCode, body)
		}
	}
}

func TestARegisterEditIsRunNotifiedAndCounted(t *testing.T) {
	s := newSite(t, harmless, quietYear)
	stop := s.serve()
	s.log.await(t, `"run finished" trigger=start`)
	s.write("logs/more.jsonl", "")
	s.log.expectNo(t, "run started")
	s.posts.expectNo(t, "")

	s.write("deploy.yaml", forbidding)
	s.log.await(t, `"run finished" trigger=change`)
	s.posts.await(t, "critical forbidden-call")
	s.expectPage("/healthz", http.StatusOK, "ok")
	s.expectPage("/metrics", http.StatusOK, `scopedrift_findings{category="scope-creep",severity="critical"} 1`, `scopedrift_runs_total{result="success"} 2`,
		`scopedrift_last_success_timestamp_seconds \d\.\d+e\+09`, `scopedrift_source_lag_seconds{kind="log",org="",provider="ci",source="requests"} 36\d\d\.\d+`)
	if _, err := Once(t.Context(), s.Options); err == nil || !strings.Contains(err.Error(), "another serve") {
		t.Errorf("a second service gives %v", err)
	}

	stop()
	s.serve()
	s.log.await(t, "run finished")
	s.posts.expectNo(t, "")
}

func TestEditsDuringARunMakeOneMoreRun(t *testing.T) {
	s := newSite(t, harmless, quietYear)
	s.serve()
	s.log.await(t, "run finished")
	db, err := store.Open(t.Context(), pipeline.StorePath(s.Dir), store.Options{LockWait: time.Millisecond})
	must(t, err)
	s.write("deploy.yaml", forbidding)
	s.log.await(t, "waiting for another run")
	for i := range 20 {
		s.write(fmt.Sprintf("more/%d.yaml", i), fmt.Sprintf("task: t%d\ncalls: [GET /a]", i))
	}
	must(t, db.Close())
	if passed := s.log.await(t, "run finished"); strings.Contains(passed, "run started") {
		t.Errorf("runs overlap:\n%s", passed)
	}
	s.log.await(t, "run finished")
	s.log.expectNo(t, "run started")
}

func TestABrokenConfigurationKeepsTheLastGoodOne(t *testing.T) {
	s := newSite(t, harmless, quietYear)
	s.serve()
	s.log.await(t, "run finished")
	s.write("scopedrift.yaml", "schedule: nightly")
	s.posts.await(t, "scopedrift.yaml:1: schedule")
	s.expectPage("/healthz", http.StatusServiceUnavailable, "failing: configuration")
	must(t, os.Remove(filepath.Join(s.Dir, "scopedrift.yaml")))
	s.posts.await(t, "scopedrift.yaml is gone")
	s.write("deploy.yaml", forbidding)
	s.posts.await(t, "forbidden-call")

	s.write("scopedrift.yaml", notifying+"schedule: '@every 1s'")
	s.log.await(t, `"run finished" trigger=schedule`)
	s.expectPage("/healthz", http.StatusOK, "ok")
}

func TestAFailedRunIsToldOnceAndEndsNothing(t *testing.T) {
	s := newSite(t, harmless, quietYear)
	s.write("reports", "a file where the folder belongs")
	s.serve()
	s.log.await(t, "stage=run")
	s.posts.await(t, "the run failed: writing the reports")
	s.write("deploy.yaml", forbidding)
	s.log.await(t, "stage=run")
	s.posts.expectNo(t, "")
	s.expectPage("/healthz", http.StatusServiceUnavailable, "failing: run")
	s.expectPage("/metrics", http.StatusOK, `scopedrift_runs_total{result="failure"} 2`, "scopedrift_last_success_timestamp_seconds 0", `scopedrift_failing{stage="run"} 1`)

	must(t, os.Remove(filepath.Join(s.Dir, "reports")))
	s.write("other.yaml", "task: other\ncals: []")
	s.posts.await(t, "not checked: other.yaml:2")
	s.expectPage("/healthz", http.StatusOK, "ok")
}

func TestASlowCollectionHoldsUpNoEditAndAFailedOneNoRun(t *testing.T) {
	release := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(provider.Close)
	s := newSite(t, harmless, quietYear+"collect: {gitlab: {url: "+provider.URL+"}}")
	s.serve()
	s.log.await(t, "msg=scheduled")
	s.write("deploy.yaml", forbidding)
	s.log.await(t, `"run finished" trigger=change`)
	close(release)
	s.log.await(t, `"run finished" trigger=start`)
	s.posts.await(t, "could not collect")
	s.expectPage("/healthz", http.StatusServiceUnavailable, "failing: collect")
}

func TestOnceTellsWhatAManualRunSawFirst(t *testing.T) {
	s := newSite(t, forbidding, "")
	_, err := pipeline.Run(t.Context(), pipeline.Options{Dir: s.Dir})
	must(t, err)
	for range 2 {
		_, err = Once(t.Context(), s.Options)
		must(t, err)
	}
	s.posts.await(t, "forbidden-call")
	s.posts.expectNo(t, "")
}

func TestRunsThatKeepEndingWithTheProcessAreTold(t *testing.T) {
	s := newSite(t, harmless, "")
	for cutOff := 1; cutOff <= maxCutOff; cutOff++ {
		s.posts.expectNo(t, "")
		dying, err := start(s.Options)
		must(t, err)
		dying.markUnfinished(t.Context())
		must(t, dying.lock.Close())
	}
	for range 2 {
		_, err := Once(t.Context(), s.Options)
		must(t, err)
	}
	s.posts.await(t, "cut off")
	s.posts.expectNo(t, "")
}
