package github

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed endpoints.tsv
var endpointTable string

// unlisted are routes that GitHub serves and its OpenAPI description leaves out, mostly for want of optional
// path parameters.
const unlisted = `E	GET	/repos/{owner}/{repo}/contents	contents:read
E	GET	/repos/{owner}/{repo}/git/refs	contents:read
E	GET	/repos/{owner}/{repo}/git/refs/{ref...}	contents:read
E	GET	/repos/{owner}/{repo}/tarball	contents:read
E	GET	/repos/{owner}/{repo}/tarball/{ref...}	contents:read
E	GET	/repos/{owner}/{repo}/zipball	contents:read
E	GET	/repos/{owner}/{repo}/zipball/{ref...}	contents:read
E	POST	/graphql	
`

// endpoint is one method on one path.
type endpoint struct {
	method, path string
	segments     []segment
	permissions  []string
}

type segment struct {
	// text is a literal, or a placeholder with its braces; spanning is the placeholder with its dots, if it may span.
	text, spanning string
	role           role
}

type role uint8

const (
	literal role = iota
	// resource segments name the repository, organisation or enterprise, and stay in a route.
	resource
	// caseBlind placeholders hold names that GitHub compares without case.
	caseBlind
	variable
)

var roles = map[string]role{
	"{owner}": resource, "{repo}": resource, "{org}": resource, "{enterprise}": resource, "{template_owner}": resource, "{template_repo}": resource,
	"{username}": caseBlind, "{assignee}": caseBlind, "{target_user}": caseBlind, "{team_slug}": caseBlind, "{app_slug}": caseBlind,
	"{environment_name}": caseBlind, "{secret_name}": caseBlind, "{name}": caseBlind,
}

// node is a step in the tree of paths. Placeholders are one edge, whatever their names.
type node struct {
	literals    map[string]*node
	placeholder *node
	// spans: some endpoint lets the placeholder that leads here cover several segments.
	spans     bool
	endpoints []*endpoint
}

type table struct {
	root *node
	// levels gives each permission's kind of target, and used every permission and access that some endpoint needs.
	levels map[string]string
	used   map[string]bool
}

var endpoints = sync.OnceValue(func() *table {
	t := &table{root: &node{}, levels: map[string]string{}, used: map[string]bool{}}
	for line := range strings.Lines(endpointTable + unlisted) {
		switch cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); cells[0] {
		case "P":
			t.levels[cells[1]] = cells[2]
		case "E":
			t.add(&endpoint{method: cells[1], path: namedRoot(cells[2], "", ""), permissions: strings.Fields(cells[3])})
		}
	}
	return t
})

func (t *table) add(e *endpoint) {
	if strings.Contains(e.path, "}...{") {
		return // compare/{base}...{head} is compare/{basehead} again.
	}
	at := t.root
	for text := range strings.FieldsFuncSeq(e.path, func(r rune) bool { return r == '/' }) {
		s := segment{text: text}
		if text[0] != '{' {
			if at.literals == nil {
				at.literals = map[string]*node{}
			}
			key := strings.ToLower(text)
			if at.literals[key] == nil {
				at.literals[key] = &node{}
			}
			at, e.segments = at.literals[key], append(e.segments, s)
			continue
		}
		if at.placeholder == nil {
			at.placeholder = &node{}
		}
		at = at.placeholder
		if name, spans := strings.CutSuffix(text, "...}"); spans {
			s.text, s.spanning, at.spans = name+"}", text, true
		}
		if s.role = roles[s.text]; s.role == literal {
			s.role = variable
		}
		e.segments = append(e.segments, s)
	}
	at.endpoints = append(at.endpoints, e)
	for _, permission := range e.permissions {
		t.used[permission] = true
	}
}

// maxSegments is more than any endpoint has.
const maxSegments = 16

// match is an endpoint, and for each of its segments where in the path it ends.
type match struct {
	*endpoint
	ends [maxSegments]int
}

// find matches path[from:] below a node. Literals beat placeholders, and a placeholder spans as little as it
// can. An empty method matches any.
func (m *match) find(at *node, method, path string, from, depth int) bool {
	if from == len(path) {
		i := slices.IndexFunc(at.endpoints, func(e *endpoint) bool { return method == "" || e.method == method })
		if i >= 0 {
			m.endpoint = at.endpoints[i]
		}
		return i >= 0
	}
	end := segmentEnd(path, from)
	if at.literals != nil {
		next := at.literals[lower(path[from+1:end])]
		if m.ends[depth] = end; next != nil && m.find(next, method, path, end, depth+1) {
			return true
		}
	}
	for next := at.placeholder; next != nil; end = segmentEnd(path, end) {
		if m.ends[depth] = end; m.find(next, method, path, end, depth+1) {
			return true
		}
		if !next.spans || end == len(path) {
			break
		}
	}
	return false
}

// segmentEnd returns the end of the segment whose slash is at from.
func segmentEnd(path string, from int) int {
	if n := strings.IndexByte(path[from+1:], '/'); n >= 0 {
		return from + 1 + n
	}
	return len(path)
}

// lookup finds the endpoint for a method and a cleaned path. GitHub answers HEAD wherever it answers GET.
func (m *match) lookup(method, path string) bool {
	if method == "HEAD" {
		method = "GET"
	}
	return m.find(endpoints().root, method, strings.TrimSuffix(path, "/"), 0, 0)
}
