package gateway

import (
	"strings"

	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// member follows a path of the protocol's names.
func member(v record.Value, path ...string) record.Value {
	for _, name := range path {
		if !v.IsObject() {
			return record.Value{}
		}
		v = a2a.Member(v, name)
	}
	return v
}

// readRequest takes the ids and the callback from a logged request body of any version and binding. A body
// that was cut short is not an object, and shows nothing.
func (r *reader) readRequest(operation string, body record.Value) {
	if body.Has("jsonrpc") {
		body = body.Get("params")
	}
	if !body.IsObject() {
		return
	}
	switch {
	case model.Sends(operation):
		r.requestShown = true
		r.Task, r.Referenced = member(body, "message", "taskId"), member(body, "message", "referenceTaskIds")
		settings := body.Get("configuration")
		r.PushURL = first(member(settings, "taskPushNotificationConfig", "url"), member(settings, "pushNotificationConfig", "url"),
			member(settings, "pushNotification", "url"))
	case model.NamesTask(operation) && r.Task.Blank():
		// A 1.0 push call has both, and its id is the configuration's. Elsewhere a server ignores taskId, and a
		// caller could hide behind one.
		r.Task = body.Get("id")
		if strings.Contains(operation, "Push") {
			r.Task = first(member(body, "taskId"), r.Task)
		}
	}
	if operation == a2a.CreatePushConfig {
		r.PushURL = first(body.Get("url"), member(body, "pushNotificationConfig", "url"), member(body, "config", "pushNotificationConfig", "url"))
	}
}

// readResponse takes the error code and the task ids from a logged response body.
func (r *reader) readResponse(operation string, body record.Value) {
	if code := body.Get("error", "code"); !code.Blank() {
		r.Error = code
		return
	}
	if body.Has("jsonrpc") {
		body = body.Get("result")
	}
	switch {
	case !body.IsObject() && !body.IsArray():
	case model.Sends(operation):
		kind := body.Get("kind").Text()
		r.answeredMessage = kind == "message" || body.Has("message")
		r.answeredTask = first(r.answeredTask, body.Get("task", "id"), member(body, "message", "taskId"), member(body, "taskId"))
		if kind == "task" {
			r.answeredTask = first(body.Get("id"), r.answeredTask)
		}
	case operation == a2a.ListTasks:
		if body.IsObject() {
			body = body.Get("tasks")
		}
		var ids []string
		for _, task := range body.Items() {
			ids = append(ids, task.Get("id").Text())
		}
		r.Listed = r.value(strings.Join(ids, " "))
	}
}
