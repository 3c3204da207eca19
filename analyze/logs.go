package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// LogSeries is the days on which one log of one organisation holds events.
type LogSeries struct {
	Provider, Org string
	Log           model.Log
	// Days are midnights, in order.
	Days        []time.Time
	First, Last time.Time
}

// Logs is what the logs cover.
type Logs struct {
	Series []*LogSeries
	// Stopped are the events that turned off a stream or trail which was not turned on again.
	Stopped []*Use

	requests map[string][]*LogSeries
	cache    map[string]*Coverage
}

func newLogs(days []model.LogDay, n names, lifecycle []*Use) Logs {
	logs := Logs{requests: map[string][]*LogSeries{}, cache: map[string]*Coverage{}}
	index := map[[3]string]*LogSeries{}
	for _, d := range days {
		org := n.resolve(d.Provider, d.Org)
		key := [3]string{d.Provider, strings.ToLower(org), string(d.Log)}
		s := index[key]
		if s == nil {
			s = &LogSeries{Provider: d.Provider, Org: org, Log: d.Log, First: d.First}
			if index[key], logs.Series = s, append(logs.Series, s); d.Log == model.LogRequests {
				logs.requests[d.Provider] = append(logs.requests[d.Provider], s)
			}
		}
		s.Days, s.First, s.Last = append(s.Days, d.First.Truncate(model.Day)), earliest(s.First, d.First), latest(s.Last, d.Last)
	}
	for _, s := range logs.Series {
		s.Days = sortedDays(s.Days)
	}
	for _, u := range lifecycle {
		if kind := u.Call.Kind; u.Succeeded() && (kind == model.KindLogStopped || kind == model.KindLogStarted) {
			logs.Stopped = slices.DeleteFunc(logs.Stopped, func(stop *Use) bool {
				return stop.Actor.Provider == u.Actor.Provider && stop.Call.Org == u.Call.Org && stop.Call.Resource == u.Call.Resource
			})
			if kind == model.KindLogStopped {
				logs.Stopped = append(logs.Stopped, u)
			}
		}
	}
	return logs
}

// Merge joins one provider's series of each kind of log, whatever their organisations.
func Merge(series []*LogSeries) []*LogSeries {
	var merged []*LogSeries
	for _, s := range series {
		i := slices.IndexFunc(merged, func(m *LogSeries) bool { return m.Log == s.Log })
		if i < 0 {
			i, merged = len(merged), append(merged, &LogSeries{Provider: s.Provider, Log: s.Log})
		}
		m := merged[i]
		m.Days, m.First, m.Last = append(m.Days, s.Days...), earliest(m.First, s.First), latest(m.Last, s.Last)
	}
	for _, m := range merged {
		m.Days = sortedDays(m.Days)
	}
	return merged
}

func sortedDays(days []time.Time) []time.Time {
	slices.SortFunc(days, time.Time.Compare)
	return slices.CompactFunc(days, time.Time.Equal)
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Coverage is the days on which a credential's use would have been logged.
type Coverage struct {
	Days []time.Time
	// Last is the end of the log that ends first.
	Last time.Time
	// Where names the organisations, for a sentence.
	Where string
}

// Covering returns the days that the request log covers in every one of the organisations. With none named,
// any will do; and a log that names none covers them all.
func (l *Logs) Covering(provider string, orgs []string) *Coverage {
	all := l.requests[provider]
	if len(all) == 1 && all[0].Org == "" {
		orgs = nil
	}
	key := provider + "\x00" + strings.Join(orgs, "\x00")
	if known := l.cache[key]; known != nil {
		return known
	}
	c := &Coverage{}
	l.cache[key] = c
	if len(orgs) == 0 {
		for _, s := range all {
			c.Days, c.Last = append(c.Days, s.Days...), latest(c.Last, s.Last)
		}
		c.Days = sortedDays(c.Days)
		return c
	}
	c.Where = " for " + strings.Join(orgs, " and ")
	for i, org := range orgs {
		at := slices.IndexFunc(all, func(s *LogSeries) bool { return strings.EqualFold(s.Org, org) })
		if at < 0 {
			*c = Coverage{Where: " for " + org}
			break
		}
		if c.Last = earliest(c.Last, all[at].Last); i == 0 {
			c.Days = all[at].Days
		}
		c.Days = filter(c.Days, func(day time.Time) bool {
			_, found := slices.BinarySearchFunc(all[at].Days, day, time.Time.Compare)
			return found
		})
	}
	return c
}

// findUnlogged marks the credentials of the instances that the request logs are not from. Logs seldom name theirs, so
// where a provider has several, only calls by an instance's credentials show that its log is here.
func (a *Access) findUnlogged() {
	logged := map[[2]string]bool{}
	for _, u := range slices.Concat(a.earlier, a.Uses) {
		if c := u.Credential; c != nil && u.Call.Log == model.LogRequests {
			logged[[2]string{c.Ref.Provider, c.Instance}] = true
		}
	}
	for _, c := range a.Credentials {
		c.unlogged = c.Instance != "" && a.resolver.instance[c.Ref.Provider] == "" && !logged[[2]string{c.Ref.Provider, c.Instance}]
	}
}

// findBlindLogs finds the request logs that name no credential, or did not at first. Until one does, it cannot show
// the use of a credential whose owner may have made its calls.
func (a *Access) findBlindLogs() {
	uses := slices.Concat(a.earlier, a.Uses)
	named, blind, callers := map[string]time.Time{}, map[string]time.Time{}, map[[2]string]bool{}
	for _, u := range uses {
		// They are in order of time.
		if u.Credential != nil && u.Call.Log == model.LogRequests && named[u.Actor.Provider].IsZero() {
			named[u.Actor.Provider] = u.First
		}
	}
	for _, u := range filter(uses, (*Use).Nameless) {
		provider := u.Actor.Provider
		if until := cmp.Or(named[provider], a.AsOf.Add(model.Day)).Truncate(model.Day); u.First.Before(until) && a.From.Before(until) {
			blind[provider], callers[[2]string{provider, strings.ToLower(u.Actor.Principal)}] = until, true
		}
	}
	if len(blind) == 0 {
		return
	}
	for _, c := range a.Credentials {
		if name := c.Ref.Provider; c.Owner == "" || Unnamed(c.Owner) || callers[[2]string{name, ""}] || callers[[2]string{name, strings.ToLower(c.Owner)}] {
			c.blindUntil = blind[name]
		}
	}
}

// coverage is the days on which the credential's use would have been logged.
func (c *Credential) coverage() *Coverage {
	if c.unlogged {
		return &Coverage{Where: " for " + c.Instance}
	}
	all := c.access.Logs.Covering(c.Ref.Provider, c.Orgs)
	if c.blindUntil.IsZero() {
		return all
	}
	return &Coverage{Days: all.Since(c.blindUntil), Last: all.Last, Where: " naming the credential" + all.Where}
}

// Watched reports whether a request log would show the credential's calls on the day of a time, or later.
func (c *Credential) Watched(since time.Time) bool { return len(c.coverage().Since(since)) > 0 }

// Since returns the covered days from the one that holds t.
func (c *Coverage) Since(t time.Time) []time.Time {
	i, _ := slices.BinarySearchFunc(c.Days, t.Truncate(model.Day), time.Time.Compare)
	return c.Days[i:]
}

// Between adds up the covered time from one moment to another.
func (c *Coverage) Between(from, to time.Time) (covered time.Duration) {
	for _, day := range c.Since(from) {
		covered += max(earliest(day.Add(model.Day), to).Sub(latest(day, from)), 0)
	}
	return covered
}

// Observation is what the logs can say of a credential's silence since some time.
type Observation struct {
	// Days counts the covered days, and Gaps says whether some between the first and the last are missing.
	Days int
	Gaps bool
	// Lacking says why silence proves nothing, and what would change that. It is empty if it does.
	Lacking string
	// NoLog: there is no request log at all. Old: it ends too long ago.
	NoLog, Old bool
}

// Observe weighs the credential's logs from a time, or from the window's start if that is later.
func (c *Credential) Observe(since time.Time) Observation {
	a := c.access
	cover := c.coverage()
	inWindow, days := cover.Since(a.From), cover.Since(latest(since, a.From))
	o, need := Observation{Days: len(days)}, a.Thresholds.MinObserved.Days()
	if len(days) > 0 {
		o.Gaps = int(days[len(days)-1].Sub(days[0])/model.Day)+1 > len(days)
	}
	switch advice := c.Provider.Traits().LogAdvice; {
	case len(cover.Days) == 0:
		o.NoLog, o.Lacking = true, fmt.Sprintf("there is no log of API requests%s: %s", cover.Where, advice)
	case !c.logsFresh():
		o.Old, o.Lacking = true, fmt.Sprintf("the log of API requests%s ends on %s, over %v ago: add newer files, or %s", cover.Where, model.Date(cover.Last), a.Thresholds.MaxLogAge, advice)
	case len(inWindow) < need:
		o.Lacking = fmt.Sprintf("only %s of API request events%s in the window, and %d are needed: add more files, or %s", model.Count(len(inWindow), "day"), cover.Where, need, advice)
	case c.Ambiguous:
		o.Lacking = "events give an id that several credentials share: add the type or instance to the log"
	case len(days) < max(need, 1):
		o.Lacking = fmt.Sprintf("fewer than %d days of API request events since the grant: wait", need)
	}
	return o
}

func (c *Credential) logsFresh() bool {
	a := c.access
	return a.AsOf.Sub(c.coverage().Last) <= a.Thresholds.MaxLogAge.Duration
}

// Idleness is how long a credential has provably gone unused.
type Idleness struct {
	Stale bool
	// Never: it was never used, and For counts from its creation.
	Never bool
	For   time.Duration
	// Unseen is the time since then that neither an inventory nor a log speaks for.
	Unseen time.Duration
	// Lacking is set if it may be stale, and says what would tell.
	Lacking string
}

func (c *Credential) weighIdleness(logsReads bool) {
	a, idle := c.access, &c.Idleness
	if !c.Live() || c.Listed == nil {
		return
	}
	last, born := c.LastUsed(), cmp.Or(c.Born(), c.FirstSeen)
	cover := c.coverage()
	// A log that has covered its whole life can say "never" as well as an inventory can.
	idle.Never = last.Never() || logsReads && !last.Known && !c.Born().IsZero() && a.AsOf.Sub(born)-cover.Between(born, a.AsOf) < model.Day
	start, limit := last.At, a.Thresholds.StaleAfter.Duration
	if idle.Never {
		start, limit = born, a.Thresholds.NeverUsedAfter.Duration
	} else if !last.Known {
		start = c.Born()
	}
	proven := start
	if c.ListedUse.Known && c.ListedUseAt.After(start) {
		proven, idle.For = c.ListedUseAt, c.ListedUseAt.Sub(start)
	}
	if logsReads && c.logsFresh() && !c.Ambiguous && !c.mayBeStray() {
		idle.For += cover.Between(proven, a.AsOf)
	}
	idle.Stale, idle.Unseen = idle.For >= limit, a.AsOf.Sub(start)-idle.For
	switch advice := c.Provider.Traits().LogAdvice; {
	case idle.Stale:
	case idle.Never && c.Born().IsZero():
		idle.Lacking = "never used, but the inventory does not say when it was created: add created_at"
	case a.AsOf.Sub(start) < limit:
	case c.mayBeStray():
		idle.Lacking = "the inventory is old and gives no id by which to find it in the logs: " + c.Provider.Traits().InventoryAdvice
	case c.ListedUse.Known:
		idle.Lacking = "the inventory is old and no log covers the days since: export it again"
	default:
		idle.Lacking = fmt.Sprintf("the inventory gives no last use, and request logs cover under %v of silence: add last use, or %s", a.Thresholds.StaleAfter, advice)
	}
}
