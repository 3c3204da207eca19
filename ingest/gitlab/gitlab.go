// Package gitlab reads GitLab's request log, audit events and access-token listings, and explains its paths
// and scopes.
package gitlab

import (
	"regexp"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Name is the provider's name in events and registers.
const Name = "gitlab"

// Kinds of thing that GitLab numbers, each in a sequence of its own.
const (
	kindProject = "project"
	kindGroup   = "group"
	kindUser    = "user"
)

// Formats are GitLab's formats. The logs share a reader, since a Helm install writes them all to one stream.
func Formats() []ingest.Format {
	return []ingest.Format{
		{Name: "gitlab-api-log", Class: model.ClassLog, Detect: isRequest, Open: openLog},
		{Name: "gitlab-audit", Class: model.ClassLog, Detect: isAuditEvent, Open: openLog, Columns: auditColumns},
		{Name: "gitlab-auth-log", Class: model.ClassLog, Detect: isAuthLine, Open: openLog},
		{Name: "gitlab-tokens", Class: model.ClassInventory, Detect: isToken, Open: openListing, Columns: tokenColumns},
		{Name: "gitlab-token-replies", Class: model.ClassInventory, Detect: isTokenReply, Open: openReplies},
	}
}

type provider struct{ neutral.Provider }

// New returns the provider.
func New() model.Provider { return provider{neutral.Provider{Name: Name}} }

// machineAccount matches the usernames that GitLab makes up for service accounts and for the users behind project and
// group tokens. Nothing else marks those in an administrator's listing.
var machineAccount = regexp.MustCompile(`^((project|group)_\d+_bot(\d*|_[0-9a-f]+)|service_account_((group|project)_\d+_)?[0-9a-f]{16,})$`)

// Traits implements model.Provider.
func (provider) Traits() model.Traits {
	return model.Traits{
		Name: Name, Title: "GitLab", Grace: time.Minute, NotFoundRefuses: true, NamesOnlyValid: true,
		UseLag: 10 * time.Minute, Machines: machineAccount, RevokedError: "token_revoked",
		LogAdvice:       "copy api_json.log from every Rails node of a self-managed instance (GitLab.com offers no request log)",
		InventoryAdvice: "save every page of /personal_access_tokens, and of each group's and project's /access_tokens",
		ReachAdvice:     "add the /access_tokens listing of the token's group or project (a personal token reaches whatever its user can, which no listing shows)",
	}
}

// accessToken names a personal, project, group or impersonation token. They are rows of one table, and the
// request log calls them all PersonalAccessToken, so they share a type; Token.Bot tells them apart.
func accessToken(id string) model.Ref { return model.Ref{Provider: Name, Type: model.TypePAT, ID: id} }

// byID spells a project, group or user by number. It is empty for anything but a positive number: audit events
// give deploy keys and the system negative ones.
func byID(kind, id string) string {
	if id = strings.TrimLeft(id, "0"); !isNumber(id) {
		return ""
	}
	return model.ByID(kind, id)
}

func isNumber(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}
