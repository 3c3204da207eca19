package analyze

import (
	"maps"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// This file is about providers whose permissions belong to an owner, and are shared by all its credentials.

// holder is a provider, an organisation if it is known, and an owner in it.
type holder struct{ provider, org, owner string }

// holder is whose permissions the credential carries, or the zero value where they are its own.
func (c *Credential) holder() holder {
	if c.Owner == "" || c.GeneralType() == model.TypeService || !c.Provider.Traits().OwnerGrants {
		return holder{}
	}
	return holder{c.Ref.Provider, c.home(), strings.ToLower(c.Owner)}
}

// home is its organisation by an inventory or else by its events.
func (c *Credential) home() string {
	if len(c.Orgs) > 0 {
		return c.Orgs[0]
	}
	return c.loggedOrg
}

// poolHolders tells each credential of a holder about the others, and hands it the grants that name only the holder.
func (a *Access) poolHolders() {
	held, grants := map[holder][]*Credential{}, map[holder][]*Use{}
	for _, u := range a.lifecycle {
		if u.Call.Kind == model.KindGranted && u.Credential == nil {
			key := holder{u.Actor.Provider, u.Call.Org, strings.ToLower(u.Actor.Principal)}
			grants[key] = append(grants[key], u)
		}
	}
	for _, c := range a.Credentials {
		if key := c.holder(); key.owner != "" {
			held[key], c.Events = append(held[key], c), append(c.Events, grants[key]...)
		}
	}
	// One whose organisation is unknown may be that of any owner of its name.
	for _, key := range slices.SortedFunc(maps.Keys(held), func(x, y holder) int { return strings.Compare(x.org, y.org) }) {
		if unknown := (holder{key.provider, "", key.owner}); key != unknown && held[unknown] != nil {
			held[unknown] = append(held[unknown], held[key]...)
		}
	}
	pools := make(map[holder]*pool, len(held))
	for key, members := range held {
		pools[key] = &pool{members: members, sessions: filter(members, func(c *Credential) bool { return c.GeneralType() == model.TypeSession })}
	}
	for _, c := range a.Credentials {
		c.pool = pools[c.holder()]
	}
}

// pool is the credentials of one holder.
type pool struct {
	members, sessions []*Credential
	// The rest is known once calls are judged. listed: an inventory shows a live member. strays: a key that none shows
	// made calls.
	uses           []*Use
	listed, strays bool
}

// settlePools gathers each holder's calls, and marks the credentials whose grants another one shows.
func (a *Access) settlePools() {
	settled := map[*pool]bool{nil: true}
	for _, c := range a.Credentials {
		p := c.pool
		if !settled[p] {
			settled[p] = true
			for _, member := range p.members {
				p.uses = append(p.uses, member.Uses...)
				p.listed = p.listed || member.Listed != nil && member.Live()
				p.strays = p.strays || member.Listed == nil && member.LoggedUse != nil && member.GeneralType() != model.TypeSession
			}
		}
		c.Borrows = p != nil && p.listed && c.Listed == nil
	}
}

// grantUses are the calls that draw on the credential's permissions.
func (c *Credential) grantUses() []*Use {
	if c.pool == nil || c.Permissions == nil {
		return c.Uses
	}
	return c.pool.uses
}

// mayBeStray reports whether the logs may show its calls under an id that its inventory leaves out.
func (c *Credential) mayBeStray() bool { return c.ID == "" && c.pool != nil && c.pool.strays }
