package analyze

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Snapshot is one listing at one time: its pages merged.
type Snapshot struct {
	Listing model.Listing
	Taken   model.Taken
	Pages   []*Page

	// series holds the listing's snapshots in order, this one at index.
	series *[]*Snapshot
	index  int
	// members are the positions in Access.Credentials, while inventories are read, of the credentials in it.
	members []int32
	// since gives, for each member, when it came into the listing's scope.
	since []time.Time
	// soleOwner is the owner of all its members, if they have the same.
	soleOwner string
	// doubts caches why each later snapshot cannot prove an absence from this one.
	doubts map[*Snapshot]string
}

// Page is one file's part of a snapshot.
type Page struct {
	model.StoredPage
	snapshot *Snapshot
}

// row is an inventory row, with the pages that hold it in order of time.
type row struct {
	model.Token
	pages []*Page
}

// Series lists the snapshots of the same listing, oldest first.
func (s *Snapshot) Series() []*Snapshot { return *s.series }

// Latest reports whether no later snapshot of its listing is known.
func (s *Snapshot) Latest() bool { return s.index == len(*s.series)-1 }

// Comparable reports whether it provably follows an earlier snapshot of its listing that is not before a time.
func (s *Snapshot) Comparable(from time.Time) bool {
	if s.index == 0 {
		return false
	}
	before := s.Series()[s.index-1]
	return !before.Taken.Latest().Before(from) && slices.ContainsFunc(before.Pages, s.follows)
}

// Evidence points at the snapshot as a whole.
func (s *Snapshot) Evidence(what string) model.Evidence {
	return model.Evidence{File: s.Pages[0].Path, Time: s.Taken.Time, What: what}
}

func (s *Snapshot) hasPath(name string) bool {
	return slices.ContainsFunc(s.Pages, func(p *Page) bool { return p.Path == name })
}

// follows reports whether s was provably made after a page: by their times, or by replacing its file.
func (s *Snapshot) follows(page *Page) bool {
	return s.Taken.After(page.Taken.Latest()) || s != page.snapshot && s.hasPath(page.Path)
}

func (a *Access) leaveOutLater(pages []model.StoredPage) []model.StoredPage {
	return slices.DeleteFunc(pages, func(p model.StoredPage) bool {
		later := p.Taken.Time.After(a.AsOf)
		if later && p.Taken.Precision == model.Modified {
			a.gap(p.Listing.Provider, "an inventory was left out, since its file was modified after the as-of time: put its date in its name, as in tokens-2026-11-30.json", p.Path)
		} else if later {
			a.gap(p.Listing.Provider, "an inventory was left out, since it is later than the as-of time", p.Path)
		}
		return later
	})
}

// groupSnapshots merges the pages of one listing and time, and returns the rows with their pages.
func (a *Access) groupSnapshots(stored []model.StoredPage, tokens []model.StoredToken) []*row {
	slices.SortFunc(stored, func(x, y model.StoredPage) int { return cmp.Or(x.Taken.Time.Compare(y.Taken.Time), int(x.ID-y.ID)) })
	pages, order := make(map[int32]*Page, len(stored)), make(map[int32]int, len(stored))
	series, paths := map[model.Listing]*[]*Snapshot{}, map[*Snapshot]map[string]bool{}
	for i, p := range stored {
		l := &p.Listing
		l.Instance, l.Org = cmp.Or(l.Instance, a.resolver.instance[l.Provider]), a.names.resolve(l.Provider, l.Org)
		scope := model.Listing{Provider: l.Provider, Instance: l.Instance, Org: strings.ToLower(l.Org), Kind: l.Kind}
		if series[scope] == nil {
			series[scope] = new([]*Snapshot)
		}
		list := series[scope]
		if n := len(*list); n == 0 || !sameTime((*list)[n-1].Taken, p.Taken) || paths[(*list)[n-1]][p.Path] {
			s := &Snapshot{Listing: *l, Taken: p.Taken, series: list, index: n}
			*list, a.Snapshots, paths[s] = append(*list, s), append(a.Snapshots, s), map[string]bool{}
		}
		s := (*list)[len(*list)-1]
		pages[p.ID], order[p.ID], paths[s][p.Path] = &Page{p, s}, i, true
		s.Pages = append(s.Pages, pages[p.ID])
	}
	rows := make([]*row, len(tokens))
	for i, t := range tokens {
		slices.SortFunc(t.Pages, func(x, y int32) int { return order[x] - order[y] })
		rows[i] = &row{Token: t.Token, pages: make([]*Page, len(t.Pages))}
		for j, id := range t.Pages {
			rows[i].pages[j] = pages[id]
		}
		if rows[i].Record = t.Record; t.Token.State == model.Live {
			rows[i].State = "" // A reader may spell it either way.
		}
	}
	return rows
}

// sameTime: files that only their modification times date are pages of one snapshot if saved on one day.
func sameTime(a, b model.Taken) bool {
	if a.Precision == model.Modified && b.Precision == model.Modified {
		return a.Time.Truncate(model.Day).Equal(b.Time.Truncate(model.Day))
	}
	return a.Precision == b.Precision && a.Time.Equal(b.Time)
}

// maxPage is the largest page that the providers' APIs give.
const maxPage = 100

// cutShort says why the snapshot looks partial by itself, or returns "".
func (s *Snapshot) cutShort() string {
	size, full := s.Pages[0].Rows, true
	for _, p := range s.Pages {
		if p.Completeness == model.Incomplete {
			return "was not read to its end"
		}
		full = full && p.Rows == size && p.Completeness != model.Complete
	}
	if standard := s.Listing.PageSize; full && standard > 0 && (size == standard || size == maxPage) {
		return fmt.Sprintf("ends on a full page of %d", size)
	}
	return ""
}

// doubt says why a later snapshot cannot prove that a member of s is gone, or returns "".
func (s *Snapshot) doubt(later *Snapshot) string {
	if why, ok := s.doubts[later]; ok {
		return why
	}
	why := later.cutShort()
	stated := !slices.ContainsFunc(later.Pages, func(p *Page) bool { return p.Completeness != model.Complete })
	// It may be another organisation's listing, or the next page fetched a moment later.
	apart := later.Listing.Org == "" && !s.namedLike(later)
	mayBeOther := apart || later.Listing.Unscoped || later.Taken.Precision == model.Exact && later.Taken.Time.Sub(s.Taken.Time) < time.Hour
	switch {
	case why != "" || stated:
	case 2*len(later.members) < len(s.members):
		why = "is under half the size of the one before"
	case mayBeOther && 2*shared(s.members, later.members) < len(s.members):
		why = "shares under half of its rows with the one before"
	case apart && s.lacksElders(later):
		why = "has another name than the one before, and older tokens that were not in it"
	}
	if s.doubts == nil {
		s.doubts = map[*Snapshot]string{}
	}
	s.doubts[later] = why
	return why
}

// namedLike reports whether two snapshots have files whose paths differ only in their dates and numbers.
func (s *Snapshot) namedLike(other *Snapshot) bool {
	letters := func(p *Page) string {
		return strings.Join(strings.FieldsFunc(strings.ToLower(strings.TrimSuffix(p.Path, path.Ext(p.Path))), func(r rune) bool { return !unicode.IsLetter(r) }), "")
	}
	names := map[string]bool{}
	for _, p := range s.Pages {
		names[letters(p)] = true
	}
	return slices.ContainsFunc(other.Pages, func(p *Page) bool { return names[letters(p)] })
}

// lacksElders reports whether a later snapshot has tokens that s would have listed, had it been of the same scope.
func (s *Snapshot) lacksElders(later *Snapshot) bool {
	for i, member := range later.members {
		if _, found := slices.BinarySearch(s.members, member); !found && !later.since[i].IsZero() && s.Taken.After(later.since[i]) {
			return true
		}
	}
	return false
}

// mayBeOwn says why the snapshot may not be meant to hold all of an owner's tokens, or returns "".
func (s *Snapshot) mayBeOwn(owner string) string {
	switch {
	case !s.Listing.MayBeOwn:
	case len(s.members) == 1:
		return "shows a single token"
	case s.soleOwner != "" && s.soleOwner != owner:
		return "shows one user's tokens only"
	}
	return ""
}

func shared(a, b []int32) (n int) {
	for _, member := range a {
		if _, found := slices.BinarySearch(b, member); found {
			n++
		}
	}
	return n
}

// absence finds the first complete snapshot after the last page that holds a credential. If there is none, it
// may return a later one that looks partial, with the reason.
func absence(last *Page, owner string) (s *Snapshot, doubt string) {
	for _, later := range last.snapshot.Series()[last.snapshot.index+1:] {
		if !later.follows(last) {
			continue
		}
		if s, doubt = later, cmp.Or(later.mayBeOwn(owner), last.snapshot.doubt(later)); doubt == "" {
			break
		}
	}
	return s, doubt
}
