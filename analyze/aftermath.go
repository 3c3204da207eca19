package analyze

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// This file judges what happened after each revocation and expiry.

// callers finds the calls that a revocation with no credential is about.
type callers struct {
	bySession, byPrincipal map[[2]string][]*Use
}

func (a *Access) indexCallers() callers {
	index := callers{map[[2]string][]*Use{}, map[[2]string][]*Use{}}
	if !slices.ContainsFunc(a.Revocations, func(r *Revocation) bool { return r.Credential == nil || r.maybeSession }) {
		return index
	}
	for _, u := range a.Uses {
		if key := [2]string{u.Actor.Provider, u.Session}; u.Session != "" {
			index.bySession[key] = append(index.bySession[key], u)
		}
		if u.Credential == nil && u.Call.Log != model.LogAudit {
			key := [2]string{u.Actor.Provider, strings.ToLower(u.Actor.Principal)}
			index.byPrincipal[key] = append(index.byPrincipal[key], u)
		}
	}
	return index
}

// candidates are the groups that may hold calls which the revocation should have stopped.
func (index callers) candidates(r *Revocation) []*Use {
	provider := r.Provider.Traits().Name
	switch c := r.Credential; {
	case c == nil && r.Session != "":
		return index.bySession[[2]string{provider, r.Session}]
	case r.maybeSession:
		return index.bySession[[2]string{provider, c.ID}]
	case c == nil:
		return index.byPrincipal[[2]string{provider, strings.ToLower(r.Principal)}]
	case r.Cause == OwnerDisabled && !strings.EqualFold(c.Owner, r.Principal):
		return filter(c.Uses, func(u *Use) bool { return strings.EqualFold(u.Actor.Principal, r.Principal) })
	case r.namesake != nil:
		return slices.Concat(c.Uses, r.namesake.Uses)
	default:
		return c.Uses
	}
}

// wantLateCalls asks for each call that may have come too late, and returns the sessions to watch.
func (a *Access) wantLateCalls(w wants) (watched []string) {
	index, sessionsRevoked := a.indexCallers(), map[string]bool{}
	for _, r := range a.Revocations {
		if !r.dated() {
			continue
		}
		if r.Session != "" {
			watched = append(watched, r.Session)
			sessionsRevoked[r.Provider.Traits().Name] = sessionsRevoked[r.Provider.Traits().Name] || r.Credential == nil
		}
		if r.maybeSession {
			watched, sessionsRevoked[r.Provider.Traits().Name] = append(watched, r.Credential.ID), true
		}
		for _, u := range index.candidates(r) {
			// Failures to authenticate confirm a revocation from its very moment.
			switch {
			case !u.Last.After(r.At):
			case r.Session != "":
				w.of(u)
			default:
				w.singly(u, r.At)
			}
			if !r.IssuedBefore.IsZero() {
				w.of(u).BySession = true
			}
		}
	}
	for _, u := range a.Uses {
		if c := u.Credential; c != nil && !c.Expires.At.IsZero() && u.Succeeded() {
			w.singly(u, c.Expires.At.Add(a.Thresholds.Grace(c.Provider)))
		}
		if sessionsRevoked[u.Actor.Provider] {
			w.of(u)
		}
	}
	for _, k := range a.kin {
		for _, u := range k.credential.Uses {
			if k.session == "" {
				w.singly(u, k.revocation.cutoff)
			} else if u.Last.After(k.revocation.cutoff) {
				w.of(u)
			}
		}
		if k.session != "" {
			watched = append(watched, k.session)
		}
	}
	return model.Set(watched)
}

func (a *Access) judgeRevocations() {
	index := a.indexCallers()
	// A call counts against the earliest revocation that should have stopped it.
	slices.SortStableFunc(a.Revocations, func(x, y *Revocation) int { return x.At.Compare(y.At) })
	for _, r := range a.Revocations {
		if r.dated() {
			r.judgeCalls(index.candidates(r))
		}
		if r.Credential != nil && !r.Refused && !r.OfSessions() {
			r.judgeInventories()
		}
	}
	for _, c := range a.Credentials {
		if c.Expires.At.IsZero() {
			continue
		}
		cutoff := c.Expires.At.Add(a.Thresholds.Grace(c.Provider))
		for _, u := range c.Uses {
			if u.Succeeded() && !u.Late && !u.OpenToAll() && u.First.After(cutoff) {
				u.Late, c.AfterExpiry = true, append(c.AfterExpiry, u)
			}
		}
	}
}

func (r *Revocation) judgeCalls(uses []*Use) {
	for _, u := range uses {
		if !r.IssuedBefore.IsZero() && u.Session != "" && u.First.Before(r.IssuedBefore) {
			r.sessions[u.Session] = true
		}
	}
	for _, u := range uses {
		if r.Session != "" && u.Session != r.Session || !r.IssuedBefore.IsZero() && !r.sessions[u.Session] {
			continue
		}
		turned := u.Call.Outcome == model.Unauthenticated
		inForce := u.First.After(r.At) && (r.Until.IsZero() || u.First.Before(r.Until))
		// Revoking sessions by their age, or in one organisation, works by refusing their calls.
		if refused := !r.Whole() && r.Covers(u) && u.Call.Outcome == model.Denied && !r.IssuedBefore.IsZero(); r.Confirmed == nil && (turned && inForce || refused) {
			r.Confirmed = new(u.Evidence("it was turned away"))
		}
		switch {
		case u.Late || !r.Covers(u) && (!r.shown || !turned || u.First.Before(r.At)):
		case u.Need().Free && !r.Whole() && r.Cause != OwnerDisabled:
		case u.Succeeded() && !u.OpenToAll() || u.Call.Flags.Has(model.Authorized):
			u.Late, r.Succeeded = true, append(r.Succeeded, u)
		case r.Whole() && (u.Forbidden403() || !turned && !u.Succeeded() && r.Provider.Traits().NamesOnlyValid):
			u.Late, r.Authenticated = true, append(r.Authenticated, u)
		case turned && r.Cause != OwnerDisabled:
			u.Late, r.Turned = true, append(r.Turned, u)
		}
	}
}

// judgeInventories looks for a snapshot that was provably taken after the revocation.
func (r *Revocation) judgeInventories() {
	c := r.Credential
	settled := r.cutoff.Add(r.Provider.Traits().CacheTime)
	for _, t := range c.tracks {
		v := t.latest()
		// A listing that names no organisation may be that of one which did not revoke it.
		elsewhere := r.Org != "" && !strings.EqualFold(t.org, r.Org) && !Unnamed(t.org) && (t.org != "" || c.access.Logs.severalOrgs(c.Ref.Provider))
		switch {
		case v.Supplement != "" || elsewhere || r.At.IsZero():
		case t.gone != nil:
			if r.Confirmed == nil && (t.gone.Taken.After(r.At) || t.gone.Taken.Time.After(r.At) && t.gone.hasPath(v.Until.Path)) {
				r.Confirmed = new(t.gone.Evidence("no longer listed"))
			}
		case v.State == model.Revoked:
			if r.Confirmed == nil {
				r.Confirmed = new(v.Evidence("listed as revoked"))
			}
		case v.State == "" && r.Standing() && !r.Bounded && r.Cause != OwnerDisabled && v.Until.Taken.After(settled) &&
			(v.Expires.At.IsZero() || v.Expires.At.After(v.Until.Taken.Time)):
			r.StillListed = v
		}
	}
}

func (l *Logs) severalOrgs(provider string) bool {
	var first string
	for _, s := range l.Series {
		if s.Provider != provider || s.Org == "" {
			continue
		}
		if first != "" && !strings.EqualFold(first, s.Org) {
			return true
		}
		first = s.Org
	}
	return false
}

// Verdict says whether the revocation is confirmed, failed or unverified, and on what grounds.
func (r *Revocation) Verdict() (verdict model.RevocationVerdict, because string) {
	switch {
	case r.Refused && r.Superseded:
		return model.RevocationFailed, "the attempt failed; a later one succeeded"
	case r.Refused:
		return model.RevocationFailed, "the attempt failed, and none has succeeded since"
	case len(r.Succeeded) > 0:
		return model.RevocationFailed, "calls still succeeded afterwards"
	case len(r.Authenticated) > 0:
		return model.RevocationFailed, "it still authenticated afterwards"
	case r.StillListed != nil:
		return model.RevocationFailed, "a later inventory still lists it as live"
	case r.survived:
		return model.RevocationFailed, "a related credential outlived it"
	case r.Confirmed != nil:
		return model.RevocationConfirmed, r.Confirmed.What
	case !r.Until.IsZero():
		return model.RevocationUnverified, "access was given back on " + model.Date(r.Until)
	}
	return model.RevocationUnverified, "no later use was seen, but neither a refusal nor a later inventory proves it"
}
