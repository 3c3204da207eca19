package github

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

// scope is a classic scope.
type scope struct {
	// children are the scopes that it includes, from the least up.
	children []string
	// gives are the fine-grained permissions that it amounts to, and target a whole kind of them.
	gives  []string
	target string
	opens  string
	hidden string
}

const (
	personal = "calls on a person's own account are not logged"
	registry = "registry traffic is not logged"
	unlogged = "no endpoint in GitHub's permission data needs it"
	workflow = "the log does not show which files a push or commit changed"
)

var scopes = map[string]scope{
	"repo": {
		children: []string{"repo:status", "repo_deployment", "security_events", "repo:invite", "public_repo", "admin:repo_hook"}, target: "repository",
		opens: "code, settings, collaborators, deploy keys, hooks and secrets of every repository that its owner can reach",
	},
	"public_repo":     {opens: "write access to every public repository that its owner can change", hidden: "API calls on public repositories are not logged"},
	"repo:status":     {gives: []string{"statuses:write"}},
	"repo_deployment": {gives: []string{"deployments:write"}},
	"security_events": {gives: []string{"security_events:write", "vulnerability_alerts:write", "secret_scanning_alerts:write"}},
	"repo:invite":     {hidden: personal},
	"delete_repo":     {opens: "deleting any repository that its owner administers"},
	"workflow":        {opens: "changing GitHub Actions workflows", hidden: workflow},
	"admin:repo_hook": {children: []string{"write:repo_hook"}},
	"write:repo_hook": {children: []string{"read:repo_hook"}, gives: []string{"repository_hooks:write"}},
	"read:repo_hook":  {gives: []string{"repository_hooks:read"}},
	"admin:org": {
		children: []string{"write:org", "manage_runners:org"}, target: "organization",
		opens: "members, teams, secrets, runners and settings of every organisation that its owner administers",
	},
	"write:org":          {children: []string{"read:org"}, gives: []string{"organization_projects:write"}},
	"read:org":           {gives: []string{"members:read", "organization_projects:read"}},
	"manage_runners:org": {gives: []string{"organization_self_hosted_runners:write"}},
	"admin:org_hook":     {gives: []string{"organization_hooks:write"}},
	"admin:enterprise": {
		children: []string{"read:enterprise", "manage_runners:enterprise", "manage_billing:enterprise"},
		opens:    "the whole enterprise", hidden: unlogged,
	},
	"user":             {children: []string{"read:user", "user:email", "user:follow"}, hidden: personal},
	"admin:public_key": {children: []string{"write:public_key"}, hidden: personal},
	"write:public_key": {children: []string{"read:public_key"}, hidden: personal},
	"admin:gpg_key":    {children: []string{"write:gpg_key"}, hidden: personal},
	"write:gpg_key":    {children: []string{"read:gpg_key"}, hidden: personal},
	"project":          {children: []string{"read:project"}, hidden: "projects are used through GraphQL, whose calls name no permission"},
	"write:discussion": {children: []string{"read:discussion"}, hidden: unlogged},
	"write:packages":   {children: []string{"read:packages"}, hidden: registry},
	"read:packages":    {hidden: registry},
	"delete:packages":  {hidden: registry},
	"gist":             {hidden: personal},
	"notifications":    {hidden: personal},
}

// spellings are the names that GitHub's settings pages, workflow files and other APIs use for a permission.
var spellings = map[string]string{
	"variables": "actions_variables", "organization_variables": "organization_actions_variables",
	"email_addresses": "emails", "git_ssh_keys": "keys", "webhooks": "repository_hooks", "commit_statuses": "statuses",
	"code_scanning_alerts": "security_events", "dependabot_alerts": "vulnerability_alerts",
}

// Permission implements model.Provider.
func (provider) Permission(permission string) string {
	permission = strings.ToLower(permission)
	key, rank := neutral.Level(permission)
	if rank < 0 {
		return permission
	}
	level := permission[len(key):]
	if key = strings.ReplaceAll(key, "-", "_"); spellings[key] != "" {
		key = spellings[key]
	}
	return key + level
}

// Grant implements model.Provider.
func (provider) Grant(grant string) model.Grant {
	if s, classic := scopes[grant]; classic {
		return model.Grant{Hidden: s.hidden, Opens: s.opens}
	}
	t := endpoints()
	switch key, _ := neutral.Level(grant); {
	case key == "metadata":
		return model.Grant{Implied: true}
	case key == "workflows":
		return model.Grant{Hidden: workflow}
	case t.levels[key] == "user":
		return model.Grant{Hidden: personal}
	case !t.used[grant]:
		return model.Grant{Hidden: unlogged}
	}
	return model.Grant{}
}

// Includes implements model.Provider.
func (p provider) Includes(grant, permission string) bool {
	s, classic := scopes[grant]
	if !classic || grant == permission {
		return p.Provider.Includes(grant, permission)
	}
	key, rank := neutral.Level(permission)
	includes := func(part string) bool { return p.Includes(part, permission) }
	// Hooks on organisations, and workflows, have scopes of their own.
	return s.target != "" && rank >= 0 && endpoints().levels[key] == s.target && key != "workflows" && key != "organization_hooks" ||
		slices.ContainsFunc(s.gives, includes) || slices.ContainsFunc(s.children, includes)
}

// Reduce implements model.Provider. A classic scope can only give way to one of its children.
func (p provider) Reduce(grant string, needed []string) []string {
	s, classic := scopes[grant]
	if !classic || len(needed) == 0 {
		return model.Least(p, needed)
	}
	for _, child := range s.children {
		if !slices.ContainsFunc(needed, func(permission string) bool { return !p.Includes(child, permission) }) {
			return p.Reduce(child, needed)
		}
	}
	return []string{grant}
}
