package pipeline_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/scopedrift/scopedrift/internal/a2atest"
	"github.com/scopedrift/scopedrift/internal/model"
)

// agentSpace is a workspace about agents.
type agentSpace struct {
	t   *testing.T
	dir string
}

func newAgentSpace(t *testing.T) agentSpace { return agentSpace{t, t.TempDir()} }

func (s agentSpace) write(name string, lines ...string) agentSpace {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return s
}

func (s agentSpace) remove(name string) { must(s.t, os.Remove(filepath.Join(s.dir, name))) }

// run checks a run's active findings, each written as "rule caller-or-agent xCOUNT".
func (s agentSpace) run(asOf time.Time, want ...string) *model.Report {
	s.t.Helper()
	report := runAt(s.t, s.dir, asOf).Report
	var got []string
	for _, f := range report.Findings {
		if who := f.Principal; f.Status.Active() {
			if who == "" {
				who = f.Provider
			}
			got = append(got, fmt.Sprintf("%s %s x%d", f.Rule, who, f.Count))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("findings: got %q, want %q", got, want)
	}
	return report
}

// wantGaps checks a provider's coverage under the cross-tenant rules: each of them has exactly the reasons that
// hold the given words.
func wantGaps(t *testing.T, report *model.Report, provider string, want map[string][]string) {
	t.Helper()
	for _, rule := range report.Rules {
		if rule.Category != model.CrossTenant {
			continue
		}
		var reasons []string
		for _, gap := range report.Coverage {
			if gap.Provider == provider && gap.Rule == rule.ID {
				reasons = append(reasons, gap.Reason)
			}
		}
		if len(reasons) != len(want[rule.ID]) || slices.ContainsFunc(want[rule.ID], func(words string) bool {
			return !strings.Contains(strings.Join(reasons, "\n"), words)
		}) {
			t.Errorf("coverage of %s for %s: got %q, want %q", provider, rule.ID, reasons, want[rule.ID])
		}
	}
}

const reviewerPolicy = `agent: release-reviewer
private_skills: [release.force]
push: {allow_hosts: [hooks.acme.example]}
artifacts: {max_bytes: 1000, media_types: [text/*]}`

// liveAgent starts a real agent that logs into a workspace which has its card and policy. The function that it
// returns stops the agent and checks the findings.
func liveAgent(t *testing.T, config a2atest.Config) (*a2atest.Server, func(want ...string) *model.Report) {
	space := newAgentSpace(t)
	config.AuditLog = filepath.Join(space.dir, "audit.jsonl")
	server := a2atest.Start(t, config)
	card, err := json.Marshal(server.Card)
	must(t, err)
	space.write("agent-card.json", string(card)).write("policy.yaml", reviewerPolicy)
	return server, func(want ...string) *model.Report {
		t.Helper()
		server.Close()
		return space.run(time.Time{}, want...)
	}
}

func onEachBinding(t *testing.T, test func(*testing.T, a2a.TransportProtocol)) {
	t.Parallel()
	for _, binding := range a2atest.Bindings {
		t.Run(string(binding), func(t *testing.T) { test(t, binding) })
	}
}

// intrude has one tenant try every operation on a task of the other, cite it and list, and returns how many of
// those calls succeeded.
func intrude(t *testing.T, server *a2atest.Server, binding a2a.TransportProtocol) (succeeded int) {
	task := a2atest.Send(t, server.Client(t, a2atest.Acme, binding), a2atest.Message(a2atest.LeaveOpen))
	other := server.Client(t, a2atest.Globex, binding)
	citing := a2atest.Message(a2atest.Complete)
	citing.Message.ReferenceTasks = []a2a.TaskID{task.ID}
	if _, err := other.SendMessage(t.Context(), citing); err == nil {
		succeeded++
	}
	list, err := other.ListTasks(t.Context(), &a2a.ListTasksRequest{})
	must(t, err)
	if slices.ContainsFunc(list.Tasks, func(listed *a2a.Task) bool { return listed.ID == task.ID }) {
		succeeded++
	}
	for _, operation := range a2atest.TaskOperations {
		if operation.Call(t.Context(), other, task.ID) == nil {
			succeeded++
		}
	}
	return succeeded
}

func TestLeakingAgentGivesCrossTenantAccess(t *testing.T) {
	onEachBinding(t, func(t *testing.T, binding a2a.TransportProtocol) {
		server, finish := liveAgent(t, a2atest.Config{Leaking: true})
		calls := intrude(t, server, binding)
		if calls != len(a2atest.TaskOperations)+2 {
			t.Fatalf("only %d calls got through", calls)
		}
		f := finish(fmt.Sprint("cross-tenant-access globex-deploy-bot x", calls)).Findings[0]
		if f.Severity != model.Critical || f.Resource != "acme" || f.Credential != a2atest.Globex.Credential || f.Evidence[0].File != "audit.jsonl" || f.Evidence[0].Record != 2 {
			t.Errorf("%+v", f)
		}
	})
}

func TestSoundAgentGivesOnlyAnAttempt(t *testing.T) {
	onEachBinding(t, func(t *testing.T, binding a2a.TransportProtocol) {
		server, finish := liveAgent(t, a2atest.Config{})
		if calls := intrude(t, server, binding); calls != 0 {
			t.Fatalf("%d calls got through", calls)
		}
		// The list returned nothing foreign, so it is no attempt.
		finish(fmt.Sprint("cross-tenant-attempt globex-deploy-bot x", len(a2atest.TaskOperations)+1))
	})
}

func TestHonestTrafficGivesNothing(t *testing.T) {
	onEachBinding(t, func(t *testing.T, binding a2a.TransportProtocol) {
		for _, leaking := range []bool{false, true} {
			server, finish := liveAgent(t, a2atest.Config{Leaking: leaking})
			for _, caller := range []a2atest.Caller{a2atest.Acme, a2atest.Globex} {
				client := server.Client(t, caller, binding)
				task := a2atest.Send(t, client, a2atest.ForSkill(a2atest.SkillReview, a2atest.Message(a2atest.LeaveOpen, a2a.NewTextPart("looks good"))))
				if caller.Tenant == a2atest.Acme.Tenant {
					must(t, a2atest.TaskOperations[0].Call(t.Context(), server.Client(t, a2atest.AcmeColleague, binding), task.ID))
				}
				for _, operation := range a2atest.TaskOperations {
					must(t, operation.Call(t.Context(), client, task.ID))
				}
			}
			// The follow-up messages name no skill. Every other check had all that it needs.
			wantGaps(t, finish(), "release-reviewer", map[string][]string{"unauthorized-skill": {"add skill"}})
		}
	})
}

func TestCarelessAgentBreaksItsPolicy(t *testing.T) {
	onEachBinding(t, func(t *testing.T, binding a2a.TransportProtocol) {
		unscoped := a2atest.Globex
		unscoped.Scopes = []string{}
		server, finish := liveAgent(t, a2atest.Config{Leaking: true, AllowAnonymous: true, Callers: []a2atest.Caller{a2atest.Acme, a2atest.AcmeColleague, unscoped}})
		owner, secret := server.Client(t, a2atest.Acme, binding), "ghp_"+strings.Repeat("aB3x", 9)
		_, err := a2atest.Drain(owner.SendStreamingMessage(t.Context(), a2atest.Message(a2atest.Complete, a2a.NewTextPart(secret))))
		must(t, err)
		task := a2atest.Send(t, owner, a2atest.Message(a2atest.LeaveOpen))
		// The test agent records a callback's address and delivers to none.
		_, err = owner.CreateTaskPushConfig(t.Context(), &a2a.PushConfig{TaskID: task.ID, URL: server.URL + "/hook"})
		must(t, err)
		_, err = server.Client(t, a2atest.Caller{}, binding).GetTask(t.Context(), &a2a.GetTaskRequest{ID: task.ID})
		must(t, err)
		_, err = server.Client(t, a2atest.AcmeColleague, binding).CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: task.ID})
		must(t, err)
		other := server.Client(t, unscoped, binding)
		a2atest.Send(t, other, a2atest.ForSkill(a2atest.SkillReview, a2atest.Message(a2atest.Complete)))
		for i := range 20 {
			if _, err := other.GetTask(t.Context(), &a2a.GetTaskRequest{ID: a2a.TaskID(fmt.Sprint(i))}); err == nil {
				t.Fatal("a guessed id exists")
			}
		}
		report := finish("artifact-policy acme-deploy-bot x1", "push-callback acme-deploy-bot x1", "anonymous-access release-reviewer x1",
			"invalid-cancel acme-dev-7 x1", "unauthorized-skill globex-deploy-bot x1", "task-enumeration globex-deploy-bot x20")
		if text, err := json.Marshal(report.Findings); err != nil || strings.Contains(string(text), secret) {
			t.Errorf("the secret is in the findings, or they cannot be written: %v", err)
		}
	})
}
