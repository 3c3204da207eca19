// Package model holds the provider-neutral types that every stage shares: events, credentials,
// registers, findings and the interface through which a provider explains its permissions.
package model

import "time"

// Kind says what an event records. The numbers are stored: add to them, never renumber.
type Kind uint8

// Kinds of event. For every kind but KindCall and the task kinds, the event's Actor is its subject
// (the revoked token, the disabled user), never the administrator who acted.
const (
	KindCall Kind = 0

	// KindIssued: a credential was made. With a Session, a session of that credential was.
	KindIssued Kind = 1
	// KindRevoked: a credential, or with a Session just that session, was revoked. An outcome other
	// than OK is a revocation that failed.
	KindRevoked Kind = 2
	// KindRestored: a revoked or suspended credential was let in again.
	KindRestored Kind = 3
	KindDisabled Kind = 4
	KindEnabled  Kind = 5
	KindApproved Kind = 6
	// KindGranted: a credential gained Detail.Permissions or Detail.Resources.
	KindGranted Kind = 7
	// KindLogStopped and KindLogStarted: the provider's stream or trail Call.Resource was turned off or on.
	KindLogStopped Kind = 8
	KindLogStarted Kind = 9

	// The task kinds are derived from a call: one for each task that it created, listed or cited.
	KindTaskCreated    Kind = 20
	KindTaskListed     Kind = 21
	KindTaskReferenced Kind = 22
)

var kindNames = map[Kind]string{
	KindCall: "call", KindIssued: "issued", KindRevoked: "revoked", KindRestored: "restored",
	KindDisabled: "disabled", KindEnabled: "enabled", KindApproved: "approved", KindGranted: "granted",
	KindLogStopped: "log_stopped", KindLogStarted: "log_started",
	KindTaskCreated: "task_created", KindTaskListed: "task_listed", KindTaskReferenced: "task_referenced",
}

func (k Kind) String() string { return kindNames[k] }

// Lasting reports whether events of this kind count at any age, and so are never pruned.
func (k Kind) Lasting() bool { return k != KindCall && k <= KindTaskCreated }

// Outcome is how a call ended.
type Outcome string

// Outcomes. A call succeeded only if its outcome is OK.
const (
	OK              Outcome = "ok"
	Denied          Outcome = "denied"
	Unauthenticated Outcome = "unauthenticated"
	NotFound        Outcome = "not_found"
	Failed          Outcome = "error"
	Unknown         Outcome = "unknown"
)

// OutcomeOf reads an HTTP status.
func OutcomeOf(status int) Outcome {
	switch {
	case status >= 200 && status < 400:
		return OK
	case status == 401:
		return Unauthenticated
	case status == 403:
		return Denied
	case status == 404:
		return NotFound
	case status >= 400 && status < 600:
		return Failed
	}
	return Unknown
}

// Log is the kind of log that an event came from. It decides what silence in that log can prove.
type Log string

// Kinds of log.
const (
	// LogRequests shows every call, reads included. Only its days can support a claim of non-use.
	LogRequests Log = "requests"
	// LogAudit shows selected changes.
	LogAudit Log = "audit"
	// LogGit shows clones, fetches and pushes.
	LogGit Log = "git"
)

// Flags qualify a call. The bits are stored: add to them, never renumber.
type Flags uint16

// Qualifiers of a call.
const (
	// Public: the resource is open to anyone, so success proves no permission.
	Public Flags = 1 << 0
	// Indirect: a side effect, or a service acting with the caller's rights. It counts as use and can
	// be forbidden, but is never a call outside a register.
	Indirect Flags = 1 << 1
	// Echo: an audit event restated as the API call behind it. It is judged only where the request log
	// does not show that call too.
	Echo Flags = 1 << 2
	// RateLimited: refused for its rate, not for its permissions.
	RateLimited Flags = 1 << 3
	// Authorized: it failed after authorization had let it through, so it counts as use.
	Authorized Flags = 1 << 4
	// NoIdentity: the log format names no caller, so an empty principal does not mean anonymous.
	NoIdentity Flags = 1 << 5
	// ScopesLogged: Actor.Scopes is the whole list, even if empty.
	ScopesLogged Flags = 1 << 6
	// TasksUnlogged: the log does not show which task the call named, created or listed.
	TasksUnlogged Flags = 1 << 7
	// OrgOnly, on a lifecycle event: it holds for Call.Org alone.
	OrgOnly Flags = 1 << 8
	// Continued: a further line about a call that was already logged. It adds detail, not a call.
	Continued Flags = 1 << 9
	// Rotation, on a revocation: the provider replaced the credential as an ordinary rotation.
	Rotation Flags = 1 << 10
	// LoggedAsWrite: the log counts the call among writes, although its name is that of a read.
	LoggedAsWrite Flags = 1 << 14
	// CallerOmitted qualifies NoIdentity: the format has a field for the caller, which this event leaves out. Many
	// writers do that with an empty value.
	CallerOmitted Flags = 1 << 15
)

// Has reports whether any of the given flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// Actor is who an event is about. Actors repeat, and the store keeps each distinct one once, so nothing
// that changes from call to call belongs here.
type Actor struct {
	Ref
	// Name is the credential's name, where the log gives one.
	Name      string
	Principal string
	// Tenant is the verified caller's tenant: a security boundary, which a company's own organisations
	// and accounts are not.
	Tenant string
	// Scopes are those that the credential presented, separated by spaces.
	Scopes string
}

// Call is what was done. Like an Actor it repeats and is kept once: ids and file names go in Event.Args.
type Call struct {
	Kind Kind
	Log  Log
	// Org is the organisation or account whose log holds the event.
	Org string
	// Method and Route describe an HTTP call. Route is a Location's route.
	Method, Route string
	// Action names a call that is not HTTP, such as git.push, or the provider's name for a lifecycle event.
	Action   string
	Resource string
	// OrgID and ResourceID are ByID spellings of Org and Resource, where the log shows both. They let other
	// inputs that give only the id be resolved.
	OrgID, ResourceID string
	ResourceTenant    string
	// Permission is the one exercised, where the log says so.
	Permission string
	Outcome    Outcome
	Status     int
	// Error is the provider's name for a failure, such as AccessDenied or TASK_NOT_FOUND.
	Error string
	// Operation is an A2A operation under its 1.0 name. TaskState is the task's state afterwards.
	Operation, Skill, TaskState string
	// Probe is the ProbeMark of the call's user agent.
	Probe string
	Flags Flags
}

// Event is one thing that a log recorded.
type Event struct {
	// Time is when the call started.
	Time time.Time
	// Weight and Until are set on an event that stands for several: their number and the last one's time.
	Weight int
	Until  time.Time
	ID     string
	Actor  Actor
	Call   Call
	// Args fills the placeholders of Call.Route. Where a call has an action and no route, it may hold the
	// rest of the resource's name, such as an object key.
	Args string
	// Session is a short-lived credential or work session under the actor's credential.
	Session string
	// Task is the A2A task asked for.
	Task                         string
	CreatedTask                  string
	ListedTasks, ReferencedTasks []string
	Detail                       Detail
	// Digest stands for content that is not kept, so that events which differ only there are not duplicates.
	Digest uint64
}

// Detail holds what few events have.
type Detail struct {
	// Params are the request fields that constraints may name. A field can have several values.
	Params map[string][]string `json:"params,omitempty"`
	// Parent is the credential that an issued one came from, and ParentSession its session, if any.
	Parent        Ref       `json:"parent,omitzero"`
	ParentSession string    `json:"parent_session,omitempty"`
	ExpiresAt     time.Time `json:"expires_at,omitzero"`
	// IssuedBefore limits a revocation to the credential's sessions that were issued before that time.
	IssuedBefore time.Time `json:"issued_before,omitzero"`
	Approver     string    `json:"approver,omitempty"`
	Permissions  []string  `json:"permissions,omitempty"`
	Resources    []string  `json:"resources,omitempty"`
	// SourceIP is kept only for calls that failed to authenticate, to find the client that made them.
	SourceIP string `json:"source_ip,omitempty"`
	// PushURL is a callback's scheme and host.
	PushURL   string     `json:"push_url,omitempty"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
}

// Empty reports whether there is nothing to keep.
func (d *Detail) Empty() bool {
	return len(d.Params)+len(d.Permissions)+len(d.Resources)+len(d.Artifacts) == 0 &&
		len(d.Parent.ID)+len(d.Parent.Alias)+len(d.ParentSession)+len(d.Approver)+len(d.SourceIP)+len(d.PushURL) == 0 &&
		d.ExpiresAt.IsZero() && d.IssuedBefore.IsZero()
}

// Artifact describes something that an agent returned, without its content.
type Artifact struct {
	MediaType string   `json:"media_type,omitempty"`
	Bytes     int64    `json:"bytes,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	Withheld  bool     `json:"withheld,omitempty"`
}

// Origin is where an event was read.
type Origin struct {
	Input  int32
	Record int64
	// Part counts the events of one record from zero.
	Part int32
}

// EventFields lists the names of a neutral event's fields.
var EventFields = []string{
	"time", "provider", "instance", "id", "kind", "credential", "principal", "tenant", "session", "method", "path", "action",
	"status", "outcome", "error", "permission", "resource", "resource_tenant", "public", "params", "source_ip", "user_agent",
	"operation", "task", "created_task", "task_state", "listed_tasks", "referenced_tasks", "skill", "scopes", "push_url",
	"artifacts", "continued", "parent", "expires_at", "approver",
}
