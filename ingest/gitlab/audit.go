package gitlab

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// auditColumns are those of the Admin area's CSV export, where the message is called action.
var auditColumns = record.NewColumns(
	"id", "author_id", "entity_id", "entity_type", "entity_path", "target_id", "target_type", "target_details", "action", "created_at")

// isAuditEvent does not ask for entity_id, which a forwarded or trimmed event may lack.
func isAuditEvent(rec record.Value) bool {
	return rec.Has("author_id", "entity_type") && rec.HasAny("created_at", "time") && !rec.Has("provider")
}

// auditEvent is an audit event in any of its shapes: the API keeps most fields under details, while the stream
// and audit_json.log lift them to the top.
type auditEvent struct{ record.Value }

func (a auditEvent) field(key string) record.Value {
	if v := a.Get(key); !v.Blank() {
		return v
	}
	return a.Get("details", key)
}

func (a auditEvent) text(key string) string { return a.field(key).Text() }

func (a auditEvent) message() string { return cmp.Or(a.text("custom_message"), a.Get("action").Text()) }

func (r *logReader) readAuditEvent(rec record.Value, out *ingest.Output) error {
	at, err := requiredTime("created_at", rec.First("created_at", "time"))
	if err != nil {
		return err
	}
	a, e := auditEvent{rec}, &r.event
	*e = model.Event{
		Time: at, ID: rec.Get("id").Text(),
		Actor: model.Actor{Ref: model.Ref{Provider: Name}},
		Call:  model.Call{Log: model.LogAudit, Action: cmp.Or(rec.Get("event_type").Text(), a.text("event_name")), Outcome: model.OK},
	}
	switch kind, path := strings.ToLower(rec.Get("entity_type").Text()), a.text("entity_path"); kind {
	case kindUser:
		r.name(kindUser, rec.Get("entity_id"), path, out)
	case kindProject, kindGroup:
		if e.Call.Resource = byID(kind, rec.Get("entity_id").Text()); path != "" {
			e.Call.ResourceID, e.Call.Resource = e.Call.Resource, fullPath(path)
		}
	}
	if err := a.tokenChange(e); err != nil {
		return err
	}
	if e.Call.Kind == model.KindCall {
		if err := a.userChange(e); err != nil {
			return err
		}
	}
	if e.Call.Kind == model.KindCall && !a.streamChange(e) {
		a.activity(e)
	}
	// Only for these two is target_details known to be the username.
	if e.Call.Action == "user_blocked" || e.Call.Action == "user_destroyed" {
		if username := a.text("target_details"); !strings.Contains(username, " ") {
			r.name(kindUser, a.field("target_id"), username, out)
		}
	}
	if e.ID == "" {
		e.Digest = xxh3.HashString(a.message() + "\x00" + a.text("target_id") + "\x00" + a.text("change"))
	}
	out.Event(e)
	return nil
}

// target is the id of the event's target, if that is of the given class.
func (a auditEvent) target(class string) string {
	if a.text("target_type") != class {
		return ""
	}
	return a.text("target_id")
}

var (
	tokenMessage = regexp.MustCompile(`^(Created|Revoked|Attempted to revoke) (personal|project|group) access token with (?:token_)?id:? (\d+)`)
	tokenEvent   = regexp.MustCompile(`^(?:personal|project|group)_access_token_(created|revoked|deleted|deletion_failed)$`)
)

// tokenChange makes e the creation or revocation of a token, if it is one. The message decides: a failed
// attempt has the name of a successful one, old events have no name, and a personal token's target is its user.
func (a auditEvent) tokenChange(e *model.Event) error {
	message := a.message()
	failed := strings.HasPrefix(message, "Attempted") || strings.HasSuffix(e.Call.Action, "_failed")
	var id string
	var created bool
	if m := tokenMessage.FindStringSubmatch(message); m != nil {
		id, created = m[3], m[1] == "Created"
	} else if m := tokenEvent.FindStringSubmatch(e.Call.Action); m != nil {
		id, created = a.target("PersonalAccessToken"), m[1] == "created"
	} else {
		return nil
	}
	switch {
	case created && (failed || !isNumber(id)):
		return nil
	case !isNumber(id):
		return fmt.Errorf("a %s event names no token in its message or its target", e.Call.Action)
	case created:
		e.Call.Kind = model.KindIssued
	default:
		e.Call.Kind = model.KindRevoked
	}
	if failed {
		e.Call.Outcome = model.Failed
	}
	e.Actor = model.Actor{Ref: accessToken(id), Principal: byID(kindUser, a.target("User"))}
	e.Call.Action = cmp.Or(e.Call.Action, "access_token_"+e.Call.Kind.String())
	return nil
}

// userEvents are keyed by message and by name. Deactivation is left out: users undo it by signing in.
var userEvents = map[string]model.Kind{
	"Blocked user": model.KindDisabled, "user_blocked": model.KindDisabled,
	"Banned user": model.KindDisabled, "ban_user": model.KindDisabled,
	"user_destroyed": model.KindDisabled,
	"Unblocked user": model.KindEnabled, "unblock_user": model.KindEnabled,
	"Unbanned user": model.KindEnabled, "unban_user": model.KindEnabled,
}

var deletionMessage = regexp.MustCompile(`^User \S+ scheduled for deletion`)

// userChange makes e the blocking, removal or return of a user, if it is one.
func (a auditEvent) userChange(e *model.Event) error {
	// GitLab documents ban_user for unbanning and unblocking too, so the message comes first.
	kind := cmp.Or(userEvents[a.message()], userEvents[e.Call.Action])
	if a.text("remove") == "user" || deletionMessage.MatchString(a.message()) {
		kind = model.KindDisabled
	}
	user := byID(kindUser, a.target("User"))
	if user == "" && a.text("entity_type") == "User" {
		if kind != model.KindCall && a.field("entity_id").Blank() {
			return fmt.Errorf("a user was %s, but neither target_id nor entity_id says which", kind)
		}
		user = byID(kindUser, a.text("entity_id"))
	}
	if kind == model.KindCall || user == "" {
		return nil
	}
	e.Actor.Principal, e.Call.Kind, e.Call.Action = user, kind, cmp.Or(e.Call.Action, "user_"+kind.String())
	return nil
}

var streamEvent = regexp.MustCompile(`^(created?|destroy|deleted)_(?:instance_|group_)?(?:audit_)?event_streaming_destination$`)

// streamChange makes e the removal or addition of a streaming destination, if it is one.
func (a auditEvent) streamChange(e *model.Event) bool {
	m := streamEvent.FindStringSubmatch(e.Call.Action)
	if m == nil {
		return false
	}
	if e.Call.Kind = model.KindLogStopped; strings.HasPrefix(m[1], "create") {
		e.Call.Kind = model.KindLogStarted
	}
	e.Call.Resource, e.Call.ResourceID = "the audit stream of "+cmp.Or(e.Call.Resource, "the instance"), ""
	return true
}

// activity makes e something that the event's author did.
func (a auditEvent) activity(e *model.Event) {
	if class := a.text("author_class"); class == "" || class == "User" {
		e.Actor.Principal = byID(kindUser, a.text("author_id"))
	}
	switch git := a.field("custom_message").Get("action").Text(); {
	case git == "git-upload-pack":
		e.Call.Log, e.Call.Action = model.LogGit, actionClone
	case git == "git-receive-pack":
		e.Call.Log, e.Call.Action = model.LogGit, actionPush
	case e.Call.Action == actionTokenUsed && isNumber(a.text("pat_id")):
		e.Actor.Ref, e.Call.Flags = accessToken(a.text("pat_id")), model.Indirect
	default:
		// Failed sign-ins and background jobs have an author too, so no success is claimed.
		e.Call.Action, e.Call.Outcome = cmp.Or(e.Call.Action, "audit_event"), model.Unknown
	}
}
