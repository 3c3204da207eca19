// Package scheduler runs a workspace unattended: at start, on a schedule, and when a register changes.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/notify"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

const (
	// A run waits until the files have been left alone for settleTime, and no longer than maxSettleTime.
	settleTime    = 200 * time.Millisecond
	maxSettleTime = 3 * time.Second
	// pollInterval is how often to look for changes that bring no event, as on NFS. It also bounds how late a run
	// is after the machine has slept or its clock was set, neither of which a timer notices.
	pollInterval = time.Minute
	// A failed run is tried again after ever longer pauses.
	firstRetry, longestRetry = time.Minute, time.Hour
	// onceDeliveries is how often Once tries to deliver.
	onceDeliveries = 3
)

// Options say what to serve.
type Options struct {
	Dir, Version string
	// Listen, if set, is used in place of the configuration's address.
	Listen config.Address
	Logger *slog.Logger
	Getenv func(string) string
}

// service is the state of Serve or Once. One goroutine owns it, but for the notifier and the monitor.
type service struct {
	Options
	lock     *flock.Flock
	notifier *notify.Notifier
	monitor  *monitor
	// settings is the last good configuration.
	settings *config.Config
}

func start(options Options) (s *service, err error) {
	s = &service{Options: options}
	if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: give the workspace, or make one with scopedrift init", s.Dir)
	}
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, err
	}
	if s.settings, err = config.Load(s.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.stateFile(""), 0o700); err != nil {
		return nil, err
	}
	s.lock = flock.New(s.stateFile("serve.lock"), flock.SetPermissions(0o600))
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another serve is running in %s, and two would each send every notification: stop it, or use scopedrift run", s.Dir)
	}
	if s.notifier, err = notify.Open(s.Dir, s.stateFile("notifications.json"), s.Logger); err == nil {
		err = s.notifier.Configure(s.settings.Notify, s.Getenv)
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	s.monitor = newMonitor(s.notifier)
	s.report(notify.Configuration, nil)
	return s, nil
}

func (s *service) stateFile(name string) string { return filepath.Join(s.Dir, pipeline.StateDir, name) }

// Once collects, runs and notifies, for a scheduler outside. The result is nil if the run failed; the error joins
// the failures of all three.
func Once(ctx context.Context, options Options) (*pipeline.Result, error) {
	s, err := start(options)
	if err != nil {
		return nil, err
	}
	defer s.lock.Close()
	collectErr := s.collect(ctx, s.settings.Collect)
	result, runErr := s.run(ctx, "once")
	_, deliveryErr := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, s.notifier.Flush(ctx) }, backoff.WithMaxTries(onceDeliveries))
	return result, errors.Join(collectErr, runErr, deliveryErr, ctx.Err())
}

// Serve runs the workspace until ctx ends. It returns an error only if it cannot start.
func Serve(ctx context.Context, options Options) error {
	s, err := start(options)
	if err != nil {
		return err
	}
	defer s.lock.Close()
	if s.Listen == "" {
		s.Listen = s.settings.Listen
	}
	if s.Listen != "" {
		server, err := s.monitor.listen(s.Listen, s.Logger)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	s.Logger.Info("serving", "workspace", s.Dir, "version", s.Version)
	l := &loop{service: s, watcher: newWatcher(s.Dir, s.Logger), retries: backoff.NewExponentialBackOff()}
	l.retries.InitialInterval, l.retries.Multiplier, l.retries.MaxInterval = firstRetry, 2, longestRetry
	l.background.Go(func() { s.notifier.Deliver(ctx) })
	l.serve(ctx)
	l.watcher.close()
	l.background.Wait()
	s.Logger.Info("stopped")
	return nil
}

// loop starts every run, so runs never overlap. What happens during one waits, and is taken together.
type loop struct {
	*service
	watcher    *watcher
	background sync.WaitGroup
	// seen holds the documents as the last run found them.
	seen documents
	// loaded is how the last reading of the configuration went, which is reported only when it changes.
	loaded string
	// next is when schedule comes due.
	schedule config.Schedule
	next     time.Time
	retries  *backoff.ExponentialBackOff
	// retry is nil unless the last run failed, and collected unless a collection is under way.
	retry     <-chan time.Time
	collected chan string
}

func (l *loop) serve(ctx context.Context) {
	l.seen = l.look()
	l.begin(ctx, "start")
	var settled <-chan time.Time
	var patience time.Time
	stir := func() {
		if settled == nil {
			patience = time.Now().Add(maxSettleTime)
		}
		settled = time.After(min(settleTime, time.Until(patience)))
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case event := <-l.watcher.events:
			if l.watcher.matters(event) {
				stir()
			}
		case err := <-l.watcher.faults:
			l.Logger.Info("events were lost, so every file is looked at again", "cause", err)
			stir()
		case <-poll.C:
			stir()
		case <-settled:
			settled = nil
			if now := l.look(); l.changed(now) {
				l.runOn(ctx, "change", now)
			}
		case <-time.After(time.Until(l.next)):
			l.begin(ctx, "schedule")
			l.plan()
		case trigger := <-l.collected:
			l.collected = nil
			l.runOn(ctx, trigger, l.look())
		case <-l.retry:
			l.runOn(ctx, "retry", l.look())
		}
	}
}

// begin starts a collection, whose end starts a run. It can wait hours on a rate limit, and must not hold up the
// runs that changes start.
func (l *loop) begin(ctx context.Context, trigger string) {
	if l.collected != nil {
		return
	}
	done, settings := make(chan string, 1), l.settings.Collect
	l.collected = done
	l.background.Go(func() {
		_ = l.collect(ctx, settings) // It has been reported, and what is on disk is still worth a run.
		done <- trigger
	})
}

func (l *loop) changed(now documents) bool {
	changed := now.changedSince(l.seen)
	if len(changed) > 0 {
		l.Logger.Info("changed", "files", model.List(changed))
	}
	return len(changed) > 0
}

func (l *loop) runOn(ctx context.Context, trigger string, now documents) {
	l.seen, l.retry = now, nil
	if _, err := l.run(ctx, trigger); err != nil {
		l.retry = time.After(l.retries.NextBackOff())
	} else {
		l.retries.Reset()
	}
	l.seen.forgetWritten()
}

// look returns the documents, and takes up the configuration. That is read second, so that an edit in between
// counts as a change.
func (l *loop) look() documents {
	before := l.settings
	now := l.watcher.scan(before.Sources)
	if l.reload(); l.settings.SHA256 != before.SHA256 {
		return l.look() // It may name other sources.
	}
	if l.schedule != l.settings.Schedule {
		l.plan()
	}
	return now
}

func (l *loop) plan() {
	l.schedule = l.settings.Schedule
	// The parser looks five years ahead, and no further.
	if l.next = l.schedule.Next(time.Now()); l.next.IsZero() {
		l.next = time.Now().AddDate(1, 0, 0)
	}
	l.monitor.planned(l.next)
	l.Logger.Info("scheduled", "schedule", string(l.schedule), "next", l.next.UTC())
}

func (l *loop) reload() {
	settings, err := config.Load(l.Dir)
	switch {
	case err != nil:
	case settings.File == "" && l.settings.File != "":
		// The defaults would end the notifications, and could prune what a longer retain has kept.
		err = fmt.Errorf("%s is gone: put it back, or restart serve to use the defaults", l.settings.File)
	case settings.SHA256 != l.settings.SHA256:
		if err = l.notifier.Configure(settings.Notify, l.Getenv); err != nil {
			break
		}
		if settings.Listen != l.settings.Listen {
			l.Logger.Warn("a change of listen takes effect when serve restarts")
		}
		l.settings = settings
		l.Logger.Info("configuration reloaded")
	}
	if err != nil {
		err = fmt.Errorf("the configuration is broken, and the last good one stays in use: %w", err)
	}
	if state := fmt.Sprint(err); state != l.loaded {
		l.loaded = state
		l.report(notify.Configuration, err)
	}
}
