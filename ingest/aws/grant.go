package aws

import (
	"path"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// grant is the set of actions that match every pattern of within and none of except. It is spelt as one
// permission, so that a wildcard is reported once whatever narrows it: "*!iam:*" is everything but IAM, and
// "s3:Get*&s3:*Object" what a policy and its boundary have in common.
type grant struct{ within, except []string }

func parseGrant(permission string) grant {
	parts := strings.Split(permission, "!")
	return grant{within: strings.Split(parts[0], "&"), except: parts[1:]}
}

func (g grant) String() string {
	return strings.Join(append([]string{strings.Join(g.within, "&")}, g.except...), "!")
}

func isWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

func isCompound(permission string) bool { return strings.ContainsAny(permission, "!&") }

// apart is a quick test that two patterns share no action: they differ before either's first wildcard.
func apart(a, b string) bool {
	for i := range min(len(a), len(b)) {
		if a[i] == '*' || b[i] == '*' {
			return false
		}
		if a[i]|0x20 != b[i]|0x20 && a[i] != '?' && b[i] != '?' {
			return true
		}
	}
	return false
}

// covers reports whether a pattern matches every action that another does, in any letter case.
func covers(pattern, other string) bool {
	switch {
	case pattern == "*" || pattern == other:
		return true
	case apart(pattern, other):
		return false
	}
	pattern, other = strings.ToLower(pattern), strings.ToLower(other)
	if !strings.Contains(pattern, "?") || isWildcard(other) {
		return route.Glob(pattern, other)
	}
	matched, _ := path.Match(pattern, other) // A malformed pattern matches nothing.
	return matched
}

// overlap reports whether two patterns may share an action.
func overlap(a, b string) bool {
	if !isWildcard(a) || !isWildcard(b) {
		return covers(a, b) || covers(b, a)
	}
	loosen := func(pattern string) string { return strings.ToLower(strings.ReplaceAll(pattern, "?", "*")) }
	return !apart(a, b) && route.GlobsOverlap(loosen(a), loosen(b))
}

func anyCovers(patterns []string, other string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return covers(pattern, other) })
}

// inside reports whether the pattern matches all of g.
func (g grant) inside(pattern string) bool {
	return slices.ContainsFunc(g.within, func(own string) bool { return covers(pattern, own) })
}

// touches reports whether the pattern may match some of g.
func (g grant) touches(pattern string) bool {
	return !slices.ContainsFunc(g.within, func(own string) bool { return !overlap(own, pattern) }) && !anyCovers(g.except, pattern)
}

func (g grant) includes(other grant) bool {
	return !slices.ContainsFunc(g.within, func(pattern string) bool { return !other.inside(pattern) }) &&
		!slices.ContainsFunc(g.except, other.touches)
}

// intersect returns what two grants have in common, and whether that is anything.
func (g grant) intersect(other grant) (grant, bool) {
	both := grant{within: g.within}
	for _, pattern := range other.within {
		if !both.touches(pattern) {
			return grant{}, false
		}
		if !both.inside(pattern) {
			both.within = append(slices.DeleteFunc(slices.Clone(both.within), func(own string) bool { return covers(own, pattern) }), pattern)
			slices.Sort(both.within)
		}
	}
	var except []string
	for _, pattern := range slices.Concat(g.except, other.except) {
		if both.inside(pattern) {
			return grant{}, false
		}
		if both.touches(pattern) {
			except = append(except, pattern)
		}
	}
	both.except = model.Set(except)
	return both, true
}

// known lists the catalog's actions that the grant gives.
func (g grant) known() []knownAction {
	matching := actions().matching(g.within[0])
	if len(g.within) == 1 && len(g.except) == 0 {
		return matching
	}
	return slices.DeleteFunc(matching, func(action knownAction) bool {
		return !g.includes(grant{within: []string{action.name}})
	})
}
