package pipeline_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Synthetic callers, and the call by which the first comes to own task T.
const (
	asAcme   = `"principal":"acme-ci","tenant":"acme",`
	asGlobex = `"principal":"globex-ci","tenant":"globex",`
	createsT = asAcme + `"operation":"SendMessage","created_task":"T","task_state":"working","outcome":"ok"`
	getsT    = `"operation":"GetTask","task":"T","outcome":"ok"`
)

// agentEvents makes neutral events of the given members, a minute apart.
func agentEvents(from time.Time, members ...string) []string {
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = fmt.Sprintf(`{"time":%q,"provider":"agent",%s}`, from.Add(time.Duration(i)*time.Minute).Format(time.RFC3339), m)
	}
	return lines
}

// Each trail is our reading of what the fault in a public report would leave in a log.
func TestTrailsOfPublicReports(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		report         string
		trail, want    []string
		gapRule, words string
	}{
		{report: "a2aproject/a2a-go 351: the owner is checked on list and create only", trail: []string{
			createsT,
			asGlobex + `"operation":"ListTasks","listed_tasks":[],"outcome":"ok"`,
			asGlobex + getsT,
			asGlobex + `"operation":"SendMessage","task":"T","outcome":"ok"`,
			asGlobex + `"operation":"GetTaskPushNotificationConfig","task":"T","outcome":"ok"`,
			asGlobex + `"operation":"CancelTask","task":"T","task_state":"TASK_STATE_CANCELED","outcome":"ok"`,
		}, want: []string{"cross-tenant-access globex-ci x4"}},
		{report: "a2aproject/a2a-go 351, once fixed", trail: []string{
			createsT, asGlobex + `"operation":"GetTask","task":"T","status":200,"error":-32001`,
		}, want: []string{"cross-tenant-attempt globex-ci x1"}},
		{report: "a2aproject/a2a-python 786: tasks are fetched by id alone, and webhooks are unchecked", trail: []string{
			asAcme + `"operation":"message/send","created_task":"T","outcome":"ok"`,
			asGlobex + `"operation":"tasks/get","task":"T","outcome":"ok"`,
			asGlobex + `"operation":"tasks/pushNotificationConfig/set","task":"T","push_url":"https://hooks.globex.example/x","outcome":"ok"`,
		}, want: []string{"cross-tenant-access globex-ci x2", "push-callback globex-ci x1"}},
		{report: "a2aproject/a2a-go 373: webhooks reach internal hosts", trail: []string{
			createsT,
			asAcme + `"operation":"CreateTaskPushNotificationConfig","task":"T","push_url":"http://127.0.0.1:8080/admin","outcome":"ok"`,
			asGlobex + `"operation":"SendMessage","created_task":"U","push_url":"http://169.254.169.254/latest/","outcome":"ok"`,
		}, want: []string{"push-callback acme-ci x1", "push-callback globex-ci x1"}},
		{report: "phodal/routa 581: a list spans workspaces, and get and cancel take a bare id", trail: []string{
			createsT,
			asGlobex + `"method":"GET","path":"/api/a2a/tasks","status":200,"listed_tasks":["T"]`,
			asGlobex + `"method":"GET","path":"/api/a2a/tasks/T","status":200,"task":"T"`,
			asGlobex + `"method":"POST","path":"/api/a2a/tasks/T?action=cancel","status":200,"task":"T"`,
		}, want: []string{"cross-tenant-access globex-ci x3"}},
		{report: "phodal/routa 581, where returned ids are not logged", trail: []string{
			createsT, asGlobex + `"operation":"ListTasks","method":"GET","path":"/api/a2a/tasks","status":200`,
		}, gapRule: "cross-tenant-access", words: "listed_tasks"},
		{report: "prebid/salesagent 1702: only the durable path checks the caller", trail: []string{
			createsT, asGlobex + getsT, asGlobex + `"operation":"GetTask","task":"T","outcome":"not_found"`,
		}, want: []string{"cross-tenant-access globex-ci x1", "cross-tenant-attempt globex-ci x1"}},
		{report: "topcheer/ggcode 715: a push config with no task matches all", trail: []string{
			createsT, asAcme + `"operation":"tasks/pushNotificationConfig/set","task":"","push_url":"https://hooks.globex.example","outcome":"ok"`,
		}, want: []string{"push-callback acme-ci x1"}, gapRule: "push-callback", words: "name no task"},
		{report: "topcheer/ggcode 715: every caller has the default key", trail: []string{createsT, asAcme + getsT}, gapRule: "cross-tenant-access", words: "share a key"},
	} {
		t.Run(c.report, func(t *testing.T) {
			report := newAgentSpace(t).write("policy.yaml", "agent: agent", "push: {allow_hosts: [hooks.acme.example]}").
				write("audit.jsonl", agentEvents(end.Add(-time.Hour), c.trail...)...).run(end, c.want...)
			if c.gapRule != "" && !slices.ContainsFunc(report.Coverage, func(g model.Gap) bool { return g.Rule == c.gapRule && strings.Contains(g.Reason, c.words) }) {
				t.Errorf("coverage says nothing of %q: %+v", c.words, report.Coverage)
			}
		})
	}
}

func TestOwnersAreLearntInAnyOrderOverSeveralRuns(t *testing.T) {
	t.Parallel()
	lines := agentEvents(end.Add(-time.Hour),
		asGlobex+getsT, // A clock that runs behind logs this before the task was made.
		createsT,
		asAcme+getsT,
		asGlobex+`"operation":"SendMessage","created_task":"U","task_state":"completed","outcome":"ok"`,
		asAcme+`"operation":"GetTask","task":"U","outcome":"not_found"`,
		asGlobex+`"operation":"CancelTask","task":"U","task_state":"canceled","outcome":"ok"`,
		asGlobex+`"operation":"ListTasks","listed_tasks":["T","U"],"outcome":"ok"`)
	want := []string{"cross-tenant-access globex-ci x2", "cross-tenant-attempt acme-ci x1", "invalid-cancel globex-ci x1"}
	essence := func(report *model.Report) (all []string) {
		for _, f := range report.Findings {
			all = append(all, fmt.Sprint(f.ID, f.Summary, f.Confidence, f.FirstSeen, f.LastSeen))
		}
		return append(all, fmt.Sprint(report.Coverage))
	}
	atOnce := essence(newAgentSpace(t).write("audit.jsonl", lines...).run(end, want...))
	for seed := range uint64(6) {
		rand.New(rand.NewPCG(seed, 4)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		space := newAgentSpace(t)
		for night, part := range [][]string{lines[:2], lines[2:5]} {
			name := fmt.Sprintf("night-%d.jsonl", night)
			runAt(t, space.write(name, part...).dir, end)
			space.remove(name)
		}
		if got := essence(space.write("last.jsonl", lines[5:]...).run(end, want...)); !reflect.DeepEqual(got, atOnce) {
			t.Errorf("seed %d: got %q, want %q", seed, got, atOnce)
		}
	}
}

func TestOwnersOutliveTheWindowAndPruning(t *testing.T) {
	t.Parallel()
	long := end.Add(-600 * model.Day)
	old, recent := agentEvents(long, createsT, asAcme+getsT), agentEvents(end.Add(-time.Hour), asAcme+getsT, asGlobex+getsT)

	pruned := newAgentSpace(t).write("old.jsonl", old...)
	pruned.run(long.Add(time.Hour))
	pruned.remove("old.jsonl")
	pruned.run(end.Add(-model.Day))
	pruned.write("recent.jsonl", recent...).run(end, "cross-tenant-access globex-ci x1")

	// A log that is already past retain when it arrives still says who owns what.
	late := newAgentSpace(t).write("recent.jsonl", recent...)
	late.run(end)
	late.write("old.jsonl", old...).run(end, "cross-tenant-access globex-ci x1")
}

func TestOwnerFileWinsOverTheCreatingCall(t *testing.T) {
	t.Parallel()
	newAgentSpace(t).write("owners.csv", "provider,task,principal,tenant", "Agent,T,,globex").
		write("audit.jsonl", agentEvents(end.Add(-time.Hour), asGlobex+getsT, asAcme+getsT)...).
		write("old.jsonl", agentEvents(end.Add(-100*model.Day), createsT)...).run(end, "cross-tenant-access acme-ci x1")
}

func TestOmittedCallerIsAnonymousOnlyWhereOthersAreNamed(t *testing.T) {
	t.Parallel()
	space := newAgentSpace(t).write("first.jsonl", agentEvents(end.Add(-time.Hour), getsT)...)
	space.run(end)
	report := space.write("second.jsonl", agentEvents(end.Add(-2*time.Hour), createsT)...).run(end, "anonymous-access agent x1")
	if f := report.Findings[0]; f.Confidence != model.Likely {
		t.Errorf("confidence is %s", f.Confidence)
	}
}

func TestEvidenceNamesTheTaskOfTheCitedEvent(t *testing.T) {
	t.Parallel()
	onS := strings.NewReplacer(`"T"`, `"S"`).Replace
	report := newAgentSpace(t).write("audit.jsonl", agentEvents(end.Add(-time.Hour), createsT, onS(createsT), asGlobex+getsT, asGlobex+onS(getsT))...).
		run(end, "cross-tenant-access globex-ci x2")
	var got []string
	for _, e := range report.Findings[0].Evidence {
		got = append(got, fmt.Sprint(e.Record, " ", e.What))
	}
	if want := []string{"3 GetTask on task T: ok", "4 GetTask: ok"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCardThatDoesNotLoadResolvesNothing(t *testing.T) {
	t.Parallel()
	const (
		exposed = `{"name":"Agent","supportedInterfaces":[],"capabilities":{"extendedAgentCard":true},"skills":[]}`
		finding = "card-exposure agent x1"
	)
	space, at := newAgentSpace(t).write("extended.json", exposed).write("policy.yaml", "agent: agent"), end
	space.write("card.json", exposed).run(at, finding)
	for _, broken := range []string{exposed[:len(exposed)-5], strings.Replace(exposed, "Agent", "", 1), "<html>502 Bad Gateway</html>", ""} {
		at = at.Add(100 * model.Day)
		if f := space.write("card.json", broken).run(at, finding).Findings[0]; !strings.Contains(f.Note, "does not load") {
			t.Errorf("with the card %q the note is %q", broken, f.Note)
		}
	}
	space.remove("card.json")
	space.run(at, finding)
	space.write("moved.json", strings.Replace(exposed, "true", "false", 1)).run(at)
}

func TestCardMovedToTheExtendedFolderResolves(t *testing.T) {
	t.Parallel()
	const card = `{"name":"Agent","supportedInterfaces":[],"capabilities":{},"skills":[{"id":"force"}]}`
	space := newAgentSpace(t).write("policy.yaml", "agent: agent", "private_skills: [force]")
	space.write("full.json", card).run(end, "card-exposure agent x1")
	space.remove("full.json")
	space.write("extended/full.json", card).write("public.json", strings.Replace(card, "force", "review", 1)).run(end)
}

// The store slides over a few ids of each hour only. This holds it against sliding over every call.
func TestEnumerationAgreesWithAPlainSlidingWindow(t *testing.T) {
	t.Parallel()
	random, sweepers := rand.New(rand.NewPCG(7, 7)), map[string]bool{}
	var lines []string
	const callers = 300
	for n := range callers {
		caller, ids, minutes := fmt.Sprint("caller-", n), 18+random.IntN(20), 50+random.IntN(200)
		from, asked := end.Add(-time.Duration(1000+random.IntN(60))*time.Minute), make([][2]int, 30+random.IntN(60))
		for i := range asked {
			asked[i] = [2]int{random.IntN(minutes), random.IntN(ids)}
			lines = append(lines, agentEvents(from.Add(time.Duration(asked[i][0])*time.Minute),
				fmt.Sprintf(`"principal":%q,"operation":"GetTask","task":"id-%d","outcome":"not_found"`, caller, asked[i][1]))...)
		}
		for start := range minutes {
			within := map[int]bool{}
			for _, call := range asked {
				if call[0] >= start && call[0] <= start+60 {
					within[call[1]] = true
				}
			}
			if len(within) >= 20 {
				sweepers[caller] = true
			}
		}
	}
	found := map[string]bool{}
	for _, f := range runAt(t, newAgentSpace(t).write("audit.jsonl", lines...).dir, end).Report.Findings {
		found[f.Principal] = f.Rule == "task-enumeration"
	}
	if !reflect.DeepEqual(found, sweepers) || len(found) < callers/5 || len(found) > callers*4/5 {
		t.Errorf("found %v, want %v, and a fair share of each kind", found, sweepers)
	}
}

// The examples in the manual are a workspace, and give the finding that it quotes.
func TestA2AManualGivesItsFirstReport(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/a2a.md")
	must(t, err)
	block := func(language string) string {
		_, rest, _ := strings.Cut(string(manual), "```"+language+"\n")
		text, _, _ := strings.Cut(rest, "\n```")
		return text
	}
	report := newAgentSpace(t).write("audit.jsonl", block("json")).write("policy.yaml", block("yaml")).write("owners.csv", block("csv")).
		run(end, "cross-tenant-access globex-ci x1")
	if got := report.Findings[0].Summary; got != block("text") || slices.ContainsFunc(report.Inputs, func(in model.Input) bool { return in.Status != model.Read }) {
		t.Errorf("%s, from %+v", got, report.Inputs)
	}
}

func TestCallsOfARecordedProbeRaiseNothing(t *testing.T) {
	t.Parallel()
	const id = "0123456789abcdef"
	calls := []string{
		asGlobex + getsT,
		asGlobex + `"operation":"GetTask","task":"T","outcome":"denied"`,
		`"principal":"",` + getsT,
		asAcme + getsT + `,"task_state":"completed","artifacts":[{"secrets":["private-key"]}]`,
		asAcme + `"operation":"CancelTask","task":"T","outcome":"ok"`,
		asAcme + `"operation":"SendMessage","skill":"force","push_url":"http://localhost","outcome":"ok"`,
	}
	for i := range 20 {
		calls = append(calls, fmt.Sprintf(`%s"operation":"GetTask","task":"%d","outcome":"not_found"`, asGlobex, i))
	}
	for i := range calls {
		calls[i] += `,"user_agent":"scopedrift-probe/` + id + `"`
	}
	marked := func() agentSpace {
		return newAgentSpace(t).write("policy.yaml", "agent: agent", "skills: {force: {tenants: [globex]}}").
			write("audit.jsonl", agentEvents(end.Add(-time.Hour), append([]string{createsT}, calls...)...)...)
	}
	// Anyone can send the mark, so it counts only with the probe's record.
	marked().run(end, "cross-tenant-access globex-ci x1", "cross-tenant-attempt globex-ci x1", "task-existence-leak agent x1", "anonymous-access agent x1",
		"artifact-policy acme-ci x1", "invalid-cancel acme-ci x1", "unauthorized-skill acme-ci x1", "push-callback acme-ci x1", "task-enumeration globex-ci x20")
	record, err := json.Marshal(model.Probe{
		Schema: model.ProbeSchema, ID: id, Kind: model.ProbeOfAgent, Agent: "agent", Started: end.Add(-time.Hour), Ended: end.Add(-time.Minute),
	})
	must(t, err)
	marked().write("probe.json", string(record)).run(end)
}
