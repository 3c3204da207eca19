package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// aboutRevoked starts a finding on a credential, or on one of its sessions, or on a principal, and names it.
func aboutRevoked(r *analyze.Revocation, c *analyze.Credential, session string) (*model.Finding, string) {
	provider := r.Provider.Traits().Name
	f := &model.Finding{Provider: provider, Principal: r.Principal, Subject: model.Subject{Parts: []string{provider, r.Principal}}}
	title := r.Principal
	if c != nil {
		f, title = about(c), c.Title()
	}
	if session == "" {
		return f, title
	}
	if f.Credential, f.Subject.Parts = session, append(f.Subject.Parts, session); title == "" {
		return f, "Session " + session
	}
	return f, "Session " + session + " of " + title
}

// within makes a title fit to stand inside a sentence.
func within(title string) string {
	if rest, ok := strings.CutPrefix(title, "Session "); ok {
		return "session " + rest
	}
	return title
}

// howToEnd is a further sentence on ending a session, where that takes more than revoking it.
func howToEnd(p model.Provider, session bool) string {
	if advice := p.Traits().SessionAdvice; session && advice != "" {
		return " To end a session, " + advice + "."
	}
	return ""
}

// when says what happened to a credential and when, as a clause.
func when(r *analyze.Revocation) string {
	what, at := "it was revoked", " at "+model.Minute(r.At)
	switch r.Cause {
	case analyze.OwnerDisabled:
		what = r.Principal + " was disabled or removed"
	case analyze.Rotated:
		what = "it was rotated"
	default:
	}
	if !r.IssuedBefore.IsZero() {
		what = "the older sessions were revoked"
	}
	if r.Org != "" {
		what += " in " + r.Org
	}
	if r.Bounded {
		at = " by " + model.Date(r.At)
	}
	if r.At.IsZero() {
		at = ""
	}
	return what + at
}

// lateCall is a call with the revocation that should have stopped it.
type lateCall struct {
	*analyze.Use
	revocation *analyze.Revocation
}

// eachLate reports one finding for each credential or revoked session, over the calls that of returns.
func eachLate(a *analyze.Access, out *Output, of func(*analyze.Revocation) []*analyze.Use, word func(f *model.Finding, title string, r *analyze.Revocation, uses []*analyze.Use)) {
	var late []lateCall
	for _, r := range a.Revocations {
		for _, u := range of(r) {
			late = append(late, lateCall{u, r})
		}
	}
	type subject struct {
		credential                   *analyze.Credential
		provider, principal, session string
	}
	subjectOf := func(l lateCall) (subject, bool) {
		s := subject{credential: l.revocation.Credential, provider: l.Actor.Provider}
		if s.credential == nil {
			s.principal = l.revocation.Principal
		}
		if l.revocation.OfSessions() {
			s.session = l.Session
		}
		return s, true
	}
	for _, calls := range groupBy(late, subjectOf) {
		r, uses := calls[0].revocation, make([]*analyze.Use, len(calls))
		for i, l := range calls {
			uses[i] = l.Use
		}
		s, _ := subjectOf(calls[0])
		f, title := aboutRevoked(r, s.credential, s.session)
		f.Evidence = []model.Evidence{r.Evidence}
		word(withCalls(f, uses), title, r, uses)
		out.Report(f)
	}
}

// withCalls is onCalls that also says which calls and resources they were.
func withCalls(f *model.Finding, uses []*analyze.Use) *model.Finding {
	f.Call = model.List(distinct(uses, (*analyze.Use).Describe))
	if resources := distinct(uses, func(u *analyze.Use) string { return u.Call.Resource }); len(resources) == 1 {
		f.Resource = resources[0]
	}
	return onCalls(f, uses)
}

var useAfterRevocation = Rule{
	RuleInfo: model.RuleInfo{
		ID: "use-after-revocation", Category: model.FailedRevocations, Severity: model.Critical, Basis: model.OnEvents,
		Title: "A revoked credential still worked",
		Fires: "A call succeeded, starting more than `revocation_grace` after its credential was revoked or its principal disabled.",
		NotWhen: "Access was given back in between; the call read something public, or was in an organisation other than the one that revoked it; " +
			"or the revocation itself failed. On an administrator's event the revoked token is the target, never the caller's own.",
		Why:      "Everyone believes that this access is gone, so nobody is watching it.",
		Fix:      "Treat it as an incident: cut the access off, prove it with `scopedrift probe`, and check what the calls did.",
		Controls: revokeControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		eachLate(a, out, func(r *analyze.Revocation) []*analyze.Use { return r.Succeeded }, func(f *model.Finding, title string, r *analyze.Revocation, uses []*analyze.Use) {
			sessions := ""
			if names := distinct(uses, func(u *analyze.Use) string { return u.Session }); len(names) > 0 && !r.OfSessions() {
				sessions = ", in session " + model.List(names)
			}
			calls := "successful call"
			if slices.ContainsFunc(uses, func(u *analyze.Use) bool { return !u.Succeeded() }) {
				calls = "authorized call"
			}
			f.Summary = fmt.Sprintf("%s made %s after %s, the last at %s%s.", title, model.Count(f.Count, calls), when(r), model.Minute(f.LastSeen), sessions)
			f.Fix = fmt.Sprintf("Revoke %s again, clear any cache or gateway that still accepts it, prove it is refused, and check what those calls did.%s",
				within(title), howToEnd(r.Provider, r.OfSessions()))
		})
		noteUnwatched(a, out)
	},
}

// noteUnwatched notes the revocations whose aftermath no log shows.
func noteUnwatched(a *analyze.Access, out *Output) {
	for _, r := range a.Revocations {
		unknown := func(u *analyze.Use) bool {
			return u.Call.Outcome == model.Unknown && u.Call.Log == model.LogRequests && r.Covers(u)
		}
		switch name, c := r.Provider.Traits().Name, r.Credential; {
		case c == nil || r.Refused || r.Cause == analyze.Unlisted:
		case r.At.IsZero():
			out.Undecided(c, "it is revoked, but nothing says when: add the audit log, or put the inventory's date in its name")
		case r.Untied:
			out.Note(name, analyze.UntiedAdvice, c.Title())
		case !r.At.Before(a.From) && !c.Watched(earlier(r.At, a.AsOf.Add(-model.Day))):
			out.Note(name, "no log of API requests covers the time after its revocation: "+r.Provider.Traits().LogAdvice, c.Title())
		case slices.ContainsFunc(c.Uses, unknown):
			out.Note(name, "it made calls after its revocation whose outcome is not logged: log each call's status or outcome", c.Title())
		}
	}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// maxSurvivors is how many survivors of one revocation get a row each. A refresh token that keeps minting is one cause.
const maxSurvivors = 10

var survivingCredential = Rule{
	RuleInfo: model.RuleInfo{
		ID: "surviving-credential", Category: model.FailedRevocations, Severity: model.High, Basis: model.OnEvents,
		Title: "A related credential outlived a revocation",
		Fires: "A revoked credential's child, its refresh token, or a sibling from the same refresh token was used or minted after the revocation, " +
			"at any depth; or a live duplicate with the same owner, name and grants remains. The finding's credential is the survivor.",
		NotWhen: "For a duplicate: it is an ordinary rotation, created within a day of the revocation or after it (of the old token's last use, " +
			"if the revocation's time is unknown). Nor for a rotation that the provider recorded.",
		Why:      "Revoking one token does not end the sessions that it made, or the refresh token that made it.",
		Fix:      "Revoke the survivor and whatever can mint more like it.",
		Controls: revokeControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		noteUnwatched(a, out)
		for _, survivors := range groupBy(a.Survivors, func(s *analyze.Survivor) (*analyze.Revocation, bool) { return s.Revocation, true }) {
			for i, s := range survivors[:min(len(survivors), maxSurvivors)] {
				f := survivor(s)
				if more := survivors[i+1:]; i == maxSurvivors-1 && len(more) > 0 {
					f.Summary = fmt.Sprintf("%s, and %s survived it too.", f.Summary[:len(f.Summary)-1], model.Count(len(more), "more credential"))
					for _, other := range more {
						if _, _, last := analyze.Span(other.Uses); cmp.Or(last, other.MintedAt).After(f.LastSeen) {
							f.LastSeen = cmp.Or(last, other.MintedAt)
						}
					}
				}
				out.Report(f)
			}
		}
	},
}

func survivor(s *analyze.Survivor) *model.Finding {
	r := s.Revocation
	f, title := aboutRevoked(r, s.Credential, s.Session)
	_, revoked := aboutRevoked(r, r.Credential, r.Session)
	f.Evidence, f.Fix = []model.Evidence{r.Evidence}, "Revoke "+within(title)
	did := "is still live"
	if s.Minted != nil {
		f.FirstSeen, f.LastSeen, f.Evidence, did = s.MintedAt, s.MintedAt, append(f.Evidence, *s.Minted), "was minted at "+model.Minute(s.MintedAt)
	}
	if len(s.Uses) > 0 {
		did = "was used " + times(withCalls(f, s.Uses)) + ","
	}
	if s.Refresh != nil && s.Refresh != s.Credential {
		f.Fix += " and the refresh token " + s.Refresh.Title()
	}
	if s.Relation == analyze.Duplicate {
		onState(f, s.Credential)
	} else {
		f.Fix += ", and check what it did"
	}
	if s.Assumed {
		f.Confidence = model.Likely
	}
	f.Summary, f.Fix = fmt.Sprintf("%s is %s %s, and %s after %s.", title, s.Relation, within(revoked), did, strings.Replace(when(r), "it was", "the latter was", 1)), f.Fix+"."+howToEnd(r.Provider, s.Session != "")
	return f
}

var revocationNotApplied = Rule{
	RuleInfo: model.RuleInfo{
		ID: "revocation-not-applied", Category: model.FailedRevocations, Severity: model.High, Basis: model.OnGrants,
		Title: "A revocation did not take effect",
		Fires: "A revocation failed and none succeeded later; a snapshot taken after it, and after the provider's cache time, still shows the token live; " +
			"or a wholly revoked token still authenticates, getting a 403.",
		NotWhen:  "It is reported as `use-after-revocation`. A bare date proves no order within its day, and a modification time none at all.",
		Why:      "A closed ticket is not a dead token.",
		Fix:      "Revoke it again, and check the next inventory.",
		Controls: revokeControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, r := range a.Revocations {
			c := r.Credential
			if c == nil || slices.ContainsFunc(c.Revocations, func(other *analyze.Revocation) bool { return len(other.Succeeded) > 0 }) {
				continue
			}
			f, title := aboutRevoked(r, c, r.Session)
			f.FirstSeen, f.LastSeen, f.Evidence = r.At, r.At, []model.Evidence{r.Evidence}
			switch verdict, _ := r.Verdict(); {
			case r.Refused && !r.Superseded && c.Live():
				f.Summary = fmt.Sprintf("The attempt to revoke %s at %s failed, and none has succeeded since.", within(title), model.Minute(r.At))
			case r.StillListed != nil:
				f.LastSeen, f.Evidence = r.StillListed.Until.Taken.Time, append(f.Evidence, r.StillListed.Evidence("still listed as live"))
				f.Summary = fmt.Sprintf("%s is still listed as live on %s, although %s.", title, model.Date(f.LastSeen), when(r))
			case len(r.Authenticated) > 0:
				f.Summary = fmt.Sprintf("%s still authenticated %s, although %s.", title, times(withCalls(f, r.Authenticated)), when(r))
			case verdict == model.RevocationUnverified && r.Standing() && r.Cause != analyze.OwnerDisabled && !r.At.Before(a.From):
				out.Undecided(c, "its revocation is unverified: add a dated inventory taken after it, or run scopedrift probe")
				continue
			default:
				continue
			}
			f.Fix = fmt.Sprintf("Revoke %s again, and check that the next inventory no longer lists it as live.", within(title))
			out.Report(f)
		}
	},
}

var useAfterExpiry = Rule{
	RuleInfo: model.RuleInfo{
		ID: "use-after-expiry", Category: model.FailedRevocations, Severity: model.High, Basis: model.OnEvents,
		Title:    "An expired token still worked",
		Fires:    "A call succeeded more than `revocation_grace` after the token's expiry.",
		NotWhen:  "A later snapshot shows the expiry extended. An inventory's last use proves nothing, since it may count rejected attempts.",
		Why:      "Something is not checking expiry, so no expiry date there can be relied on.",
		Fix:      "Export the inventory again in case it was extended; if not, revoke the token and mend the check.",
		Controls: revokeControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if len(c.AfterExpiry) == 0 {
				if c.Listed != nil && !c.Expires.Known && len(c.Uses) > 0 && c.GeneralType() != model.TypeService && c.GeneralType() != model.TypeKey {
					out.Undecided(c, "its expiry is unknown: "+c.Provider.Traits().InventoryAdvice)
				}
				continue
			}
			f := about(c)
			f.Evidence = c.Source()
			withCalls(f, c.AfterExpiry)
			if c.Listed != nil && c.Listed.Until.Taken.Latest().Before(c.Expires.At) {
				f.Confidence = model.Likely // It may have been extended since.
			}
			f.Summary = fmt.Sprintf("%s made %s after it expired at %s, the last at %s.", c.Title(), model.Count(f.Count, "successful call"), model.Minute(c.Expires.At), model.Minute(f.LastSeen))
			f.Fix = fmt.Sprintf("Export the inventory again, in case %s was extended. If it was not, revoke it and find what accepts expired tokens.", c.Title())
			out.Report(f)
		}
	},
}

var revokedTokenRetried = Rule{
	RuleInfo: model.RuleInfo{
		ID: "revoked-token-retried", Category: model.FailedRevocations, Severity: model.Low, Basis: model.OnEvents,
		Title:    "Some client still holds a revoked token",
		Fires:    "A revoked token is still presented, and fails to authenticate.",
		NotWhen:  "It was within `revocation_grace` of the revocation.",
		Why:      "The revocation worked, but a forgotten job, or a thief, still has the token.",
		Fix:      "Find the client, and remove the token from it.",
		Controls: revokeControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		noteUnwatched(a, out)
		eachLate(a, out, func(r *analyze.Revocation) []*analyze.Use { return r.Turned }, func(f *model.Finding, title string, r *analyze.Revocation, uses []*analyze.Use) {
			from := ""
			if addresses := distinct(uses, func(u *analyze.Use) string { return u.Detail.SourceIP }); len(addresses) > 0 {
				from = " at " + model.List(addresses)
			}
			f.Summary = fmt.Sprintf("%s was presented and turned away %s, after %s.", title, times(f), when(r))
			f.Fix = fmt.Sprintf("Find the client%s that still holds %s, and remove the token from it.", from, within(title))
		})
	},
}
