package gateway

import (
	"errors"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

var kongFormat = ingest.Format{
	Name: "kong", Class: model.ClassLog,
	Detect: func(rec record.Value) bool {
		return rec.Has("started_at") && rec.Get("request").Has("method", "uri") && rec.Get("response").Has("status")
	},
	Open: func(source ingest.Source) ingest.RecordReader { return (&kong{reader: newReader(source)}).read },
}

type kong struct {
	*reader
	requestBody, responseBody record.Decoder
}

func (k *kong) read(rec record.Value, out *ingest.Output) error {
	if !rec.HasAny("request", "response") {
		return nil // A TCP session, or another message on the same stream.
	}
	k.start()
	request := rec.Get("request")
	headers := request.Get("headers")
	k.Time, k.Status, k.SourceIP = rec.Get("started_at"), rec.Get("response", "status"), rec.Get("client_ip")
	k.ID, k.Method, k.Path, k.UserAgent = request.Get("id"), request.Get("method"), request.Get("uri"), headers.Get("user-agent")
	if k.Path.Blank() {
		return errors.New("request.uri is missing: check that custom_fields_by_lua does not remove it")
	}
	k.nameProvider("kong", first(rec.Get("agent"), rec.Get("service", "name"), rec.Get("route", "name")).Text())
	k.caller(rec, headers)
	// Kong also makes the successes that it serves from its cache, and those do hand over a task.
	k.unrouted = k.status() >= 400 && (rec.Get("source").Text() == "kong" || !rec.HasAny("source", "route", "service"))

	calls := rec.Get("ai", "a2a", "rpc").Items()
	if k.toAgent = len(calls) > 0 || headers.Has("a2a-version"); len(calls) == 0 {
		return k.emit(out)
	}
	shared := k.request
	for _, call := range calls {
		k.request = shared
		k.rpc(call)
		if err := k.emit(out); err != nil {
			return err
		}
	}
	return nil
}

// caller reads who called. With no consumer, the agent may still have verified a credential of its own.
func (k *kong) caller(rec, headers record.Value) {
	consumer, credential := rec.Get("consumer"), rec.Get("authenticated_entity", "id")
	// A plugin that lets unauthenticated callers in gives them all one consumer, and sets this header.
	if credential.Blank() && consumer.IsObject() && headers.Get("x-anonymous-consumer").True() {
		if !headers.Has("authorization") {
			k.Principal = k.value("")
		}
		return
	}
	k.Principal = first(consumer.First("username", "custom_id", "id"), credential)
	k.Credential = first(credential, k.Principal)
	k.Tenant, k.Scopes = rec.Get("verified_tenant"), rec.Get("verified_scopes")
	for _, tag := range consumer.Get("tags").Items() {
		if tenant, ok := strings.CutPrefix(tag.Text(), "tenant:"); ok && k.Tenant.Blank() {
			k.Tenant = k.value(tenant)
		}
	}
}

// rpc reads one entry of the A2A plugin's statistics.
func (k *kong) rpc(call record.Value) {
	k.Operation, k.answeredTask, k.TaskState = call.Get("method"), call.Get("task_id"), call.Get("task_state")
	if k.TaskState.Text() == "unknown" {
		k.TaskState = record.Value{}
	}
	failure := call.Get("error")
	k.Error = first(failure.Get("code"), failure)
	operation, rest := k.operation()
	k.readRequest(operation, k.requestBody.Decode(call.Get("payload", "request")))
	k.readResponse(operation, k.responseBody.Decode(call.Get("payload", "response")))
	if rest || !k.Error.Blank() || k.status() != 200 {
		return
	}
	// The plugin logs an error where it can parse one. A stream may hide it, and an answer that should hold a
	// task and shows none was not parsed.
	needsTask := call.Get("streaming").True() || returnsTask(operation) || operation == a2a.SendStreamingMessage
	if !needsTask || !k.answeredTask.Blank() {
		k.setOutcome(model.OK)
	}
}
