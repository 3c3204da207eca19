// Package a2aaudit writes an audit log of an a2a-go server that scopedrift can
// check for cross-tenant access: one JSON line for each call, saying which
// verified caller touched which task and how the call ended.
//
// The log holds no message or artifact content, and a failure to write it never
// fails a call.
package a2aaudit

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Interceptor records the calls to one agent. It is safe for concurrent use.
type Interceptor struct {
	provider string
	settings settings
	out      lineWriter
	file     *os.File // set if Open opened it
	failures atomic.Uint64

	mu      sync.Mutex
	waiting map[*call]struct{} // calls that may still have something to write
}

var _ a2asrv.CallInterceptor = (*Interceptor)(nil)

// New returns an interceptor that writes to w, one Write for each line. The
// provider is the agent's name in its scopedrift policy or on its card.
func New(provider string, w io.Writer, options ...Option) *Interceptor {
	i := &Interceptor{provider: provider, settings: defaults(), out: lineWriter{w: w}, waiting: map[*call]struct{}{}}
	for _, option := range options {
		option(&i.settings)
	}
	return i
}

// Open is like [New], but appends to the file at path. A new file is private to its owner.
func Open(provider, path string, options ...Option) (*Interceptor, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("a2aaudit: %w; check that the folder exists and is writable", err)
	}
	i := New(provider, file, options...)
	i.file = file
	return i, nil
}

// HandlerOption adds the interceptor to [a2asrv.NewHandler], at any position
// among its options.
//
// Prefer it to [a2asrv.WithCallInterceptors]. It goes ahead of the other
// interceptors, so it sees the calls that they refuse, and it learns the id of
// a new task whose caller hangs up before the first answer.
func (i *Interceptor) HandlerOption() a2asrv.RequestHandlerOption {
	return runFirst(i, a2asrv.WithExecutorContextInterceptor(executionWatcher{i}))
}

// runFirst is generic because a2asrv does not export the type of an option's second argument.
func runFirst[H any](i *Interceptor, also func(*a2asrv.InterceptedHandler, H)) func(*a2asrv.InterceptedHandler, H) {
	return func(outer *a2asrv.InterceptedHandler, inner H) {
		outer.Interceptors = slices.Insert(outer.Interceptors, 0, a2asrv.CallInterceptor(i))
		also(outer, inner)
	}
}

// callKey finds, in a context, the call that an interceptor is recording.
type callKey struct{ owner *Interceptor }

// Before implements [a2asrv.CallInterceptor]. It never refuses a call.
func (i *Interceptor) Before(ctx context.Context, callCtx *a2asrv.CallContext, req *a2asrv.Request) (context.Context, any, error) {
	i.contain(func() { ctx = context.WithValue(ctx, callKey{i}, newCall(ctx, i, callCtx, req.Payload)) })
	return ctx, nil, nil
}

// After implements [a2asrv.CallInterceptor]. It never changes a response.
func (i *Interceptor) After(ctx context.Context, _ *a2asrv.CallContext, resp *a2asrv.Response) error {
	if c := i.callIn(ctx); c != nil {
		c.update(func() { c.answered(resp) })
	}
	return nil
}

// Withheld records an artifact that the application kept from the caller. Call
// it from the After method of the interceptor that removes the artifact.
func (i *Interceptor) Withheld(ctx context.Context, artifact *a2a.Artifact) {
	if c := i.callIn(ctx); c != nil {
		c.update(func() { c.artifacts.add(artifactKey{withheld: true}, artifact, false) })
	}
}

func (i *Interceptor) callIn(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{i}).(*call)
	return c
}

// executionWatcher learns that a message has reached the agent, and under which task id.
type executionWatcher struct{ owner *Interceptor }

func (w executionWatcher) Intercept(ctx context.Context, execCtx *a2asrv.ExecutorContext) (context.Context, error) {
	if c := w.owner.callIn(ctx); c != nil && execCtx.Message != nil {
		c.update(func() { c.accepted(execCtx.TaskID) })
	}
	return ctx, nil
}

// Failures counts the lines that could not be written, and the panics in
// options or the writer that were kept from reaching a call.
func (i *Interceptor) Failures() uint64 { return i.failures.Load() }

// Close writes what open streams have delivered so far, and closes the file if
// [Open] opened it. Call it once the server has stopped.
func (i *Interceptor) Close() error {
	i.mu.Lock()
	calls := slices.Collect(maps.Keys(i.waiting))
	i.mu.Unlock()
	for _, c := range calls {
		c.update(c.flush)
	}
	if i.file == nil {
		return nil
	}
	return i.file.Close()
}

func (i *Interceptor) setWaiting(c *call, waiting bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if waiting {
		i.waiting[c] = struct{}{}
	} else {
		delete(i.waiting, c)
	}
}

// contain runs f and turns a panic into a reported failure.
func (i *Interceptor) contain(f func()) {
	defer func() {
		if cause := recover(); cause != nil {
			i.fail(fmt.Errorf("a2aaudit: panic while recording a call: %s", safe(fmt.Sprint(cause))))
		}
	}()
	f()
}

func (i *Interceptor) fail(err error) {
	// If the error handler panics too, nobody is left to tell.
	defer func() { _ = recover() }()
	i.failures.Add(1)
	i.settings.onError(err)
}
