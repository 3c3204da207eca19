package gateway_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/ingest/gateway"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Every record in these tests but the public samples is synthetic.

func read(t *testing.T, text string, mappings ...config.Mapping) *ingesttest.Result {
	t.Helper()
	return ingesttest.Read(t, "logs/nginx/access.log", []byte(text), gateway.Formats(mappings), neutral.Provider{Name: "github"})
}

// describe writes who did what with which result, then what the log could not show and the tasks involved.
func describe(events []model.Event) string {
	var words []string
	for _, e := range events {
		c := e.Call
		if c.Kind != model.KindCall {
			words = append(words, c.Kind.String()+":"+cmp.Or(e.Task, e.Actor.ID))
			continue
		}
		what := c.Operation + c.Action
		if what == "" {
			what = c.Method + " " + route.Fill(c.Route, e.Args)
		}
		words = append(words, e.Actor.Principal+"@"+e.Actor.Tenant, what, e.Task, string(c.Outcome), c.Error, e.Detail.PushURL)
		for i, flag := range []model.Flags{model.NoIdentity, model.TasksUnlogged, model.Indirect, model.Authorized} {
			if c.Flags.Has(flag) {
				words = append(words, []string{"no-identity", "tasks-unlogged", "indirect", "authorized"}[i])
			}
		}
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func expect(t *testing.T, text, want string, mappings ...config.Mapping) *ingesttest.Result {
	t.Helper()
	got := read(t, text, mappings...)
	if described := describe(got.Events); described != want || len(got.Problems) > 0 {
		t.Errorf("%s\n got %s %q\nwant %s", text, described, got.Problems, want)
	}
	return got
}

func TestPublicLogs(t *testing.T) {
	want := map[string]string{
		"kong-log.ndjson": "@ GET /example-route ok no-identity",
		"agentgateway-text.log": "@ SendStreamingMessage unknown no-identity tasks-unlogged " +
			"@ tools/list unknown no-identity indirect authorized @ GET / error no-identity indirect",
	}
	files, _ := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples/a2a/gateway"), "*"))
	if len(files) != len(want) {
		t.Errorf("the samples are %q", files)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if got := expect(t, string(data), want[filepath.Base(file)]); got.Loaded != got.Records {
			t.Errorf("%+v", got.Input)
		}
	}
}

const textHead = "2026-11-30T10:00:05.25Z\tinfo\trequest src.addr=[::1]:5000 "

// asJSON rewrites pairs with no spaces in their values as the JSON format.
func asJSON(pairs string) string {
	text := `{"level":"info","time":"2026-11-30T10:00:05.25Z","scope":"request"`
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		text += fmt.Sprintf(",%q:%q", key, value)
	}
	return text + "}"
}

func TestAgentgatewayInBothFormats(t *testing.T) {
	const (
		rpc  = "http.method=POST http.path=/ http.status=200 jwt.sub=dev-7 "
		ok   = " a2a.response.outcome=success "
		rest = "protocol=a2a jwt.sub=dev-7 http.method=GET http.path=/globex/tasks/t-1 "
		get  = "http.method=GET http.path=/tasks/t-1 protocol=a2a "
	)
	for _, c := range [][2]string{
		{rpc + "a2a.method=tasks/get", "dev-7@ GetTask unknown tasks-unlogged"},
		{rpc + "a2a.method=GetTask" + ok + "a2a.request.task_id=t-1 jwt.tenant=acme a2a.request.tenant=globex", "dev-7@acme GetTask t-1 ok"},
		{rpc + "a2a.method=GetTask a2a.response.outcome=error a2a.response.error_code=-32001 a2a.request.task_id=t-1", "dev-7@ GetTask t-1 not_found TASK_NOT_FOUND"},
		{rpc + "a2a.method=SendMessage" + ok + "a2a.response.task_id=t-1", "dev-7@ SendMessage ok task_created:t-1 task_referenced:t-1"},
		{rpc + "a2a.method=SendMessage" + ok + "a2a.request.task_id=t-1 a2a.response.task_id=t-1", "dev-7@ SendMessage t-1 ok"},
		{rpc + "a2a.method=SendMessage" + ok + "a2a.result.kind=task", "dev-7@ SendMessage ok tasks-unlogged"},
		{rpc + "a2a.method=SendMessage" + ok + "a2a.result.kind=message", "dev-7@ SendMessage ok"},
		{rpc + "a2a.method=ListTasks" + ok + "a2a.response.task_ids=t-1,t-2", "dev-7@ ListTasks ok task_listed:t-1 task_listed:t-2"},
		{rpc + "a2a.method=tasks/pushNotificationConfig/set" + ok + "a2a.response.task_id=cfg a2a.push.url=https://h.example/k?s=1",
			"dev-7@ CreateTaskPushNotificationConfig ok https://h.example tasks-unlogged"},
		{rpc + "a2a.method=GetTask" + ok + "a2a.request.task_id=decoy a2a.response.task_id=t-1", "dev-7@ GetTask t-1 ok"},
		{rpc + "a2a.method=unknown", "dev-7@ unknown unknown tasks-unlogged"},
		{rest + "http.status=200", "dev-7@ GetTask t-1 ok"},
		{rest + "http.status=404", "dev-7@ GetTask t-1 not_found"},
		{rest + "http.status=404 reason=NotFound", "dev-7@ GET /globex/tasks/t-1 error ROUTE_NOT_FOUND"},
		{rest + "http.status=403 reason=Authorization", "dev-7@ GetTask t-1 denied GATEWAY_DENIED"},
		{rest + "http.status=504 reason=Timeout", "dev-7@ GetTask t-1 unknown"},
		{"http.method=POST http.path=/wrong http.status=404 jwt.sub=dev-7 a2a.method=GetTask a2a.request.task_id=t-1", "dev-7@ POST /wrong error ROUTE_NOT_FOUND"},
		{"http.method=POST http.path=/tasks/t-1:cancel http.status=200 jwt.sub=dev-7 a2a.method=SendMessage a2a.response.outcome=unknown", "dev-7@ CancelTask t-1 ok"},
		{"http.method=POST http.path=/lf.a2a.v1.A2AService/GetTask http.status=200 grpc.status=7 src.identity=svc", "svc@ GetTask denied PERMISSION_DENIED tasks-unlogged"},
		{"http.method=POST http.path=/shop.Orders/Get http.status=200 grpc.status=0 jwt.sub=dev-7", "dev-7@ POST /shop.Orders/Get ok"},
		{get + "http.status=200", "@ GetTask t-1 ok no-identity"},
		{get + "http.status=200 auth.anonymous=true", "@ GetTask t-1 ok"},
		{get + "http.status=401 reason=JwtAuth", "@ GetTask t-1 unauthenticated"},
		{"http.method=GET http.path=/tasks/7 http.status=200 protocol=http jwt.sub=dev-7", "dev-7@ GET /tasks/7 ok"},
		{rpc + "mcp.method.name=tools/call gen_ai.tool.name=search", "dev-7@ tools/call:search unknown authorized"},
		{rpc + "mcp.tool=search", "dev-7@ tools/call:search unknown authorized"},
		{rpc + "mcp.method.name=tools/call gen_ai.tool.name=search mcp.error.code=-32602", "dev-7@ tools/call:search error -32602"},
	} {
		expect(t, textHead+c[0], c[1])
		expect(t, asJSON(c[0]), c[1])
	}
}

func TestAgentgatewayText(t *testing.T) {
	got := expect(t, "2026-11-30T10:00:00Z\tinfo\tapp\tstarted\n[pod/gw-1/proxy] "+textHead+
		`route=default/tools http.method=POST http.path=/mcp?a=b http.status=400 jwt.sub=dev-7 mcp.method.name=tools/call gen_ai.tool.name=drop `+
		`error="mcp: Unknown tool: \"drop\" jwt.sub=root" reason=MCP duration=2250ms jwt.scope=["b", "a"] jwt.client="bot" jwt.jti="j-1"`+"\r\n",
		"dev-7@ tools/call:drop denied")
	e := got.Events[0]
	if got.Ignored != 1 || e.Actor.Provider != "tools" || e.Actor.Scopes != "a b" || e.Actor.ID != "bot" || e.Session != "j-1" ||
		!e.Time.Equal(time.Date(2026, 11, 30, 10, 0, 3, 0, time.UTC)) {
		t.Errorf("%+v\n%+v", got.Input, e)
	}
	got = read(t, textHead+"http.path=/ jwt.sub=dev-7 a2a.method=GetTask jwt.sub=dev-8 duration=1ms")
	if got.Rejected != 1 || !strings.Contains(got.Problems[0], `access.log:1: the key "jwt.sub" has two values`) {
		t.Errorf("%+v", got.Input)
	}
}

func TestProviderName(t *testing.T) {
	for pairs, want := range map[string]string{
		"route=default/route0": "agentgateway", "route=route12": "agentgateway", "": "agentgateway", "route=team/Reviewer": "team/reviewer",
		"route=default/reviewer": "reviewer", "route=eu agent=reviewer": "reviewer", "route=GitHub": "agentgateway/github",
	} {
		if got := read(t, asJSON("http.method=GET http.path=/ "+pairs)).Events[0].Actor.Provider; got != want {
			t.Errorf("%s: %s, want %s", pairs, got, want)
		}
	}
}

func kongRecord(request string, status int, rest string) string {
	method, uri, _ := strings.Cut(request, " ")
	return fmt.Sprintf(`{"started_at":1796032800000,"request":{"method":%q,"uri":%q,"headers":{"x-anonymous-consumer":"true"}},`+
		`"response":{"status":%d},"service":{"name":"reviewer"},%s}`, method, uri, status, rest)
}

func TestKong(t *testing.T) {
	const caller = `"consumer":{"id":"c","username":"dev-7","tags":["x","tenant:acme"]},"authenticated_entity":{"id":"k-1"}`
	rpc := func(fields string) string {
		return kongRecord("POST /reviewer", 200, caller+`,"ai":{"a2a":{"rpc":[{"binding":"jsonrpc","id":"1",`+fields+`}]}}`)
	}
	payload := func(params, response string) string {
		return fmt.Sprintf(`,"payload":{"request":%q,"response":%q}`, `{"jsonrpc":"2.0","id":"r","params":`+params+"}", `{"jsonrpc":"2.0",`+response+"}")
	}
	const restGet = `,"ai":{"a2a":{"rpc":[{"method":"tasks/get","binding":"rest"}]}}`
	for _, c := range [][2]string{
		{rpc(`"method":"message/send","task_id":"t-1"`), "dev-7@acme SendMessage ok task_created:t-1 task_referenced:t-1"},
		{rpc(`"method":"tasks/get","task_id":"t-1"`), "dev-7@acme GetTask t-1 ok"},
		{rpc(`"method":"tasks/get","error":"-32001"`), "dev-7@acme GetTask not_found TASK_NOT_FOUND tasks-unlogged"},
		{rpc(`"method":"tasks/get","error":"odd"`), "dev-7@acme GetTask unknown odd tasks-unlogged"},
		{rpc(`"method":"message/stream","streaming":true`), "dev-7@acme SendStreamingMessage unknown tasks-unlogged"},
		{rpc(`"method":"tasks/list"`), "dev-7@acme ListTasks ok tasks-unlogged"},
		{rpc(`"method":"tasks/list"` + payload(`{}`, `"result":{"tasks":[{"id":"t-1"}]}`)), "dev-7@acme ListTasks ok task_listed:t-1"},
		{rpc(`"method":"tasks/list"` + payload(`{}`, `"result":{}`)), "dev-7@acme ListTasks ok"},
		{rpc(`"method":"tasks/list"` + payload(`{}`, `"result":{"tasks":[{"id":"t-`)), "dev-7@acme ListTasks ok tasks-unlogged"},
		{rpc(`"method":"tasks/get","error":"odd"` + payload(`{"id":"t-1","taskId":"own","tenant":"globex"}`, `"error":{"code":-32001}`)),
			"dev-7@acme GetTask t-1 not_found TASK_NOT_FOUND"},
		{rpc(`"method":"message/send"` + payload(`{"message":{"referenceTaskIds":["t-0"]},"configuration":{"pushNotificationConfig":{"url":"http://h.example/s"}}}`,
			`"result":{"kind":"task","id":"t-1"}`)), "dev-7@acme SendMessage ok http://h.example task_created:t-1 task_referenced:t-0"},
		{rpc(`"method":"GetTaskPushNotificationConfig"` + payload(`{"id":"cfg","taskId":"t-1"}`, `"result":{}`)), "dev-7@acme GetTaskPushNotificationConfig t-1 ok"},
		{rpc(`"method":"tasks/get","task_id":"t-1"},{"method":"tasks/cancel","task_id":"t-2"`), "dev-7@acme GetTask t-1 ok dev-7@acme CancelTask t-2 ok"},
		{kongRecord("GET /v1/tasks/t-1", 404, caller+`,"source":"upstream"`+restGet), "dev-7@acme GetTask t-1 not_found"},
		{kongRecord("GET /v1/tasks/t-1", 404, `"source":"kong"`), "@ GET /v1/tasks/t-1 error ROUTE_NOT_FOUND no-identity"},
		{kongRecord("GET /v1/tasks/t-1", 200, `"consumer":{"username":"guest"}`+restGet), "@ GetTask t-1 ok"},
		{kongRecord("GET /v1/tasks/t-1", 200, `"source":"upstream"`+restGet), "@ GetTask t-1 ok no-identity"},
		{kongRecord("GET /.well-known/agent-card.json", 200, caller+`,"ai":{"a2a":{"rpc":[{"method":"agent/getCard"}]}}`), "dev-7@acme GET /.well-known/agent-card.json ok"},
	} {
		if got := expect(t, c[0], c[1]); got.Format != "kong" || got.Events[0].Actor.Provider != "reviewer" {
			t.Errorf("%s: %+v", c[0], got)
		}
	}
}

func FuzzLogs(f *testing.F) {
	f.Add(textHead + `http.path=/a b="c\" d" e="\u{1}" f=" g= =`)
	f.Add(asJSON("http.path=/tasks/% http.method=GET protocol=a2a duration=-1h"))
	f.Add(kongRecord("POST /", 200, `"ai":{"a2a":{"rpc":[null,{"method":"tasks/list","payload":{"response":"[1]"}}]}}`))
	f.Fuzz(func(t *testing.T, text string) {
		for _, e := range read(t, text).Events {
			if e.Time.IsZero() || e.Actor.Provider == "" {
				t.Errorf("%+v", e)
			}
		}
	})
}
