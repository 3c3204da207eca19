package route

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

func TestClean(t *testing.T) {
	for path, want := range map[string]string{
		"": "/", "/": "/", "a/b": "/a/b", "/a/b/": "/a/b", "//a///b": "/a/b", "/a/./b/../c": "/a/c", "/../a": "/a",
		"/a/%2e%2E/b": "/b", "/%61%42": "/aB", "/a%2fb": "/a%2Fb", "/a%252e": "/a%252e", "/a%zz": "/a%25zz", "/a%4": "/a%254",
		"/a?x=/../b": "/a", "/a#b": "/a", "https://user:pw@host:8443/a/b?c": "/a/b", "/go/https://host/a": "/go/https:/host/a",
		"/{id}/*": "/%7Bid%7D/%2A", "/a%00\x1f": "/a%00%1F", "/caf%C3%A9": "/café", "/.github/x": "/.github/x", "/%ff": "/\uFFFD",
	} {
		if got := Clean(path); got != want {
			t.Errorf("Clean(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, route   string
		covers, overlaps bool
	}{
		{"/a/{n}/b", "/a/7/b", true, true},
		{"/a/*", "/a/7/b", false, false},
		{"/a/*", "/a", false, false},
		{"/a/**", "/a", true, true},
		{"/a/**", "/a/b/{rest...}", true, true},
		{"/a/**", "/ab", false, false},
		{"/a/**/z", "/a/b/c/z", true, true},
		{"/a/**/z", "/a/b/z/c", false, false},
		{"/a/7", "/a/{id}", false, true},
		{"/a/*", "/a/{rest...}", false, true},
		{"/a/secret/**", "/a/{rest...}", false, true},
		{"/a/agent-*", "/a/agent-7", true, true},
		{"/a/agent-*", "/a/other", false, false},
		{"/tasks/{id}:cancel", "/tasks/{id}:cancel", true, true},
		{"/tasks/{id}:cancel", "/tasks/{id}:subscribe", false, false},
		{"/**", "/", true, true},
	} {
		p, q := Parse(CleanPattern(c.pattern)), Parse(c.route)
		if p.Covers(q) != c.covers || p.Overlaps(q) != c.overlaps {
			t.Errorf("%s on %s: covers %t, overlaps %t", c.pattern, c.route, p.Covers(q), p.Overlaps(q))
		}
	}
}

func TestFold(t *testing.T) {
	for path, want := range map[string]string{
		"/v1/orders/1042": "/v1/orders/{id}", "/s3/oauth2": "/s3/oauth2", "/i/inv_7/lines/3": "/i/{id}/lines/{id}",
		"/tasks/0b9c1a52-6e0f-4c1d-9a57-2f3c8d1e4b60:cancel": "/tasks/{id}:cancel", "/": "/",
	} {
		if got, args := Fold(path); got != want || Fill(got, args) != path {
			t.Errorf("Fold(%q) = %q, %q", path, got, args)
		}
	}
}

// A route's verdict may spare the reading of its paths only if it holds for each of them.
func TestRouteVerdictHoldsForItsPaths(t *testing.T) {
	segments := func(choices ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 0, 5), func(s []string) string { return "/" + strings.Join(s, "/") })
	}
	rapid.Check(t, func(t *rapid.T) {
		pattern := Parse(CleanPattern(segments("a", "b", "1", "2", "*", "**", "1*").Draw(t, "pattern")))
		path := segments("a", "b", "1", "2", "12").Draw(t, "path")
		folded, _ := Fold(path)
		matches := pattern.Covers(Parse(path))
		if matches != pattern.Overlaps(Parse(path)) || pattern.Covers(Parse(folded)) && !matches || matches && !pattern.Overlaps(Parse(folded)) {
			t.Fatalf("%v disagrees on %s and %s", pattern, path, folded)
		}
	})
}

func FuzzClean(f *testing.F) {
	for _, seed := range []string{"/a/%2e%2e/b?x", "/{a}/**/1:b", "http://h/%2F%", "/%ff/%C3%A9/.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		clean := Clean(path)
		folded, args := Fold(clean)
		if Clean(clean) != clean || Fill(folded, args) != clean || !Parse(folded).Covers(Parse(clean)) || !Parse("/**").Covers(Parse(clean)) {
			t.Fatalf("%q cleans to %q and folds to %q, %q", path, clean, folded, args)
		}
		if pattern := Parse(CleanPattern(path)); !pattern.Overlaps(pattern) {
			t.Fatalf("the pattern %q does not overlap itself", path)
		}
	})
}
