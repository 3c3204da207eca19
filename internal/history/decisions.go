package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Decisions are what reviewers have decided, and what a run makes of it.
type Decisions struct {
	// Journal holds every edit ever imported, oldest first. Reconcile adds an entry when a waiver first meets a
	// finding, to remember the facts that it covers.
	Journal []model.Edit
	Waivers []model.Waiver
	// Renamed maps the ids that earlier runs replaced to those that took their history.
	Renamed   map[string]string
	Providers model.Providers

	verdicts map[string]*verdict
	// covered holds the facts that each waiver first met, by its digest and the finding's id.
	covered  map[[2]string]*model.Facts
	matched  map[int]bool
	batch    int
	signOffs []model.SignOff
	rows     []model.DecisionRow
}

// verdict is the sum of the edits of one finding or credential.
type verdict struct {
	model.Decision
	facts model.Facts
	// conflict holds the decisions of one batch that disagree. None of them applies.
	conflict []model.Decision
	// judged: this run has held it against what it is about.
	judged bool
}

// prepare sums up the journal under today's ids.
func (d *Decisions) prepare(resolve func(model.Ref) model.Ref, renamed map[string]string) {
	d.verdicts, d.covered, d.matched, d.batch = map[string]*verdict{}, map[[2]string]*model.Facts{}, map[int]bool{}, nextBatch(d.Journal)
	all := map[string]string{}
	maps.Copy(all, d.Renamed)
	maps.Copy(all, renamed)
	d.Renamed = all
	for i := range d.Waivers {
		d.Waivers[i].ID = d.follow(d.Waivers[i].ID)
	}

	batches := map[string][][]*model.Edit{}
	for i := range d.Journal {
		e := &d.Journal[i]
		if e.Decision.Decision == model.Signed {
			d.sign(e)
			continue
		}
		id := d.follow(today(e, resolve))
		switch own := batches[id]; {
		case e.Configured:
			d.covered[[2]string{e.Edition, id}] = e.Facts
		case len(own) > 0 && own[len(own)-1][0].Batch == e.Batch:
			own[len(own)-1] = append(own[len(own)-1], e)
		default:
			batches[id] = append(own, []*model.Edit{e})
		}
	}
	for id, own := range batches {
		v := &verdict{}
		for _, batch := range own {
			v.apply(batch)
		}
		v.ID, d.verdicts[id] = id, v
	}
}

// today is the id that an edit's row has now that its credential's hash may be tied to an id.
func today(e *model.Edit, resolve func(model.Ref) model.Ref) string {
	if e.Facts == nil || e.Facts.Subject == nil {
		return e.ID
	}
	subject := *e.Facts.Subject
	if subject.Credential = resolve(subject.Credential); model.IsCredentialID(e.ID) {
		return model.CredentialID(subject.Credential)
	}
	return model.FindingID(e.Facts.Rule, subject)
}

func (d *Decisions) follow(id string) string {
	// A hash can come to be known by another hash before it is tied to an id. The bound guards against a cycle.
	for range 8 {
		id = cmp.Or(d.Renamed[id], id)
	}
	return id
}

// apply takes the edits of one batch. One that fills in Decision decides anew, and any other amends.
func (v *verdict) apply(batch []*model.Edit) {
	// Of two that differ only in how long they last, the shorter is applied last.
	slices.SortStableFunc(batch, func(a, b *model.Edit) int { return lastDay(b).Compare(lastDay(a)) })
	var anew []*model.Edit
	for _, e := range batch {
		if slices.Contains(e.Changed, model.DecisionCell) || e.Made() && !v.Made() {
			anew = append(anew, e)
			continue
		}
		for _, cell := range e.Changed {
			// The reason and date beside a decision that has since been replaced are not those of the new one.
			if cell == model.TicketCell || !e.Made() || e.Decision.Decision == v.Decision.Decision {
				v.Take(cell, &e.Decision)
			}
		}
	}
	if slices.ContainsFunc(anew, func(e *model.Edit) bool { return e.Decision.Decision != anew[0].Decision.Decision }) {
		*v = verdict{}
		for _, e := range anew {
			v.conflict = append(v.conflict, e.Decision)
		}
		return
	}
	for _, e := range anew {
		if e.Waives() && e.Reason == "" {
			continue
		}
		ticket := cmp.Or(e.Ticket, v.Ticket)
		*v = verdict{Decision: e.Decision}
		if v.Until, v.Ticket = lastDay(e), ticket; e.Facts != nil {
			v.facts = *e.Facts
		}
	}
}

func (d *Decisions) sign(e *model.Edit) {
	s := model.SignOff{Role: e.ID, Name: e.Reviewer, Comment: e.Reason, Date: e.Until, Imported: e.Imported, Source: e.Source, SHA256: e.SHA256}
	if e.Facts != nil {
		s.AsOf, s.Run, s.Team = e.Facts.Last, int(e.Facts.Count), e.Facts.Team
	}
	// A signature that was corrected replaces itself.
	d.signOffs = append(slices.DeleteFunc(d.signOffs, func(o model.SignOff) bool {
		return o.Role == s.Role && o.Name == s.Name && o.Team == s.Team && o.Run == s.Run && o.AsOf.Equal(s.AsOf)
	}), s)
}

// waiver returns what the configuration's waivers say of a finding: the first that is in force, or else the last.
func (run Run) waiver(f *model.Finding) (v *verdict) {
	d := run.Decisions
	for i := range d.Waivers {
		w := &d.Waivers[i]
		if w.ID != "" && w.ID != f.ID || !matches(w, f) {
			continue
		}
		d.matched[i] = true
		if v != nil && run.lapse(v, f).Standing == model.InForce {
			continue
		}
		v = &verdict{Decision: w.Decision}
		v.ID = f.ID
		key := [2]string{w.Digest, f.ID}
		if d.covered[key] == nil {
			d.covered[key] = f.Facts()
			entry := model.Edit{Decision: v.Decision, Facts: d.covered[key], Edition: w.Digest, Batch: d.batch}
			entry.Imported = run.AsOf
			d.Journal = append(d.Journal, entry)
		}
		v.facts = *d.covered[key]
	}
	return v
}

// Review returns where the review stands. It follows Reconcile, and gives each credential its decision.
func (run Run) Review(credentials []model.CredentialRow) model.Review {
	d := run.Decisions
	review := model.Review{SignOffs: slices.Clone(d.signOffs)}
	slices.Reverse(review.SignOffs)
	for i := range credentials {
		run.decideCredential(&credentials[i])
	}
	for _, f := range run.Earlier {
		if v := d.verdicts[f.ID]; v != nil && !v.judged && f.Status == model.Resolved {
			d.list(v, f.Summary, f.Owner, afterResolution(v, f))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.verdicts)) {
		if v := d.verdicts[id]; !v.judged {
			d.list(v, "", "", outcome{model.Unmatched, "Nothing in this run has this ID."})
		}
	}
	for i, w := range d.Waivers {
		if !d.matched[i] {
			because := "It matches no open finding: remove it."
			d.rows = append(d.rows, model.DecisionRow{Decision: w.Decision, About: w.Describe(), Standing: model.Unmatched, Because: because})
		}
	}
	// What is settled, and was already in a signed workbook, needs no more room.
	signed := review.LastSignOff("").AsOf
	review.Decisions = slices.DeleteFunc(d.rows, func(row model.DecisionRow) bool {
		return (row.Standing == model.ChangeMade || row.Standing == model.Unmatched) && !row.Configured && row.Imported.Before(signed)
	})
	slices.SortStableFunc(review.Decisions, func(a, b model.DecisionRow) int {
		return slices.Index(model.Standings, a.Standing) - slices.Index(model.Standings, b.Standing)
	})
	return review
}

// list adds a verdict to those that the Sign-off sheet follows up.
func (d *Decisions) list(v *verdict, about, team string, o outcome) {
	v.judged = true
	for _, side := range v.conflict {
		d.rows = append(d.rows, model.DecisionRow{Decision: side, About: about, Team: team, Standing: model.InConflict})
	}
	if !slices.Contains([]string{"", model.Keep, model.NeedInfo}, v.Decision.Decision) || o.Standing == model.Unmatched && v.conflict == nil {
		d.rows = append(d.rows, model.DecisionRow{Decision: v.Decision, About: about, Team: team, Standing: o.Standing, Because: o.Because})
	}
}

// Unsigned lists the openings and resolutions that the last sign-off of the whole workbook does not cover.
func (run Run) Unsigned(review *model.Review, changes []model.Change, reported []*model.Finding) []model.ChangeRow {
	findings := make(map[string]*model.Finding, len(reported))
	for _, f := range slices.Concat(run.Earlier, reported) {
		findings[f.ID] = f
	}
	signed, listed := review.LastSignOff(""), map[string]bool{}
	var rows []model.ChangeRow
	for _, c := range changes {
		c.ID = run.Decisions.follow(c.ID)
		f := findings[c.ID]
		if f == nil || signed.Covers(c) {
			continue
		}
		// A finding that a waiver met as it opened never had the status new.
		if c.Status != model.Open && (c.Status != model.Waived || !listed[c.ID] && c.AsOf.Equal(f.Opened) && c.AsOf.After(signed.AsOf)) {
			listed[c.ID] = true
			rows = append(rows, model.ChangeRow{Change: c, Finding: f})
		}
	}
	return rows
}
