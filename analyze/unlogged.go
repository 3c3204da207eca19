package analyze

import (
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// This file is about request logs that leave out some kinds of call without saying so.

// loggedReads holds each provider and organisation whose log shows a read in the window. No organisation stands for any.
func (a *Access) loggedReads() map[[2]string]bool {
	reads := map[[2]string]bool{}
	for _, u := range a.Uses {
		if p, ok := u.Provider.(model.PartialLogger); ok && p.ShowsReads(u.Call) {
			reads[[2]string{u.Actor.Provider, u.Call.Org}], reads[[2]string{u.Actor.Provider, ""}] = true, true
		}
	}
	return reads
}

// logsReads reports whether the credential's log would show its reads.
func (c *Credential) logsReads(reads map[[2]string]bool) bool {
	if _, partial := c.Provider.(model.PartialLogger); !partial {
		return true
	}
	org := c.home()
	if c.coverage().Where == "" {
		org = ""
	}
	return reads[[2]string{c.Ref.Provider, org}]
}

// allowForUnlogged gives the credential a provider that knows what its logs leave out, so that no rule takes
// their silence for evidence.
func (c *Credential) allowForUnlogged(reads map[[2]string]bool) {
	p, ok := c.Provider.(model.PartialLogger)
	if !ok || c.Observe(c.access.From).Lacking != "" {
		return
	}
	if unlogged := (model.Unlogged{Reads: !c.logsReads(reads), Services: c.unloggedServices(p)}); unlogged.Reads || len(unlogged.Services) > 0 {
		c.Provider = p.Without(unlogged)
	}
}

// unloggedServices lists those that a credential with these grants used in the window by an inventory, and not by the logs.
func (c *Credential) unloggedServices(p model.PartialLogger) []string {
	members := []*Credential{c}
	if c.pool != nil {
		members = c.pool.members
	}
	var services []string
	for _, member := range members {
		uses := member.Uses
		if member.mayBeStray() {
			uses = member.pool.uses
		}
		for _, r := range member.rows {
			called := func(u *Use) bool { return p.Service(u.Call) == r.LastService }
			if r.LastService != "" && r.LastUsed.At.After(c.access.From) && !slices.ContainsFunc(uses, called) {
				services = append(services, r.LastService)
			}
		}
	}
	return model.Set(services)
}

// fullyLogged is the credential's provider as it is when the logs leave nothing out.
func (c *Credential) fullyLogged() model.Provider { return c.access.Providers.Provider(c.Ref.Provider) }
