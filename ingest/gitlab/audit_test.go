package gitlab_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	gen "github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/internal/model"
)

var (
	app  = gen.Entity{Type: "Project", ID: 42, Path: "Acme/App"}
	acme = gen.Entity{Type: "Group", ID: 5, Path: "acme"}
)

func TestEveryShapeGivesTheSameEvent(t *testing.T) {
	personal, project, group := gen.Token{ID: 12, User: dev}, gen.Token{ID: 13, Resource: app}, gen.Token{ID: 14, Resource: acme}
	renamed := func(e gen.AuditEvent, name, message string) gen.AuditEvent {
		e.Name, e.Message = name, message
		return e
	}
	onUser := gen.Blocked(1, noon, admin, dev)
	for _, c := range []struct {
		event gen.AuditEvent
		want  string
	}{
		{gen.Revoked(1, noon, admin, personal), "revoked pat:12 ok"},
		{gen.Revoked(1, noon, admin, project), "revoked pat:13 ok"},
		{gen.Revoked(1, noon, admin, group), "revoked pat:14 ok"},
		{gen.RevocationFailed(1, noon, admin, personal), "revoked pat:12 error"},
		{gen.RevocationFailed(1, noon, admin, project), "revoked pat:13 error"},
		{renamed(gen.Revoked(1, noon, admin, project), "project_access_token_deleted", "Reworded"), "revoked pat:13 ok"},
		{renamed(onUser, "", "Revoked personal access token with id 12"), "revoked pat:12 ok"},
		{renamed(onUser, "personal_access_token_created", "Created personal access token with id 12"), "issued pat:12 ok"},
		{renamed(onUser, "personal_access_token_created", "Attempted to create personal access token but failed"), "call <user#1> unknown"},
		{renamed(onUser, "deploy_token_revoked", "Revoked deploy token with name: x with token_id: 12"), "call <user#1> unknown"},
		{onUser, "disabled <user#7> ok"},
		{gen.Unblocked(1, noon, admin, dev), "enabled <user#7> ok"},
		{renamed(onUser, "ban_user", "Unbanned user"), "enabled <user#7> ok"},
		{renamed(onUser, "", "User dev-7 scheduled for deletion"), "disabled <user#7> ok"},
		{renamed(onUser, "user_deactivate", "Deactivated user"), "call <user#1> unknown"},
		{gen.AuditEvent{ID: 1, Time: noon, Scope: acme, Name: "deleted_group_audit_event_streaming_destination"}, "log_stopped  ok"},
		{gen.AuditEvent{ID: 1, Time: noon, Scope: acme, Name: "create_event_streaming_destination"}, "log_started  ok"},
	} {
		first := read(t, gen.Page(c.event))
		if first.Format != "gitlab-audit" || len(first.Events) != 1 || brief(first.Events[0]) != c.want || !first.Events[0].Time.Equal(noon) {
			t.Errorf("%q: got %+v %v, want %s", c.event.Message, first.Input, first.Events, c.want)
		}
		for _, c.event.Shape = range []gen.Shape{gen.FromStream, gen.FromLogFile} {
			if diff := cmp.Diff(first.Events, read(t, gen.Lines(c.event)).Events); diff != "" {
				t.Errorf("%q in shape %d: %s", c.event.Message, c.event.Shape, diff)
			}
		}
	}
}

func TestABlockedUserIsAListedTokensOwner(t *testing.T) {
	audit, listing := read(t, gen.Page(gen.Blocked(1, noon, admin, dev))), read(t, gen.Page(gen.Token{ID: 12, User: dev}))
	owner := listing.Tokens()[0].Owner
	if audit.Events[0].Actor.Principal != owner || !slices.Equal(audit.Names, []model.Name{{Provider: "gitlab", ID: owner, Name: "dev-7"}}) {
		t.Errorf("%s is not %+v, named %v", owner, audit.Events[0].Actor, audit.Names)
	}
}

func TestAuditEventsNameTheirProject(t *testing.T) {
	c := read(t, gen.Page(gen.AuditEvent{ID: 1, Time: noon, Author: dev, Scope: app, Name: "project_archived"})).Events[0].Call
	if c.Resource != "acme/app" || c.ResourceID != "<project#42>" || c.Log != model.LogAudit {
		t.Errorf("%+v", c)
	}
}

func TestUnusualAuditRecords(t *testing.T) {
	const start = `{"created_at":"2026-11-20T12:00:00.000+00:00","entity_id":42,"entity_type":"Project",`
	for text, want := range map[string]string{
		start + `"id":"a","author_id":-3,"details":{"author_class":"DeployKey","custom_message":{"protocol":"ssh","action":"git-upload-pack"}}}`: "git.clone call  ok",
		start + `"author_id":7,"details":{"custom_message":{"protocol":"http","action":"git-receive-pack"}}}`:                                    "git.push call <user#7> ok",
		start + `"author_id":7,"details":{"event_name":"personal_access_token_used_from_unseen_ip","pat_id":12}}`:                                "personal_access_token_used_from_unseen_ip call pat:12 ok",
		`{"severity":"INFO","time":"2026-11-20T12:00:00Z","author_id":1,"entity_id":7,"entity_type":"User","remove":"user"}`:                     "user_disabled disabled <user#7> ok",
		"ID,Author ID,Author Name,Entity ID,Entity Type,Entity Path,Target ID,Target Type,Target Details,Action,IP Address,Created At (UTC)\n" +
			"3,1,root,1,User,root,7,User,dev-7,Revoked personal access token with id 12,192.0.2.1,2026-11-20T12:00:00Z\n": "access_token_revoked revoked pat:12 ok",
	} {
		r := read(t, text)
		if len(r.Events) != 1 || r.Events[0].Call.Action+" "+brief(r.Events[0]) != want || !r.Events[0].Time.Equal(noon) {
			t.Errorf("%s: got %+v %v, want %s", text, r.Input, r.Events, want)
		}
	}
}

func TestARevocationOfNoKnownTokenIsNotPassedOver(t *testing.T) {
	e := gen.Revoked(1, noon, admin, gen.Token{ID: 12, User: dev})
	e.Message = "Reworded"
	if r := read(t, gen.Page(e)); r.Rejected != 1 || len(r.Events) != 0 {
		t.Errorf("the user's id must not be taken for the token's: %+v %v", r.Input, r.Events)
	}
}

func TestAuditEventsNeedNoEntityID(t *testing.T) {
	const start = `{"id":1,"created_at":"2026-11-20T12:00:00Z","author_id":1,`
	for text, want := range map[string]string{
		start + `"entity_type":"User","details":{"custom_message":"Revoked personal access token with id 12"}}`: "revoked pat:12 ok",
		start + `"entity_type":"User","event_type":"user_blocked","target_type":"User","target_id":7}`:          "disabled <user#7> ok",
		start + `"entity_type":"Project","entity_path":"acme/app","event_type":"project_archived"}`:             "call <user#1> unknown",
	} {
		if r := read(t, text); r.Format != "gitlab-audit" || len(r.Events) != 1 || brief(r.Events[0]) != want {
			t.Errorf("%s: got %+v %v, want %s", text, r.Input, r.Events, want)
		}
	}
	if r := read(t, start+`"entity_type":"User","event_type":"user_blocked"}`); r.Rejected != 1 {
		t.Errorf("the blocking of no known user was passed over: %+v %v", r.Input, r.Events)
	}
}
