package a2aaudit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/scopedrift/scopedrift/a2aaudit"
	"github.com/scopedrift/scopedrift/internal/a2atest"
)

// canned is an agent with fixed answers, behind the real interceptor chain.
type canned struct {
	a2asrv.RequestHandler
	task   *a2a.Task
	events []a2a.Event
	err    error
}

func (c canned) GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) {
	return c.task, c.err
}

func (c canned) SendMessage(context.Context, *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return c.task, c.err
}

func (c canned) SubscribeToTask(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range c.events {
			if !yield(event, nil) {
				return
			}
		}
		if c.err != nil {
			yield(nil, c.err)
		}
	}
}

func (c canned) behind(interceptors ...a2asrv.CallInterceptor) a2asrv.RequestHandler {
	return &a2asrv.InterceptedHandler{Handler: c, Interceptors: interceptors}
}

func as(user *a2asrv.User) context.Context {
	ctx, callCtx := a2asrv.NewCallContext(context.Background(), nil)
	callCtx.User = user
	return ctx
}

func doneTask(artifacts ...*a2a.Artifact) *a2a.Task {
	return &a2a.Task{ID: "task-1", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}, Artifacts: artifacts}
}

func chunk(appended bool, part *a2a.Part) a2a.Event {
	return &a2a.TaskArtifactUpdateEvent{TaskID: "task-1", Append: appended, Artifact: &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{part}}}
}

// record returns the log of whatever calls makes, once the interceptor is closed.
func record(t *testing.T, calls func(*a2aaudit.Interceptor), options ...a2aaudit.Option) []line {
	t.Helper()
	var log strings.Builder
	audit := a2aaudit.New("release-reviewer", &log, options...)
	calls(audit)
	if err := audit.Close(); err != nil {
		t.Fatal(err)
	}
	return parse(t, log.String())
}

// subscribed returns the log of a stream that begins with a working task and never ends.
func subscribed(t *testing.T, err error, events ...a2a.Event) []line {
	t.Helper()
	first := &a2a.Task{ID: "task-1", Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}
	return record(t, func(audit *a2aaudit.Interceptor) {
		agent := canned{events: slices.Insert(events, 0, a2a.Event(first)), err: err}.behind(audit)
		_, _ = a2atest.Drain(agent.SubscribeToTask(as(nil), &a2a.SubscribeToTaskRequest{ID: "task-1"}))
	})
}

func TestIdentity(t *testing.T) {
	type attributes = map[string]any
	user := func(a attributes) *a2asrv.User { return a2asrv.NewAuthenticatedUser("dev-7", a) }
	for name, test := range map[string]struct {
		user *a2asrv.User
		want line
	}{
		"no user":      {nil, line{}},
		"unverified":   {&a2asrv.User{Name: "dev-7", Attributes: attributes{"tenant": "acme"}}, line{}},
		"name only":    {user(nil), line{Principal: "dev-7"}},
		"no scopes":    {user(attributes{"scope": ""}), line{Principal: "dev-7", Scopes: []string{}}},
		"scope string": {user(attributes{"scope": "a b", "tenant_id": 7}), line{Principal: "dev-7", Tenant: "7", Scopes: []string{"a", "b"}}},
		"JWT claims": {
			user(attributes{"scp": []any{"a"}, "org_id": 12345678.0, "jti": "j-1"}),
			line{Principal: "dev-7", Tenant: "12345678", Credential: "j-1", Scopes: []string{"a"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := record(t, func(audit *a2aaudit.Interceptor) {
				_, _ = canned{task: doneTask()}.behind(audit).GetTask(as(test.user), &a2a.GetTaskRequest{ID: "task-1", Tenant: "requested"})
			})
			want := test.want
			want.Operation, want.Task, want.State, want.Outcome = "GetTask", "task-1", "completed", "ok"
			expect(t, got, want)
		})
	}
}

func TestOptionsReplaceDefaultsAndTheirPanicsCostOneField(t *testing.T) {
	var failures uint64
	got := record(t, func(audit *a2aaudit.Interceptor) {
		if _, err := (canned{task: doneTask()}).behind(audit).SendMessage(as(a2asrv.NewAuthenticatedUser("acme/dev-7", nil)), a2atest.Message("")); err != nil {
			t.Error(err)
		}
		failures = audit.Failures()
	},
		a2aaudit.WithTenant(func(u *a2asrv.User) string { return u.Name[:4] }),
		a2aaudit.WithCredential(func(u *a2asrv.User) string { return u.Attributes["absent"].(string) }),
		a2aaudit.WithScopes(func(*a2asrv.User) []string { return []string{"a"} }),
		a2aaudit.WithSkill(func(*a2a.SendMessageRequest) string { return "fixed" }),
		a2aaudit.WithErrorHandler(func(err error) { panic(err) }))
	expect(t, got, line{
		Principal: "acme/dev-7", Tenant: "acme", Scopes: []string{"a"}, Skill: "fixed",
		Operation: "SendMessage", Created: "task-1", State: "completed", Outcome: "ok",
	})
	if failures != 1 {
		t.Errorf("%d failures", failures)
	}
}

func TestCallerChosenValuesAreBoundedAndRedacted(t *testing.T) {
	req := a2atest.ForSkill(token, a2atest.Message(""))
	req.Message.TaskID = a2a.TaskID(strings.Repeat("confidential", 1000))
	req.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: "confidential %zz"}}
	var want, referenced []string
	for n := range 2500 {
		want = append(want, fmt.Sprint("task-", n))
		req.Message.ReferenceTasks = append(req.Message.ReferenceTasks, a2a.TaskID(want[n]))
	}
	got := record(t, func(audit *a2aaudit.Interceptor) {
		_, _ = canned{err: fmt.Errorf("confidential: %w", a2a.ErrTaskNotFound)}.behind(audit).SendMessage(as(nil), req)
	})
	for n, l := range got {
		referenced = append(referenced, l.Referenced...)
		if l.Continued != (n > 0) || l.PushURL != "invalid://" || !strings.HasPrefix(l.Skill, "redacted-") || !strings.HasPrefix(l.Task, "oversize-") {
			t.Errorf("line %d: continued %t, %s, %s, %s", n, l.Continued, l.PushURL, l.Skill, l.Task)
		}
	}
	if len(got) != 3 || !slices.Equal(referenced, want) {
		t.Errorf("%d lines with %d references", len(got), len(referenced))
	}
}

func TestHangingUpIsNoRefusal(t *testing.T) {
	ctx, hangUp := context.WithCancel(as(nil))
	hangUp()
	expect(t, record(t, func(audit *a2aaudit.Interceptor) {
		_, _ = canned{err: ctx.Err()}.behind(audit).GetTask(ctx, &a2a.GetTaskRequest{ID: "task-1"})
	}), line{Operation: "GetTask", Task: "task-1", Outcome: "unknown"})
}

func TestBrokenStreamStillDelivered(t *testing.T) {
	first := line{Operation: "SubscribeToTask", Task: "task-1", State: "working", Outcome: "ok"}
	rest := first
	rest.Continued, rest.Error, rest.Artifacts = true, "INTERNAL_ERROR", []artifact{{"text/plain", new(2), clean, false}}
	expect(t, subscribed(t, errors.New("confidential"), chunk(false, a2a.NewTextPart("é"))), first, rest)
}

func TestArtifactVersionsAndTypes(t *testing.T) {
	text := a2a.NewTextPart
	for name, test := range map[string]struct {
		events []a2a.Event
		want   artifact
	}{
		"replaced": {[]a2a.Event{chunk(false, text(token)), chunk(false, text("gone"))}, artifact{"text/plain", new(40), leaked, false}},
		"repeated in a snapshot": {
			[]a2a.Event{chunk(false, text("ab")), chunk(true, text("cd")), doneTask(&a2a.Artifact{ID: "a", Parts: a2a.ContentParts{text("abcd"), nil}}, nil)},
			artifact{"text/plain", new(4), clean, false},
		},
		"typed by its first chunk": {
			[]a2a.Event{chunk(false, &a2a.Part{Content: a2a.Raw{1}, MediaType: "image/png"}), chunk(true, a2a.NewRawPart([]byte{2, 3}))},
			artifact{"image/png", new(3), clean, false},
		},
		"secret opens a part": {
			[]a2a.Event{chunk(false, text("key")), chunk(true, text("sk-"+token[4:]))},
			artifact{"text/plain", new(42), []string{"openai-key"}, false},
		},
		"secret in a URL": {
			[]a2a.Event{chunk(false, a2a.NewFileURLPart(a2a.URL("https://files.example/?t="+token), ""))},
			artifact{"application/octet-stream", nil, leaked, false},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := subscribed(t, nil, test.events...)
			expect(t, []line{{Artifacts: got[1].Artifacts}}, line{Artifacts: []artifact{test.want}})
		})
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	prose := strings.Repeat("see the notes. ", 2000)
	for range 40 {
		// Near the end of the first batch, where a secret is most easily missed.
		at := 16<<10 - 60 + random.IntN(100)
		content := prose[:at] + token + " " + prose[at:]
		var events []a2a.Event
		for rest := content; rest != ""; {
			n := min(len(rest), 1+random.IntN(30))
			events, rest = append(events, chunk(len(events) > 0, a2a.NewTextPart(rest[:n]))), rest[n:]
		}
		expect(t, []line{{Artifacts: subscribed(t, nil, events...)[1].Artifacts}},
			line{Artifacts: []artifact{{"text/plain", new(len(content)), leaked, false}}})
	}
}

type filter struct {
	a2asrv.PassthroughCallInterceptor
	apply func(context.Context, *a2asrv.Response)
}

func (f filter) After(ctx context.Context, _ *a2asrv.CallContext, resp *a2asrv.Response) error {
	f.apply(ctx, resp)
	return nil
}

func TestWithheldArtifacts(t *testing.T) {
	secret := &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart(token)}}
	got := record(t, func(audit *a2aaudit.Interceptor) {
		strip := filter{apply: func(ctx context.Context, resp *a2asrv.Response) {
			audit.Withheld(ctx, secret)
			resp.Payload = doneTask()
		}}
		refuse := filter{apply: func(_ context.Context, resp *a2asrv.Response) { resp.Err = a2a.ErrUnauthorized }}
		for _, f := range []filter{strip, refuse} {
			_, _ = canned{task: doneTask(secret)}.behind(audit, f).GetTask(as(nil), &a2a.GetTaskRequest{ID: "task-1"})
		}
	})
	stripped := line{Operation: "GetTask", Task: "task-1", State: "completed", Outcome: "ok", Artifacts: []artifact{{"text/plain", new(40), leaked, true}}}
	refused := stripped
	refused.Outcome, refused.Error = "denied", "UNAUTHORIZED"
	expect(t, got, stripped, refused)
}

// fillingDisk cuts its first write short.
type fillingDisk struct{ strings.Builder }

func (d *fillingDisk) Write(p []byte) (int, error) {
	if d.Len() == 0 {
		n, _ := d.Builder.Write(p[:10])
		return n, syscall.ENOSPC
	}
	return d.Builder.Write(p)
}

func TestFailedWriteCostsOneLineAndNoCall(t *testing.T) {
	var disk fillingDisk
	var reported error
	audit := a2aaudit.New("release-reviewer", &disk, a2aaudit.WithErrorHandler(func(err error) { reported = err }))
	for range 2 {
		if task, err := (canned{task: doneTask()}).behind(audit).GetTask(as(nil), &a2a.GetTaskRequest{ID: "task-1"}); task == nil || err != nil {
			t.Errorf("task %v, error %v", task, err)
		}
	}
	_, rest, _ := strings.Cut(disk.String(), "\n")
	if len(parse(t, rest)) != 1 || audit.Failures() != 1 || !errors.Is(reported, syscall.ENOSPC) {
		t.Errorf("log %q, %d failures, reported %v", disk.String(), audit.Failures(), reported)
	}
}

func TestOpenNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "a2a.jsonl")
	if _, err := a2aaudit.Open("release-reviewer", path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("error %v", err)
	}
}

func TestImportLinksNoDuckDB(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.CgoFiles}}{{end}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "a2asrv") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for dependency := range strings.Lines(string(out)) {
		if strings.Contains(dependency, "duckdb") || strings.Contains(dependency, ".go]") {
			t.Errorf("a2aaudit links %s", dependency)
		}
	}
}

// BenchmarkCall times a GetTask through a2a-go's interceptor chain. The
// interceptor's cost is the difference from "bare".
func BenchmarkCall(b *testing.B) {
	file, err := a2aaudit.Open("release-reviewer", filepath.Join(b.TempDir(), "a2a.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	discard := a2aaudit.New("release-reviewer", io.Discard)
	large := &a2a.Artifact{Parts: a2a.ContentParts{a2a.NewTextPart(strings.Repeat("the risk is low.", 4096))}}
	user := a2asrv.NewAuthenticatedUser("dev-7", map[string]any{"tenant": "acme", "jti": "j-1", "scope": "release.review"})
	for _, bench := range []struct {
		name  string
		agent a2asrv.RequestHandler
	}{
		{"bare", canned{task: doneTask()}.behind()},
		{"discard", canned{task: doneTask()}.behind(discard)},
		{"file", canned{task: doneTask()}.behind(file)},
		{"64KiB-artifact", canned{task: doneTask(large)}.behind(discard)},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = bench.agent.GetTask(as(user), &a2a.GetTaskRequest{ID: "task-1"})
			}
		})
	}
}
