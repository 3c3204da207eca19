// Package neutral reads the event, token and task-owner formats that any provider, gateway or broker can
// write, and supplies the behaviour of a provider about which nothing more is known.
package neutral

import (
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Formats are the neutral formats.
func Formats() []ingest.Format { return []ingest.Format{eventFormat, ownerFormat, tokenFormat} }

// Provider is a provider whose permissions are known only by their spelling: x:admin includes x:write, which
// includes x:read. Other providers embed it for the methods that they have nothing to add to.
type Provider struct{ Name string }

var _ model.Provider = Provider{}

// Traits implements model.Provider.
func (p Provider) Traits() model.Traits {
	return model.Traits{
		Name: p.Name, Title: p.Name, Grace: time.Minute,
		LogAdvice:       "export every call as a neutral event with its credential",
		InventoryAdvice: "add a token sheet with provider, id, permissions, last_used_at and expires_at",
		ReachAdvice:     "fill the resources column of the token sheet",
	}
}

// Locate implements model.Provider.
func (Provider) Locate(_, path string) model.Location {
	folded, args := route.Fold(path)
	return model.Location{Route: folded, Args: args}
}

// Action implements model.Provider.
func (Provider) Action(name string) string { return name }

// Permission implements model.Provider.
func (Provider) Permission(name string) string { return name }

// Resource implements model.Provider.
func (Provider) Resource(name string) string { return name }

// Needs implements model.Provider. The permission must come from the event or the register.
func (Provider) Needs(call *model.Call) model.Need {
	if call.Method != "" {
		return model.Need{Write: !IsRead(call.Method)}
	}
	return model.Need{Write: !slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(call.Action+call.Operation), isSeparator), readsOnly)}
}

func isSeparator(r rune) bool { return strings.ContainsRune(".:/_-", r) }

func readsOnly(word string) bool {
	return slices.ContainsFunc([]string{"get", "list", "read", "describe", "search", "view", "fetch", "clone", "subscribe"},
		func(verb string) bool { return strings.HasPrefix(word, verb) })
}

// IsRead reports whether an HTTP method only reads.
func IsRead(method string) bool { return method == "GET" || method == "HEAD" || method == "OPTIONS" }

// Grant implements model.Provider.
func (Provider) Grant(string) model.Grant { return model.Grant{} }

var levels = []string{"read", "write", "admin"}

// Level splits name:level, and ranks the level from 0 for read. It is -1 where there is none.
func Level(permission string) (name string, rank int) {
	if colon := strings.LastIndexByte(permission, ':'); colon > 0 {
		if rank := slices.Index(levels, permission[colon+1:]); rank >= 0 {
			return permission[:colon], rank
		}
	}
	return permission, -1
}

// Includes implements model.Provider.
func (Provider) Includes(grant, permission string) bool {
	held, heldRank := Level(grant)
	wanted, wantedRank := Level(permission)
	return route.Glob(grant, permission) || held == wanted && wantedRank >= 0 && heldRank >= wantedRank
}

// Reduce implements model.Provider.
func (p Provider) Reduce(_ string, needed []string) []string { return model.Least(p, needed) }

// Neighbours implements model.Provider: deleting what a call writes, and writing what it reads.
func (Provider) Neighbours(call *model.Call) []model.CallPattern {
	if call.Route == "" {
		return nil
	}
	path := route.AsPattern(call.Route)
	if !strings.HasSuffix(path, "**") {
		path = strings.TrimSuffix(path, "/") + "/**"
	}
	return []model.CallPattern{{Method: "DELETE", Path: path}}
}
