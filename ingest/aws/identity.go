package aws

import (
	"cmp"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// rootUser is the credential report's name for the root user. No IAM user can have it.
const rootUser = "<root_account>"

// arnPart returns a field of arn:partition:service:region:account:resource, or "" for other text.
func arnPart(arn string, field int) string {
	if !strings.HasPrefix(arn, "arn:") {
		return ""
	}
	for range field {
		_, arn, _ = strings.Cut(arn, ":")
	}
	if field != arnResource {
		arn, _, _ = strings.Cut(arn, ":")
	}
	return arn
}

const (
	arnService  = 2
	arnRegion   = 3
	arnAccount  = 4
	arnResource = 5
)

// lastSegment is a user's or role's name without its path.
func lastSegment(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }

func isTemporary(keyID string) bool { return strings.HasPrefix(keyID, "ASIA") }

// keyActor has no alias: one made of the user's name would tie an unlisted key to the user's other key.
func keyActor(keyID, user string) model.Actor {
	return model.Actor{Ref: model.Ref{Provider: Name, Type: model.TypeKey, ID: keyID}, Name: user, Principal: user}
}

// userSessions stands for all of a user's temporary sessions. Its id is no ARN, since some records have none.
func userSessions(account, user string) model.Actor {
	return model.Actor{Ref: model.Ref{Provider: Name, Type: model.TypeSession, ID: account + ":user/" + user}, Name: user, Principal: user}
}

// roleNamed is a role as IAM's own calls name it: without its path, and in any letter case. The account is its
// owner, so that a register can say ACCOUNT/NAME and a user of the same name is never taken for it.
func roleNamed(account, name string) model.Actor {
	alias := "iam-role:" + account + "/" + strings.ToLower(name)
	return model.Actor{Ref: model.Ref{Provider: Name, Type: model.TypeService, Alias: alias}, Name: name, Principal: account}
}

func roleActor(arn string) model.Actor {
	actor := roleNamed(arnPart(arn, arnAccount), lastSegment(arn))
	actor.ID = arn
	return actor
}

// identity is a record's userIdentity.
type identity struct {
	kind, arn, account, key, user, invokedBy string
	issuer                                   record.Value
}

func readIdentity(value record.Value) (id identity) {
	value.Each(func(key string, value record.Value) {
		switch key {
		case "type":
			id.kind = value.Text()
		case "arn":
			id.arn = value.Text()
		case "accountId":
			id.account = value.Text()
		case "accessKeyId":
			id.key = value.Text()
		case "userName":
			id.user = value.Text()
		case "invokedBy":
			id.invokedBy = value.Text()
		case "sessionContext":
			id.issuer = value.Get("sessionIssuer")
		}
	})
	return id
}

// actor returns the credential that a call rolls up to, and its session if it had one.
func (id *identity) actor() (actor model.Actor, session string) {
	if isTemporary(id.key) {
		session = id.key
	}
	user := id.user
	switch id.kind {
	case "AssumedRole":
		// Only the issuer's ARN keeps the role's path.
		if arn := id.issuer.Get("arn").Text(); arn != "" {
			return roleActor(arn), id.key
		}
		if parts := strings.Split(id.arn, "/"); len(parts) == 3 {
			return roleNamed(arnPart(id.arn, arnAccount), parts[1]), id.key
		}
		user = ""
	case "FederatedUser":
		if user = id.issuer.Get("userName").Text(); id.issuer.Get("type").Text() == "Root" {
			user = rootUser
		}
	case "Root":
		user = rootUser
	case "IAMUser":
		user = cmp.Or(user, lastSegment(id.arn))
	default:
		user = ""
	}
	switch {
	case id.key != "" && session == "" && (user != "" || strings.HasPrefix(id.key, "AKIA")):
		return keyActor(id.key, user), ""
	case user != "" && user != "HIDDEN_DUE_TO_SECURITY_REASONS":
		return userSessions(cmp.Or(id.account, arnPart(id.arn, arnAccount)), user), session
	}
	return model.Actor{Ref: model.Ref{Provider: Name}, Principal: cmp.Or(id.invokedBy, id.user, id.account)}, session
}
