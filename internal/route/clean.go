// Package route compares request paths as a server would resolve them.
package route

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Separator joins the values of a route's placeholders. No cleaned path holds it.
const Separator = "\x1f"

// Clean returns the one spelling of a logged path or URL: no host, query, empty or dot segments or trailing
// slash, and no percent-encoding but of characters that would change its meaning. An encoded slash stays.
func Clean(path string) string { return clean(path, false) }

var (
	placeholder = regexp.MustCompile(`\{[^{}/]*\}`)
	byID        = regexp.MustCompile(`^<\w+#\d+>$`)
	remainder   = regexp.MustCompile(`\{[^{}/]*\.\.\.\}`)
)

// CleanPattern is Clean for a register's pattern. Every {name} becomes *.
func CleanPattern(pattern string) string {
	if strings.Contains(pattern, "{") {
		pattern = placeholder.ReplaceAllString(remainder.ReplaceAllString(pattern, "**"), "*")
	}
	return clean(pattern, true)
}

// reserved marks the bytes that stay encoded: wildcards, placeholders, delimiters, spaces and controls.
var reserved = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || c == 0x7f || strings.IndexByte(`%?#{}*<>\`, byte(c)) >= 0
	}
	return table
}()

// A byte's class says whether a path that holds it needs cleaning: always, or only after a slash.
const (
	always     = 1
	afterSlash = 2
	slash      = 4
)

var classes = func() (table [256]byte) {
	for c := range table {
		if reserved[c] || c >= utf8.RuneSelf {
			table[c] = always
		}
	}
	table['.'], table['/'] = afterSlash, afterSlash|slash
	return table
}()

// isClean runs on every logged path, and has no branch in its loop.
func isClean(path string) bool {
	var dirty, previous byte
	for i := range len(path) {
		class := classes[path[i]]
		dirty, previous = dirty|class&(always|previous&slash>>1), class
	}
	return dirty == 0 && path != "" && path[0] == '/' && previous&slash == 0
}

func clean(path string, wildcards bool) string {
	if isClean(path) {
		return path
	}
	ends := "?#"
	if wildcards {
		ends = "?" // A pattern has no fragment, and may spell an id as <repo#7>.
	}
	if end := strings.IndexAny(path, ends); end >= 0 {
		path = path[:end]
	}
	if scheme, rest, ok := strings.Cut(path, "://"); ok && !strings.Contains(scheme, "/") {
		_, path, _ = strings.Cut(rest, "/")
	}
	out := make([]byte, 0, 256)
	for raw := range strings.SplitSeq(path, "/") {
		start := len(out)
		switch out = recode(append(out, '/'), raw, wildcards); string(out[start:]) {
		case "/", "/.":
			out = out[:start]
		case "/..":
			out = out[:max(bytes.LastIndexByte(out[:start], '/'), 0)]
		}
	}
	return cmp.Or(strings.ToValidUTF8(string(out), "\uFFFD"), "/")
}

// recode appends a segment in its one spelling.
func recode(out []byte, segment string, wildcards bool) []byte {
	const digits = "0123456789ABCDEF"
	if wildcards && byID.MatchString(segment) {
		return append(out, segment...)
	}
	for i := 0; i < len(segment); i++ {
		c := [1]byte{segment[i]}
		if classes[c[0]] == 0 || c[0] == '*' && wildcards {
			out = append(out, c[0])
			continue
		}
		if c[0] == '%' && i+2 < len(segment) {
			if _, err := hex.Decode(c[:], []byte(segment[i+1:i+3])); err == nil {
				i += 2
			}
		}
		if reserved[c[0]] || c[0] == '/' {
			out = append(out, '%', digits[c[0]>>4], digits[c[0]&15])
		} else {
			out = append(out, c[0])
		}
	}
	return out
}

// OpenSlashes reads a cleaned path or pattern as a server does that decodes %2F before it routes.
func OpenSlashes(path string) string {
	if !strings.Contains(path, "%2F") {
		return path
	}
	return clean(strings.ReplaceAll(path, "%2F", "/"), true)
}
