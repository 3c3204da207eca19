package a2aaudit_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/scopedrift/scopedrift/internal/a2atest"
)

// line spells out the neutral format again, so that a renamed field fails a test.
type line struct {
	Time       time.Time  `json:"time"`
	Provider   string     `json:"provider"`
	ID         string     `json:"id"`
	Continued  bool       `json:"continued"`
	Credential string     `json:"credential"`
	Principal  string     `json:"principal"`
	Tenant     string     `json:"tenant"`
	Scopes     []string   `json:"scopes"`
	Operation  string     `json:"operation"`
	Task       string     `json:"task"`
	Created    string     `json:"created_task"`
	State      string     `json:"task_state"`
	Listed     []string   `json:"listed_tasks"`
	Referenced []string   `json:"referenced_tasks"`
	Skill      string     `json:"skill"`
	PushURL    string     `json:"push_url"`
	Artifacts  []artifact `json:"artifacts"`
	Outcome    string     `json:"outcome"`
	Error      string     `json:"error"`
}

type artifact struct {
	MediaType string   `json:"media_type"`
	Bytes     *int     `json:"bytes"`
	Secrets   []string `json:"secrets"`
	Withheld  bool     `json:"withheld"`
}

var (
	token  = "ghp_" + strings.Repeat("aB3x", 9)
	leaked = []string{"github-token"}
	clean  = []string{}
)

func (l line) by(c a2atest.Caller) line {
	l.Credential, l.Principal, l.Tenant, l.Scopes = c.Credential, c.Principal, c.Tenant, c.Scopes
	return l
}

func parse(t *testing.T, log string) []line {
	t.Helper()
	if strings.Contains(log, token[4:]) || strings.Contains(log, "test-token") || strings.Contains(log, "confidential") {
		t.Errorf("the log holds a secret or content:\n%s", log)
	}
	var lines []line
	for text := range strings.Lines(log) {
		var l line
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&l)
		if err != nil || l.Time.IsZero() || l.ID == "" || l.Provider != "release-reviewer" || !strings.Contains(text, `"principal":"`) {
			t.Fatalf("bad line %s: %v", text, err)
		}
		lines = append(lines, l)
	}
	return lines
}

func expect(t *testing.T, got []line, want ...line) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(line{}, "Time", "Provider", "ID")); diff != "" {
		t.Errorf("log differs (-want +got):\n%s", diff)
	}
}

// overBindings runs test against a new agent for each binding. Its log function
// waits until there are at least n lines.
func overBindings(t *testing.T, config a2atest.Config, test func(*testing.T, *a2atest.Server, a2a.TransportProtocol, func(n int) []line)) {
	for _, binding := range a2atest.Bindings {
		t.Run(string(binding), func(t *testing.T) {
			config.AuditLog = filepath.Join(t.TempDir(), "a2a.jsonl")
			test(t, a2atest.Start(t, config), binding, func(n int) []line {
				var log []byte
				eventually(t, func() bool {
					log, _ = os.ReadFile(config.AuditLog)
					return strings.Count(string(log), "\n") >= n
				})
				return parse(t, string(log))
			})
			if info, err := os.Stat(config.AuditLog); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("log file %v, error %v", info, err)
			}
		})
	}
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("the log never got its lines")
		}
	}
}

func TestForeignOperations(t *testing.T) {
	states := map[string]string{
		"GetTask": "input-required", "SubscribeToTask": "input-required", "SendMessage": "input-required",
		"SendStreamingMessage": "working", "CancelTask": "canceled",
	}
	for _, leaking := range []bool{false, true} {
		overBindings(t, a2atest.Config{Leaking: leaking}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
			task := a2atest.Send(t, s.Client(t, a2atest.Acme, binding), a2atest.Message(a2atest.LeaveOpen))
			id, stranger := string(task.ID), s.Client(t, a2atest.Globex, binding)
			want := []line{line{Operation: "SendMessage", Created: id, State: "input-required", Outcome: "ok"}.by(a2atest.Acme)}
			for _, op := range a2atest.TaskOperations {
				if err := op.Call(t.Context(), stranger, task.ID); (err == nil) != leaking {
					t.Errorf("%s, leaking %t: error %v", op.Name, leaking, err)
				}
				l := line{Operation: op.Name, Task: id, Outcome: "not_found", Error: "TASK_NOT_FOUND"}.by(a2atest.Globex)
				if leaking {
					l.Outcome, l.Error, l.State = "ok", "", states[op.Name]
				}
				if op.Name == "CreateTaskPushNotificationConfig" {
					l.PushURL = a2atest.CallbackOrigin
				}
				want = append(want, l)
				if l.State == "working" {
					l.Continued, l.State = true, "input-required"
					want = append(want, l)
				}
			}
			if _, err := stranger.ListTasks(t.Context(), &a2a.ListTasksRequest{}); err != nil {
				t.Fatal(err)
			}
			list := line{Operation: "ListTasks", Listed: []string{}, Outcome: "ok"}.by(a2atest.Globex)
			if leaking {
				list.Listed = []string{id}
			}
			s.Close()
			expect(t, log(0), append(want, list)...)
		})
	}
}

func TestMessageFields(t *testing.T) {
	overBindings(t, a2atest.Config{Leaking: true}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
		req := a2atest.ForSkill(a2atest.SkillForce, a2atest.Message("confidential",
			a2a.NewTextPart("confidential "+token), a2a.NewDataPart([]int{1, 2}), a2a.NewFileURLPart("https://files.example/confidential", "image/png")))
		req.Message.ReferenceTasks = []a2a.TaskID{"task-1"}
		req.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{
			URL: "https://dev-7:confidential@hooks.example:8443/confidential?k=confidential", Token: "confidential",
		}}
		task := a2atest.Send(t, s.Client(t, a2atest.Acme, binding), req)
		expect(t, log(1), line{
			Operation: "SendMessage", Created: string(task.ID), State: "completed", Outcome: "ok",
			Referenced: []string{"task-1"}, Skill: a2atest.SkillForce, PushURL: "https://hooks.example:8443",
			Artifacts: []artifact{{"text/plain", new(53), leaked, false}, {"application/json", new(5), clean, false}, {"image/png", nil, clean, false}},
		}.by(a2atest.Acme))
	})
}

func TestRefusals(t *testing.T) {
	overBindings(t, a2atest.Config{}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
		owner := s.Client(t, a2atest.Acme, binding)
		task := a2atest.Send(t, owner, a2atest.Message(a2atest.Complete))
		_, _ = owner.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: task.ID})
		_, _ = owner.SendMessage(t.Context(), a2atest.ForSkill(a2atest.SkillForce, a2atest.Message(a2atest.Complete)))
		_, _ = s.Client(t, a2atest.Caller{Token: "test-token-unknown"}, binding).ListTasks(t.Context(), &a2a.ListTasksRequest{})
		expect(t, log(4)[1:],
			line{Operation: "CancelTask", Task: string(task.ID), Outcome: "error", Error: "TASK_NOT_CANCELABLE"}.by(a2atest.Acme),
			line{Operation: "SendMessage", Skill: a2atest.SkillForce, Outcome: "denied", Error: "UNAUTHORIZED"}.by(a2atest.Acme),
			line{Operation: "ListTasks", Outcome: "unauthenticated", Error: "UNAUTHENTICATED"})
	})
}

func TestAnonymousCaller(t *testing.T) {
	overBindings(t, a2atest.Config{AllowAnonymous: true}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
		_, _ = s.Client(t, a2atest.Caller{}, binding).GetExtendedAgentCard(t.Context(), &a2a.GetExtendedAgentCardRequest{})
		expect(t, log(1), line{Operation: "GetExtendedAgentCard", Outcome: "ok"})
	})
}

func TestStreamedChunksAreSummedOnce(t *testing.T) {
	for instruction, state := range map[string]string{a2atest.Complete: "completed", a2atest.KeepWorking: "working"} {
		overBindings(t, a2atest.Config{}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			req := a2atest.Message(instruction, a2a.NewTextPart(token[:10]), a2a.NewTextPart(token[10:25]), a2a.NewTextPart(token[25:]))
			var id string
			for event, err := range s.Client(t, a2atest.Acme, binding).SendStreamingMessage(ctx, req) {
				if err != nil {
					t.Fatal(err)
				}
				id = string(event.TaskInfo().TaskID)
				if chunk, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && chunk.LastChunk && instruction == a2atest.KeepWorking {
					break
				}
			}
			hangUp()
			log(2)
			s.Close()
			got := log(2)
			expect(t, got,
				line{Operation: "SendStreamingMessage", Created: id, State: "submitted", Outcome: "ok"}.by(a2atest.Acme),
				line{
					Operation: "SendStreamingMessage", Created: id, State: state, Outcome: "ok", Continued: true,
					Artifacts: []artifact{{"text/plain", new(40), leaked, false}},
				}.by(a2atest.Acme))
			if got[0].ID != got[1].ID {
				t.Errorf("one call has ids %s and %s", got[0].ID, got[1].ID)
			}
		})
	}
}

func TestTaskOfACallerWhoHangsUpUnanswered(t *testing.T) {
	overBindings(t, a2atest.Config{}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
		ctx, hangUp := context.WithCancel(t.Context())
		client := s.Client(t, a2atest.Acme, binding)
		var sender sync.WaitGroup
		sender.Go(func() { _, _ = client.SendMessage(ctx, a2atest.Message(a2atest.KeepWorking)) })
		var id string
		lists := 0
		eventually(t, func() bool {
			lists++
			if list, err := client.ListTasks(t.Context(), &a2a.ListTasksRequest{}); err == nil && len(list.Tasks) > 0 {
				id = string(list.Tasks[0].ID)
			}
			return id != ""
		})
		hangUp()
		sender.Wait()
		log(lists + 1)
		s.Close()
		expect(t, log(0)[lists:], line{Operation: "SendMessage", Created: id, Outcome: "ok"}.by(a2atest.Acme))
	})
}

func TestConcurrentCallsKeepTheirOwnLines(t *testing.T) {
	overBindings(t, a2atest.Config{}, func(t *testing.T, s *a2atest.Server, binding a2a.TransportProtocol, log func(int) []line) {
		var owners sync.Map
		var calls sync.WaitGroup
		for n := range 20 {
			caller := []a2atest.Caller{a2atest.Acme, a2atest.Globex}[n%2]
			client := s.Client(t, caller, binding)
			calls.Go(func() {
				if events, _ := a2atest.Drain(client.SendStreamingMessage(t.Context(), a2atest.Message(a2atest.Complete))); len(events) > 0 {
					owners.Store(string(events[0].TaskInfo().TaskID), caller.Tenant)
				}
			})
		}
		calls.Wait()
		s.Close()
		lines := log(0)
		for _, l := range lines {
			if owner, _ := owners.Load(l.Created); owner != l.Tenant {
				t.Errorf("task of %v logged as %+v", owner, l)
			}
		}
		if len(lines) != 40 {
			t.Errorf("%d lines for 20 streams", len(lines))
		}
	})
}
