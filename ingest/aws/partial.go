package aws

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// This file is about trails that leave out reads or a service's calls, which their files do not say.

const noReads = "the account's logs hold no read event, so its trail seems to log writes only: turn on read management events"

// unloggedVerbs begin the operations that a trail of writes may leave out. CloudTrail counts as reads some that
// a register does not.
var unloggedVerbs = append([]string{"Generate", "Encrypt", "Test", "Preview", "Discover", "Detect", "Count"}, readVerbs...)

func serviceOf(action string) string {
	service, _, _ := strings.Cut(action, ":")
	return service
}

// namedAsRead is narrow, since one call taken for a read vouches for all of an account's.
func namedAsRead(action string) bool {
	service, operation, _ := strings.Cut(action, ":")
	return service != "signin" && (strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List") || strings.HasPrefix(operation, "Describe"))
}

func (*provider) ShowsReads(call *model.Call) bool {
	return call.Log == model.LogRequests && !call.Flags.Has(model.LoggedAsWrite) && namedAsRead(call.Action)
}

func (*provider) Service(call *model.Call) string { return serviceOf(call.Action) }

func (p *provider) Without(unlogged model.Unlogged) model.Provider { return &partial{p, unlogged} }

// partial is the provider with the further blind spots of one credential's logs.
type partial struct {
	*provider
	unlogged model.Unlogged
}

// spots lists those that may bear on g.
func (p *partial) spots(g grant) []blindSpot {
	var spots []blindSpot
	if p.unlogged.Reads {
		// IAM allows no wildcard for a service, so no policy of a useful size keeps the reads of them all.
		i := slices.IndexFunc(g.within, func(pattern string) bool { return !isWildcard(serviceOf(pattern)) })
		if i < 0 {
			return []blindSpot{{"*", noReads}}
		}
		for _, verb := range unloggedVerbs {
			spots = append(spots, blindSpot{spell(serviceOf(g.within[i]) + ":" + verb + "*"), noReads})
		}
	}
	for _, service := range p.unlogged.Services {
		spots = append(spots, blindSpot{service + ":*", "IAM says that a key last used " + service +
			", and the logs show no such call: add the trail's files for all regions, and turn on that service's data events"})
	}
	return spots
}

func (p *partial) Grant(name string) model.Grant {
	described, g := p.provider.Grant(name), parseGrant(name)
	for _, spot := range p.spots(g) {
		if described.Hidden == "" && g.inside(spot.pattern) {
			described.Hidden = spot.reason
		}
	}
	return described
}

func (p *partial) Reduce(held string, needed []string) []string {
	if p.Grant(held).Hidden != "" {
		return []string{held}
	}
	g, kept := parseGrant(held), slices.Clone(needed)
	for _, spot := range p.spots(g) {
		kept = append(kept, g.part(spot.pattern)...)
	}
	return p.provider.Reduce(held, kept)
}
