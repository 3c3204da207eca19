// Package notify tells a webhook or a command of each serious finding and each failure, once.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2/maybe"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
)

const (
	sendTimeout = 30 * time.Second
	// stopGrace lets a message on its way arrive when the service stops, since one cut off would be sent again.
	stopGrace    = 5 * time.Second
	longestPause = 10 * time.Minute
)

// Notifier decides what is news, and delivers it. It is safe for concurrent use. Only one may use a state file.
type Notifier struct {
	workspace, file string
	log             *slog.Logger
	queued          chan struct{}
	// sending is held for the whole of a Flush, and mu never while a message is on its way.
	sending sync.Mutex

	mu      sync.Mutex
	targets []target
	records map[string]record
	saved   []byte
	failing bool
}

// Open returns the notifier of a workspace, given by its absolute path, which keeps its state in file.
func Open(workspace, file string, log *slog.Logger) (*Notifier, error) {
	n := &Notifier{workspace: workspace, file: file, log: log, queued: make(chan struct{}, 1), records: map[string]record{}, saved: []byte("{}")}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return n, nil
	}
	if err != nil {
		return nil, err
	}
	if n.saved = text; json.Unmarshal(text, &n.records) != nil || n.records == nil {
		log.Warn("the record of notifications is damaged, so open findings will be reported again", "file", file)
		n.records = map[string]record{}
	}
	return n, nil
}

// Configure sets where messages go from now on. After an error they go where they did before.
func (n *Notifier) Configure(settings config.Notify, getenv func(string) string) error {
	targets, err := targets(n.workspace, settings, getenv)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.targets = targets
	n.mu.Unlock()
	n.wake()
	return nil
}

// Findings takes all the findings of the latest run, and queues the high and critical ones that are news.
func (n *Notifier) Findings(findings []*model.Finding, workbook string) {
	n.update(func(r *record) Message { return Message{Findings: r.news(findings), Workbook: workbook} })
}

// Problems takes all that is now wrong with a stage, and queues what was not wrong with it last time.
func (n *Notifier) Problems(stage Stage, problems ...Problem) {
	n.update(func(r *record) Message { return Message{Problems: r.fresh(stage, problems)} })
}

func (n *Notifier) update(news func(*record) Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range n.targets {
		r := n.records[t.name]
		if m := news(&r); !m.empty() {
			m.Workspace = n.workspace
			r.enqueue(m)
			n.wake()
		}
		n.records[t.name] = r
	}
	n.save()
}

func (n *Notifier) wake() {
	select {
	case n.queued <- struct{}{}:
	default:
	}
}

// save only logs a failure, because a full disk is one of the things to tell people of.
func (n *Notifier) save() {
	text, err := json.Marshal(n.records)
	if bytes.Equal(text, n.saved) {
		return
	}
	if err == nil {
		err = maybe.WriteFile(n.file, text, 0o600)
	}
	if err != nil {
		n.log.Error("could not save the record of notifications, so a restart may repeat or lose one", "error", err)
		return
	}
	n.saved = text
}

// Backlog counts the messages that wait, and reports whether the last try to deliver them failed.
func (n *Notifier) Backlog() (messages int, failing bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range n.targets {
		messages += len(n.records[t.name].Queue)
	}
	return messages, n.failing
}

// Deliver sends messages as they are queued, and tries again after ever longer pauses, until ctx ends.
func (n *Notifier) Deliver(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = time.Second, 2, longestPause
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.queued:
		case <-retry:
		}
		if retry = nil; n.Flush(ctx) != nil {
			retry = time.After(pauses.NextBackOff())
		} else {
			pauses.Reset()
		}
	}
}

// Flush tries once to send all that waits. A target that fails does not stop the other.
func (n *Notifier) Flush(ctx context.Context) error {
	n.sending.Lock()
	defer n.sending.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	var failures []error
	for _, t := range n.targets {
		if err := n.flush(ctx, t); err != nil {
			n.log.Error("could not notify; the message is kept", "target", t.name, "error", err)
			failures = append(failures, fmt.Errorf("notifying the %s: %w", t.name, err))
		}
	}
	n.failing = len(failures) > 0
	return errors.Join(failures...)
}

func (n *Notifier) flush(ctx context.Context, t target) error {
	for len(n.records[t.name].Queue) > 0 && ctx.Err() == nil {
		m := n.records[t.name].Queue[0]
		if err := n.sendUnlocked(ctx, t, m); err != nil {
			return err
		}
		r := n.records[t.name]
		r.Queue = r.Queue[1:]
		n.records[t.name] = r
		n.save()
		n.log.Info("notified", "target", t.name, "findings", len(m.Findings)+m.MoreFindings, "problems", len(m.Problems)+m.MoreProblems)
	}
	return nil
}

// sendUnlocked lets go of mu while it sends, so that a slow target holds up no run.
func (n *Notifier) sendUnlocked(ctx context.Context, t target, m Message) error {
	n.mu.Unlock()
	defer n.mu.Lock()
	limit, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), sendTimeout, fmt.Errorf("no answer within %v", sendTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return t.send(limit, m)
}
