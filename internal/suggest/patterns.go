package suggest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// group is the calls that one pattern stands for.
type group struct {
	pattern model.CallPattern
	uses    []*analyze.Use
}

// group folds calls into as few patterns as read well, in the order of their paths.
func (d *Draft) group(uses []*analyze.Use) []*group {
	byRoute := map[model.CallPattern][]*analyze.Use{}
	_, perResource := d.provider.(model.PolicyWriter)
	for _, u := range uses {
		key := model.CallPattern{Method: cmp.Or(u.Call.Method, "*"), Path: route.Show(u.Call.Route)}
		if u.Call.Route == "" || u.Call.Operation != "" {
			if key = (model.CallPattern{Action: u.Action()}); perResource && u.Call.Resource != "" {
				if key.Resource = u.Call.Resource; u.Args != "" {
					key.Resource += "/*"
				}
			}
		}
		byRoute[key] = append(byRoute[key], u)
	}
	groups := map[model.CallPattern][]*analyze.Use{}
	for key, uses := range byRoute {
		if key.Path != "" {
			key.Path = pathOf(uses)
		}
		groups[key] = append(groups[key], uses...)
	}
	foldSiblings(groups)

	var list []*group
	for _, pattern := range slices.SortedFunc(maps.Keys(groups), func(a, b model.CallPattern) int {
		return cmp.Or(strings.Compare(a.Action, b.Action), strings.Compare(a.Resource, b.Resource), strings.Compare(a.Path, b.Path), strings.Compare(a.Method, b.Method))
	}) {
		list = append(list, &group{pattern, groups[pattern]})
	}
	return list
}

// pathOf writes one route as a pattern. A last part that spans segments keeps the folder that all its values share.
func pathOf(uses []*analyze.Use) string {
	i := slices.IndexFunc(uses, func(u *analyze.Use) bool { return strings.Contains(u.Call.Route, "...}") })
	if i < 0 {
		return uses[0].Call.Route
	}
	pattern := route.AsPattern(uses[i].Call.Route)
	if !strings.HasSuffix(pattern, "/**") {
		return pattern
	}
	folder := ""
	for n, u := range uses {
		value := u.Args[strings.LastIndex(u.Args, route.Separator)+1:]
		top, _, nested := strings.Cut(value, "/")
		if folded, _ := route.Fold("/" + top); !nested || folded != "/"+top || n > 0 && top != folder {
			return pattern
		}
		folder = top
	}
	return strings.TrimSuffix(pattern, "**") + folder + "/**"
}

// manySiblings is how many paths must differ in one segment alone for it to be taken as a name.
const manySiblings = 8

// foldSiblings joins the patterns that differ only in a name, such as a slug or a repository. Calls that the
// provider knows to be different endpoints are never joined.
func foldSiblings(groups map[model.CallPattern][]*analyze.Use) {
	depth := 0
	for pattern := range groups {
		depth = max(depth, strings.Count(pattern.Path, "/"))
	}
	for at := min(depth, 12); at >= 2; at-- {
		families := map[model.CallPattern][]model.CallPattern{}
		for pattern, uses := range groups {
			segments := strings.Split(pattern.Path, "/")
			if at >= len(segments) || strings.ContainsAny(segments[at], "{*") {
				continue
			}
			if u := uses[0]; u.Provider.Needs(u.Call).Mapped() && !strings.HasSuffix(u.Call.Resource, "/"+segments[at]) {
				continue
			}
			segments[at] = "{name}"
			folded := model.CallPattern{Method: pattern.Method, Path: strings.Join(segments, "/")}
			families[folded] = append(families[folded], pattern)
		}
		for folded, members := range families {
			for _, member := range members {
				if len(members) >= manySiblings {
					groups[folded] = append(groups[folded], groups[member]...)
					delete(groups, member)
				}
			}
		}
	}
}

// steadyFields words as a constraint the request fields that had one value in every call.
func (g *group) steadyFields() string {
	var clauses []string
	for _, field := range slices.Sorted(maps.Keys(g.uses[0].Detail.Params)) {
		values := g.uses[0].Detail.Params[field]
		if len(values) == 1 && !slices.ContainsFunc(g.uses, func(u *analyze.Use) bool { return !slices.Equal(u.Detail.Params[field], values) }) {
			clauses = append(clauses, fmt.Sprintf("%s is %s", field, values[0]))
		}
	}
	return strings.Join(clauses, "; ")
}

var verbs = map[string]string{"GET": "read", "HEAD": "check", "POST": "create", "PUT": "write", "PATCH": "update", "DELETE": "delete"}

// purposeOf says in plain words what a call does. Only a person can say why.
func purposeOf(call model.CallPattern, resource string) string {
	if call.Action != "" {
		return "run " + call.Action
	}
	below := call.Path
	if _, rest, found := strings.Cut(call.Path+"/", "/"+resource+"/"); found && resource != "" {
		below = rest
	}
	nouns := slices.DeleteFunc(strings.Split(below, "/"), func(segment string) bool { return segment == "" || strings.ContainsAny(segment, "{*") })
	verb := cmp.Or(verbs[call.Method], "call")
	switch n := len(nouns); {
	case n == 0:
		return verb + " " + cmp.Or(resource, call.Path)
	case n > 1 && strings.Contains(below, "}/"+nouns[n-1]):
		return fmt.Sprintf("%s the %s of %s", verb, nouns[n-1], nouns[n-2])
	default:
		return verb + " " + strings.Join(nouns[max(n-2, 0):], "/")
	}
}
