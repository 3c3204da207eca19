package github

import (
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// lifecycleFields are the further fields that named events are read from.
var lifecycleFields = []string{
	"user", "owner", "user_programmatic_access_id", "repository_selection", "repositories", "permissions", "permissions_added",
	"permissions_upgraded", "managed_token_id", "managed_hashed_token", "managed_oauth_access_id", "oauth_credential_type",
	"integration", "name", "application_client_id", "repositories_added_names", "audit_log_stream_enabled", "audit_log_stream_id",
}

// echoes are the named events that stand for one REST call on their repository. With no request log they are
// the only sign of that call, and they also catch it when it was made through GraphQL.
var echoes = map[string]string{
	"repo.destroy":               "DELETE ",
	"repo.transfer":              "POST /transfer",
	"repo.download_zip":          "GET /zipball/{ref...}",
	"repo.add_member":            "PUT /collaborators/{username}",
	"repo.create_actions_secret": "PUT /actions/secrets/{secret_name}",
	"repo.update_actions_secret": "PUT /actions/secrets/{secret_name}",
	"repo.remove_actions_secret": "DELETE /actions/secrets/{secret_name}",
	"pull_request.create":        "POST /pulls",
	"pull_request.merge":         "PUT /pulls/{pull_number}/merge",
	"hook.create":                "POST /hooks",
	"hook.destroy":               "DELETE /hooks/{hook_id}",
	"protected_branch.destroy":   "DELETE /branches/{branch}/protection",
}

// named reads an ordinary audit event: a use of the caller's token, and perhaps a change to some other one.
func (r *auditReader) named(action string, rec record.Value, out *ingest.Output) {
	e := &r.event
	c := &e.Call
	category, operation, _ := strings.Cut(action, ".")
	caller := e.Actor
	c.Log, c.Action, c.Outcome = model.LogAudit, action, model.OK
	change := *e

	switch method, rest, echo := strings.Cut(echoes[action], " "); {
	case echo && c.Resource != "":
		c.Method, c.Route, c.Flags = method, "/repos/"+c.Resource+rest, c.Flags|model.Echo
	case category == "workflows":
		// A run's events carry the token that started it, however much later they come.
		c.Outcome, c.Flags = model.Unknown, c.Flags|model.Indirect
	default:
		c.Flags |= model.Indirect
	}
	if category == "oauth_access" {
		e.Actor = model.Actor{Ref: model.Ref{Provider: name}, Principal: caller.Principal} // The token fields are the subject's.
	}
	if category == "personal_access_token" {
		e.Actor.Name = "" // The name is the subject's.
	}
	out.Event(e)
	for _, repo := range tail(names(either(r.fields.repo, r.fields.repository))) {
		if c.Route != "" {
			c.Route = strings.Replace(c.Route, c.Resource, repo, 1)
		}
		c.Resource = repo
		out.Event(e)
	}

	// The plain token fields of an administrator's event describe the administrator's own credential.
	change.Actor, change.Session = model.Actor{Ref: model.Ref{Provider: name}}, ""
	change.Call = model.Call{Log: model.LogAudit, Org: c.Org, Action: action, Outcome: model.OK}
	orgs := names(r.fields.org)
	if len(orgs) == 0 {
		orgs = []string{c.Org}
	}
	for _, org := range orgs {
		l := lifecycle{rec: rec, out: out, event: change}
		l.event.Call.Org = org
		l.read(category, operation, caller)
	}
}

func tail(list []string) []string { return list[min(len(list), 1):] }

// lifecycle reads one event's change to a credential, a person or the log, in one organisation.
type lifecycle struct {
	rec   record.Value
	out   *ingest.Output
	event model.Event
}

func (l *lifecycle) text(keys ...string) string { return l.rec.First(keys...).Text() }

func (l *lifecycle) id(keys ...string) string {
	id, err := l.rec.First(keys...).ID()
	l.out.Problem(keys[0], err)
	return id
}

func (l *lifecycle) emit(kind model.Kind, flags model.Flags) {
	e := l.event
	if e.Call.Kind = kind; e.Call.Org != "" {
		e.Call.Flags = flags
	}
	if kind != model.KindGranted {
		e.Detail = model.Detail{}
	}
	aboutCredential := kind == model.KindRevoked || kind == model.KindRestored || kind == model.KindGranted || kind == model.KindIssued
	if !aboutCredential || e.Actor.Named() {
		l.out.Event(&e)
	}
}

func (l *lifecycle) read(category, operation string, caller model.Actor) {
	subject := &l.event.Actor
	switch category {
	case "personal_access_token":
		subject.Type, subject.ID = fineGrained, l.id("user_programmatic_access_id")
		subject.Principal, subject.Name = l.text("user", "actor"), l.text("user_programmatic_access_name")
		subject.Alias = nameAlias(subject.Principal, subject.Name)
		l.token(operation)
	case "org_credential_authorization":
		subject.Type, subject.ID = credentialType(l.text("oauth_credential_type")), l.id("managed_token_id", "managed_oauth_access_id")
		subject.Alias, subject.Principal = hashAlias(l.text("managed_hashed_token")), l.text("owner", "user")
		switch operation {
		case "grant":
			l.emit(model.KindRestored, model.OrgOnly)
		case "deauthorize", "revoke":
			l.emit(model.KindRevoked, model.OrgOnly)
		}
	case "oauth_access":
		subject.Ref, subject.Principal = caller.Ref, l.text("user", "actor")
		switch operation {
		case "create":
			l.emit(model.KindIssued, 0)
		case "destroy", "revoke":
			l.emit(model.KindRevoked, 0)
		}
	case "integration_installation":
		l.installation(operation)
	case "audit_log_streaming":
		l.stream(operation)
	default:
		if change, ok := membership[category+"."+operation]; ok {
			if subject.Principal = l.text("user"); subject.Principal != "" {
				l.emit(change.kind, change.flags)
			}
		}
	}
}

var membership = map[string]struct {
	kind  model.Kind
	flags model.Flags
}{
	"org.remove_member":               {model.KindDisabled, model.OrgOnly},
	"org.remove_outside_collaborator": {model.KindDisabled, model.OrgOnly},
	"business.remove_member":          {model.KindDisabled, 0},
	"user.suspend":                    {model.KindDisabled, 0},
	"external_identity.deprovision":   {model.KindDisabled, model.OrgOnly},
	"org.add_member":                  {model.KindEnabled, model.OrgOnly},
	"org.restore_member":              {model.KindEnabled, model.OrgOnly},
	"org.add_outside_collaborator":    {model.KindEnabled, model.OrgOnly},
	"business.add_member":             {model.KindEnabled, 0},
	"user.unsuspend":                  {model.KindEnabled, 0},
	"external_identity.provision":     {model.KindEnabled, model.OrgOnly},
}

func (l *lifecycle) token(operation string) {
	switch operation {
	case "access_granted":
		l.emit(model.KindRestored, model.OrgOnly)
		for _, key := range []string{"permissions", "permissions_added", "permissions_upgraded"} {
			l.event.Detail.Permissions = append(l.event.Detail.Permissions, permissionsOf(l.rec.Get(key).Decoded())...)
		}
		l.emit(model.KindGranted, model.OrgOnly)
	case "access_revoked":
		l.emit(model.KindRevoked, model.OrgOnly)
	case "destroy", "credential_revoked":
		l.emit(model.KindRevoked, 0)
	}
}

func (l *lifecycle) installation(operation string) {
	subject, org := &l.event.Actor, l.event.Call.Org
	var handles []string
	if client := l.text("application_client_id"); client != "" {
		handles = append(handles, clientAlias(client, org))
	}
	if subject.Name = slugOf(l.text("integration", "name")); subject.Name != "" {
		handles = append(handles, appAlias(subject.Name, org))
	}
	subject.Type, subject.Alias = installation, strings.Join(handles, model.Or)
	switch operation {
	case "create", "unsuspend":
		l.emit(model.KindRestored, model.OrgOnly)
	case "destroy", "suspend":
		l.emit(model.KindRevoked, model.OrgOnly)
	case "version_updated":
		l.emit(model.KindGranted, model.OrgOnly)
	case "repositories_added":
		// With all repositories selected, this also fires whenever one is created.
		if l.event.Detail.Resources = names(l.rec.Get("repositories_added_names")); l.text("repository_selection") != "all" && len(l.event.Detail.Resources) > 0 {
			l.emit(model.KindGranted, model.OrgOnly)
		}
	}
}

func (l *lifecycle) stream(operation string) {
	l.event.Call.Resource = strings.TrimSpace("audit log stream " + l.text("audit_log_stream_id"))
	switch enabled := l.rec.Get("audit_log_stream_enabled"); {
	case operation == "destroy" || operation == "update" && !enabled.Blank() && !enabled.True():
		l.emit(model.KindLogStopped, 0)
	case operation == "create" || operation == "update" && enabled.True():
		l.emit(model.KindLogStarted, 0)
	}
}
