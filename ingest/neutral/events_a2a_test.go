package neutral_test

import (
	"fmt"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

func TestAgentCallOutcomeAndHiddenTasks(t *testing.T) {
	for fields, want := range map[string]string{
		`"operation":"tasks/get","task":"t","status":200`:                           "GetTask t unknown  false",
		`"operation":"tasks/get","task":"t","status":200,"error":-32001`:            "GetTask t not_found TASK_NOT_FOUND false",
		`"operation":"GetTask","task":"t","outcome":"error","error":"UNAUTHORIZED"`: "GetTask t denied PERMISSION_DENIED false",
		`"operation":"GetTask","task":"t","status":403,"error":"OK"`:                "GetTask t denied  false",
		`"operation":"GetTask","task":"t","status":400,"error":-32001`:              "GetTask t not_found TASK_NOT_FOUND false",
		`"operation":"GetTask","outcome":"ok"`:                                      "GetTask  ok  true",
		`"operation":"GetTask","status":401`:                                        "GetTask  unauthenticated  false",
		`"operation":"GetTask","method":"GET","path":"/tasks/t","status":200`:       "GetTask t ok  false",
		`"operation":"GetTask","method":"GET","path":"/tasks/t","status":308`:       "GetTask t unknown  false",
		`"method":"POST","path":"/lf.a2a.v1.A2AService/CancelTask","status":200`:    "CancelTask  unknown  true",
		`"method":"GET","path":"/tasks/t","status":200,"error":"5"`:                 "  ok 5 false",
		`"operation":"SendMessage","outcome":"ok"`:                                  "SendMessage  ok  false",
		`"operation":"SendMessage","outcome":"ok","task_state":"working"`:           "SendMessage  ok  true",
		`"operation":"ListTasks","outcome":"ok"`:                                    "ListTasks  ok  true",
		`"operation":"ListTasks","outcome":"ok","listed_tasks":[]`:                  "ListTasks  ok  false",
		`"operation":"ListTasks","outcome":"denied"`:                                "ListTasks  denied  false",
	} {
		got := ingesttest.Read(t, "a.jsonl", []byte(`{"time":"2026-11-30T10:00:00Z","provider":"agent",`+fields+"}"), nil)
		if len(got.Events) != 1 {
			t.Fatalf("%s: %+v", fields, got)
		}
		e := got.Events[0]
		if got := fmt.Sprintf("%s %s %s %s %v", e.Call.Operation, e.Task, e.Call.Outcome, e.Call.Error, e.Call.Flags.Has(model.TasksUnlogged)); got != want {
			t.Errorf("%s: %q, want %q", fields, got, want)
		}
	}
}
