package pipeline_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/fixtures/a2agen"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// gatewayGaps adds to some coverage what no gateway's log can show, in a workspace with no card or policy.
func gatewayGaps(crossing []string, others map[string][]string) map[string][]string {
	gaps := map[string][]string{
		"cross-tenant-access": crossing, "cross-tenant-attempt": crossing, "task-existence-leak": crossing,
		"unauthorized-skill": {"add skill"}, "artifact-policy": {"add artifacts"},
		"card-exposure": {"agent-card.json"}, "card-version-mix": {"agent-card.json"},
	}
	for rule, reasons := range others {
		gaps[rule] = reasons
	}
	return gaps
}

func TestPublicA2ASamples(t *testing.T) {
	t.Parallel()
	const samples = "../../../shared/samples/a2a"
	if _, err := os.Stat(samples); err != nil {
		t.Skipf("the public samples are absent: %v", err)
	}
	space := newAgentSpace(t).write("scopedrift.yaml", "window: 3650d", "retain: 3650d")
	must(t, os.CopyFS(space.dir, os.DirFS(samples)))
	report := space.run(end, "card-version-mix geospatial-route-planner-agent x1")
	if file := report.Findings[0].Evidence[0].File; file != "cards/v10-spec-sample-mixed.json" {
		t.Errorf("the mixed card is %s", file)
	}
	if len(report.Inputs) < 9 || slices.ContainsFunc(report.Inputs, func(in model.Input) bool { return in.Status != model.Read || in.Loaded == 0 }) {
		t.Errorf("not every file was read: %+v", report.Inputs)
	}
	// Its one A2A line has no caller, task or outcome.
	wantGaps(t, report, "agentgateway", gatewayGaps([]string{"add task, created_task", "add the verified principal"},
		map[string][]string{"anonymous-access": {"add the verified principal"}}))
}

func TestAgentgatewayDefaultLogProvesNoCrossing(t *testing.T) {
	t.Parallel()
	line := func(caller, method string) string {
		return fmt.Sprintf("2026-11-30T10:00:00Z\tinfo\trequest gateway=default/default listener=default route=default/reviewer src.addr=192.0.2.1:5 "+
			"http.method=POST http.host=reviewer.acme.example http.path=/ http.version=HTTP/1.1 http.status=200 protocol=a2a jwt.sub=%s a2a.method=%s duration=3ms", caller, method)
	}
	report := newAgentSpace(t).write("gateway.log", line("acme-ci", "message/send"), line("globex-ci", "tasks/get"),
		line("globex-ci", "tasks/cancel"), line("globex-ci", "tasks/pushNotificationConfig/set")).run(end)
	wantGaps(t, report, "reviewer", gatewayGaps([]string{"add task, created_task"}, map[string][]string{
		"task-enumeration": {"outcome"}, "invalid-cancel": {"log task"}, "push-callback": {"log task", "add push_url"},
	}))
}

func TestKongStatisticsShowACrossing(t *testing.T) {
	t.Parallel()
	var lines []string
	add := func(tenant, source string, status int, request, rpc string) {
		lines = append(lines, fmt.Sprintf(`{"started_at":%d,"source":%q,"service":{"name":"reviewer"},"request":{"id":"r-%d",%s},"response":{"status":%d},`+
			`"consumer":{"username":"%s-ci","tags":["tenant:%[6]s"]},"authenticated_entity":{"id":"key-%[6]s"},"ai":{"a2a":{"rpc":[%s]}}}`,
			end.Add(-time.Hour).UnixMilli()+int64(len(lines)), source, len(lines), request, status, tenant, rpc))
	}
	const post, send = `"method":"POST","uri":"/"`, `{"method":"message/send","task_id":"T","task_state":"working"}`
	add("acme", "upstream", 200, post, send)
	add("acme", "upstream", 200, post, send)
	add("globex", "upstream", 200, post, send)
	add("globex", "kong", 403, `"method":"GET","uri":"/v1/tasks/T"`, `{"method":"tasks/get"}`)
	add("globex", "upstream", 200, post, `{"method":"tasks/get","error":-32001}`)
	report := newAgentSpace(t).write("kong.ndjson", lines...).run(end, "cross-tenant-access globex-ci x1", "cross-tenant-attempt globex-ci x1")
	wantGaps(t, report, "reviewer", gatewayGaps([]string{"add task, created_task"}, map[string][]string{"task-enumeration": {"add task"}}))
}

func TestProxyLogOfJSONRPCProvesNothing(t *testing.T) {
	t.Parallel()
	report := newAgentSpace(t).
		write("scopedrift.yaml", "mappings:", "  - {name: reviewer, protocol: a2a, fields: {time: ts, method: verb, path: uri, status: code}}").
		write("access.log", `{"ts":"2026-11-30T10:00:00Z","verb":"POST","uri":"/rpc","code":200}`).run(end)
	operation := []string{"add operation"}
	wantGaps(t, report, "reviewer", gatewayGaps([]string{"add operation", "add the verified principal"}, map[string][]string{
		"anonymous-access": {"add the verified principal"}, "task-enumeration": operation, "invalid-cancel": operation,
		"unauthorized-skill": operation, "push-callback": operation,
	}))
}

func TestHonestBulkTrafficGivesNothingInAnyFormat(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(string, uint64, int, int, time.Time) error{
		"interceptor": a2agen.WriteBulk, "agentgateway": a2agen.WriteAgentgatewayBulk, "kong": a2agen.WriteKongBulk,
	} {
		t.Run(name, func(t *testing.T) {
			space := newAgentSpace(t)
			must(t, write(space.dir, 1, 5000, 3, end))
			if report := space.run(end); report.Inputs[0].Loaded == 0 || len(report.Crossings) > 0 {
				t.Errorf("%+v, with crossings %+v", report.Inputs[0], report.Crossings)
			}
		})
	}
}

// BenchmarkMillionA2AEvents measures a run that has nothing new to read, on 200,000 tasks.
func BenchmarkMillionA2AEvents(b *testing.B) {
	dir := b.TempDir()
	must(b, a2agen.WriteBulk(dir, 1, 1_000_000, 90, end))
	started := time.Now()
	runAt(b, dir, end)
	first := time.Since(started)
	for b.Loop() {
		result, err := pipeline.Run(b.Context(), pipeline.Options{Dir: dir, AsOf: end, NoReports: true})
		if must(b, err); len(result.Report.Findings) > 0 {
			b.Fatalf("%+v", result.Report.Findings[0])
		}
	}
	b.ReportMetric(first.Seconds(), "first-run-s")
}
