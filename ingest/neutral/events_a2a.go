package neutral

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/internal/model"
)

// operation reads which A2A operation an event is, and on which task. A path such as /tasks/7 does not make an
// event an A2A call by itself, since any API may have one.
func (r *Events) operation(f *Fields, path string) {
	e := &r.event
	r.agent, r.rest = false, false
	if e.Call.Operation = a2a.GRPCOperation(path); !f.Operation.Blank() {
		e.Call.Operation = a2a.Operation(text(f.Operation))
	}
	if e.Call.Kind != model.KindCall {
		return
	}
	e.Task, e.CreatedTask = text(f.Task), text(f.CreatedTask)
	r.agent = e.Call.Operation != "" || e.Task != "" || e.CreatedTask != "" || !f.Listed.Blank() || !f.Referenced.Blank()
	if !r.agent {
		return
	}
	if operation, task := a2a.RESTOperation(e.Call.Method, path); operation != "" && operation == cmp.Or(e.Call.Operation, operation) {
		r.rest, e.Call.Operation, e.Task = true, operation, cmp.Or(e.Task, task)
	}
}

// statedOutcome lets an A2A error say what kind of failure a plain "error" was.
func (r *Events) statedOutcome(f *Fields, stated model.Outcome) model.Outcome {
	if r.agent && stated == model.Failed {
		if _, byError := a2a.Error(text(f.Error)); byError != model.OK && byError != model.Unknown {
			return byError
		}
	}
	return stated
}

// agentOutcome judges an A2A call that states no outcome. JSON-RPC and gRPC errors ride on HTTP 200, so only
// HTTP+JSON means a success by its status.
func (r *Events) agentOutcome(f *Fields, byStatus model.Outcome) model.Outcome {
	reason, byError := a2a.Error(text(f.Error))
	switch refused := byStatus != model.OK && byStatus != model.Unknown; {
	case refused && (byStatus != model.Failed || byError == model.OK || byError == model.Unknown):
		return byStatus
	case byError != model.Unknown:
		return byError
	case reason == "" && r.event.Call.Status < 300 && (r.rest || r.event.Call.Operation == ""):
		return byStatus
	}
	return model.Unknown
}

// hidesTasks reports whether a call must have involved a task that its event does not show.
func hidesTasks(f *Fields, e *model.Event) bool {
	switch c := &e.Call; {
	case c.Outcome == model.Unauthenticated || c.Flags.Has(model.Continued):
		return false
	case c.Operation == a2a.ListTasks:
		return !f.Listed.Present() && (c.Outcome == model.OK || c.Outcome == model.Unknown)
	case e.Task != "" || e.CreatedTask != "":
		return false
	case model.Sends(c.Operation):
		// An agent may answer with a message alone, but a state is a task's.
		return c.TaskState != "" || c.Outcome == model.NotFound
	default:
		return model.NamesTask(c.Operation) && c.Error != a2a.InvalidParams
	}
}

func (r *Events) agentCall(f *Fields, out *ingest.Output) {
	e := &r.event
	c := &e.Call
	c.Org = "" // An agent has one log for all its tenants, and one of them that stops calling has not silenced it.
	c.Error, _ = a2a.Error(c.Error)
	c.Skill, c.TaskState = text(f.Skill), a2a.TaskState(text(f.TaskState))
	// A gateway's reader has said so already where its log cannot name the caller.
	if !f.Principal.Present() && !c.Flags.Has(model.NoIdentity) {
		c.Flags |= model.NoIdentity | model.CallerOmitted
	}
	if hidesTasks(f, e) {
		c.Flags |= model.TasksUnlogged
	}
	e.ListedTasks, e.ReferencedTasks = f.Listed.List(), f.Referenced.List()
	e.Detail.PushURL = origin(text(f.PushURL))
	for _, item := range f.Artifacts.Decoded().Items() {
		size, err := item.Get("bytes").Int()
		if !item.IsObject() {
			err = errors.New("write a JSON list of objects with media_type, bytes, secrets and withheld")
		}
		out.Problem("part of artifacts", err)
		e.Detail.Artifacts = append(e.Detail.Artifacts, model.Artifact{
			MediaType: text(item.Get("media_type")), Bytes: size, Secrets: item.Get("secrets").List(), Withheld: item.Get("withheld").True(),
		})
	}
}

// origin keeps a URL's scheme and host. The rest of a callback's address is often its secret.
func origin(address string) string {
	if address == "" {
		return ""
	}
	scheme, rest, ok := strings.Cut(strings.ReplaceAll(address, `\`, "/"), "://")
	if !ok || strings.ContainsAny(scheme, "/?#@") {
		scheme, rest = "unknown", address
	}
	if end := strings.IndexAny(rest, `/\?#`); end >= 0 {
		rest = rest[:end]
	}
	host := rest[strings.LastIndexByte(rest, '@')+1:]
	if plain, err := url.PathUnescape(host); err == nil {
		host = plain
	}
	return strings.ToLower(scheme + "://" + host)
}
