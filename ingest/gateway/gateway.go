// Package gateway reads access logs: agentgateway's, Kong's, and any other in JSON through a field mapping.
// Each reader fills in a neutral event, and says what its log cannot show.
package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Formats returns the gateways' formats. The mappings come first, so that one can replace a built-in reader.
func Formats(mappings []config.Mapping) []ingest.Format {
	formats := []ingest.Format{agentgatewayFormat, kongFormat}
	if len(mappings) == 0 {
		return formats
	}
	return append([]ingest.Format{mappedFormat(mappings)}, formats...)
}

// request is one logged request. Its Principal is present and blank only where the log proves that nobody was
// verified.
type request struct {
	neutral.Fields
	// toAgent: the log says that the request was for an A2A agent.
	toAgent bool
	// unrouted: the gateway answered by itself.
	unrouted bool
	// answeredTask is the task in the response.
	answeredTask record.Value
	// requestShown: the log would show a task that a message continued, so no Task means none.
	requestShown bool
	// answeredMessage: the response was a message and no task.
	answeredMessage bool
}

// reader holds what the readers of all gateways share for one file.
type reader struct {
	request
	events  *neutral.Events
	known   []model.Provider
	derived record.Builder
}

func newReader(source ingest.Source) *reader {
	return &reader{events: neutral.NewEvents(source), known: source.Providers.Known()}
}

func (r *reader) start() {
	r.request = request{}
	r.derived.Start()
}

// value makes a value that lasts until the next start.
func (r *reader) value(text string) record.Value { return r.derived.String(text) }

// nameProvider names the provider after a route or service. One called github must not pass for GitHub's own
// log, whose silence proves that tokens are unused.
func (r *reader) nameProvider(gateway, name string) {
	if slices.ContainsFunc(r.known, func(p model.Provider) bool { return strings.EqualFold(p.Traits().Name, name) }) {
		name = gateway + "/" + name
	}
	r.Provider = r.value(cmp.Or(name, gateway))
}

func (r *reader) status() int {
	status, _ := r.Status.Int() // Emit reports a bad one.
	return int(status)
}

func (r *reader) setOutcome(outcome model.Outcome) { r.Outcome = r.value(string(outcome)) }

func (r *reader) emit(out *ingest.Output) error {
	status := r.status()
	switch {
	case r.Principal.Present():
	case status == http.StatusUnauthorized:
		r.Principal = r.value("") // No field could name a caller who failed to authenticate.
	default:
		r.Flags |= model.NoIdentity
	}
	operation, rest := r.operation()
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	// Outside HTTP+JSON, a missing task comes with a 200 or an RPC error. A bare 404 is a missing endpoint.
	missed := status == http.StatusNotFound && (r.unrouted || operation != "" && !rest && r.Error.Blank() && r.Outcome.Blank() && !r.Path.Blank())
	if missed {
		r.setOutcome(model.Failed)
		r.Error = r.value("ROUTE_NOT_FOUND")
	}
	if operation == "" || missed || r.unrouted && !refused {
		// No agent saw it, so it touched no task.
		var none record.Value
		r.Operation, r.Task, r.CreatedTask, r.Listed, r.Referenced = none, none, none, none, none
	} else {
		r.agentCall(operation, status)
	}
	return r.events.Emit(&r.Fields, out)
}

// operation returns the request's A2A operation, if it has one, and whether it came over HTTP+JSON.
func (r *reader) operation() (operation string, rest bool) {
	method, path := strings.ToUpper(r.Method.Text()), r.Path.Text()
	if path != "" {
		path = route.Clean(path)
	}
	if operation := a2a.GRPCOperation(path); operation != "" {
		return operation, false
	}
	logged := a2a.KnownOperation(r.Operation.Text())
	byPath, task := a2a.RESTOperation(method, path)
	switch {
	// A caller can add a method to an HTTP+JSON body, so it counts only if a JSON-RPC result bears it out.
	case logged != "" && (byPath == "" || byPath != logged && r.Outcome.Text() == string(model.OK)):
		return logged, false
	// Any API may have /tasks/7, but only an agent has /message:send.
	case byPath != "" && (r.toAgent || model.Sends(byPath)):
		if task != "" {
			r.Task = r.value(task)
		}
		return byPath, true
	case r.toAgent && (method == http.MethodPost || method == "" && !r.Operation.Blank() || first(r.Task, r.answeredTask, r.Listed).Present()):
		return model.UnknownOperation, false // A caller can send any method, so its own word is not kept.
	}
	return "", false
}

func (r *reader) agentCall(operation string, status int) {
	r.Operation = r.value(operation)
	reason, byError := a2a.Error(r.Error.Text())
	switch {
	case r.unrouted && status == http.StatusForbidden:
		r.Error = r.value(model.GatewayDenied)
	case r.Outcome.Blank() && reason == "" && inTransit(status):
		r.setOutcome(model.Unknown)
	}

	hidden, failed := false, status >= 400 || byError != model.OK && byError != model.Unknown
	switch {
	case model.Sends(operation):
		r.sentTask(failed)
		hidden = r.Task.Blank() && r.CreatedTask.Blank() && !r.answeredMessage && (!r.requestShown || !failed)
	case operation == model.UnknownOperation:
		r.sentTask(failed)
		hidden = !first(r.Task, r.CreatedTask, r.Listed).Present() && reason != a2a.MethodNotFound
	case returnsTask(operation):
		// The answer wins, since a caller can add a second id for the log to pick up.
		r.Task = first(r.answeredTask, r.Task)
	}
	if hidden && status != http.StatusUnauthorized && !r.unrouted {
		r.Flags |= model.TasksUnlogged
	}
}

// returnsTask reports whether a successful answer is the task asked for. A push call's has a configuration's id.
func returnsTask(operation string) bool {
	return operation == a2a.GetTask || operation == a2a.CancelTask || operation == a2a.SubscribeToTask
}

// inTransit reports whether a status tells of the way to an agent, and not of the agent's answer. nginx logs 499
// when the client leaves.
func inTransit(status int) bool {
	return status == http.StatusTooManyRequests || status == 499 || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// sentTask decides what the task in the answer to a message is. If the request is not shown, the message either
// created or continued it. It is then recorded as both created and cited: the first sender owns it, and a later
// one from across the boundary is still caught.
func (r *reader) sentTask(failed bool) {
	switch {
	case r.answeredTask.Blank() || !r.Task.Blank():
	case failed:
		r.Task = r.answeredTask
	case r.requestShown:
		r.CreatedTask = r.answeredTask
	default:
		r.CreatedTask = r.answeredTask
		r.Referenced = r.value(strings.Join(append(r.Referenced.List(), r.answeredTask.Text()), " "))
	}
}
