package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

// How long github.com and GHE.com keep events. An Enterprise Server's owner chooses, and by default it is for ever.
const (
	cloudWebRetentionDays = 180
	cloudGitRetentionDays = 7
)

// githubCollector fetches the sources of one entry in the settings.
type githubCollector struct {
	*run
	settings config.GitHubCollector
	server   githubServer
	signIn   *githubSignIn
}

func (r *run) github(ctx context.Context, settings config.GitHubCollector) {
	server, err := locateGitHub(settings.URL)
	g := githubCollector{run: r, settings: settings, server: server}
	if err == nil {
		g.signIn, err = r.signInToGitHub(settings, server)
	}
	if err != nil {
		r.fail(ctx, g.source(""), "sign-in", err)
		return
	}
	for _, login := range settings.Organizations {
		g.organization(ctx, strings.ToLower(login))
	}
	if settings.Enterprise != "" {
		g.enterprise(ctx, strings.ToLower(settings.Enterprise))
	}
}

func (g githubCollector) source(tenant string) Source {
	return Source{Provider: "github", Instance: g.server.host, Tenant: tenant}
}

// githubFetch fetches one source, given a client that is signed in for its account.
type githubFetch func(context.Context, *Source, *githubClient) error

func (g githubCollector) offer(ctx context.Context, owner account, name, obstacle string, fetch githubFetch) {
	g.run.offer(ctx, g.source(owner.name), g.settings.Sources, name, obstacle, func(s *Source) error {
		client, err := g.signIn.clientFor(ctx, owner)
		if err != nil {
			return err
		}
		return fetch(ctx, s, client)
	})
}

// organization takes the quick inventories first, then the log that expires soonest.
func (g githubCollector) organization(ctx context.Context, login string) {
	owner := account{organizationAccount, login}
	var needsApp string
	if !g.signIn.isApp() {
		needsApp = "GitHub lists fine-grained tokens only to a GitHub App; set app to collect them"
	}
	g.offer(ctx, owner, config.GitHubPersonalAccessTokens, needsApp, g.personalAccessTokens)
	g.offer(ctx, owner, config.GitHubCredentialAuthorizations, "", g.credentialAuthorizations)
	g.offer(ctx, owner, config.GitHubInstallations, "", g.installations)
	g.offer(ctx, owner, config.GitHubGitEvents, "", g.events(owner, "git", cloudGitRetentionDays))
	g.offer(ctx, owner, config.GitHubAuditLog, "", g.events(owner, "web", cloudWebRetentionDays))
}

func (g githubCollector) enterprise(ctx context.Context, slug string) {
	owner := account{enterpriseAccount, slug}
	var needsCloud, needsToken string
	if !g.server.cloud {
		needsCloud = "Enterprise Server has no credential export"
	}
	if g.signIn.isApp() {
		needsToken = "GitHub does not open the enterprise audit log to Apps; add an entry with a token to collect it"
	}
	g.offer(ctx, owner, config.GitHubEnterpriseCredentials, needsCloud, g.credentialExport)
	g.offer(ctx, owner, config.GitHubEnterpriseGitEvents, needsToken, g.events(owner, "git", cloudGitRetentionDays))
	g.offer(ctx, owner, config.GitHubEnterpriseAuditLog, needsToken, g.events(owner, "web", cloudWebRetentionDays))
}

// events reads the web or the git half of an audit log. They are kept for different times, so each has a cursor.
func (g githubCollector) events(owner account, include string, retentionDays int) githubFetch {
	if !g.server.cloud {
		retentionDays = 0
	}
	return func(ctx context.Context, s *Source, client *githubClient) error {
		return g.fetchLog(ctx, s, client.api, auditLog{
			name: s.Name, spanDays: 1, retentionDays: retentionDays,
			backfillDays: g.settings.BackfillDays, overlapDays: g.settings.OverlapDays,
			address: func(from, _ time.Time, last bool) string {
				phrase := "created:"
				if last {
					// Left open, since GitHub does not say in which time zone its days end.
					phrase = "created:>="
				}
				query := url.Values{"phrase": {phrase + from.Format(time.DateOnly)}, "include": {include}, "order": {"asc"}, "per_page": {"100"}}
				return fmt.Sprintf("%s/%s/audit-log?%s", owner.kind, owner.name, query.Encode())
			},
		})
	}
}

func (g githubCollector) personalAccessTokens(ctx context.Context, s *Source, client *githubClient) error {
	root := "orgs/" + s.Tenant + "/personal-access-tokens"
	// Oldest first, so that a token approved during the read moves no other.
	return g.fetchInventory(ctx, s, client.api, list{address: root + "?per_page=100&sort=created_at&direction=asc"}, "id",
		func(got *listing) error {
			return addRepositories(s, got, "subset", func(id int64) (listing, error) {
				return client.readListing(ctx, list{address: fmt.Sprintf("%s/%d/repositories?per_page=100", root, id)}, "id")
			})
		})
}

func (g githubCollector) credentialAuthorizations(ctx context.Context, s *Source, client *githubClient) error {
	return g.fetchInventory(ctx, s, client.api, list{address: "orgs/" + s.Tenant + "/credential-authorizations?per_page=100"}, "credential_id", nil)
}

func (g githubCollector) installations(ctx context.Context, s *Source, client *githubClient) error {
	installed := list{address: "orgs/" + s.Tenant + "/installations?per_page=100", wrapper: "installations"}
	return g.fetchInventory(ctx, s, client.api, installed, "id", func(got *listing) error {
		// Another App's repositories are shown only to an App that is installed on the enterprise.
		if !g.signIn.isApp() || g.settings.Enterprise == "" {
			return nil
		}
		owner := account{enterpriseAccount, strings.ToLower(g.settings.Enterprise)}
		return addRepositories(s, got, "selected", func(id int64) (listing, error) {
			enterprise, err := g.signIn.clientFor(ctx, owner)
			if err != nil {
				return listing{}, err
			}
			address := fmt.Sprintf("enterprises/%s/apps/organizations/%s/installations/%d/repositories?per_page=100", owner.name, s.Tenant, id)
			return enterprise.readListing(ctx, list{address: address}, "id")
		})
	})
}

type repository struct {
	ID       int64  `json:"id"`
	FullName string `json:"full_name"`
}

// addRepositories gives each item whose repository_selection is selection the repositories that it reaches.
// Part of such a list would understate the grant, so an item gets all of them or no key at all.
func addRepositories(s *Source, got *listing, selection string, read func(id int64) (listing, error)) error {
	var failures []error
	for i, item := range got.items {
		if field[string](item, "repository_selection") != selection {
			continue
		}
		id := field[int64](item, "id")
		reached, err := read(id)
		if err == nil && reached.doubt != "" {
			err = errors.New(reached.doubt)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("id %d: %w", id, err))
			continue
		}
		if got.items[i], err = withField(item, "repositories", repositoriesIn(reached.items)); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		s.warn("the repositories of %d of the items could not be read, and are left out; the first is %v", len(failures), failures[0])
	}
	return nil
}

func repositoriesIn(items []json.RawMessage) []repository {
	repositories := make([]repository, len(items))
	for i, item := range items {
		repositories[i] = repository{ID: field[int64](item, "id"), FullName: field[string](item, "full_name")}
	}
	slices.SortFunc(repositories, func(a, b repository) int { return cmp.Compare(a.ID, b.ID) })
	return repositories
}
