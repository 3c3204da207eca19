package route

import "strings"

// Pattern is a set of paths, as segments: * matches within one, and ** any number of them.
type Pattern []string

// Parse reads a cleaned pattern, path or route. A route's placeholders become wildcards.
func Parse(path string) Pattern {
	if len(path) <= 1 {
		return nil
	}
	segments := strings.Split(path[1:], "/")
	for i, segment := range segments {
		switch {
		case !strings.Contains(segment, "{"):
		case strings.HasSuffix(segment, "...}"):
			segments[i] = "**"
		case segment[0] == '{' && strings.IndexByte(segment, '}') == len(segment)-1:
			segments[i] = "*"
		default:
			segments[i] = placeholder.ReplaceAllString(segment, "*")
		}
	}
	return segments
}

// Covers reports whether p matches every path that q does.
func (p Pattern) Covers(q Pattern) bool {
	return wildcard(len(p), len(q),
		func(i int) bool { return p[i] == "**" },
		func(i, j int) bool { return q[j] != "**" && Glob(p[i], q[j]) })
}

// Overlaps reports whether some path may match both.
func (p Pattern) Overlaps(q Pattern) bool {
	for len(p) > 0 && len(q) > 0 && p[0] != "**" && q[0] != "**" {
		if !GlobsOverlap(p[0], q[0]) {
			return false
		}
		p, q = p[1:], q[1:]
	}
	// reach[j]: the segments of p so far can match the first j of q.
	reach := make([]bool, len(q)+1)
	reach[0] = true
	for j := 0; j < len(q) && q[j] == "**"; j++ {
		reach[j+1] = true
	}
	for _, segment := range p {
		diagonal := reach[0]
		reach[0] = diagonal && segment == "**"
		for j, other := range q {
			above := reach[j+1]
			if segment == "**" || other == "**" {
				reach[j+1] = above || reach[j]
			} else {
				reach[j+1] = diagonal && GlobsOverlap(segment, other)
			}
			diagonal = above
		}
	}
	return reach[len(q)]
}

// Glob reports whether text matches a pattern in which * stands for any characters, slashes included.
// A * in text is matched only by a *, so it also tells whether one pattern covers another.
func Glob(pattern, text string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == text
	}
	return wildcard(len(pattern), len(text),
		func(i int) bool { return pattern[i] == '*' },
		func(i, j int) bool { return pattern[i] == text[j] })
}

// GlobAny reports whether any of the patterns matches text.
func GlobAny(patterns []string, text string) bool {
	for _, pattern := range patterns {
		if Glob(pattern, text) {
			return true
		}
	}
	return false
}

// GlobsOverlap reports whether some text matches both patterns.
func GlobsOverlap(a, b string) bool {
	i, j := strings.IndexByte(a, '*'), strings.IndexByte(b, '*')
	if i < 0 || j < 0 {
		return Glob(a, b) || Glob(b, a)
	}
	head, tail := min(i, j), min(len(a)-strings.LastIndexByte(a, '*'), len(b)-strings.LastIndexByte(b, '*'))-1
	return a[:head] == b[:head] && a[len(a)-tail:] == b[len(b)-tail:]
}

// wildcard matches n pattern elements against m others. It backs up only to the latest star, which is
// enough and keeps the time polynomial.
func wildcard(n, m int, star func(i int) bool, equal func(i, j int) bool) bool {
	i, j, starAt, resume := 0, 0, -1, 0
	for j < m {
		switch {
		case i < n && star(i):
			starAt, resume = i, j
			i++
		case i < n && equal(i, j):
			i++
			j++
		case starAt >= 0:
			resume++
			i, j = starAt+1, resume
		default:
			return false
		}
	}
	for i < n && star(i) {
		i++
	}
	return i == n
}
