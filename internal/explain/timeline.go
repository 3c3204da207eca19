package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// maxCalls is how many kinds of call a timeline shows.
const maxCalls = 200

// addCalls adds a line for each kind of call and outcome, at the time of its first.
func addCalls(timeline *model.Section, uses []*analyze.Use, by func(*analyze.Use) string) {
	groups := map[string][]*analyze.Use{}
	var order []string
	for _, u := range uses {
		what := strings.TrimSpace(fmt.Sprintf("%s %s: %s", by(u), cmp.Or(u.Describe(), "a call"), u.Call.Outcome))
		if u.Call.Probe != "" {
			what += ", marked as a probe's"
		}
		if groups[what] == nil {
			order = append(order, what)
		}
		groups[what] = append(groups[what], u)
	}
	for i, what := range order {
		count, first, last := analyze.Span(groups[what])
		switch {
		case i == maxCalls:
			timeline.Add(first, "%s left out: scopedrift query lists every call", model.Count(len(order)-i, "more kind of call"))
			return
		case count == 1:
			timeline.Add(first, "%s", what)
		default:
			timeline.Add(first, "%s (%s, the last at %s)", what, model.Count(count, "time"), model.Minute(last))
		}
	}
}

func addEvents(timeline *model.Section, events []*analyze.Use) {
	for _, u := range events {
		what := strings.ReplaceAll(u.Call.Kind.String(), "_", " ")
		if extra := strings.Join(slices.Concat(u.Detail.Permissions, u.Detail.Resources), ", "); extra != "" {
			what += " " + extra
		}
		if u.Call.Flags.Has(model.OrgOnly) {
			what += " in " + u.Call.Org
		}
		if !u.Succeeded() {
			what += ", which failed"
		}
		timeline.Add(u.First, "%s", what)
	}
}

func moment(m model.Moment) string {
	switch {
	case !m.Known:
		return "unknown"
	case m.Never():
		return "never"
	}
	return model.Minute(m.At)
}

func nobody(*analyze.Use) string { return "" }

func byCredential(u *analyze.Use) string {
	if u.Credential == nil {
		return ""
	}
	return u.Credential.Title()
}

func (n narrator) ofCredential(c *analyze.Credential) *model.Story {
	s := &model.Story{Kind: "credential", Title: strings.Join(strings.Fields(fmt.Sprintf("%s: %s %s, %s", c.Title(), c.Provider.Traits().Title, c.Type, c.State)), " ")}
	s.Fact("Owner", c.Owner)
	s.Fact("Tasks", cmp.Or(strings.Join(c.TaskNames(), "; "), "none: no register names it"))
	s.Fact("Reaches", cmp.Or(strings.Join(c.Resources, ", "), "unknown"))
	s.Fact("Last used", moment(c.LastUsed()))
	s.Fact("Expires", moment(c.Expires))

	permissions, timeline := s.Section("Permissions"), s.Section("Timeline")
	for _, p := range c.PermissionRows(nil) {
		permissions.Add(time.Time{}, "%s", strings.TrimSuffix(fmt.Sprintf("%s: %s, %s; declared: %s; %s", p.Permission, p.Use, model.Count(p.Calls, "call"), p.Declared, p.Note), "; "))
	}
	for what, at := range map[string]time.Time{"created": c.Created, "approved": c.Approved} {
		if !at.IsZero() {
			timeline.Add(at, "%s", what)
		}
	}
	if c.Listed != nil {
		timeline.Add(c.Listed.Until.Taken.Time, "last listed, in %s", c.Listed.Until.Path)
	}
	for _, d := range c.Additions {
		timeline.Add(d.Since, "had gained %s%s", d.Permission, d.Resource)
	}
	for _, r := range c.Revocations {
		verdict, because := r.Verdict()
		timeline.Add(r.At, "revocation (%s) is %s: %s", r.Cause, verdict, because)
	}
	addEvents(timeline, c.Events)
	addCalls(timeline, c.Uses, nobody)
	timeline.Sort()
	n.addFindings(s, func(f *model.Finding) bool { return f.Subject.Credential.Key() == c.Key() })
	return s
}

func (n narrator) ofPrincipal(name string) *model.Story {
	other := func(u *analyze.Use) bool { return !strings.EqualFold(u.Actor.Principal, name) }
	uses, events := slices.DeleteFunc(slices.Clone(n.access.Uses), other), slices.DeleteFunc(slices.Clone(n.access.Lifecycle()), other)
	s := &model.Story{Kind: "principal", Title: name + ": principal"}
	owned, timeline := s.Section("Credentials"), s.Section("Timeline")
	for _, c := range n.access.Credentials {
		if strings.EqualFold(c.Owner, name) {
			owned.Add(time.Time{}, "%s on %s: %s, last used: %s", c.Title(), c.Provider.Traits().Title, c.State, moment(c.LastUsed()))
		}
	}
	if len(uses)+len(events)+len(owned.Lines) == 0 {
		return nil
	}
	addEvents(timeline, events)
	addCalls(timeline, uses, byCredential)
	timeline.Sort()
	n.addFindings(s, func(f *model.Finding) bool { return strings.EqualFold(f.Principal, name) })
	return s
}

func (n narrator) ofRegister(name string) *model.Story {
	i := slices.IndexFunc(n.access.Tasks, func(t *analyze.Task) bool { return strings.EqualFold(t.Task, name) })
	if i < 0 {
		return nil
	}
	t := n.access.Tasks[i]
	s := &model.Story{Kind: "register", Title: t.Task + ": task, in " + t.File}
	var titles []string
	var uses []*analyze.Use
	for _, c := range t.Bound {
		titles, uses = append(titles, c.Title()), append(uses, c.Uses...)
	}
	s.Fact("Owner", t.Owner)
	s.Fact("Credentials", cmp.Or(strings.Join(titles, ", "), "none"))
	declared, timeline := s.Section("Declared calls"), s.Section("Timeline")
	for i := range t.Calls {
		count, _, _ := analyze.Span(slices.DeleteFunc(slices.Clone(uses), func(u *analyze.Use) bool {
			return u.Judgement == nil || !u.Succeeded() || !slices.ContainsFunc(u.Judgement.Allowed, func(call *analyze.Allowed) bool { return call.Declared == &t.Calls[i] })
		}))
		declared.Add(time.Time{}, "%s: %s", t.Calls[i].CallPattern, model.Count(count, "successful call"))
	}
	for _, w := range n.access.Edits.Widenings {
		for _, change := range w.Changes {
			if w.Name == t.Task {
				timeline.Add(w.At, "the register %s", change.What)
			}
		}
	}
	addCalls(timeline, uses, byCredential)
	timeline.Sort()
	n.addFindings(s, func(f *model.Finding) bool { return f.Task == t.Task || slices.Contains(f.Subject.Tasks, t.Task) })
	return s
}

func (n narrator) ofTask(id string, stored []model.Use) *model.Story {
	s := &model.Story{Kind: "task", Title: id + ": A2A task"}
	uses, callers := make([]*analyze.Use, len(stored)), map[[2]string]bool{}
	for i := range stored {
		uses[i], callers[[2]string{stored[i].Actor.Provider, stored[i].Actor.Principal}] = &analyze.Use{Use: stored[i]}, true
	}
	addCalls(s.Section("Timeline"), uses, func(u *analyze.Use) string {
		who := strings.TrimSuffix(cmp.Or(u.Actor.Principal, "anonymous")+" of "+u.Actor.Tenant, " of ") + " on " + u.Actor.Provider + ":"
		if u.Call.Kind != model.KindCall {
			who += " " + strings.TrimPrefix(u.Call.Kind.String(), "task_") + " it by"
		}
		return who
	})
	n.addFindings(s, func(f *model.Finding) bool {
		return f.Category == model.CrossTenant && callers[[2]string{f.Provider, f.Principal}]
	})
	return s
}
