package pipeline_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// lakeServer is Trino or a stand-in, with tables of one text column, line, partitioned by dt.
type lakeServer interface {
	url() string
	// put adds a file to a table's day, and drop takes the day away.
	put(t *testing.T, table, day, text string)
	drop(t *testing.T, table, day string)
	// damage makes every reading of the day fail, and returns the cause that will be given and how to undo it.
	damage(t *testing.T, table, day string) (cause string, repair func())
}

// twins are two workspaces with the same events: one has them in files, and the other in a lake.
type twins struct {
	t                 *testing.T
	server            lakeServer
	table, url        string
	files, lake       string
	rows, days, added atomic.Int64
	// onDay, if set, is called with each query for a day before the server gets it.
	onDay func(query string)
}

var tables atomic.Int64

func newTwins(t *testing.T, server lakeServer) *twins {
	w := &twins{t: t, server: server, table: fmt.Sprint("events_", tables.Add(1)), files: t.TempDir(), lake: t.TempDir()}
	w.url = relay(t, server.url(), func(_ http.ResponseWriter, r *http.Request) bool {
		query, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(query)); bytes.HasPrefix(query, []byte("WITH")) {
			if w.days.Add(1); w.onDay != nil {
				w.onDay(string(query))
			}
		}
		return false
	}, func(body []byte) {
		var page struct{ Data []json.RawMessage }
		_ = json.Unmarshal(body, &page) // An answer that is no page has no rows.
		w.rows.Add(int64(len(page.Data)))
	})
	putFile(t, filepath.Join(w.lake, "scopedrift.yaml"), "sources:\n"+w.source(w.table, "neutral"))
	return w
}

func (w *twins) source(table, format string) string {
	return fmt.Sprintf("  - trino: {url: %q, table: hive.audit.%s, format: %s, column: line, day: dt}\n", w.url, table, format)
}

func (w *twins) path(day string) string { return "trino://hive.audit." + w.table + "/" + day }

func (w *twins) both(name, text string) {
	putFile(w.t, filepath.Join(w.files, name), text)
	putFile(w.t, filepath.Join(w.lake, name), text)
}

func (w *twins) add(day time.Time, text string) {
	putFile(w.t, filepath.Join(w.files, "logs", fmt.Sprint(w.added.Add(1), ".json")), text)
	w.server.put(w.t, w.table, model.Date(day), text)
}

// hourly is a call in the middle of each hour of a day, each to another order.
func hourly(day time.Time, path, extra string) string {
	var text strings.Builder
	for hour := range 24 {
		text.WriteString(shopCall(day.Add(time.Duration(hour)*time.Hour+30*time.Minute+time.Duration(len(path))*time.Microsecond), fmt.Sprint(path, 100+hour), extra))
	}
	return text.String()
}

var logPath = regexp.MustCompile(`^(logs/|trino://|export.json)`)

// findingsOf is a report's findings and coverage without the places where events were read.
func findingsOf(t *testing.T, report *model.Report) string {
	findings := make([]model.Finding, len(report.Findings))
	for i, f := range report.Findings {
		findings[i] = *f
		findings[i].Evidence = slices.Clone(f.Evidence)
		for j := range f.Evidence {
			if e := &findings[i].Evidence[j]; logPath.MatchString(e.File) {
				e.File, e.Record = "a log", 0
			}
		}
	}
	coverage := slices.DeleteFunc(slices.Clone(report.Coverage), func(g model.Gap) bool { return g.Rule == "inputs" })
	text, err := json.MarshalIndent([]any{findings, coverage}, "", " ")
	must(t, err)
	return string(text)
}

func totals(report *model.Report) (sum [4]int64) {
	for _, in := range report.Inputs {
		if in.Class == model.ClassLog {
			sum = [4]int64{sum[0] + in.Loaded, sum[1] + in.Duplicate, sum[2] + in.Ignored, sum[3] + in.Rejected}
		}
	}
	return sum
}

// same runs both workspaces, checks that they agree, and returns the lake's result.
func (w *twins) same(now time.Time) *pipeline.Result {
	w.t.Helper()
	w.rows.Store(0)
	w.days.Store(0)
	want, got := night(w.t, w.files, now), night(w.t, w.lake, now)
	if diff := cmp.Diff(findingsOf(w.t, want.Report), findingsOf(w.t, got.Report)); diff != "" {
		w.t.Errorf("the findings differ (-files +lake):\n%s", diff)
	}
	if totals(want.Report) != totals(got.Report) || want.Degraded != got.Degraded {
		w.t.Errorf("loaded, duplicate, ignored, rejected: files %v, lake %v; degraded %v, %v\n%+v",
			totals(want.Report), totals(got.Report), want.Degraded, got.Degraded, got.Report.Inputs[:min(len(got.Report.Inputs), 8)])
	}
	return got
}

func (w *twins) wantCount(result *pipeline.Result, category model.Category, count int64) {
	w.t.Helper()
	if !slices.ContainsFunc(result.Report.Findings, func(f *model.Finding) bool { return f.Category == category && f.Count == count }) {
		w.t.Errorf("no finding of %s counts %d calls: %s", category, count, findingsOf(w.t, result.Report))
	}
}

func (w *twins) wantTraffic(days, rows int64) {
	w.t.Helper()
	if w.days.Load() != days || w.rows.Load() != rows {
		w.t.Errorf("%d days were read and %d rows sent, want %d and %d", w.days.Load(), w.rows.Load(), days, rows)
	}
}

func revocation(at time.Time) string {
	return fmt.Sprintf(`{"time":%q,"provider":"shop","id":"r1","kind":"revoked","credential":"key-1"}`+"\n", at.Format(time.RFC3339))
}

var longAgo, yesterday = end.Add(-20 * day), end.Add(-day)

var lakeCases = map[string]func(w *twins){
	"a night reads only changed days": func(w *twins) {
		w.both("register.yaml", shopRegister)
		w.add(longAgo, hourly(longAgo, "/refunds/", ""))
		w.add(yesterday, hourly(yesterday, "/refunds/", "")+hourly(yesterday, "/refunds/", ""))
		w.wantCount(w.same(end), model.ScopeCreep, 48)
		w.wantTraffic(2, 2+2+2)
		// From here on, so much as scanning the settled day would fail.
		w.server.damage(w.t, w.table, model.Date(longAgo))
		w.same(end)
		w.wantTraffic(0, 1)
		w.add(yesterday, shopCall(yesterday.Add(time.Hour), "/refunds/7", ""))
		w.wantCount(w.same(end), model.ScopeCreep, 49)
		w.wantTraffic(1, 1+2)
	},
	"a revocation that arrives on a later night": func(w *twins) {
		w.add(longAgo, hourly(longAgo, "/orders/", ""))
		w.add(yesterday, shopCall(yesterday, "/healthz", `,"credential":"key-2"`))
		w.same(end)
		w.both("late.json", revocation(longAgo.Add(20*time.Hour)))
		w.wantCount(w.same(end.Add(day)), model.FailedRevocations, 4)
		w.same(end.Add(2 * day))
		w.wantTraffic(0, 1)
	},
	"a revocation after the last call": func(w *twins) {
		w.add(longAgo, hourly(longAgo, "/orders/", "")+revocation(longAgo.Add(23*time.Hour+45*time.Minute)))
		if findings := w.same(end).Report.Findings; slices.ContainsFunc(findings, func(f *model.Finding) bool { return f.Category == model.FailedRevocations }) {
			w.t.Errorf("a late call was invented: %+v", findings)
		}
		w.wantTraffic(1, 1+3)
	},
	"the window's start and as-of": func(w *twins) {
		w.both("register.yaml", shopRegister)
		w.add(longAgo, hourly(longAgo, "/refunds/", ""))
		w.wantCount(w.same(longAgo.Add(5*time.Hour)), model.ScopeCreep, 5)
		w.wantCount(w.same(longAgo.Add(9*time.Hour)), model.ScopeCreep, 9)
		w.wantCount(w.same(longAgo.Add(90*day+13*time.Hour)), model.ScopeCreep, 11)
		w.wantTraffic(1, 1+4)
	},
	"a register that asks for a path, then for a field": func(w *twins) {
		w.both("register.yaml", shopRegister)
		w.add(longAgo, hourly(longAgo, "/orders/", `,"params":{"currency":"eur"}`)+shopCall(longAgo.Add(9*time.Hour), "/orders/5", `,"params":{"currency":"usd"}`))
		w.same(end)
		w.wantTraffic(1, 1+2)
		w.both("register.yaml", shopRegister+"forbidden_calls: [POST /orders/110]\n")
		w.wantCount(w.same(end), model.ScopeCreep, 1)
		w.both("register.yaml", shopRegister+"    constraint: currency is usd\n")
		w.wantCount(w.same(end), model.ScopeCreep, 24)
	},
	"events that a file or another day holds too": func(w *twins) {
		w.both("register.yaml", shopRegister)
		calls := hourly(longAgo, "/refunds/", "")
		w.add(longAgo, calls)
		w.same(end)
		w.both("export.json", strings.Join(strings.SplitAfter(calls, "\n")[3:9], ""))
		w.add(longAgo.Add(day), strings.Join(strings.SplitAfter(calls, "\n")[20:], ""))
		w.wantCount(w.same(end), model.ScopeCreep, 24)
	},
	"a day that the lake has dropped": func(w *twins) {
		w.add(longAgo, hourly(longAgo, "/orders/", ""))
		w.add(yesterday, shopCall(yesterday, "/healthz", `,"credential":"key-2"`))
		w.same(end)
		w.server.drop(w.t, w.table, model.Date(longAgo))
		w.same(end)
		w.both("late.json", revocation(longAgo.Add(20*time.Hour)))
		result := night(w.t, w.lake, end)
		wantUnreadable(w.t, result, w.path(model.Date(longAgo)), "one by one")
		w.wantCount(result, model.FailedRevocations, 1)
	},
	"a failure midway": func(w *twins) {
		w.both("register.yaml", shopRegister)
		w.add(longAgo, hourly(longAgo, "/refunds/", ""))
		w.add(longAgo.Add(day), hourly(longAgo.Add(day), "/refunds/", ""))
		w.same(end)
		want := findingsOf(w.t, w.same(end).Report)
		w.add(longAgo, hourly(longAgo, "/invoices/", ""))
		w.add(longAgo.Add(day), hourly(longAgo.Add(day), "/invoices/", ""))
		var cause string
		var repair func()
		w.onDay = func(query string) {
			if date := model.Date(longAgo.Add(day)); strings.Contains(query, date) {
				cause, repair = w.server.damage(w.t, w.table, date)
			}
		}
		result := night(w.t, w.lake, end)
		wantUnreadable(w.t, result, w.path(""), cause)
		if diff := cmp.Diff(want, findingsOf(w.t, result.Report)); diff != "" {
			w.t.Errorf("the store changed:\n%s", diff)
		}
		w.onDay = nil
		repair()
		w.same(end)
	},
	"a table that is not there": func(w *twins) {
		wantUnreadable(w.t, night(w.t, w.lake, end), w.path(""), "does not exist")
	},
}

func testLakes(t *testing.T, server lakeServer) {
	for name, run := range lakeCases {
		t.Run(name, func(t *testing.T) { run(newTwins(t, server)) })
	}
}

func TestLake(t *testing.T) {
	t.Parallel()
	fake := &fakeLake{tables: map[string]map[string]string{}}
	fake.Server = httptest.NewServer(fake)
	defer fake.Close()
	testLakes(t, fake)
}
