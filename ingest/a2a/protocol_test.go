package a2a_test

import (
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

func TestOperation(t *testing.T) {
	for want, spellings := range map[string]string{
		a2a.SendMessage:          "message/send tasks/send /a2a.v1.A2AService/SendMessage OnSendMessage send_message",
		a2a.SendStreamingMessage: "message/stream tasks/sendSubscribe OnSendMessageStream",
		a2a.GetTask:              "tasks/get /lf.a2a.v1.A2AService/GetTask",
		a2a.ListTasks:            "tasks/list ListTask",
		a2a.CancelTask:           "tasks/cancel",
		a2a.SubscribeToTask:      "tasks/resubscribe TaskSubscription OnResubscribeToTask",
		a2a.CreatePushConfig:     "tasks/pushNotificationConfig/set tasks/pushNotification/set CreateTaskPushNotification CreateTaskPushConfig OnSetTaskPushConfig",
		a2a.GetPushConfig:        "tasks/pushNotificationConfig/get tasks/pushNotification/get GetTaskPushConfig",
		a2a.ListPushConfigs:      "tasks/pushNotificationConfig/list ListTaskPushNotificationConfig ListTaskPushConfigs",
		a2a.DeletePushConfig:     "tasks/pushNotificationConfig/delete DeleteTaskPushConfig",
		a2a.GetExtendedAgentCard: "agent/getAuthenticatedExtendedCard agent/getExtendedAgentCard GetAgentCard",
		"agent/getCard":          "",
	} {
		for _, spelling := range append(strings.Fields(spellings), want) {
			if got := a2a.Operation(spelling); got != want {
				t.Errorf("Operation(%q) = %q, want %q", spelling, got, want)
			}
		}
	}
}

func TestRESTOperation(t *testing.T) {
	for _, c := range []struct{ request, operation, task string }{
		{"POST /message:send", a2a.SendMessage, ""},
		{"POST /acme/v1/message%3Astream", a2a.SendStreamingMessage, ""},
		{"GET /v1/tasks/t-1?historyLength=2", a2a.GetTask, "t-1"},
		{"GET /tasks/urn:task:a%2Fb/", a2a.GetTask, "urn:task:a/b"},
		{"GET /eu/acme/tasks", a2a.ListTasks, ""},
		{"POST /tasks/t-1%3Acancel", a2a.CancelTask, "t-1"},
		{"GET /tasks/t-1:subscribe", a2a.SubscribeToTask, "t-1"},
		{"POST /tasks/t-1:subscribe", a2a.SubscribeToTask, "t-1"},
		{"POST /v1/task/t-1/pushNotificationConfigs", a2a.CreatePushConfig, "t-1"},
		{"GET /tasks/t-1/pushNotificationConfigs", a2a.ListPushConfigs, "t-1"},
		{"GET /tasks/t-1/pushNotificationConfigs/tasks", a2a.GetPushConfig, "t-1"},
		{"DELETE /tasks/t-1/pushNotificationConfigs/c-2", a2a.DeletePushConfig, "t-1"},
		{"GET /extendedAgentCard", a2a.GetExtendedAgentCard, ""},
		{"GET /v1/card", a2a.GetExtendedAgentCard, ""},
		{"GET /.well-known/agent-card.json", "", ""},
		{"OPTIONS /tasks/t-1", "", ""},
		{"POST /tasks", "", ""},
		{"GET /subtasks/1", "", ""},
		{"POST /", "", ""},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if operation, task := a2a.RESTOperation(method, route.Clean(path)); operation != c.operation || task != c.task {
			t.Errorf("%s is %q on %q, want %q on %q", c.request, operation, task, c.operation, c.task)
		}
	}
}

func TestTaskState(t *testing.T) {
	for spelling, want := range map[string]string{
		"": "", "TASK_STATE_UNSPECIFIED": "unknown", "TASK_STATE_INPUT_REQUIRED": "input-required", "auth_required": "auth-required",
		"TASK_STATE_CANCELLED": "canceled", "3": "completed", "7": "rejected", "working": "working", "Paused": "paused", // The 0.3 proto's spelling.
	} {
		if got := a2a.TaskState(spelling); got != want {
			t.Errorf("TaskState(%q) = %q, want %q", spelling, got, want)
		}
	}
}

func TestError(t *testing.T) {
	for _, c := range []struct {
		spellings, reason string
		outcome           model.Outcome
	}{
		{"-32001,5,404,NOT_FOUND,NotFound,TaskNotFoundError,task not found,TASK_NOT_FOUND", a2a.TaskNotFound, model.NotFound},
		{"-31401,16,401,UNAUTHENTICATED", a2a.Unauthenticated, model.Unauthenticated},
		{"-31403,7,403,UNAUTHORIZED,PERMISSION_DENIED", a2a.PermissionDenied, model.Denied},
		{"-32002,TaskNotCancelableError", model.TaskNotCancelable, model.Failed},
		{"-32007,AuthenticatedExtendedCardNotConfiguredError", "EXTENDED_AGENT_CARD_NOT_CONFIGURED", model.Failed},
		{"-32603,13,INTERNAL,INTERNAL_ERROR", "INTERNAL_ERROR", model.Failed},
		{"-32050", "-32050", model.Failed},
		{"0,OK", "", model.OK},
		{",200", "", model.Unknown},
		{"no such thing", "no such thing", model.Unknown},
	} {
		for spelling := range strings.SplitSeq(c.spellings, ",") {
			if reason, outcome := a2a.Error(spelling); reason != c.reason || outcome != c.outcome {
				t.Errorf("Error(%q) = %q, %s, want %q, %s", spelling, reason, outcome, c.reason, c.outcome)
			}
		}
	}
}

func TestCommonSpellingsDoNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() {
		a2a.Operation("tasks/pushNotificationConfig/delete")
		a2a.RESTOperation("POST", "/v1/tasks/t-1:cancel")
		a2a.TaskState("TASK_STATE_WORKING")
		a2a.TaskState("")
		a2a.Error("-32001")
		a2a.Error("TASK_NOT_FOUND")
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzNormalisingTwiceChangesNothing(f *testing.F) {
	for _, seed := range []string{"tasks/get", "/a2a.v1.A2AService/", "TASK_STATE_", "-32009", "9", "Error", "/tasks/%zz:cancel"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once := a2a.Operation(text); a2a.Operation(once) != once {
			t.Errorf("operation %q", once)
		}
		if once, outcome := a2a.Error(text); once != "" {
			if twice, again := a2a.Error(once); twice != once || again != outcome {
				t.Errorf("error %q became %q", once, twice)
			}
		}
		a2a.TaskState(text)
		if operation, task := a2a.RESTOperation("GET", route.Clean(text)); task != "" && !model.NamesTask(operation) {
			t.Errorf("%q has the task %q", operation, task)
		}
	})
}
