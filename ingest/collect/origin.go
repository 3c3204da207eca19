package collect

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const maxReplyBytes = 64 << 20

var errNotSent = errors.New("refused to send a request")

// fence is the last step before the network. Sign-in sits above it, so whatever led to a request (a Link header, a
// redirect, a library), a credential leaves only for an address that the fence admits.
type fence struct {
	next     http.RoundTripper
	admits   func(*url.URL) bool
	rule     string
	maxBytes int64
}

// fenced returns a transport that reaches the origin of api and nothing else.
func (r *run) fenced(api *url.URL) http.RoundTripper {
	return fence{
		next:     r.network,
		admits:   func(u *url.URL) bool { return origin(u) == origin(api) },
		rule:     "the credential is for " + origin(api) + " alone; if the server has moved, change url",
		maxBytes: maxReplyBytes,
	}
}

func (f fence) RoundTrip(req *http.Request) (*http.Response, error) {
	if !f.admits(req.URL) {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("%w to %s: %s", errNotSent, origin(req.URL), f.rule)
	}
	resp, err := f.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, f.maxBytes)
	return resp, nil
}

func origin(u *url.URL) string {
	return u.Scheme + "://" + hostOf(u)
}

// hostOf is the host in lower case, with its port unless that is the scheme's own.
func hostOf(u *url.URL) string {
	usualPort := ":443"
	if u.Scheme == "http" {
		usualPort = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}
