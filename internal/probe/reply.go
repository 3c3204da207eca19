package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/scopedrift/scopedrift/internal/model"
)

// reply is the target's answer to one request, or the reason why there is none.
type reply struct {
	status int
	body   []byte
	// limited: it is a rate limit, which GitHub also answers with 403.
	limited bool
	err     error
}

// url puts an escaped path and query under the target.
func (g *gate) url(path string) (*url.URL, error) {
	u, err := url.Parse(g.target.String() + path)
	if err != nil {
		return nil, withheld("its path is not a valid URL")
	}
	return u, nil
}

func (g *gate) send(ctx context.Context, token, method, path string, body []byte) reply {
	u, err := g.url(path)
	if err != nil {
		return reply{err: err}
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return reply{err: withheld("it is not a valid request")}
	}
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	if len(body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := g.client(token).Do(req)
	if err != nil {
		return reply{err: errors.Unwrap(err)} // The outer error quotes the URL.
	}
	defer resp.Body.Close()
	r := reply{status: resp.StatusCode}
	// The status stands even if the body is cut short; the fields are then not found.
	r.body, _ = io.ReadAll(resp.Body)
	r.limited = r.status == http.StatusTooManyRequests || r.status == http.StatusForbidden &&
		(resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-RateLimit-Remaining") == "0" || bytes.Contains(bytes.ToLower(r.body), []byte("rate limit")))
	return r
}

func (r reply) ok() bool        { return r.status/100 == 2 }
func (r reply) forbidden() bool { return r.status == http.StatusForbidden && !r.limited }

// turnedAway reports whether the reply is one that a caller with no token gets for what is not public.
func (r reply) turnedAway() bool {
	return r.forbidden() || r.status == http.StatusUnauthorized || r.status == http.StatusNotFound || r.status/100 == 3
}

// undecided explains a reply that is neither a success nor a refusal.
func (r reply) undecided() result {
	if reason, ok := errors.AsType[withheld](r.err); ok {
		return result{verdict: model.ProbeNotTested, reason: string(reason)}
	}
	reason := "the server failed"
	switch {
	case r.err != nil:
		reason = "no reply: " + r.err.Error()
	case r.limited:
		reason = "the server is limiting the rate: try again later"
	case r.status == http.StatusUnauthorized:
		reason = "the token was not accepted at all, which says nothing of its permissions"
	case r.status == http.StatusNotFound:
		reason = "not found, and nothing shows that it exists: create it, or set " + WitnessVariable + " to a token that can read it"
	case r.status == http.StatusMethodNotAllowed:
		reason = "the server does not take this method here"
	case r.status/100 == 3:
		reason = "the server redirected it, and no redirect is followed"
	case r.status/100 == 4:
		reason = "the request was rejected as invalid, so authorization did not stop it"
	}
	return r.judged(model.ProbeInconclusive, reason)
}

func (r reply) judged(verdict model.ProbeVerdict, reason string) result {
	return result{status: r.status, verdict: verdict, reason: reason}
}

// field returns a scalar of a JSON reply by its dotted name. A number names an array's element.
func (r reply) field(name string) (value, bool) {
	root, _ := fastjson.ParseBytes(r.body) // What is not JSON has no fields.
	found := root.Get(strings.Split(name, ".")...)
	if found == nil || found.Type() == fastjson.TypeObject || found.Type() == fastjson.TypeArray {
		return value{}, false
	}
	if found.Type() == fastjson.TypeString {
		return value{text: string(found.GetStringBytes()), saved: true}, true
	}
	return value{text: found.String(), saved: true, literal: true}, true
}

func (r reply) hasStatus(want model.Expectation) bool {
	return r.err == nil && (r.status == want.Status || want.Status == 0 && r.ok())
}

// differs says how a reply departs from an expectation, without quoting it. It is empty if it does not.
func (r reply) differs(want model.Expectation, v values) string {
	if !r.hasStatus(want) {
		return fmt.Sprintf("has status %d", r.status)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Fields)) {
		text, _ := v.text(want.Fields[name]) // An unfilled placeholder differs like any other text.
		if got, ok := r.field(name); !ok {
			return "has no field " + name
		} else if got.text != text {
			return "has another value in " + name
		}
	}
	return ""
}
