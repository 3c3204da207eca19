package scheduler

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/notify"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/reports"
)

// maxSources bounds the series of lag, whose labels come from logs.
const maxSources = 2000

// delivery is the stage that sends notifications.
const delivery notify.Stage = "notify"

// healthStages are those whose failure means that the service is not doing its job.
var healthStages = []notify.Stage{notify.Configuration, notify.Collection, notify.Run, delivery}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("scopedrift_"+name, help, labels, nil)
}

var (
	lastSuccessMetric = describe("last_success_timestamp_seconds", "When the last run that worked ended; 0 if none has since serve started.")
	nextRunMetric     = describe("next_run_timestamp_seconds", "When the schedule next comes due.")
	durationMetric    = describe("last_run_duration_seconds", "How long the last run took.")
	runsMetric        = describe("runs_total", "Runs since serve started.", "result")
	failingMetric     = describe("failing", "1 if the last try at a stage failed.", "stage")
	pendingMetric     = describe("notifications_pending", "Messages not yet delivered.")
	findingsMetric    = describe("findings", "Findings that are new, open or reopened.", "severity", "category")
	gapsMetric        = describe("coverage_gaps", "Checks that lacked data in the last run.")
	inputsMetric      = describe("inputs", "Files by what became of them in the last run.", "status")
	lagMetric         = describe("source_lag_seconds", "Age of a log's newest event, or of a listing's newest snapshot, that a run has read.", "provider", "org", "kind", "source")
)

// feed is one log or listing of one organisation.
type feed struct{ provider, org, kind, source string }

// monitor holds what /healthz and /metrics say. It is safe for concurrent use.
type monitor struct {
	notifier *notify.Notifier

	mu                  sync.Mutex
	failing             map[notify.Stage]bool
	lastSuccess, next   int64
	took                time.Duration
	succeeded, failures int
	// counts and newest are from the last run that worked. Before that there are none, since 0 would say all clear.
	counts []prometheus.Metric
	newest map[feed]time.Time
}

func newMonitor(notifier *notify.Notifier) *monitor {
	return &monitor{notifier: notifier, failing: map[notify.Stage]bool{}}
}

func (m *monitor) set(stage notify.Stage, failing bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing[stage] = failing
}

func (m *monitor) planned(next time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.next = next.Unix()
}

// ran counts a run. Its report is nil if it failed.
func (m *monitor) ran(report *model.Report, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.took = took; report == nil {
		m.failures++
		return
	}
	m.succeeded, m.lastSuccess, m.counts, m.newest = m.succeeded+1, time.Now().Unix(), counts(report), newest(report)
}

func gauge[N int | int64 | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func counts(report *model.Report) []prometheus.Metric {
	metrics := []prometheus.Metric{gauge(gapsMetric, len(report.Coverage))}
	findings, inputs := map[[2]string]int{}, map[model.InputStatus]int{}
	for _, f := range report.Findings {
		if f.Status.Active() {
			findings[[2]string{string(f.Severity), string(f.Category)}]++
		}
	}
	for _, severity := range model.Severities {
		for _, category := range model.Categories {
			labels := [2]string{string(severity), string(category)}
			metrics = append(metrics, gauge(findingsMetric, findings[labels], labels[:]...))
		}
	}
	for _, in := range report.Inputs {
		inputs[in.Status]++
	}
	for _, status := range []model.InputStatus{model.Read, model.PartlyRead, model.Skipped, model.Unreadable} {
		metrics = append(metrics, gauge(inputsMetric, inputs[status], string(status)))
	}
	return metrics
}

func newest(report *model.Report) map[feed]time.Time {
	times := map[feed]time.Time{}
	label := func(text string) string { return fmt.Sprintf("%.200s", reports.Plain(secrets.Redact(text))) }
	add := func(provider, org, kind, source string, at time.Time) {
		f := feed{label(provider), label(org), kind, label(source)}
		// Where two share their labels, the one further behind is the one to know of.
		if other, shared := times[f]; shared && at.Before(other) || !shared && len(times) < maxSources {
			times[f] = at
		}
	}
	for _, row := range report.Logs {
		add(row.Provider, row.Org, "log", string(row.Log), row.Last)
	}
	for _, row := range report.Snapshots {
		add(row.Listing.Provider, row.Listing.Org, "inventory", row.Listing.Kind, row.Taken.Time)
	}
	return times
}

// failingStages needs mu to be held.
func (m *monitor) failingStages() []string {
	_, m.failing[delivery] = m.notifier.Backlog()
	var stages []string
	for _, stage := range healthStages {
		if m.failing[stage] {
			stages = append(stages, string(stage))
		}
	}
	return stages
}

// Describe implements prometheus.Collector. It lists nothing, since which metrics there are changes with the first run.
func (m *monitor) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *monitor) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pending, _ := m.notifier.Backlog()
	out <- gauge(pendingMetric, pending)
	out <- gauge(lastSuccessMetric, m.lastSuccess)
	out <- gauge(nextRunMetric, m.next)
	out <- gauge(durationMetric, m.took.Seconds())
	out <- prometheus.MustNewConstMetric(runsMetric, prometheus.CounterValue, float64(m.succeeded), "success")
	out <- prometheus.MustNewConstMetric(runsMetric, prometheus.CounterValue, float64(m.failures), "failure")
	failing := m.failingStages()
	for _, stage := range healthStages {
		value := 0
		if slices.Contains(failing, string(stage)) {
			value = 1
		}
		out <- gauge(failingMetric, value, string(stage))
	}
	for _, metric := range m.counts {
		out <- metric
	}
	for f, at := range m.newest {
		out <- gauge(lagMetric, time.Since(at).Seconds(), f.provider, f.org, f.kind, f.source)
	}
}

// health names the stages that fail and not why, since anyone who can reach it may ask.
func (m *monitor) health(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	failing := m.failingStages()
	m.mu.Unlock()
	if len(failing) > 0 {
		http.Error(w, "failing: "+strings.Join(failing, ", "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (m *monitor) listen(address config.Address, log *slog.Logger) (*http.Server, error) {
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with listen", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", m.health)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer listening", "error", err)
		}
	}()
	log.Info("listening", "address", listener.Addr().String())
	return server, nil
}
