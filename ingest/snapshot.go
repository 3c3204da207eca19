package ingest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// headerKey opens the record with which a collected inventory states its scope, time and completeness.
const headerKey = "scopedrift_snapshot"

// pages gathers an inventory file's rows by listing.
type pages struct {
	header       model.Listing
	taken        model.Taken
	completeness model.Completeness
	list         []model.Page
	index        map[model.Listing]int
}

func (p *pages) readHeader(header record.Value, out *Output) {
	text := func(key string) string { return strings.Clone(header.Get(key).Text()) }
	p.header = model.Listing{Provider: text("provider"), Instance: text("instance"), Org: strings.ToLower(text("tenant")), Kind: text("listing")}
	p.state(model.Taken{Time: out.Time("taken_at", header.Get("taken_at")), Precision: model.Exact})
	if p.completeness = model.Incomplete; header.Get("complete").True() {
		p.completeness = model.Complete
	}
}

// state keeps the earliest time that the file states: no row is known to be fresher.
func (p *pages) state(taken model.Taken) {
	if !taken.Time.IsZero() && (p.taken.Time.IsZero() || taken.Time.Before(p.taken.Time)) {
		p.taken = taken
	}
}

func (p *pages) add(listing model.Listing, t model.Token) {
	if p.header.Provider != "" {
		listing = p.header
		t.Instance, t.Org = cmp.Or(listing.Instance, t.Instance), cmp.Or(listing.Org, t.Org)
	}
	redact(&listing.Provider, &listing.Instance, &listing.Org)
	redact(&t.Provider, &t.Instance, &t.Type, &t.ID, &t.Alias, &t.Name, &t.Owner, &t.Org, &t.Parent)
	for _, list := range []*[]string{&t.Aliases, &t.Permissions, &t.Resources} {
		*list = slices.Clone(*list)
		for i := range *list {
			redact(&(*list)[i])
		}
		*list = model.Set(*list)
	}
	i, ok := p.index[listing]
	if !ok {
		if p.index == nil {
			p.index = map[model.Listing]int{}
		}
		i, p.index[listing] = len(p.list), len(p.list)
		p.list = append(p.list, model.Page{Listing: listing})
	}
	p.list[i].Tokens = append(p.list[i].Tokens, t)
}

// finish dates the pages: by the time that the file states, else one in its path, else its modification time.
func (p *pages) finish(in *model.Input) []model.Page {
	if len(p.list) == 0 && p.header.Provider != "" {
		p.list = []model.Page{{Listing: p.header}}
	}
	if len(p.list) == 0 {
		return nil
	}
	if in.Status != model.Read {
		p.completeness = model.Incomplete
	}
	taken := cmp.Or(p.taken, takenFromPath(in.Path), model.Taken{Time: in.Modified, Precision: model.Modified})
	for i := range p.list {
		p.list[i].Taken, p.list[i].Completeness = taken, p.completeness
	}
	return p.list
}

var pathTime = regexp.MustCompile(`(20\d\d)([-_./]?)(\d\d)([-_./]?)(\d\d)(?:T(\d\d)[-:_]?(\d\d)(?:[-:_]?(\d\d))?)?`)

// takenFromPath reads the last date in a path, or returns the zero value.
func takenFromPath(path string) model.Taken {
	digitAt := func(i int) bool { return i >= 0 && i < len(path) && path[i] >= '0' && path[i] <= '9' }
	for _, at := range slices.Backward(pathTime.FindAllStringIndex(path, -1)) {
		m := pathTime.FindStringSubmatch(path[at[0]:at[1]])
		t, err := time.Parse("20060102150405", (m[1] + m[3] + m[5] + m[6] + m[7] + m[8] + "000000")[:14])
		switch {
		case err != nil || m[2] != m[4] || digitAt(at[0]-1) || digitAt(at[1]):
		case m[6] != "":
			return model.Taken{Time: t, Precision: model.Exact}
		default:
			return model.Taken{Time: t, Precision: model.Dated}
		}
	}
	return model.Taken{}
}

// redact makes texts fit to keep: valid UTF-8, and free of secrets.
func redact(texts ...*string) {
	for _, text := range texts {
		*text = secrets.Redact(strings.ToValidUTF8(*text, "\uFFFD"))
	}
}
