package neutral

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Fields are the fields of a neutral event. A reader for a gateway's log fills them from its own.
type Fields struct {
	Time, Provider, Instance, ID, Kind                              record.Value
	Credential, Principal, Tenant, Session                          record.Value
	Method, Path, Action, Status, Outcome, Error, Permission        record.Value
	Resource, ResourceTenant, Public, Params, SourceIP, UserAgent   record.Value
	Operation, Task, CreatedTask, TaskState, Listed, Referenced     record.Value
	Skill, Scopes, PushURL, Artifacts, Continued, Parent, ExpiresAt record.Value
	Approver                                                        record.Value
	// Flags are added to those that the fields imply.
	Flags model.Flags
	// Took is how long before Time the call started.
	Took time.Duration
}

var eventColumns = record.NewColumns(model.EventFields...)

// Field returns the field with one of the model.EventFields names, or nil.
func (f *Fields) Field(name string) *record.Value {
	switch name {
	case "time":
		return &f.Time
	case "provider":
		return &f.Provider
	case "instance":
		return &f.Instance
	case "id":
		return &f.ID
	case "kind":
		return &f.Kind
	case "credential":
		return &f.Credential
	case "principal":
		return &f.Principal
	case "tenant":
		return &f.Tenant
	case "session":
		return &f.Session
	case "method":
		return &f.Method
	case "path":
		return &f.Path
	case "action":
		return &f.Action
	case "status":
		return &f.Status
	case "outcome":
		return &f.Outcome
	case "error":
		return &f.Error
	case "permission":
		return &f.Permission
	case "resource":
		return &f.Resource
	case "resource_tenant":
		return &f.ResourceTenant
	case "public":
		return &f.Public
	case "params":
		return &f.Params
	case "source_ip":
		return &f.SourceIP
	case "user_agent":
		return &f.UserAgent
	case "operation":
		return &f.Operation
	case "task":
		return &f.Task
	case "created_task":
		return &f.CreatedTask
	case "task_state":
		return &f.TaskState
	case "listed_tasks":
		return &f.Listed
	case "referenced_tasks":
		return &f.Referenced
	case "skill":
		return &f.Skill
	case "scopes":
		return &f.Scopes
	case "push_url":
		return &f.PushURL
	case "artifacts":
		return &f.Artifacts
	case "continued":
		return &f.Continued
	case "parent":
		return &f.Parent
	case "expires_at":
		return &f.ExpiresAt
	case "approver":
		return &f.Approver
	}
	return nil
}

func (f *Fields) read(rec record.Value) {
	*f = Fields{}
	rec.Each(func(key string, value record.Value) {
		field := f.Field(key)
		if field == nil {
			field = f.Field(eventColumns.Name(key))
		}
		if field != nil {
			*field = value
		}
	})
}

var eventFormat = ingest.Format{
	Name: "neutral-events", Class: model.ClassLog, Columns: eventColumns, Envelopes: []string{"events"},
	Detect: func(rec record.Value) bool {
		var f Fields
		f.read(rec)
		return f.Time.Present() && f.Provider.Present()
	},
	Open: func(source ingest.Source) ingest.RecordReader {
		var f Fields
		events := NewEvents(source)
		return func(rec record.Value, out *ingest.Output) error {
			f.read(rec)
			return events.Emit(&f, out)
		}
	},
}

// Events turns fields into events.
type Events struct {
	providers model.Providers
	// provider is the last record's, which nearly every record shares.
	provider model.Provider
	name     string
	event    model.Event
	// agent: the event is an A2A call. rest: it came over HTTP+JSON.
	agent, rest bool
}

// NewEvents starts on a file.
func NewEvents(source ingest.Source) *Events { return &Events{providers: source.Providers} }

var kinds = map[string]model.Kind{
	"": model.KindCall, "call": model.KindCall, "issued": model.KindIssued, "revoked": model.KindRevoked,
	"disabled": model.KindDisabled, "enabled": model.KindEnabled, "approved": model.KindApproved,
}

func text(v record.Value) string { return strings.TrimSpace(v.Text()) }

// Emit checks the fields and records their event.
func (r *Events) Emit(f *Fields, out *ingest.Output) error {
	at, err := f.Time.Time()
	name := strings.ToLower(text(f.Provider))
	kind, known := kinds[strings.ToLower(text(f.Kind))]
	credential, idErr := f.Credential.ID()
	switch {
	case err != nil:
		return fmt.Errorf("time: %w", err)
	case at.IsZero():
		return errors.New("time is missing")
	case name == "":
		return errors.New("provider is missing")
	case !known:
		return fmt.Errorf("kind %s is not call, issued, revoked, disabled, enabled or approved", record.Quote(f.Kind.Text()))
	case idErr != nil:
		return fmt.Errorf("credential: %w", idErr)
	}
	if name != r.name {
		r.name = strings.Clone(name)
		r.provider = r.providers.Provider(r.name)
	}
	e := &r.event
	*e = model.Event{Time: at.Add(-f.Took.Truncate(time.Microsecond)), ID: f.ID.Text(), Session: text(f.Session)}
	e.Actor = model.Actor{
		Ref:       model.Ref{Provider: r.name, Instance: text(f.Instance), ID: strings.TrimSpace(credential)},
		Principal: text(f.Principal), Tenant: text(f.Tenant),
	}
	e.Call = model.Call{Kind: kind, Log: model.LogAudit, Org: e.Actor.Tenant, Flags: f.Flags}
	r.target(f, out)
	e.Call.Outcome = r.outcome(f, out)

	switch kind {
	case model.KindCall:
		r.call(f, out)
	case model.KindIssued, model.KindRevoked:
		if credential == "" && e.Session == "" {
			return fmt.Errorf("a %s event needs a credential", kind)
		}
		if parent := text(f.Parent); parent != "" {
			e.Detail.Parent = model.Ref{Provider: r.name, Instance: e.Actor.Instance, ID: parent}
		}
		if credential != "" {
			e.Session = "" // The credential is the subject; its session is only context.
		}
	case model.KindApproved:
		if e.Detail.Approver = text(f.Approver); e.Session == "" {
			return errors.New("an approved event needs a session")
		}
	default:
		if e.Actor.Principal == "" {
			return fmt.Errorf("a %s event needs a principal", kind)
		}
	}
	if kind != model.KindCall {
		e.Detail.ExpiresAt = out.Deadline("expires_at", f.ExpiresAt).At
	}
	out.Event(e)
	return nil
}

// target reads what was called.
func (r *Events) target(f *Fields, out *ingest.Output) {
	e := &r.event
	e.Call.Method = strings.ToUpper(text(f.Method))
	if action := text(f.Action); action != "" {
		e.Call.Action = r.provider.Action(action)
	}
	var cleaned string
	if path := text(f.Path); path != "" {
		cleaned = route.Clean(path)
		at := r.provider.Locate(e.Call.Method, cleaned)
		e.Call.Route, e.Args, e.Call.Resource = at.Route, at.Args, at.Resource
		_, query, _ := strings.Cut(path, "?")
		out.Query(e, query)
	}
	if resource := text(f.Resource); resource != "" {
		e.Call.Resource = r.provider.Resource(resource)
	}
	r.operation(f, cleaned)
}

var outcomes = record.NewColumns("ok", "denied", "unauthenticated", "not_found", "error", "unknown")

func (r *Events) outcome(f *Fields, out *ingest.Output) model.Outcome {
	e := &r.event
	status, err := f.Status.Int()
	out.Problem("status", err)
	if status >= 100 && status < 600 {
		e.Call.Status = int(status)
	}
	if word := text(f.Outcome); word != "" {
		if name := outcomes[outcomes.Name(word)]; name != "" {
			return r.statedOutcome(f, model.Outcome(name))
		}
		out.Problem("outcome", fmt.Errorf("%s is not ok, denied, unauthenticated, not_found, error or unknown", record.Quote(word)))
		err = errors.ErrUnsupported
	}
	switch byStatus := model.OutcomeOf(e.Call.Status); {
	case status == 0 && err == nil && (e.Call.Kind != model.KindCall || strings.HasPrefix(e.Call.Action, "git.")):
		return model.OK
	case r.agent:
		return r.agentOutcome(f, byStatus)
	default:
		return byStatus
	}
}

func (r *Events) call(f *Fields, out *ingest.Output) {
	e := &r.event
	c := &e.Call
	c.Log, c.ResourceTenant, c.Error = model.LogRequests, text(f.ResourceTenant), text(f.Error)
	if permission := text(f.Permission); permission != "" {
		c.Permission = r.provider.Permission(permission)
	}
	flag := func(flag model.Flags, set bool) {
		if set {
			c.Flags |= flag
		}
	}
	flag(model.Public, f.Public.True())
	flag(model.Continued, f.Continued.True())
	flag(model.RateLimited, c.Status == 429)
	flag(model.ScopesLogged, !f.Scopes.Blank())
	e.Actor.Scopes = strings.Join(model.Set(f.Scopes.List()), " ")
	c.Probe = model.ProbeMark(f.UserAgent.Text())
	out.Body(e, f.Params)
	e.Digest += xxh3.HashStringSeed(f.SourceIP.Text(), xxh3.HashString(f.UserAgent.Text()))
	if c.Outcome == model.Unauthenticated {
		e.Detail.SourceIP = text(f.SourceIP)
	}
	if r.agent {
		r.agentCall(f, out)
	}
}
