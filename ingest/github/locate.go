package github

import (
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Locate implements model.Provider.
func (provider) Locate(method, path string) model.Location {
	at, _ := locate(new(record.Scratch), method, path, "", "")
	return at
}

// unnamed follows a repository known only by its id, to stand for the second segment of its name.
const unnamed = "/\x00"

// locate also reports whether the path is an endpoint's. repo and org, if known, name an id-based root.
func locate(scratch *record.Scratch, method, path, repo, org string) (model.Location, bool) {
	path = namedRoot(path, repo, org)
	var m match
	if !m.lookup(method, path) && !m.lookup("", path) {
		return locateUnknown(path), false
	}
	var args string
	out, from := scratch.Free(), 0
	for i, s := range m.segments {
		value := path[from+1 : m.ends[i]]
		text := s.text
		switch {
		case s.role == resource:
			text = lower(value)
		case s.spanning != "" && strings.Contains(value, "%2F"):
			// heads%2Fmain is heads/main to GitHub.
			return locate(scratch, method, strings.Replace(path[:from], unnamed, "", 1)+route.OpenSlashes(path[from:]), repo, org)
		case s.role == literal:
		default:
			if s.role == caseBlind {
				value = strings.ToLower(value)
			}
			if value == "**" || strings.Contains(value, "/") {
				text = s.spanning
				if text == "" {
					text = s.text[:len(s.text)-1] + "...}"
				}
			}
			if args != "" {
				value = args + route.Separator + value
			}
			args = value
		}
		if from = m.ends[i]; text != unnamed[1:] {
			out = append(append(out, '/'), text...)
		}
	}
	if len(out) == 0 {
		return model.Location{Route: "/"}, true
	}
	folded := scratch.Take(out)
	name, _ := rootOf(folded)
	return model.Location{Route: folded, Args: args, Resource: name}, true
}

// namedRoot strips Enterprise Server's prefix, and rewrites the id-based roots that GitHub also serves.
func namedRoot(path, repo, org string) string {
	if strings.HasPrefix(path, "/repos/") && len(path) > 7 && path[7] != '<' {
		return path
	}
	if len(path) > 7 && strings.EqualFold(path[:8], "/api/v3/") {
		path = path[7:]
	}
	end := segmentEnd(path, 0)
	if end == len(path) {
		return path
	}
	second := segmentEnd(path, end)
	root, id, rest := lower(path[1:end]), path[end+1:second], path[second:]
	numeric := id != "" && id[0] <= '9' && strings.Trim(id, "0123456789") == ""
	switch {
	case root == "api" && id == "graphql":
		return "/graphql"
	case root == "repositories" && repo != "":
		return "/repos/" + repo + rest
	case root == "repositories" && numeric:
		return "/repos/" + model.ByID("repo", strings.TrimLeft(id, "0")) + unnamed + rest
	case root == "repositories" && id == "*":
		return "/repos/*/*" + rest
	case root == "repos" && id[0] == '<':
		return "/repos/" + id + unnamed + rest
	case root == "organizations":
		if team, ok := strings.CutPrefix(rest, "/team/"); ok {
			rest = "/teams/" + team
		}
		if org != "" && (numeric || id == "*") {
			id = org
		} else if numeric {
			id = model.ByID("org", id)
		}
		return "/orgs/" + id + rest
	case root == "user" && numeric:
		return "/users/" + id + rest
	}
	return path
}

// lower is strings.ToLower for names, which nearly always are lower case already.
func lower(text string) string {
	for i := range len(text) {
		if c := text[i]; c-'A' < 26 || c >= 0x80 {
			return strings.ToLower(text)
		}
	}
	return text
}

// rootOf returns the repository or organisation that a path is under, and where its name ends.
func rootOf(path string) (name string, end int) {
	for _, root := range [...]string{"/repos/", "/orgs/", "/agents/repos/"} {
		if len(path) <= len(root) || path[:len(root)] != root && !strings.EqualFold(path[:len(root)], root) {
			continue
		}
		end = segmentEnd(path, len(root)-1)
		if root != "/orgs/" && end < len(path) && path[len(root)] != '<' {
			end = segmentEnd(path, end)
		}
		return path[len(root):end], end
	}
	return "", 0
}

// locateUnknown folds a path that is no endpoint's, or a pattern that stands for many.
func locateUnknown(path string) model.Location {
	path = strings.Replace(path, unnamed, "", 1)
	name, end := rootOf(path)
	rest, args := route.Fold(path[end:])
	if end > 0 && strings.Contains(rest, "*") {
		rest = lowerKnown(rest, path[:end])
	}
	return model.Location{Route: strings.ToLower(path[:end]) + rest, Args: args, Resource: strings.ToLower(name)}
}

// lowerKnown gives the start of a pattern the letter case that it has in routes, as far as it is an endpoint's.
func lowerKnown(rest, root string) string {
	known := strings.TrimSuffix(rest, "/**")
	if strings.Contains(known, "{") || known == rest {
		return rest
	}
	if at, ok := locate(new(record.Scratch), "", root+known, "", ""); ok {
		filled := route.Fill(at.Route, at.Args)
		_, end := rootOf(filled)
		return filled[end:] + "/**"
	}
	return rest
}
