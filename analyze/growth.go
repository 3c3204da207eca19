package analyze

import (
	"cmp"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Addition is a permission or a resource that a credential gained and still holds.
type Addition struct {
	Permission, Resource string
	// Before and After are the rows on either side of it. Both are nil if only an event shows it.
	Before, After *Version
	// Since is the earliest of its grant event, its first successful use and its first snapshot.
	Since time.Time
	// Latest is the last moment at which it can have been added.
	Latest   time.Time
	Evidence []model.Evidence
	// Denial is the refusal that it would have cured, if one came shortly before.
	Denial *Use

	// holder is the credential that gained it, which may since have been rotated.
	holder *Credential
}

// InWindow reports whether two snapshots in the window show it.
func (d *Addition) InWindow(from time.Time) bool {
	return d.Before != nil && !d.Before.Until.Taken.Latest().Before(from)
}

// Added returns the addition that brought a permission or resource, if it was not there from the start.
func (c *Credential) Added(permission, resource string) *Addition {
	for _, d := range c.Additions {
		if d.Permission == permission && d.Resource == resource {
			return d
		}
	}
	return nil
}

// DenialWindow is how soon after a refusal a grant is taken to be its answer.
const DenialWindow = 14 * model.Day

// findAdditions compares a live credential's snapshots, after those of the tokens that it replaced.
func (c *Credential) findAdditions(family []*Credential) {
	line := []*Credential{c}
	for _, earlier := range slices.Backward(family[:max(slices.Index(family, c), 0)]) {
		if !earlier.Live() {
			line = append(line, earlier)
		}
	}
	slices.Reverse(line)
	for _, t := range c.tracks {
		var before *Version
		for _, holder := range line {
			for _, v := range holder.versionsLike(t, c) {
				// Some listings keep a replaced token beside its successor. That row is no earlier than the successor's.
				if holder != c && v.State != "" && before != nil && before.ID == v.ID {
					break
				}
				if before != nil && (v.From.snapshot.follows(before.Until) || holder.replaces(before, v)) {
					c.compare(before, v, holder)
				}
				before = v
			}
		}
	}
	for _, u := range slices.Backward(c.Events) {
		if u.Call.Kind != model.KindGranted || !u.Succeeded() {
			continue
		}
		for _, permission := range u.Detail.Permissions {
			if slices.Contains(c.Permissions, permission) && c.Added(permission, "") == nil && !c.listedBefore(permission, u.First) {
				c.Additions = append(c.Additions, &Addition{
					Permission: permission, Since: u.First, Latest: u.First, Evidence: []model.Evidence{u.Evidence("it was granted")}, holder: c,
				})
			}
		}
	}
	for _, d := range c.Additions {
		d.date(line)
	}
	slices.SortFunc(c.Additions, func(x, y *Addition) int {
		return cmp.Or(cmp.Compare(x.Permission, y.Permission), cmp.Compare(x.Resource, y.Resource))
	})
}

// versionsLike returns the holder's versions in the listing of another credential's track.
func (c *Credential) versionsLike(t *track, of *Credential) []*Version {
	if c == of {
		return t.versions
	}
	for _, own := range c.tracks {
		if own.org == t.org && own.latest().Until.snapshot.series == t.latest().Until.snapshot.series {
			return own.versions
		}
	}
	return nil
}

// replaces reports whether v is the first row of a rotated token, whose predecessor some listings keep beside it.
func (c *Credential) replaces(before, v *Version) bool {
	return before.ID != v.ID && before.From.snapshot.index < v.From.snapshot.index && v.From.snapshot.follows(before.From)
}

func (c *Credential) listedBefore(permission string, at time.Time) bool {
	return slices.ContainsFunc(c.tracks, func(t *track) bool {
		return slices.ContainsFunc(t.versions, func(v *Version) bool {
			return v.From.Taken.Latest().Before(at) && model.Holds(c.Provider, v.Permissions, permission)
		})
	})
}

// compare records what a row gained over the one before, if the credential still holds it. The latest gain wins.
func (c *Credential) compare(before, after *Version, holder *Credential) {
	add := func(permission, resource string) {
		taken := after.From.Taken
		d := &Addition{Permission: permission, Resource: resource, Before: before, After: after, Since: taken.Time, Latest: taken.Latest(), holder: holder}
		first := model.Evidence{File: after.From.Path, Time: taken.Time, What: "first listed with it"}
		if after.From == after.Until {
			first.Record = after.Record
		}
		d.Evidence = []model.Evidence{before.Evidence("last listed without it"), first}
		if known := c.Added(permission, resource); known != nil {
			*known = *d
		} else {
			c.Additions = append(c.Additions, d)
		}
	}
	for _, permission := range after.Permissions {
		if before.Permissions != nil && !model.Holds(c.Provider, before.Permissions, permission) && slices.Contains(c.Permissions, permission) {
			add(permission, "")
		}
	}
	for _, resource := range after.Resources {
		opened := before.Limited && !after.Limited
		if _, held := slices.BinarySearch(before.Resources, resource); !held && (before.Resources != nil || opened) && !Within(before.Resources, resource) && slices.Contains(c.Resources, resource) {
			add("", resource)
		}
	}
}

// cures reports whether the addition gives a call what the credential lacked before.
func (d *Addition) cures(u *Use) bool {
	p, need := d.holder.Provider, u.Permissions()
	gives := func(grants ...string) bool {
		return slices.ContainsFunc(need, func(permission string) bool { return model.Holds(p, grants, permission) })
	}
	return d.Permission != "" && gives(d.Permission) && (d.Before == nil || u.Need().All || !gives(d.Before.Permissions...))
}

// date moves Since back to a grant event or a first use, and looks for the refusal that came before.
func (d *Addition) date(line []*Credential) {
	var after time.Time
	if d.Before != nil {
		if after = d.Before.Until.Taken.Time; d.Before.ID != d.After.ID {
			after = d.Before.From.Taken.Time
			d.narrow(after, d.holder.Born(), nil)
		}
		if d.Before.Until.Taken.Precision == model.Modified {
			after = time.Time{} // The file may be older than its modification time says.
		}
		for _, u := range d.holder.Events {
			listed := slices.Contains(u.Detail.Permissions, d.Permission) || slices.Contains(u.Detail.Resources, d.Resource)
			if u.Call.Kind == model.KindGranted && u.Succeeded() && (listed || !after.IsZero() && len(u.Detail.Permissions)+len(u.Detail.Resources) == 0) {
				d.narrow(after, u.First, new(u.Evidence("it was granted")))
			}
		}
		for _, u := range slices.Concat(d.holder.earlier, d.holder.grantUses()) {
			if u.Succeeded() && !u.OpenToAll() && d.cures(u) {
				d.narrow(after, u.First, new(u.Evidence("it was first used")))
			}
		}
	}
	for _, holder := range line {
		for _, u := range slices.Concat(holder.earlier, holder.grantUses()) {
			if !u.Forbidden403() || !d.cures(u) || u.First.After(d.Latest) {
				continue
			}
			if d.Since.Sub(earliest(u.Last, d.Latest)) <= DenialWindow && (d.Denial == nil || u.Last.After(d.Denial.Last)) {
				d.Denial = u
			}
		}
	}
}

func (d *Addition) narrow(after, at time.Time, evidence *model.Evidence) {
	if !at.After(after) || !at.Before(d.Latest) {
		return
	}
	if d.Since, d.Latest = at, at; evidence != nil {
		d.Evidence = append(d.Evidence[:2:2], *evidence)
	}
}
