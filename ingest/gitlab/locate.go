package gitlab

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

const (
	apiRoot     = "/api/v4"
	graphQLPath = "/api/graphql"
)

// docsPlaceholder is a variable as GitLab's documentation writes it, which people copy into registers.
var docsPlaceholder = regexp.MustCompile(`/:[a-z_]+`)

// Locate implements model.Provider.
func (provider) Locate(_, path string) model.Location {
	if strings.Contains(path, "/:") {
		path = docsPlaceholder.ReplaceAllString(path, "/*")
	}
	return locate(path)
}

// Resource implements model.Provider. A bare number is a project's id, and one before /* a group's.
func (provider) Resource(name string) string {
	name = fullPath(strings.Trim(name, "/"))
	if group, ok := strings.CutSuffix(name, "/*"); ok {
		return cmp.Or(byID(kindGroup, group), group) + "/*"
	}
	return cmp.Or(byID(kindProject, name), name)
}

// fullPath is the one spelling of a project's or group's path, which GitLab looks up without regard to case.
func fullPath(name string) string { return strings.ReplaceAll(strings.ToLower(name), "%2f", "/") }

// locate folds a cleaned path without help from the log's route field, which registers and some refused
// requests lack: one call must have one route wherever it is written.
func locate(path string) model.Location {
	if path == graphQLPath {
		return model.Location{Route: path}
	}
	segments := make([]string, 0, 12)
	for segment := range strings.SplitSeq(belowRoot(path), "/") {
		if segment != "" {
			segments = append(segments, segment)
		}
	}
	var at model.Location
	folded := append(make([]byte, 0, 128), apiRoot...)
	if kind := resourceKind(segments); kind != "" {
		folded = append(append(append(folded, '/'), segments[0]...), '/')
		at.Resource, segments = cutResource(kind, segments[1:])
		folded = append(folded, strings.ReplaceAll(at.Resource, "/", "%2F")...)
	}
	args := make([]string, 0, 4)
	for i := 0; i < len(segments); i++ {
		placeholder, value, width := variable(segments, i)
		if folded = append(append(folded, '/'), cmp.Or(placeholder, value)...); placeholder != "" {
			args = append(args, value)
		}
		i += width - 1
	}
	at.Route, at.Args = string(folded), strings.Join(args, route.Separator)
	if at.Resource == "**" {
		at.Resource = model.Everything
	}
	return at
}

// belowRoot drops /api/v4, and before it the folder of an instance that is not at the root of its host.
func belowRoot(path string) string {
	if strings.HasPrefix(path, "/projects/") || strings.HasPrefix(path, "/groups/") {
		return path
	}
	if _, rest, ok := strings.Cut(path, apiRoot); ok && (rest == "" || rest[0] == '/') {
		return rest
	}
	if rest, ok := strings.CutPrefix(path, "/api/*/"); ok {
		return rest
	}
	return strings.TrimPrefix(path, "/api/")
}

// resourceKind says whether a path is about one project or one group.
func resourceKind(segments []string) string {
	switch {
	case len(segments) < 2:
	case segments[0] == "projects" && !slices.Contains(projectVerbs, segments[1]):
		return kindProject
	case segments[0] == "groups" && segments[1] != "import":
		return kindGroup
	}
	return ""
}

// projectVerbs stand where a project's id would.
var projectVerbs = []string{"import", "import-relation", "remote-import", "remote-import-s3", "user"}

// projectParts are the usual words that follow a project's id.
var projectParts = []string{
	"**", "access_requests", "access_tokens", "approval_rules", "approvals", "archive", "artifacts", "audit_events", "badges",
	"boards", "ci", "deploy_keys", "deploy_tokens", "deployments", "environments", "events", "export", "feature_flags", "fork",
	"forks", "hooks", "integrations", "invitations", "issues", "job_token_scope", "jobs", "labels", "languages", "members",
	"merge_requests", "merge_trains", "milestones", "packages", "pages", "pipeline", "pipeline_schedules", "pipelines",
	"protected_branches", "protected_environments", "protected_tags", "push_rule", "registry", "releases", "remote_mirrors",
	"repository", "runners", "search", "secure_files", "share", "snippets", "statuses", "terraform", "transfer", "trigger",
	"triggers", "uploads", "users", "variables", "vulnerabilities", "wikis",
}

// cutResource takes the project or group from the front of segments.
func cutResource(kind string, segments []string) (resource string, rest []string) {
	if id := byID(kind, segments[0]); id != "" {
		return id, segments[1:]
	}
	name := fullPath(segments[0])
	if kind == kindGroup || len(segments) == 1 || strings.ContainsAny(name, "/*<") {
		return name, segments[1:]
	}
	// A project's path always holds a slash, so this one was written with its slashes unencoded. Left so, a
	// forbidden call would never match.
	if segments[1] == "**" {
		return name + "/*", segments[1:]
	}
	end := 2
	for end < len(segments) && !slices.Contains(projectParts, segments[end]) {
		end++
	}
	return fullPath(strings.Join(segments[:end], "/")), segments[end:]
}

// variable reads segments[i], and with a width above one those after it too. The placeholder is empty if the
// value is part of the route.
func variable(segments []string, i int) (placeholder, value string, width int) {
	value = segments[i]
	var parent, grandparent string
	if i > 0 {
		parent = segments[i-1]
	}
	if i > 1 {
		grandparent = segments[i-2]
	}
	if opensRemainder(grandparent, parent) {
		if rest := strings.Join(segments[i:], "/"); !strings.Contains(rest, "*") {
			return "{path...}", rest, len(segments) - i
		}
	}
	if strings.Contains(value, "*") {
		return "", value, 1
	}
	if name := namedBy(grandparent, parent); name != "" {
		return name, value, 1
	}
	// Any endpoint answers with .json on its end. After a wildcard, or in a remainder, that may be a file's name.
	if bare, ok := strings.CutSuffix(value, ".json"); ok && bare != "" && i == len(segments)-1 && !mayBeName(segments) {
		value = bare
	}
	if isNumber(value) {
		return numberedBy(parent), cmp.Or(strings.TrimLeft(value, "0"), "0"), 1
	}
	if folded, _ := route.Fold("/" + value); folded == "/{id}" {
		return "{id}", value, 1
	}
	return "", value, 1
}

func mayBeName(segments []string) bool {
	for i := range len(segments) - 1 {
		if segments[i] == "**" || i > 0 && opensRemainder(segments[i-1], segments[i]) {
			return true
		}
	}
	return len(segments) > 1 && strings.Contains(segments[len(segments)-2], "*")
}

// opensRemainder reports whether the rest of the path after these two segments names a package or an artifact.
func opensRemainder(grandparent, parent string) bool {
	return grandparent == "packages" && !isNumber(parent) && parent != "protection" ||
		parent == "artifacts" && (grandparent == "jobs" || grandparent == "*" || isNumber(grandparent)) ||
		parent == "uploads" && grandparent == ""
}

// namedBy is the placeholder for a member of a collection whose members have names, not numbers.
func namedBy(grandparent, parent string) string {
	switch grandparent {
	case "repository":
		switch parent {
		case "files":
			return "{file_path}"
		case "branches":
			return "{branch}"
		case "tags":
			return "{tag_name}"
		case "commits", "blobs":
			return "{sha}"
		case "submodules":
			return "{submodule}"
		}
	case "terraform":
		return "{name}"
	case "":
		switch parent {
		case "protected_branches", "protected_tags", "protected_environments", "labels", "feature_flags":
			return "{name}"
		case "releases":
			return "{tag_name}"
		case "statuses":
			return "{sha}"
		case "wikis":
			return "{slug}"
		case "variables":
			return "{key}"
		}
	}
	return ""
}

const (
	tokenPlaceholder = "{token_id}"
	userPlaceholder  = "{user_id}"
)

// numberedBy is the placeholder for a number in a collection.
func numberedBy(parent string) string {
	switch parent {
	case "access_tokens", "personal_access_tokens", "resource_access_tokens", "impersonation_tokens":
		return tokenPlaceholder
	case "users", "members", "service_accounts":
		return userPlaceholder
	case "merge_requests":
		return "{merge_request_iid}"
	case "issues":
		return "{issue_iid}"
	case "pipelines":
		return "{pipeline_id}"
	case "jobs":
		return "{job_id}"
	case "notes":
		return "{note_id}"
	}
	return "{id}"
}
