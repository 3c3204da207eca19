package analyze

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Relation is how a survivor is related to what was revoked.
type Relation string

// Relations.
const (
	Descendant   Relation = "derived from"
	RefreshToken Relation = "the refresh token of"
	Sibling      Relation = "from the same refresh token as"
	Duplicate    Relation = "a live duplicate of"
)

// Survivor is a credential or session that outlived the revocation of a related one.
type Survivor struct {
	Credential *Credential
	Session    string
	Revocation *Revocation
	Relation   Relation
	// Refresh is the refresh token that links them, if one does. Assumed: no input says that it is one.
	Refresh *Credential
	Assumed bool
	// Minted is set if it was made after the revocation, and Uses are its successful calls after it.
	Minted   *model.Evidence
	MintedAt time.Time
	Uses     []*Use
}

// relative is a credential or session that a revocation should have ended too.
type relative struct {
	credential *Credential
	session    string
	revocation *Revocation
	relation   Relation
	refresh    *Credential
	issued     *Use
}

func (a *Access) linkParents() {
	for i := 0; i < len(a.Credentials); i++ {
		c := a.Credentials[i]
		ref := model.Ref{Provider: c.Ref.Provider, Instance: c.Instance, ID: c.parentID}
		if c.issued != nil && c.issued.Detail.Parent.Named() {
			ref = c.issued.Detail.Parent
			ref.Provider = cmp.Or(ref.Provider, c.Ref.Provider)
		}
		if parent := a.credential(ref, hint{}); parent != nil && parent != c {
			c.Parent, parent.Children = parent, append(parent.Children, c)
		}
	}
}

// refreshes reports whether the credential is a refresh token or, being known only as a parent, probably one.
func (c *Credential) refreshes() bool {
	return c.GeneralType() == model.TypeRefresh || c.Type == "" && c.Listed == nil && len(c.Uses)+len(c.earlier) == 0
}

// followSessions finds the relatives of each revoked credential at any depth, fetching sessions as it goes.
func (a *Access) followSessions(ctx context.Context) error {
	type node struct {
		credential *Credential
		session    string
	}
	// Each relative answers to the earliest revocation that reaches it, which also keeps the walk linear.
	seen := map[node]bool{}
	var frontier []*relative
	add := func(k relative) {
		if n := (node{k.credential, k.session}); !seen[n] {
			seen[n], frontier = true, append(frontier, &k)
			if k.relation != "" {
				a.kin = append(a.kin, &k)
			}
		}
	}
	revocations := filter(a.Revocations, (*Revocation).reachesKin)
	slices.SortStableFunc(revocations, func(x, y *Revocation) int { return x.At.Compare(y.At) })
	var roots []*relative
	for _, r := range revocations {
		roots = append(roots, &relative{credential: r.Credential, session: r.Session, revocation: r})
		if !r.IssuedBefore.IsZero() {
			continue
		}
		frontier = []*relative{roots[len(roots)-1]}
		for c := r.Credential; r.Session == "" && r.Cause == Revoked && c.Parent != nil && c.Parent.refreshes() && !seen[node{c.Parent, ""}]; c = c.Parent {
			add(relative{credential: c.Parent, revocation: r, relation: RefreshToken, refresh: c.Parent})
		}
		for i := 0; i < len(frontier); i++ {
			k := frontier[i]
			for _, child := range k.credential.Children {
				if k.session == "" && child != r.Credential {
					add(k.child(child, "", child.issued))
				}
			}
		}
	}

	frontier = slices.Concat(roots, a.kin)
	for len(frontier) > 0 {
		parents := map[node][]*relative{}
		var ids, sessions []string
		for _, k := range frontier {
			n := node{session: k.session}
			if k.session != "" {
				sessions = append(sessions, k.session)
			} else {
				n, ids = node{credential: k.credential}, append(ids, k.credential.ID)
			}
			parents[n] = append(parents[n], k)
		}
		stored, err := a.events.SessionsFrom(ctx, ids, sessions)
		if err != nil {
			return err
		}
		frontier = nil
		for _, u := range a.wrap(stored) {
			ref := u.Detail.Parent
			ref.Provider = cmp.Or(ref.Provider, u.Actor.Provider)
			maker, _ := a.resolver.find(ref, hint{})
			parent := cmp.Or(madeBy(parents[node{session: u.Detail.ParentSession}], u), madeBy(parents[node{credential: maker}], u))
			if holder, _ := a.resolver.find(u.Actor.Ref, hint{org: u.Call.Org, at: u.First}); parent != nil && holder != nil && u.Succeeded() {
				add(parent.child(holder, u.Session, u))
			}
		}
	}
	return a.dateSessions(ctx)
}

func (r *Revocation) reachesKin() bool {
	return r.dated() && r.Credential != nil && r.Org == "" && r.Cause != Rotated
}

// madeBy picks the first of one maker's relatives whose revocation should have ended a session. Revoking older
// sessions is not about what newer ones make.
func madeBy(makers []*relative, issued *Use) *relative {
	for _, k := range makers {
		if before := k.revocation.IssuedBefore; k.relation != "" || before.IsZero() || issued.First.Before(before) {
			return k
		}
	}
	return nil
}

// outlived returns the revocation that the calls came under: the relative's own or, if that was lifted first, a later one.
func (k *relative) outlived(uses []*Use) *Revocation {
	first := k.revocation
	if first.Standing() {
		return first
	}
	for _, r := range first.Credential.Revocations {
		if r.reachesKin() && r.Session == first.Session && !r.At.Before(first.At) &&
			slices.ContainsFunc(uses, func(u *Use) bool { return u.Succeeded() && r.Covers(u) }) {
			return r
		}
	}
	return first
}

func (k *relative) child(c *Credential, session string, issued *Use) relative {
	relation := Descendant
	if k.refresh != nil {
		relation = Sibling
	}
	return relative{credential: c, session: session, revocation: k.revocation, relation: relation, refresh: k.refresh, issued: issued}
}

// dateSessions tells each revocation of older sessions which ones the logs show to be older.
func (a *Access) dateSessions(ctx context.Context) error {
	for _, r := range a.Revocations {
		if r.IssuedBefore.IsZero() || r.Credential == nil {
			continue
		}
		stored, err := a.events.SessionsOf(ctx, r.Credential.ID, r.IssuedBefore)
		if err != nil {
			return err
		}
		for _, u := range stored {
			r.sessions[u.Session] = true
		}
	}
	return nil
}

func (a *Access) findSurvivors() {
	bySession := map[*Credential]map[string][]*Use{}
	for _, k := range a.kin {
		uses := k.credential.Uses
		if k.session != "" {
			if bySession[k.credential] == nil {
				bySession[k.credential] = map[string][]*Use{}
				for _, u := range uses {
					bySession[k.credential][u.Session] = append(bySession[k.credential][u.Session], u)
				}
			}
			uses = bySession[k.credential][k.session]
		}
		r := k.outlived(uses)
		s := &Survivor{Credential: k.credential, Session: k.session, Revocation: r, Relation: k.relation, Refresh: k.refresh}
		s.Assumed = k.refresh != nil && k.refresh.Type == ""
		for _, u := range uses {
			if u.Succeeded() && !u.Late && !u.OpenToAll() && r.Covers(u) {
				u.Late, s.Uses = true, append(s.Uses, u)
			}
		}
		var made model.Evidence
		if k.issued != nil {
			made, s.MintedAt = k.issued.Evidence("it was issued"), k.issued.First
		} else if k.credential.Listed != nil {
			made, s.MintedAt = k.credential.Listed.Evidence("it was created"), k.credential.Created
		}
		if s.MintedAt.After(latest(r.cutoff, a.From)) && (r.Until.IsZero() || s.MintedAt.Before(r.Until)) {
			s.Minted = &made
		}
		if s.Minted != nil || len(s.Uses) > 0 {
			r.survived, a.Survivors = true, append(a.Survivors, s)
		}
	}
	a.findDuplicates()
}

// findDuplicates finds live twins of revoked tokens. One made about when the other ended is its replacement.
func (a *Access) findDuplicates() {
	var families map[string][]*Credential
	taken := map[*Credential]bool{}
	for _, s := range a.Survivors {
		taken[s.Credential] = taken[s.Credential] || s.Session == ""
	}
	for _, r := range a.Revocations {
		c := r.Credential
		if c == nil || !r.Standing() || r.OfSessions() || r.Cause == OwnerDisabled || r.Cause == Rotated || c.Live() || c.Permissions == nil {
			continue
		}
		ended := r.At
		if r.Bounded {
			ended = c.LastUsed().At
		}
		if families == nil {
			families = a.families()
			for key, members := range families {
				families[key] = filter(members, (*Credential).Live)
			}
		}
		for _, twin := range families[c.family()] {
			if twin.Born().IsZero() {
				continue
			}
			if !twin.Born().Before(ended.Add(-model.Day)) {
				break
			}
			sameGrants := slices.Equal(twin.Permissions, c.Permissions) && (twin.Resources == nil || c.Resources == nil || slices.Equal(twin.Resources, c.Resources))
			if twin.Listed != nil && !taken[twin] && sameGrants && slices.Equal(twin.Orgs, c.Orgs) {
				taken[twin], r.survived = true, true
				a.Survivors = append(a.Survivors, &Survivor{Credential: twin, Revocation: r, Relation: Duplicate})
			}
		}
	}
}
