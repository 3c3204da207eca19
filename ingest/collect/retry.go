package collect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/cenkalti/backoff/v5"
	gh "github.com/google/go-github/v93/github"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

const (
	maxTries = 8
	// requestSeconds bounds one try of a request, its body included.
	requestSeconds = 120
	// maxWaitSeconds outlasts GitHub's hourly limits. A longer wait is left to the next collect.
	maxWaitSeconds = 65 * 60
)

// caller makes the requests of one sign-in, one at a time.
type caller struct {
	Env
	token string // kept out of messages, whatever its shape
	// unreachable is set while the server does not answer, so that each further source costs one try and not all.
	unreachable bool
}

// request is one try. It reads the whole reply, so that a connection cut in the body is tried again too, and returns
// the response even with an error, if there was one.
type request func(context.Context) (*http.Response, error)

// call tries a request until it succeeds, waiting out rate limits and backing off from faults that may pass.
func (c *caller) call(ctx context.Context, timeoutSeconds int, try request) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = c.second, 30*c.second

	var last *requestError
	tries := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		tries++
		bounded, cancel := context.WithTimeout(ctx, time.Duration(timeoutSeconds)*time.Second)
		defer cancel()
		resp, err := try(bounded) //nolint:bodyclose // A request closes its own body.
		if err == nil {
			return struct{}{}, nil
		}
		if signIn, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && signIn.Response != nil {
			resp = signIn.Response
			resp.Body.Close()
		}
		last = c.describe(resp, err)
		return struct{}{}, c.verdict(resp, last, tries)
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(_ error, wait time.Duration) {
			c.Logger.Info("waiting to try again", "wait", wait.Round(time.Millisecond), "cause", last)
		}))

	c.unreachable = err != nil && last != nil && last.status == 0 && (c.unreachable || tries == maxTries)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case tries > 1:
		return fmt.Errorf("after %d tries: %w", tries, last)
	}
	return last
}

// verdict tells the backoff library what to do about a failed try.
func (c *caller) verdict(resp *http.Response, failure *requestError, tries int) error {
	_, final := errors.AsType[*backoff.PermanentError](failure)
	_, oversized := errors.AsType[*http.MaxBytesError](failure)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
	_, unwritable := errors.AsType[*fs.PathError](failure)
	if final || oversized || untrusted || unwritable || errors.Is(failure, errNotSent) || resp == nil && c.unreachable {
		return backoff.Permanent(failure)
	}
	if seconds, limited := rateLimit(resp, failure, tries, c.Now()); limited {
		failure.limited = true
		if seconds > maxWaitSeconds {
			failure.text += fmt.Sprintf("; the rate limit lasts %d more minutes, so collect again later", seconds/60)
			return backoff.Permanent(failure)
		}
		return &backoff.RetryAfterError{Duration: time.Duration(seconds) * c.second}
	}
	if failure.status/100 == 3 || failure.status/100 == 4 && failure.status != http.StatusRequestTimeout {
		return backoff.Permanent(failure)
	}
	return failure
}

// rateLimit returns the seconds to wait, if the response is a rate limit and not a refusal: GitHub uses 403 for both.
func rateLimit(resp *http.Response, err error, tries int, now time.Time) (seconds int64, limited bool) {
	if resp == nil || resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	if seconds, stated := statedWait(resp.Header, now); stated {
		return max(seconds, 1), true
	}
	_, secondary := errors.AsType[*gh.AbuseRateLimitError](err)
	if secondary || resp.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(err.Error()), "rate limit") {
		// With no time given, GitHub asks for a minute at least, and longer each time.
		return 60 << min(tries-1, 3), true
	}
	return 0, false
}

func statedWait(h http.Header, now time.Time) (seconds int64, stated bool) {
	// Times in a reply are on the server's clock, which may differ from ours.
	if served, err := http.ParseTime(h.Get("Date")); err == nil {
		now = served
	}
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 64); err == nil {
		return seconds, true
	}
	if until, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return until.Unix() - now.Unix(), true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} { // GitHub's, then GitLab's
		if reset, err := strconv.ParseInt(h.Get(prefix+"Reset"), 10, 64); err == nil && h.Get(prefix+"Remaining") == "0" {
			return reset - now.Unix() + 1, true
		}
	}
	return 0, false
}

// requestError is a failed request, in words that are safe to print.
type requestError struct {
	status  int // 0 without a response
	limited bool
	text    string
	cause   error
}

func (e *requestError) Error() string { return e.text }
func (e *requestError) Unwrap() error { return e.cause }

// describe words a failure. Its text is partly the server's, so it may be long, echo a secret or steer a terminal.
func (c *caller) describe(resp *http.Response, err error) *requestError {
	failure := &requestError{cause: err, text: err.Error()}
	if resp != nil {
		failure.status = resp.StatusCode
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		// The address may be a signed download link, which is a credential itself.
		failure.text = transport.Err.Error()
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		failure.text = fmt.Sprintf("the reply is larger than the limit of %d MiB", tooLarge.Limit>>20)
	}
	if c.token != "" {
		failure.text = strings.ReplaceAll(failure.text, c.token, "redacted")
	}
	failure.text = strings.TrimSpace(fmt.Sprintf("%.500s", strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, secrets.Redact(failure.text))))
	return failure
}

// refusedWith reports whether err is a response with one of the statuses, and no rate limit.
func refusedWith(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*requestError](err)
	return ok && !failure.limited && slices.Contains(statuses, failure.status)
}
