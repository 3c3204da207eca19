package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
)

// revokePolicy is the inline policy that the console's "Revoke active sessions" puts on a role.
const revokePolicy = "AWSRevokeOlderSessions"

// lifecycle derives, from a call that was just emitted, what it did to a credential, a user or a trail.
type lifecycle struct {
	record *trailRecord
	call   *model.Event
	out    *ingest.Output
}

func (l lifecycle) param(name string) string { return l.record.request.Get(name).Text() }

// event starts an event about subject, with the call's outcome.
func (l lifecycle) event(kind model.Kind, subject model.Actor) *model.Event {
	call := &l.call.Call
	return &model.Event{
		Time: l.call.Time, ID: l.call.ID, Actor: subject,
		Call: model.Call{Kind: kind, Log: model.LogAudit, Org: call.Org, Action: call.Action, Outcome: call.Outcome, Error: call.Error},
	}
}

func (l lifecycle) emit() {
	switch action := l.call.Call.Action; action {
	// A revocation that failed matters too.
	case "iam:DeleteAccessKey":
		l.changeKey(model.KindRevoked)
	case "iam:UpdateAccessKey":
		if strings.EqualFold(l.param("status"), "Inactive") {
			l.changeKey(model.KindRevoked)
		} else if strings.EqualFold(l.param("status"), "Active") && l.call.Call.Outcome == model.OK {
			l.changeKey(model.KindRestored)
		}
	case "iam:PutRolePolicy", "iam:PutUserPolicy":
		l.putPolicy()
	default:
		if l.call.Call.Outcome == model.OK {
			l.succeeded(action)
		}
	}
}

func (l lifecycle) succeeded(action string) {
	switch action {
	case "sts:AssumeRole", "sts:AssumeRoleWithSAML", "sts:AssumeRoleWithWebIdentity":
		if role := l.call.Call.Resource; arnPart(role, arnService) == "iam" {
			l.issueSession(roleActor(role))
		}
	case "sts:GetSessionToken", "sts:GetFederationToken":
		l.issueSession(userSessions(l.record.account, l.call.Actor.Principal))
	case "iam:CreateAccessKey":
		// It has no parent: a key that makes its own successor is being rotated.
		if key := l.record.response.Get("accessKey"); !key.Get("accessKeyId").Blank() {
			l.out.Event(l.event(model.KindIssued, keyActor(key.Get("accessKeyId").Text(), key.Get("userName").Text())))
		}
	case "iam:DeleteUser":
		l.changeHolder(model.KindDisabled, nil)
	case "iam:CreateUser":
		l.changeHolder(model.KindEnabled, nil)
	case "iam:DeleteRole":
		l.changeHolder(model.KindRevoked, nil)
	case "iam:CreateRole": // A role that is made again has its old ARN.
		l.changeHolder(model.KindRestored, nil)
	case "iam:DeleteRolePolicy":
		if l.param("policyName") == revokePolicy {
			l.changeHolder(model.KindRestored, nil)
		}
	case "iam:AttachRolePolicy", "iam:AttachUserPolicy":
		if isAdministrator(l.param("policyArn")) {
			l.grant(administrator)
		}
	case "cloudtrail:StopLogging", "cloudtrail:DeleteTrail":
		l.changeTrail(model.KindLogStopped)
	case "cloudtrail:StartLogging":
		l.changeTrail(model.KindLogStarted)
	}
}

// changeKey does nothing where a refused call's parameters were left out, since its target is then unknown.
func (l lifecycle) changeKey(kind model.Kind) {
	keyID, user := l.param("accessKeyId"), l.param("userName")
	if user == "" && l.call.Actor.Type != model.TypeService && l.call.Call.Outcome == model.OK {
		user = l.call.Actor.Name // A user need not name itself.
	}
	if keyID != "" {
		l.out.Event(l.event(kind, keyActor(keyID, user)))
	}
}

// changeHolder emits an event about the role or user that the request names.
func (l lifecycle) changeHolder(kind model.Kind, detail *model.Detail) {
	var e *model.Event
	if role, user := l.param("roleName"), l.param("userName"); role != "" {
		e = l.event(kind, roleNamed(l.record.account, role))
		e.Actor.ID = l.record.response.Get("role", "arn").Text()
	} else if user != "" {
		// Other accounts may have users of the same name.
		e = l.event(kind, model.Actor{Ref: model.Ref{Provider: Name}, Principal: user})
		e.Call.Flags = model.OrgOnly
	} else {
		return
	}
	e.Detail = *cmp.Or(detail, &model.Detail{})
	l.out.Event(e)
}

func (l lifecycle) changeTrail(kind model.Kind) {
	e := l.event(kind, model.Actor{Ref: model.Ref{Provider: Name}})
	e.Call.Resource = l.call.Call.Resource
	l.out.Event(e)
}

// issueSession takes only the key's id and expiry from the response, which also holds the session's token.
func (l lifecycle) issueSession(holder model.Actor) {
	credentials := l.record.response.Get("credentials")
	e := l.event(model.KindIssued, holder)
	if e.Session = credentials.Get("accessKeyId").Text(); e.Session == "" {
		return
	}
	e.Detail.ExpiresAt = l.out.Time("credentials.expiration", credentials.Get("expiration"))
	if l.call.Actor.Named() {
		e.Detail.Parent, e.Detail.ParentSession = l.call.Actor.Ref, l.call.Session
	}
	l.out.Event(e)
}

func (l lifecycle) putPolicy() {
	document, succeeded := l.record.request.Get("policyDocument"), l.call.Call.Outcome == model.OK
	statements, err := parsePolicy(document)
	cutoff := revokesSessions(statements)
	// The console's cut-off is about the time of the call, which stands in where the record does not show it.
	unreadable := err != nil || slices.ContainsFunc(statements, func(s statement) bool { return s.deny && s.undated })
	if cutoff.IsZero() && unreadable && l.param("policyName") == revokePolicy {
		cutoff = l.call.Time
	}
	if !cutoff.IsZero() && l.param("roleName") != "" {
		l.changeHolder(model.KindRevoked, &model.Detail{IssuedBefore: cutoff})
	}
	if succeeded && !document.Blank() {
		l.out.Problem("policyDocument", err)
		l.grant(statements)
	}
}

func (l lifecycle) grant(statements []statement) {
	given, err := effective(statements, nil)
	if l.out.Problem("policyDocument", err); len(given.permissions) > 0 {
		l.changeHolder(model.KindGranted, &model.Detail{Permissions: given.permissions, Resources: given.resources})
	}
}
