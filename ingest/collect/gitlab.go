package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/scopedrift/scopedrift/internal/config"
)

const (
	// GitLab answers for 30 days at most. The instance's log is far busier than a group's or a project's.
	resourceSpanDays = 28
	instanceSpanDays = 1
	// Oldest first, so that a token made during the read moves no other.
	tokenQuery = "?per_page=100&sort=created_asc"
)

// gitlabCollector fetches the sources of one entry in the settings.
type gitlabCollector struct {
	*run
	settings config.GitLabCollector
	host     string
	rest     *gl.Client
	api      api
	user     *gl.User
}

func (r *run) gitlab(ctx context.Context, settings config.GitLabCollector) {
	g := &gitlabCollector{run: r, settings: settings}
	if err := g.signIn(ctx); err != nil {
		r.fail(ctx, g.source(""), "sign-in", err)
		return
	}
	var needsAdmin string
	if !g.user.IsAdmin {
		needsAdmin = "only an administrator can read the instance's audit events"
	}
	r.offer(ctx, g.source(""), settings.Sources, config.GitLabPersonalTokens, "", func(s *Source) error {
		return g.personalTokens(ctx, s)
	})
	resources := g.discover(ctx)
	for _, res := range resources {
		r.offer(ctx, g.source(res.path), settings.Sources, res.kind.tokens, "", func(s *Source) error {
			return g.resourceTokens(ctx, s, res)
		})
	}
	r.offer(ctx, g.source(""), settings.Sources, config.GitLabInstanceAuditEvents, needsAdmin, func(s *Source) error {
		return g.events(ctx, s, s.Name, "audit_events", instanceSpanDays)
	})
	for _, res := range resources {
		r.offer(ctx, g.source(res.path), settings.Sources, config.GitLabAuditEvents, "", func(s *Source) error {
			if err := g.seesAllEvents(ctx, res); err != nil {
				return err
			}
			// The id keeps a cursor from passing to another project that takes over the path.
			return g.events(ctx, s, fmt.Sprintf("%s-%d", s.Name, res.id), res.address()+"/audit_events", resourceSpanDays)
		})
	}
}

func (g *gitlabCollector) source(tenant string) Source {
	return Source{Provider: "gitlab", Instance: g.host, Tenant: tenant}
}

// signIn also learns who the token belongs to, since GitLab silently shows most users only part of a list.
func (g *gitlabCollector) signIn(ctx context.Context) error {
	server, err := url.Parse(cmp.Or(g.settings.URL, "https://gitlab.com"))
	if err != nil {
		return err
	}
	g.host = hostOf(server)
	variable := cmp.Or(g.settings.TokenEnv, "GITLAB_TOKEN")
	token, err := g.secret(variable)
	if err != nil {
		return err
	}
	// The library's own retries do not cover a connection that is cut in the body.
	g.rest, err = gl.NewClient(token, gl.WithBaseURL(server.String()), gl.WithHTTPClient(&http.Client{Transport: g.fenced(server)}),
		gl.WithoutRetries(), gl.WithUserAgent(userAgent), gl.WithURLWarningLogger(g.Logger))
	if err != nil {
		return err
	}
	g.api = api{&caller{Env: g.Env, token: token}, func(ctx context.Context, address string, body io.Writer) (*http.Response, error) {
		return g.get(ctx, address, body)
	}}
	g.user = new(gl.User)
	if err := g.read(ctx, "user", g.user); err != nil {
		return fmt.Errorf("%w; check url, and that %s holds a valid token with read_api", err, variable)
	}
	return nil
}

// get makes one try, and copies the reply to a writer or decodes it into a value.
func (g *gitlabCollector) get(ctx context.Context, address string, reply any) (*http.Response, error) {
	target, err := g.rest.BaseURL().Parse(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	if origin(target) == origin(g.rest.BaseURL()) {
		target.Host = g.rest.BaseURL().Host // The library compares letter case and default ports too.
	}
	req, err := g.rest.NewRequestToURL(http.MethodGet, target, nil, []gl.RequestOptionFunc{gl.WithContext(ctx)})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	resp, err := g.rest.Do(req, reply)
	if resp == nil {
		return nil, err
	}
	return resp.Response, err
}

func (g *gitlabCollector) read(ctx context.Context, address string, value any) error {
	return g.api.call(ctx, requestSeconds, func(ctx context.Context) (*http.Response, error) {
		return g.get(ctx, address, value)
	})
}

func (g *gitlabCollector) personalTokens(ctx context.Context, s *Source) error {
	return g.fetchInventory(ctx, s, g.api, list{address: "personal_access_tokens" + tokenQuery}, "id", func(got *listing) error {
		// Under Admin Mode, an administrator's token without that scope gets the same short list as anyone's.
		// So only another user's token proves that the list is the instance's.
		another := func(item json.RawMessage) bool { return field[int64](item, "user_id") != g.user.ID }
		if !g.user.IsAdmin || !slices.ContainsFunc(got.items, another) {
			got.doubt = "it shows only the collector's own tokens; listing everyone's takes an administrator's token (with admin_mode, if Admin Mode is on)"
		}
		return nil
	})
}

func (g *gitlabCollector) resourceTokens(ctx context.Context, s *Source, res *resource) error {
	return g.fetchInventory(ctx, s, g.api, list{address: res.address() + "/access_tokens" + tokenQuery}, "id", func(got *listing) (err error) {
		for i, item := range got.items {
			if got.items[i], err = withField(item, "resource_path", res.path); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *gitlabCollector) events(ctx context.Context, s *Source, name, endpoint string, spanDays int) error {
	return g.fetchLog(ctx, s, g.api, auditLog{
		name: name, spanDays: spanDays, backfillDays: g.settings.BackfillDays, overlapDays: g.settings.OverlapDays,
		address: func(from, to time.Time, _ bool) string {
			return endpoint + "?" + url.Values{
				"created_after": {from.Format(time.RFC3339)}, "created_before": {to.Format(time.RFC3339)},
				// This is the one order in which GitLab pages audit events by key.
				"pagination": {"keyset"}, "order_by": {"id"}, "sort": {"desc"}, "per_page": {"100"},
			}.Encode()
		},
	})
}

// seesAllEvents fails where GitLab would answer with only the caller's own events, and no sign that it had.
func (g *gitlabCollector) seesAllEvents(ctx context.Context, res *resource) error {
	if g.user.IsAdmin || g.user.IsAuditor {
		return nil
	}
	// Roles are inherited, so one answer about the configured group usually serves all that is below it.
	for _, holder := range []*resource{cmp.Or(res.foundIn, res), res} {
		if holder.role == nil {
			var member struct {
				AccessLevel gl.AccessLevelValue `json:"access_level"`
			}
			err := g.read(ctx, fmt.Sprintf("%s/members/all/%d", holder.address(), g.user.ID), &member)
			if err != nil && !refusedWith(err, http.StatusNotFound) {
				return fmt.Errorf("look up the collector's role: %w", err)
			}
			holder.role = &member.AccessLevel
		}
		if *holder.role >= res.kind.auditLevel {
			return nil
		}
	}
	return errors.New("GitLab would show the collector only its own events; give it the " + res.kind.auditRole + " role")
}
