// Package a2a knows the Agent2Agent protocol: its operations, task states and errors in versions 1.0 and
// 0.3 and all three bindings, and its agent cards.
package a2a

import (
	"net/url"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The operations, under their 1.0 names.
const (
	SendMessage          = model.SendMessage
	SendStreamingMessage = model.SendStreamingMessage
	GetTask              = model.GetTask
	ListTasks            = model.ListTasks
	CancelTask           = model.CancelTask
	SubscribeToTask      = model.SubscribeToTask
	CreatePushConfig     = model.CreatePushConfig
	GetPushConfig        = model.GetPushConfig
	ListPushConfigs      = model.ListPushConfigs
	DeletePushConfig     = model.DeletePushConfig
	GetExtendedAgentCard = model.GetExtendedAgentCard
)

// foldBuffer is longer than any name that the protocol has.
type foldBuffer [64]byte

// fold keeps a spelling's letters and digits, in lower case. One too long to be a name gives nothing.
func (b *foldBuffer) fold(spelling string) []byte {
	if len(spelling) > len(b) {
		return nil
	}
	n := 0
	for i := range len(spelling) {
		c := spelling[i]
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c >= 0x80 {
			b[n] = c
			n++
		}
	}
	return b[:n]
}

// Operation returns the 1.0 name of an operation given in any spelling, or the spelling itself if unknown.
func Operation(spelling string) string {
	if operation := KnownOperation(spelling); operation != "" {
		return operation
	}
	return spelling
}

// KnownOperation is Operation, but returns "" for what is not an A2A operation. It reads JSON-RPC methods
// back to 0.1, gRPC methods and paths, and the Go SDK's method names.
func KnownOperation(spelling string) string {
	if _, method, ok := strings.Cut(spelling, "A2AService/"); ok {
		spelling = method
	}
	var buffer foldBuffer
	switch string(buffer.fold(strings.TrimPrefix(spelling, "On"))) {
	case "sendmessage", "messagesend", "taskssend":
		return SendMessage
	case "sendstreamingmessage", "messagestream", "sendmessagestream", "taskssendsubscribe":
		return SendStreamingMessage
	case "gettask", "tasksget":
		return GetTask
	case "listtasks", "taskslist", "listtask":
		return ListTasks
	case "canceltask", "taskscancel":
		return CancelTask
	case "subscribetotask", "tasksresubscribe", "tasksubscription", "resubscribetotask":
		return SubscribeToTask
	case "createtaskpushnotificationconfig", "taskspushnotificationconfigset", "createtaskpushnotification",
		"taskspushnotificationset", "createtaskpushconfig", "settaskpushconfig", "settaskpushnotificationconfig":
		return CreatePushConfig
	case "gettaskpushnotificationconfig", "taskspushnotificationconfigget", "gettaskpushnotification",
		"taskspushnotificationget", "gettaskpushconfig":
		return GetPushConfig
	case "listtaskpushnotificationconfigs", "taskspushnotificationconfiglist", "listtaskpushnotificationconfig",
		"listtaskpushnotification", "listtaskpushconfigs", "listtaskpushconfig":
		return ListPushConfigs
	case "deletetaskpushnotificationconfig", "taskspushnotificationconfigdelete", "deletetaskpushnotification", "deletetaskpushconfig":
		return DeletePushConfig
	case "getextendedagentcard", "agentgetauthenticatedextendedcard", "agentgetextendedagentcard", "getagentcard":
		return GetExtendedAgentCard
	}
	return ""
}

// GRPCOperation returns the operation that a request's path names, if it is a gRPC call to an agent.
func GRPCOperation(path string) string {
	if !strings.Contains(path, "a2a.v1.A2AService/") {
		return ""
	}
	return KnownOperation(path)
}

// RESTOperation returns the operation and task id that an HTTP+JSON request names, if it is one. The path is
// a cleaned one, and is matched from its end: what comes before may be a mount point, a version or the tenant
// that the caller asked for, which is no identity.
func RESTOperation(method, path string) (operation, task string) {
	rest, last := cutLast(path)
	rest, second := cutLast(rest)
	rest, third := cutLast(rest)
	_, fourth := cutLast(rest)
	// The 0.3.0 proto spells one path with task in the singular.
	isTasks := func(segment string) bool { return segment == "tasks" || segment == "task" }
	const configs = "pushNotificationConfigs"
	get, post := method == "GET", method == "POST"

	switch {
	case isTasks(fourth) && second == configs && get:
		operation, task = GetPushConfig, third
	case isTasks(fourth) && second == configs && method == "DELETE":
		operation, task = DeletePushConfig, third
	case isTasks(third) && last == configs && get:
		operation, task = ListPushConfigs, second
	case isTasks(third) && last == configs && post:
		operation, task = CreatePushConfig, second
	case second == "tasks" && strings.HasSuffix(last, ":cancel") && post:
		operation, task = CancelTask, strings.TrimSuffix(last, ":cancel")
	case second == "tasks" && strings.HasSuffix(last, ":subscribe") && (get || post):
		operation, task = SubscribeToTask, strings.TrimSuffix(last, ":subscribe")
	case second == "tasks" && get:
		operation, task = GetTask, last
	case last == "tasks" && get:
		operation = ListTasks
	case last == "message:send" && post:
		operation = SendMessage
	case last == "message:stream" && post:
		operation = SendStreamingMessage
	case get && (last == "extendedAgentCard" || last == "authenticatedExtendedCard" || last == "card" && second == "v1"):
		operation = GetExtendedAgentCard
	}
	// JSON-RPC names the same task without the encoding.
	if plain, err := url.PathUnescape(task); err == nil {
		task = plain
	}
	return operation, task
}

func cutLast(path string) (rest, segment string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

// TaskState returns the 0.3 spelling of a task state given in any spelling, or by its number.
func TaskState(spelling string) string {
	var buffer foldBuffer
	name := buffer.fold(spelling)
	if prefix := len("taskstate"); len(name) > prefix && string(name[:prefix]) == "taskstate" {
		name = name[prefix:]
	}
	switch string(name) {
	case "unknown", "unspecified", "0":
		return "unknown"
	case "submitted", "1":
		return "submitted"
	case "working", "2":
		return "working"
	case "completed", "3":
		return model.TaskCompleted
	case "failed", "4":
		return model.TaskFailed
	case "canceled", "cancelled", "5": // The 0.3 proto doubles the l.
		return model.TaskCanceled
	case "inputrequired", "6":
		return "input-required"
	case "rejected", "7":
		return model.TaskRejected
	case "authrequired", "8":
		return "auth-required"
	}
	return strings.ToLower(spelling)
}
