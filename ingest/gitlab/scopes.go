package gitlab

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The scopes that a call can need.
const (
	scopeAPI             = "api"
	scopeReadAPI         = "read_api"
	scopeReadUser        = "read_user"
	scopeReadRepository  = "read_repository"
	scopeWriteRepository = "write_repository"
	scopeCreateRunner    = "create_runner"
	scopeManageRunner    = "manage_runner"
	scopeAIFeatures      = "ai_features"
	scopeSelfRotate      = "self_rotate"
	scopeServicePing     = "read_service_ping"
)

// Permission implements model.Provider.
func (provider) Permission(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Grant implements model.Provider.
func (provider) Grant(name string) model.Grant {
	switch name {
	case scopeAPI:
		return model.Grant{Opens: "every REST and GraphQL read and write that its role allows, Git pull and push, and the registries"}
	case scopeReadAPI:
		return model.Grant{Opens: "every REST and GraphQL read that its role allows, source code and CI/CD variables among them"}
	case scopeReadUser, scopeCreateRunner, scopeManageRunner, scopeServicePing:
		return model.Grant{}
	case scopeReadRepository, scopeWriteRepository:
		return model.Grant{Hidden: "Git over HTTP is not in api_json.log"}
	case "read_registry", "write_registry", "read_virtual_registry", "write_virtual_registry":
		return model.Grant{Hidden: "registry traffic is not in api_json.log"}
	case "k8s_proxy":
		return model.Grant{Hidden: "Kubernetes calls go through the agent server, and are not in api_json.log"}
	case scopeAIFeatures:
		return model.Grant{Hidden: "GitLab Duo also works over GraphQL, which is not in api_json.log"}
	case scopeSelfRotate:
		return model.Grant{Hidden: "using it replaces the token, so no live token has ever used it"}
	case "sudo":
		return model.Grant{Hidden: "api_json.log does not show the Sudo header", Opens: "every API call as any user of the instance"}
	case "admin_mode":
		return model.Grant{Hidden: "api_json.log does not show which calls needed Admin Mode", Opens: "the administrators' API"}
	}
	return model.Grant{Hidden: "calls are not mapped to fine-grained permissions or to scopes that scopedrift does not know", Opaque: true}
}

// The server has no hierarchy: each endpoint lists the scopes that it accepts. These are the scopes whose
// every use another is accepted for.
var (
	underReadAPI = []string{scopeReadUser, scopeReadRepository, scopeServicePing}
	underAPI     = []string{
		scopeReadAPI, scopeWriteRepository, scopeCreateRunner, scopeManageRunner, scopeAIFeatures, scopeSelfRotate,
		"read_registry", "write_registry", "read_virtual_registry", "write_virtual_registry",
	}
)

// Includes implements model.Provider. No scope includes a fine-grained permission: if api did, any register
// with a write in it would pass every such permission as needed.
func (provider) Includes(grant, permission string) bool {
	switch grant {
	case permission:
		return true
	case scopeAPI:
		return slices.Contains(underAPI, permission) || slices.Contains(underReadAPI, permission)
	case scopeReadAPI:
		return slices.Contains(underReadAPI, permission)
	case scopeWriteRepository:
		return permission == scopeReadRepository
	case "write_virtual_registry":
		return permission == "read_virtual_registry"
	}
	return false
}

// Reduce implements model.Provider. It goes no lower than read_api for a token that reads, since the GraphQL
// queries that it may also make are not in the log.
func (p provider) Reduce(grant string, needed []string) []string {
	if grant != scopeAPI && grant != scopeWriteRepository {
		return []string{grant}
	}
	if grant == scopeAPI && slices.ContainsFunc(needed, func(scope string) bool { return p.Includes(scopeReadAPI, scope) }) {
		needed = append(slices.Clone(needed), scopeReadAPI)
	}
	return model.Least(p, needed)
}
