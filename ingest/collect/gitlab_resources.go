package collect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/scopedrift/scopedrift/internal/config"
)

// resourceKind is what differs between GitLab's groups and projects.
type resourceKind struct {
	endpoint string
	pathKey  string
	tokens   string // the source that lists its tokens
	// The least role that sees everyone's audit events.
	auditLevel gl.AccessLevelValue
	auditRole  string
}

var (
	groupKind   = resourceKind{"groups", "full_path", config.GitLabGroupTokens, gl.OwnerPermissions, "Owner"}
	projectKind = resourceKind{"projects", "path_with_namespace", config.GitLabProjectTokens, gl.MaintainerPermissions, "Maintainer"}
)

// resource is a group or a project.
type resource struct {
	kind    resourceKind
	id      int64
	path    string
	foundIn *resource            // the configured group above it, if any
	role    *gl.AccessLevelValue // the collector's, once looked up
}

func (r *resource) address() string { return fmt.Sprintf("%s/%d", r.kind.endpoint, r.id) }

// discovery gathers groups and projects, each once.
type discovery struct {
	*gitlabCollector
	found []*resource
	seen  map[string]bool
}

// discover returns the configured groups and projects, and all that is below the groups: a group's token listing and
// audit events leave out those of its subgroups and projects. It records its failures, and returns what it did find.
func (g *gitlabCollector) discover(ctx context.Context) []*resource {
	selected := g.settings.Sources
	events := selects(selected, config.GitLabAuditEvents)
	groups, projects := events || selects(selected, groupKind.tokens), events || selects(selected, projectKind.tokens)
	if !groups && !projects {
		return nil
	}
	d := &discovery{gitlabCollector: g, seen: map[string]bool{}}
	for _, path := range g.settings.Groups {
		group, err := d.named(ctx, groupKind, path, "?with_projects=false")
		if err == nil && groups {
			err = d.below(ctx, group, groupKind, "/descendant_groups?all_available=true")
		}
		if group != nil && projects {
			err = errors.Join(err, d.below(ctx, group, projectKind, "/projects?include_subgroups=true&with_shared=false&simple=true"))
		}
		if err != nil {
			g.fail(ctx, g.source(path), "discovery", err)
		}
	}
	for _, path := range g.settings.Projects {
		if _, err := d.named(ctx, projectKind, path, ""); err != nil {
			g.fail(ctx, g.source(path), "discovery", err)
		}
	}
	return d.found
}

func (d *discovery) named(ctx context.Context, kind resourceKind, path, query string) (*resource, error) {
	var item json.RawMessage
	if err := d.read(ctx, kind.endpoint+"/"+url.PathEscape(path)+query, &item); err != nil {
		return nil, fmt.Errorf("%w; check the path under %s, and that the token's user is a member", err, kind.endpoint)
	}
	return d.add(kind, item, nil)
}

func (d *discovery) below(ctx context.Context, group *resource, kind resourceKind, endpoint string) error {
	got, err := d.api.readListing(ctx, list{address: group.address() + endpoint + "&order_by=id&sort=asc&per_page=100"}, "id")
	if err == nil && got.doubt != "" {
		err = errors.New(got.doubt)
	}
	for _, item := range got.items {
		if _, malformed := d.add(kind, item, group); err == nil {
			err = malformed
		}
	}
	if err != nil {
		return fmt.Errorf("list its %s: %w", kind.endpoint, err)
	}
	return nil
}

func (d *discovery) add(kind resourceKind, item json.RawMessage, foundIn *resource) (*resource, error) {
	res := &resource{kind: kind, id: field[int64](item, "id"), path: field[string](item, kind.pathKey), foundIn: foundIn}
	if res.id == 0 || res.path == "" {
		return nil, fmt.Errorf("the reply lacks id or %s", kind.pathKey)
	}
	if !d.seen[res.address()] {
		d.seen[res.address()] = true
		d.found = append(d.found, res)
	}
	return res, nil
}
