package gateway_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

func decode(text string) ([]config.Mapping, []yamldoc.Error) {
	var settings struct {
		Mappings []config.Mapping `yaml:"mappings"`
	}
	faults := yamldoc.Split([]byte(text))[0].Decode(&settings)
	return settings.Mappings, faults
}

func mappings(t *testing.T, text string) []config.Mapping {
	t.Helper()
	list, faults := decode(text)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return list
}

func TestTheManualsExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/gateways.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```json\n(.*?)```\\s*```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) != 2 {
		t.Fatalf("%d examples", len(examples))
	}
	both := append(mappings(t, examples[0][2]), mappings(t, examples[1][2])...)
	envoy, nginx := examples[0][1], examples[1][1]
	got := expect(t, envoy+nginx, "dev-7@acme GetTask t-41 ok deploy-bot@ POST /invoices/1042/refund ok", both...)
	if a, b := got.Events[0].Actor, got.Events[1].Actor; a.Provider != "release-reviewer" || b.Provider != "billing-api" || b.ID != "deploy-bot" {
		t.Errorf("%+v %+v", a, b)
	}
	for want, changes := range map[string][]string{
		"dev-7@acme GetTask t-41 not_found":                   {":200", ":404"},
		"dev-7@acme GET /v1/tasks/t-41 error ROUTE_NOT_FOUND": {":200", ":404", `"-"`, `"NR"`},
		"dev-7@acme GetTask t-41 unknown":                     {":200", ":0"},
		"dev-7@acme unknown unknown tasks-unlogged":           {"GET", "POST", "/v1/tasks/t-41", "/"},
		"dev-7@acme GetTask ok tasks-unlogged":                {"GET", "POST", "/v1/tasks/t-41", "/a2a.v1.A2AService/GetTask", "null", `"OK"`},
		"@acme GetTask t-41 ok":                               {`"dev-7"`, `"-"`},
		"@acme GetTask t-41 ok no-identity":                   {`"sub"`, `"subject"`},
	} {
		expect(t, strings.NewReplacer(changes...).Replace(envoy), want, both...)
	}
	if got := read(t, envoy+strings.Replace(envoy, "reviewer.acme", "shop.acme", 1), both...); got.Loaded != 1 || got.Ignored != 1 {
		t.Errorf("%+v", got.Input)
	}
}

func TestMappedBroker(t *testing.T) {
	broker := mappings(t, `
mappings:
  name: broker
  fields: {time: at, kind: type, operation: rpc.calls.0.name, principal: auth.jwt.sub, credential: key, task: task, created_task: made, outcome: result}
  values: {outcome: {success: ok}, kind: {token.revoked: revoked}}`)
	for fields, want := range map[string]string{
		`"rpc.calls":[{"name":"message/send"}],"made":"t-1"`:  "dev-7@ SendMessage ok task_created:t-1 task_referenced:t-1",
		`"rpc":{"calls":[{"name":"message/send"}]},"made":""`: "dev-7@ SendMessage ok",
		`"rpc.calls.0.name":"tasks/export","task":"t-1"`:      "dev-7@ unknown t-1 ok",
		`"type":"token.revoked","key":"k-1"`:                  "revoked:k-1",
	} {
		expect(t, `{"at":1796032800,"auth":{"jwt.sub":"dev-7"},"result":"success",`+fields+"}", want, broker...)
	}
}

func TestMappingKeepsToItsOwnFiles(t *testing.T) {
	list := mappings(t, "mappings: {name: edge, files: logs/edge/*, fields: {time: time, method: method, path: path}}")
	if got := read(t, `{"time":"2026-11-30","provider":"shop","method":"GET","path":"/"}`, list...); got.Format != "neutral-events" {
		t.Errorf("%+v", got.Input)
	}
	if got := read(t, `{"time":"2026-11-30","method":"GET","path":"/"}`, list...); got.Status != model.Unreadable {
		t.Errorf("%+v", got.Input)
	}
	list = append(list, mappings(t, "mappings: {name: broker, fields: {time: at, action: name}}")...)
	if got := read(t, `{"time":"2026-11-30","method":"GET","path":"/"}`, list...); got.Rejected != 1 || !strings.Contains(got.Problems[0], "mapping edge") {
		t.Errorf("%+v", got.Input)
	}
}

func TestBadMappings(t *testing.T) {
	for settings, want := range map[string]string{
		"fields: {time: t, action: a, principle: p}":                `did you mean "principal"`,
		"fields: {time: t, action: }":                               "the JSON key that holds action",
		"fields: {action: a}":                                       "needs time",
		"fields: {time: t}":                                         "needs path, operation",
		"fields: {time: t, path: p}":                                "needs method",
		"fields: {time: t, action: a}, values: {outcome: {y: ok}} ": "does not map",
		"fields: {time: t, action: a}, files: 'logs/[a'":            "not a file pattern",
	} {
		if _, faults := decode("mappings: {name: m, " + settings + "}"); !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("%s: %v", settings, faults)
		}
	}
}
