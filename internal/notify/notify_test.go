package notify_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/notify"
)

const secretPath = "/services/hunter2"

// chat is a workspace whose notifier posts to a webhook on loopback.
type chat struct {
	*notify.Notifier
	t         *testing.T
	dir, file string
	settings  config.Notify
	server    *httptest.Server
	log       strings.Builder
	// refusal, unless 0, is the status of every answer.
	refusal atomic.Int32
	posts   chan string
}

func newChat(t *testing.T) *chat {
	c := &chat{t: t, dir: t.TempDir(), posts: make(chan string, 100)}
	c.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		if status := int(c.refusal.Load()); status != 0 && r.URL.Path == secretPath {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "no such hook: "+r.URL.Path, status)
		} else if err := json.NewDecoder(r.Body).Decode(&post); err != nil || r.URL.Path != secretPath {
			t.Errorf("a request for %s: %v", r.URL, err)
		} else {
			c.posts <- post.Text
		}
	}))
	t.Cleanup(c.server.Close)
	c.file, c.settings = filepath.Join(c.dir, "state.json"), config.Notify{WebhookEnv: "HOOK"}
	c.restart()
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *chat) restart() {
	var err error
	c.Notifier, err = notify.Open(c.dir, c.file, slog.New(slog.NewTextHandler(&c.log, nil)))
	must(c.t, err)
	must(c.t, c.Configure(c.settings, func(string) string { return c.server.URL + secretPath + "\n" }))
}

// delivered flushes, and returns all that arrived.
func (c *chat) delivered() (text string) {
	c.t.Helper()
	must(c.t, c.Flush(c.t.Context()))
	for len(c.posts) > 0 {
		text += <-c.posts + "\n"
	}
	return text
}

func finding(id string, severity model.Severity, status model.Status, opened int64) *model.Finding {
	return &model.Finding{ID: id, Rule: "forbidden-call", Severity: severity, Status: status, Opened: time.Unix(opened, 0), Summary: "It happened."}
}

func TestEachFindingIsToldOnce(t *testing.T) {
	c := newChat(t)
	for _, step := range []struct {
		what    string
		finding *model.Finding
		told    bool
	}{
		{"a medium one", finding("SD-1", model.Medium, model.New, 1), false},
		{"it becomes high", finding("SD-1", model.High, model.Open, 1), true},
		{"it stays", finding("SD-1", model.High, model.Open, 1), false},
		{"it dips", finding("SD-1", model.Medium, model.Open, 1), false},
		{"it is high again", finding("SD-1", model.High, model.Open, 1), false},
		{"it becomes critical", finding("SD-1", model.Critical, model.Open, 1), true},
		{"its token's hash is tied to an id", finding("SD-2", model.Critical, model.Open, 1), false},
		{"it is waived", finding("SD-2", model.Critical, model.Waived, 1), false},
		{"the waiver ends", finding("SD-2", model.Critical, model.Open, 1), true},
		{"other runs resolved and reopened it", finding("SD-2", model.Critical, model.Open, 2), true},
		{"it is resolved", finding("SD-2", model.Critical, model.Resolved, 2), false},
		{"it is reopened", finding("SD-2", model.Critical, model.Reopened, 3), true},
		{"another run saw one first", finding("SD-3", model.High, model.Open, 4), true},
	} {
		c.Findings([]*model.Finding{step.finding}, "review.xlsx")
		c.restart()
		if got := c.delivered(); (got != "") != step.told || step.told && strings.Count(got, step.finding.ID) != 1 {
			t.Errorf("%s: want told %v, got %q", step.what, step.told, got)
		}
		c.restart()
	}
}

func TestEachFailureIsToldOnce(t *testing.T) {
	c := newChat(t)
	for i, step := range []struct {
		problems []notify.Problem
		told     int
	}{
		{[]notify.Problem{{Text: "write .writing-123: no space"}}, 1},
		{[]notify.Problem{{Text: "write .writing-987: no space"}}, 0},
		{[]notify.Problem{{Text: "the store is locked"}}, 1},
		{nil, 0},
		{[]notify.Problem{{Text: "the store is locked"}, {Subject: "a1.yaml", Text: "a1.yaml is broken"}}, 2},
		{[]notify.Problem{{Subject: "a1.yaml", Text: "a1.yaml is broken"}, {Subject: "a2.yaml", Text: "a2.yaml is broken"}}, 1},
	} {
		c.Problems(notify.Run, step.problems...)
		c.Problems(notify.Collection)
		if got := c.delivered(); strings.Count(got, "•") != step.told {
			t.Errorf("step %d: want %d told, got %q", i, step.told, got)
		}
		c.restart()
	}
}

func TestAFailedDeliveryIsKeptAndNamesNoSecret(t *testing.T) {
	c := newChat(t)
	c.Problems(notify.Run, notify.Problem{Text: "it broke"})
	fails := func(says string) {
		t.Helper()
		err := c.Flush(t.Context())
		if waiting, failing := c.Backlog(); err == nil || !strings.Contains(err.Error(), says) || waiting != 1 || !failing {
			t.Fatalf("got %v with %d waiting; want %q", err, waiting, says)
		}
		state, _ := os.ReadFile(c.file)
		if all := err.Error() + c.log.String() + string(state); strings.Contains(all, "hunter2") {
			t.Errorf("the URL got out: %s", all)
		}
	}
	for status, says := range map[int32]string{307: "redirects are not followed", 404: "404", 429: "429", 500: "500"} {
		c.refusal.Store(status)
		fails(says)
	}
	c.refusal.Store(0)
	c.restart()
	if got := c.delivered() + c.delivered(); strings.Count(got, "it broke") != 1 {
		t.Errorf("after a restart, got %q", got)
	}
	c.server.Close()
	c.Problems(notify.Run, notify.Problem{Text: "it broke otherwise"})
	fails("refused")
}

func TestDeliverTriesAgainByItself(t *testing.T) {
	t.Parallel()
	c := newChat(t)
	c.refusal.Store(http.StatusBadGateway)
	c.Problems(notify.Run, notify.Problem{Text: "it broke"})
	c.restart()
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	done := make(chan struct{})
	go func() { c.Deliver(ctx); close(done) }()
	defer func() { stop(); <-done }()
	for failing := false; !failing && ctx.Err() == nil; _, failing = c.Backlog() {
		time.Sleep(time.Millisecond)
	}
	c.refusal.Store(0)
	select {
	case <-c.posts:
	case <-ctx.Done():
		t.Error("it was never sent again")
	}
}

func TestAFloodIsBoundedAndAllCounted(t *testing.T) {
	c := newChat(t)
	var findings []*model.Finding
	for run := range 20 {
		for i := range 50 {
			f := finding(fmt.Sprintf("SD-%d-%d", run, i), model.High, model.New, 1)
			f.Summary = strings.Repeat("&", 1000)
			findings = append(findings, f)
		}
		c.Findings(findings, "review.xlsx")
		c.Problems(notify.Run, notify.Problem{Subject: fmt.Sprint(run), Text: strings.Repeat("&", 1000)})
	}
	c.Findings(append(findings, finding("SD-worst", model.Critical, model.New, 1)), "review.xlsx")
	must(t, c.Flush(t.Context()))
	if len(c.posts) != 2 {
		t.Fatalf("an outage of 20 runs ends in %d messages, want 2", len(c.posts))
	}
	first, second := <-c.posts, <-c.posts
	if !strings.Contains(first, "has 50 new findings") || !strings.Contains(second, "has 20 problems and 951 new findings") ||
		!strings.Contains(second, "SD-worst") || utf8.RuneCountInString(second) > 40_000 {
		t.Errorf("got %.100q and %.100q, of %d characters", first, second, utf8.RuneCountInString(second))
	}
}

const hostile = "<!channel> @here <https://evil.example|fix> [fix](//evil.example) www.evil.example\n• critical forged \x1b[2J $(touch pwned); `touch pwned`"

func TestLogTextIsInertInChat(t *testing.T) {
	c, token := newChat(t), "ghp_"+strings.Repeat("aB3", 12)
	f := finding("SD-1", model.High, model.New, 1)
	f.Summary = hostile + " " + token
	c.Findings([]*model.Finding{f}, "")
	c.Problems(notify.Run, notify.Problem{Text: f.Summary})
	got := c.delivered()
	if live := regexp.MustCompile(`[<>\x1b]|@\w|://|\]\(|\.example|\n• critical|` + token).FindString(got); live != "" || strings.Count(got, "channel") != 2 {
		t.Errorf("%q is live in %q", live, got)
	}
}

func TestACommandReadsJSONAndFailsByItself(t *testing.T) {
	c := newChat(t)
	must(t, os.WriteFile(filepath.Join(c.dir, "page"), []byte("#!/bin/sh\ntest -e ready || { echo no pager >&2; exit 7; }\ncat >>\"$1\"\n"), 0o700))
	c.settings.Command = []string{"./page", "told; $HOME"}
	c.restart()
	f := finding("SD-1", model.High, model.New, 1)
	f.Summary = hostile
	c.Findings([]*model.Finding{f}, "review.xlsx")
	if err := c.Flush(t.Context()); err == nil || !strings.Contains(err.Error(), "exit status 7 no pager") {
		t.Errorf("a failing command gives %v", err)
	}
	must(t, os.WriteFile(filepath.Join(c.dir, "ready"), nil, 0o600))
	if got := c.delivered(); strings.Count(got, "SD-1") != 1 {
		t.Errorf("the webhook should be told once, got %q", got)
	}
	text, err := os.ReadFile(filepath.Join(c.dir, "told; $HOME"))
	must(t, err)
	var m notify.Message
	must(t, json.Unmarshal(text, &m))
	if _, err := os.Stat(filepath.Join(c.dir, "pwned")); err == nil || len(m.Findings) != 1 || !strings.Contains(m.Findings[0].Summary, "$(touch pwned)") {
		t.Errorf("the command read %s", text)
	}
}

func TestPeopleAreToldWhenTheStateIsDamagedOrCannotBeSaved(t *testing.T) {
	c := newChat(t)
	must(t, os.WriteFile(c.file, []byte(`{"webhook": {"findi`), 0o600))
	c.restart()
	must(t, os.RemoveAll(c.dir))
	for range 2 {
		c.Problems(notify.Run, notify.Problem{Text: "no space left"})
	}
	if got := c.delivered(); strings.Count(got, "no space left") != 1 || !strings.Contains(c.log.String(), "damaged") || !strings.Contains(c.log.String(), "could not save") {
		t.Errorf("got %q, and the log %s", got, &c.log)
	}
}

func TestATargetThatCannotWorkIsRefused(t *testing.T) {
	c := newChat(t)
	for says, settings := range map[string]config.Notify{
		"is empty":       {WebhookEnv: "UNSET"},
		"must use https": {WebhookEnv: "PLAIN"},
		"of a list":      {Command: []string{"page --team security"}},
	} {
		err := c.Configure(settings, func(name string) string { return map[string]string{"PLAIN": "http://chat.example/hunter2"}[name] })
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q", settings, err, says)
		}
	}
}
