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

// A source is silent when it came on each of steadyDays days, and then not for silence.
const (
	steadyDays = 14
	silence    = 48 * time.Hour
)

var sourceSilent = Rule{
	RuleInfo: model.RuleInfo{
		ID: "source-silent", Category: model.CoverageCategory, Severity: model.High, Basis: model.OnGrants,
		Title: "A log or inventory has stopped arriving",
		Fires: "A log that had events on each of its last 14 days has had none for 48 hours; an inventory that came daily is as late; " +
			"or a provider logged that its stream or trail was turned off.",
		NotWhen:  "The source never came daily, or the stream was turned on again.",
		Why:      "With no new data every other rule goes quiet, which looks like an all clear.",
		Fix:      "Restart the stream or the export, and fetch what was missed before the provider drops it.",
		Controls: logControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		checkSilentLogs(a, out)
		for _, s := range a.Snapshots {
			if !s.Latest() || a.AsOf.Sub(s.Taken.Latest()) < silence {
				continue
			}
			var days []time.Time
			for _, earlier := range s.Series() {
				days = append(days, earlier.Taken.Time.Truncate(model.Day))
			}
			if l := s.Listing; steady(slices.CompactFunc(days, time.Time.Equal)) {
				f := silent(l.Provider, l.Org, s.Taken.Time, "inventory", l.Instance, l.Kind)
				f.Evidence = []model.Evidence{s.Evidence("the last snapshot")}
				f.Summary = fmt.Sprintf("The %s inventory of %s came daily, and none has come since %s.", l.Kind, place(a, l.Provider, l.Org), model.Date(s.Taken.Time))
				f.Fix = "Check the job that exports it, and that job's credential."
				out.Report(f)
			}
		}
		for _, u := range a.Logs.Stopped {
			if u.First.Before(a.From) {
				continue
			}
			f := silent(u.Actor.Provider, u.Call.Org, u.First, "stopped", u.Call.Resource)
			f.Resource, f.Call, f.Evidence = u.Call.Resource, u.Call.Action, []model.Evidence{u.Evidence("it was turned off")}
			f.Summary = fmt.Sprintf("In %s, %s was turned off at %s and not turned on again.", place(a, f.Provider, u.Call.Org), u.Call.Resource, model.Minute(u.First))
			f.Fix = fmt.Sprintf("Find out who turned off %s and why, and turn it on again.", u.Call.Resource)
			out.Report(f)
		}
	},
}

func steady(days []time.Time) bool {
	n := len(days)
	return n >= steadyDays && days[n-1].Sub(days[n-steadyDays]) == (steadyDays-1)*model.Day
}

func silent(provider, org string, last time.Time, parts ...string) *model.Finding {
	return &model.Finding{Provider: provider, Resource: org, FirstSeen: last, LastSeen: last, Subject: model.Subject{Parts: append([]string{provider, org}, parts...)}}
}

func place(a *analyze.Access, provider, org string) string {
	return strings.TrimPrefix(org+" on "+a.Providers.Provider(provider).Traits().Title, " on ")
}

// checkSilentLogs gives one row for each organisation whose logs stopped, or one for a provider whose logs all did.
func checkSilentLogs(a *analyze.Access, out *Output) {
	quiet := func(s *analyze.LogSeries) bool { return a.AsOf.Sub(s.Last) >= silence }
	for _, logs := range groupBy(a.Logs.Series, func(s *analyze.LogSeries) (string, bool) { return s.Provider, true }) {
		if !a.Knows(logs[0].Provider) {
			logs = analyze.Merge(logs) // Its organisations are tenants, and a customer who goes quiet is no lost log.
		}
		whole := !slices.ContainsFunc(logs, func(s *analyze.LogSeries) bool { return !quiet(s) })
		orgOf := func(s *analyze.LogSeries) string {
			if whole {
				return ""
			}
			return s.Org
		}
		for _, s := range logs {
			if quiet(s) && !steady(s.Days) && s.Log == model.LogRequests && !s.Last.Before(a.From) {
				out.Note(s.Provider, "a request log has had no events for two days, but never came daily for long enough to say that it stopped", place(a, s.Provider, orgOf(s)))
			}
		}
		for _, stopped := range groupBy(logs, func(s *analyze.LogSeries) (string, bool) { return orgOf(s), quiet(s) && steady(s.Days) }) {
			last := slices.MaxFunc(stopped, func(x, y *analyze.LogSeries) int { return x.Last.Compare(y.Last) })
			f := silent(last.Provider, orgOf(last), last.Last, "log")
			f.Evidence = []model.Evidence{{Time: last.Last, What: "the last event", Event: model.EventKey{Actor: model.Any, Call: model.Any, Time: last.Last.UnixMicro()}}}
			kinds := distinct(stopped, func(s *analyze.LogSeries) string { return string(s.Log) })
			f.Summary = fmt.Sprintf("The %s log of %s had events every day, and has had none since %s.", model.List(kinds), place(a, f.Provider, f.Resource), model.Minute(last.Last))
			f.Fix = "Check the stream or export that delivers it, and fetch what was missed before the provider drops it."
			out.Report(f)
		}
	}
}

// checkInputs notes the blind spots that belong to no one rule.
func checkInputs(a *analyze.Access, out *Output) {
	logged, newest := map[string]bool{}, map[string]time.Time{}
	for _, s := range a.Logs.Series {
		logged[s.Provider] = logged[s.Provider] || !s.Last.Before(a.From)
	}
	for _, s := range a.Snapshots {
		newest[s.Listing.Provider] = s.Taken.Latest()
	}
	for provider, at := range newest {
		if a.AsOf.Sub(at) > a.Thresholds.MaxLogAge.Duration {
			out.Note(provider, fmt.Sprintf("the newest inventory is from %s, so later grants are not seen: export it again", model.Date(at)))
		}
	}
	for provider, recent := range logged {
		if !recent {
			out.Note(provider, "every logged event is older than the window, so no call was judged: add newer logs, or run with --as-of")
		}
	}
	nameless := map[string][]string{}
	for _, u := range a.Uses {
		if u.Nameless() {
			nameless[u.Actor.Provider] = append(nameless[u.Actor.Provider], cmp.Or(u.Actor.Principal, "no principal"))
		}
	}
	for _, c := range a.Credentials {
		name := c.Ref.Provider
		if callers := nameless[name]; callers != nil && (c.Bound() || c.Listed != nil) {
			delete(nameless, name)
			out.Note(name, "some calls name no credential, so they count as no token's use and no register judges them: if they are not people's own sessions, log each call's credential", callers...)
		}
		switch {
		case c.Unjudged:
			out.Note(name, "a register that names it does not load, so its calls and grants were not judged: mend the register", c.Title())
		case !c.Known() && len(c.Uses) > 0 && c.GeneralType() != model.TypeSession:
			out.Note(name, "seen in logs but in no inventory, so its grants and staleness are not checked: "+c.Provider.Traits().InventoryAdvice, c.Title())
		case !c.Bound() && c.Live() && c.Listed != nil:
			out.Note(name, "named by no register, so its calls and grants are not held against a task: draft one with scopedrift suggest", c.Title())
		}
		if _, hasLogs := logged[name]; !hasLogs && c.Listed != nil {
			out.Note(name, "there are no logs, so no call was judged: "+c.Provider.Traits().LogAdvice)
		}
	}
}
