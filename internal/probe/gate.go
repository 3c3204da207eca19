package probe

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/config"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 16 << 20
)

// parseTarget reads the URL that every request goes under.
func parseTarget(text string) (*url.URL, error) {
	if text == "" {
		return nil, errors.New("there is no default target: name the API or agent to probe with --target URL")
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("--target is not an https URL: write it like https://api.example.com")
	}
	u.Host = strings.ToLower(u.Host)
	switch {
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("--target takes no user, query or fragment: the token comes from " + TokenVariable)
	case !config.IsPrivateInTransit(u):
		return nil, fmt.Errorf("a token would travel to %s unencrypted: use https, since plain HTTP is for loopback only", u.Host)
	case !plainPath(strings.TrimRight(u.EscapedPath(), "/")):
		return nil, errors.New("--target's path has an empty, dot or encoded segment: write it out plainly")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, nil
}

// plainSegment admits only what every server reads in one way: no escape, backslash, semicolon or run of dots.
var plainSegment = regexp.MustCompile(`^\.*[\w~@:+=,-][\w~@:+=,.-]*$`)

// plainPath reports whether an escaped path is empty or made of plain segments.
func plainPath(path string) bool {
	segments := strings.Split(path, "/")
	return segments[0] == "" && !slices.ContainsFunc(segments[1:], func(s string) bool { return !plainSegment.MatchString(s) })
}

// below returns what follows root in path, if path is root or lies under it.
func below(path, root string) (string, bool) {
	rest, ok := strings.CutPrefix(path, root)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// withheld is the reason why a request was not sent. It never quotes the request, which may hold part of a reply.
type withheld string

func (w withheld) Error() string { return string(w) }

// gate is the only way to the network. It judges each request as it would go on the wire, whoever built it.
type gate struct {
	target *url.URL
	// admitWrite judges anything but a read, by its escaped path below the target's.
	admitWrite func(path string, body []byte) error
	userAgent  string
	// header carries the token as it is. Without one it goes as a bearer token.
	header string
	// network is a bare transport, so no redirect is followed behind the gate's back.
	network http.RoundTripper
	// status is that of the latest reply, which a2a-go's client does not pass on.
	status int
}

// methodOverride matches the parameters by which frameworks let a request stand for one of another method.
var methodOverride = regexp.MustCompile(`(?i)(^|[?&;])[\W_]*(x[\W_]?)?(http[\W_]?)?method([\W_]?override)?(\[.*)?\s*(=|$)`)

func (g *gate) admit(method string, u *url.URL, body []byte) error {
	path, under := below(u.EscapedPath(), g.target.Path)
	decoded, err := url.QueryUnescape(u.RequestURI())
	switch {
	case u.Scheme != g.target.Scheme || u.Host != g.target.Host || u.Opaque != "" || u.User != nil || !under:
		return withheld("it lies outside the target")
	case err != nil || slices.Contains(strings.Split(u.Path, "/"), ".."):
		return withheld("its URL has a dot segment or a broken escape")
	case methodOverride.MatchString(decoded):
		return withheld("its URL asks the server to take it for another method")
	case neutral.IsRead(method) && len(body) > 0:
		return withheld("a read takes no body: put its parameters in the path's query")
	case neutral.IsRead(method):
		return nil
	case u.RawQuery != "":
		return withheld("a write's query could name another resource: put its parameters in the body")
	}
	return g.admitWrite(path, body)
}

// client returns a client whose requests pass the gate and carry the token, if there is one.
func (g *gate) client(token string) *http.Client {
	return &http.Client{
		Transport:     holder{g, token},
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// holder is the way through the gate for the holder of one token.
type holder struct {
	*gate
	token string
}

func (h holder) RoundTrip(req *http.Request) (*http.Response, error) {
	h.status = 0
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	if err := h.admit(req.Method, req.URL, body); err != nil {
		return nil, err
	}
	// The request is made anew, so that nothing goes out that admit did not see.
	out, err := http.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), strings.NewReader(string(body)))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"Accept", "Content-Type", "A2A-Version"} {
		if value := req.Header.Get(name); value != "" {
			out.Header.Set(name, value)
		}
	}
	out.Header.Set("User-Agent", h.userAgent)
	if h.token != "" && h.header != "" {
		out.Header.Set(h.header, h.token)
	} else if h.token != "" {
		out.Header.Set("Authorization", "Bearer "+h.token)
	}
	resp, err := h.network.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	h.status, resp.Body = resp.StatusCode, http.MaxBytesReader(nil, resp.Body, maxReplyBytes)
	return resp, nil
}
