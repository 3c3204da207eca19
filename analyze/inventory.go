package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Version is a credential's row in one listing and organisation, for as long as it stayed the same.
type Version struct {
	model.Token
	// From and Until are the first and the last page that show it.
	From, Until *Page

	rows []*row
}

// Evidence points at the row on its last page.
func (v *Version) Evidence(what string) model.Evidence {
	return model.Evidence{File: v.Until.Path, Record: v.Record, Time: v.Until.Taken.Time, What: what}
}

// track is a credential's history in one listing and organisation.
type track struct {
	org      string
	versions []*Version
	// gone is the first complete snapshot that no longer lists it.
	gone *Snapshot
}

func (t *track) latest() *Version { return t.versions[len(t.versions)-1] }

// readInventories works out each credential's present state from its rows.
func (a *Access) readInventories() {
	for i, c := range a.Credentials {
		c.buildTracks(int32(i))
	}
	doubted := map[*Snapshot]bool{}
	doubt := func(s *Snapshot, why string) {
		if why != "" && !doubted[s] {
			doubted[s] = true
			a.gap(s.Listing.Provider, "an inventory looks partial (it "+why+"), so tokens missing from it are not taken as gone: export every page", s.Pages[0].Path)
		}
	}
	for _, c := range a.Credentials {
		for _, t := range c.tracks {
			if v := t.latest(); v.Supplement == "" {
				s, why := absence(v.Until, v.Owner)
				if doubt(s, why); why == "" {
					t.gone = s
				}
			}
		}
		if c.mergeTracks(); c.twoBirths() {
			c.Ambiguous = true
			a.gap(c.Ref.Provider, "inventories give one id different creation times, so they may be of two instances, and only the latest row was judged: "+
				"state each file's instance, or keep a workspace for each", c.Title())
		}
	}
	for _, s := range a.Snapshots {
		// One reply about a single token is not a listing that was cut short.
		if s.Latest() && len(s.members) > 1 {
			doubt(s, s.cutShort())
		}
	}
}

func (c *Credential) buildTracks(position int32) {
	type sighting struct {
		page *Page
		row  *row
	}
	type key struct {
		series *[]*Snapshot
		org    string
	}
	var keys []key
	sightings := map[key][]sighting{}
	for _, r := range c.rows {
		for _, page := range r.pages {
			s := page.snapshot
			k := key{s.series, strings.ToLower(r.Org)}
			if sightings[k] == nil {
				keys = append(keys, k)
			}
			sightings[k] = append(sightings[k], sighting{page, r})
			if n := len(s.members); r.Supplement == "" && (n == 0 || s.members[n-1] != position) {
				if n == 0 {
					s.soleOwner = r.Owner
				} else if s.soleOwner != r.Owner {
					s.soleOwner = ""
				}
				s.members, s.since = append(s.members, position), append(s.since, latest(r.Created, r.Approved))
			}
		}
	}
	for _, k := range keys {
		list, t := sightings[k], &track{org: k.org}
		slices.SortStableFunc(list, func(x, y sighting) int { return x.page.snapshot.index - y.page.snapshot.index })
		var rows []*row
		for i, seen := range list {
			if len(rows) == 0 || rows[len(rows)-1] != seen.row {
				rows = append(rows, seen.row)
			}
			if i+1 < len(list) && list[i+1].page.snapshot == seen.page.snapshot {
				continue
			}
			if seen.page.Listing.InOrder {
				rows = append(rows[:0], slices.MaxFunc(rows, func(x, y *row) int { return cmp.Compare(x.Record, y.Record) }))
			}
			if len(t.versions) == 0 || !slices.Equal(t.latest().rows, rows) {
				t.versions = append(t.versions, newVersion(slices.Clone(rows), seen.page))
			}
			t.latest().Until, rows = seen.page, rows[:0]
		}
		c.tracks = append(c.tracks, t)
	}
	slices.SortStableFunc(c.tracks, func(x, y *track) int { return x.latest().Until.Taken.Time.Compare(y.latest().Until.Taken.Time) })
}

// newVersion joins the rows that one snapshot has for a credential. Where they disagree, the wider grant and the
// live state win, so that a conflict hides nothing.
func newVersion(rows []*row, page *Page) *Version {
	v := &Version{Token: rows[0].Token, From: page, rows: rows}
	if len(rows) == 1 {
		return v
	}
	v.Permissions, v.Resources = slices.Clone(v.Permissions), slices.Clone(v.Resources)
	for _, r := range rows[1:] {
		v.Permissions, v.Resources = append(v.Permissions, r.Permissions...), append(v.Resources, r.Resources...)
		v.LastUsed = laterMoment(v.LastUsed, r.LastUsed)
		if v.RevokedAt.IsZero() && r.State == "" {
			v.State = ""
		} else if !r.RevokedAt.IsZero() {
			v.State, v.RevokedAt = r.State, r.RevokedAt
		}
	}
	v.Permissions, v.Resources = model.Set(v.Permissions), model.Set(v.Resources)
	return v
}

func laterMoment(a, b model.Moment) model.Moment {
	if !a.Known || b.At.After(a.At) {
		return b
	}
	return a
}

// mergeTracks takes each field from the latest row that knows it. Supplements fill in what stays unknown.
func (c *Credential) mergeTracks() {
	gone := map[string]*Snapshot{}
	for _, t := range c.tracks {
		if t.gone != nil && (gone[t.org] == nil || t.gone.Taken.Time.After(gone[t.org].Taken.Time)) {
			// Where an owner is in one organisation, a listing that names none is of that one too.
			if gone[t.org] = t.gone; c.Provider.Traits().OwnerGrants {
				gone[""] = t.gone
			}
		}
	}
	var held, supplements []*Version
	for _, t := range c.tracks {
		v := t.latest()
		c.takeUse(t)
		if v.Supplement != "" {
			supplements = append(supplements, v)
			continue
		}
		c.takeFields(v)
		if first := t.versions[0].From.Taken.Latest(); c.FirstSeen.IsZero() || first.Before(c.FirstSeen) {
			c.FirstSeen = first
		}
		if s := gone[t.org]; s == nil || t.gone == nil && !s.Taken.After(v.Until.Taken.Latest()) {
			held = append(held, v)
		}
	}
	if c.Listed == nil {
		return
	}
	if len(held) == 0 {
		c.State, held = model.Gone, []*Version{c.Listed}
	} else if c.Listed = held[len(held)-1]; c.Listed.State != "" && !c.Listed.RevokedAt.After(c.access.AsOf) {
		c.State = c.Listed.State
	}
	for _, v := range held {
		if v.Org != "" && !containsFold(c.Orgs, v.Org) {
			c.Orgs = append(c.Orgs, v.Org)
		}
	}
	slices.Sort(c.Orgs)
	c.Permissions = latestLists(held, func(v *Version) ([]string, bool) { return v.Permissions, v.Permissions != nil })
	c.Resources = latestLists(held, func(v *Version) ([]string, bool) { return v.Resources, v.Resources != nil })
	if c.Limited = c.Listed.Limited; c.Limited && slices.ContainsFunc(c.Resources, func(r string) bool { return strings.Contains(r, "*") }) && c.Listed.Resources == nil {
		c.Resources = nil // An older row's "everything" no longer holds.
	}
	for _, v := range slices.Backward(supplements) {
		if c.Bot = c.Bot || v.Bot; c.Permissions == nil {
			c.Permissions = v.Permissions
		}
		if c.Resources == nil && !c.unlimitedAfter(v.Until.Taken.Latest()) {
			c.Resources = v.Resources
		}
		c.Name, c.Owner, c.Created = cmp.Or(c.Name, v.Name), cmp.Or(c.Owner, v.Owner), cmp.Or(c.Created, v.Created)
	}
}

// unlimitedAfter reports whether a row later than a time shows it reaching more than chosen resources. A list of
// those from that time is then out of date.
func (c *Credential) unlimitedAfter(at time.Time) bool {
	return slices.ContainsFunc(c.tracks, func(t *track) bool {
		return slices.ContainsFunc(t.versions, func(v *Version) bool {
			return v.Supplement == "" && !v.Limited && v.Resources != nil && v.Until.Taken.Time.After(at)
		})
	})
}

// twoBirths reports whether rows with its id disagree on when it was made, as those of two instances would.
func (c *Credential) twoBirths() bool {
	return slices.ContainsFunc(c.rows, func(r *row) bool {
		return r.ID != "" && r.Supplement == "" && !r.Created.IsZero() && r.Created.Sub(c.Created).Abs() > 2*model.Day
	})
}

func (c *Credential) takeFields(v *Version) {
	c.Listed, c.Bot = v, c.Bot || v.Bot
	c.Name, c.Owner, c.parentID = cmp.Or(v.Name, c.Name), cmp.Or(v.Owner, c.Owner), cmp.Or(v.Parent, c.parentID)
	c.Created, c.Approved, c.Expires = cmp.Or(v.Created, c.Created), cmp.Or(v.Approved, c.Approved), cmp.Or(v.Expires, c.Expires)
}

func (c *Credential) takeUse(t *track) {
	for _, v := range t.versions {
		if !v.LastUsed.Known {
			continue
		}
		if c.ListedUse = laterMoment(c.ListedUse, v.LastUsed); v.Until.Taken.Time.After(c.ListedUseAt) {
			c.ListedUseAt = v.Until.Taken.Time
		}
	}
	if c.ListedUse.At.After(c.access.AsOf) {
		c.ListedUse.At = c.access.AsOf
	}
}

// latestLists joins, over organisations, the latest known list of each. A row that names no organisation speaks
// for them all. The versions are in order of time.
func latestLists(versions []*Version, list func(*Version) ([]string, bool)) []string {
	var joined []string
	var newest *Version
	var taken []string
	for _, v := range slices.Backward(versions) {
		items, known := list(v)
		if !known || containsFold(taken, v.Org) {
			continue
		}
		if newest == nil {
			newest, joined = v, []string{}
		} else if (v.Org == "" || newest.Org == "") && v.Until.Taken.Time.Before(newest.Until.Taken.Time) {
			continue
		}
		joined, taken = append(joined, items...), append(taken, v.Org)
	}
	return model.Set(joined)
}
