package collect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	ghv88 "github.com/google/go-github/v88/github" // the release that ghinstallation's types come from
	gh "github.com/google/go-github/v93/github"

	"github.com/scopedrift/scopedrift/internal/config"
)

// githubServer is where a GitHub instance answers.
type githubServer struct {
	host  string // the web host
	api   *url.URL
	cloud bool
}

// locateGitHub takes the web address, or the API's, which people also give.
func locateGitHub(address string) (githubServer, error) {
	u, err := url.Parse(cmp.Or(address, "https://github.com"))
	if err != nil {
		return githubServer{}, err
	}
	host := hostOf(u)
	if web := strings.TrimPrefix(strings.TrimPrefix(host, "api."), "www."); web == "github.com" || strings.HasSuffix(web, ".ghe.com") {
		return githubServer{host: web, api: &url.URL{Scheme: "https", Host: "api." + web, Path: "/"}, cloud: true}, nil
	}
	return githubServer{host: host, api: &url.URL{Scheme: u.Scheme, Host: host, Path: "/api/v3/"}}, nil
}

// account is an organization or an enterprise. Its kind is the first segment of its API paths.
type account struct{ kind, name string }

const (
	organizationAccount = "orgs"
	enterpriseAccount   = "enterprises"
)

// githubSignIn hands out clients. A token serves every account; an App has an installation on each.
type githubSignIn struct {
	*caller
	root      string
	transport http.RoundTripper
	app       *ghinstallation.AppsTransport
	clients   map[account]*githubClient
}

func (r *run) signInToGitHub(settings config.GitHubCollector, server githubServer) (*githubSignIn, error) {
	s := &githubSignIn{caller: &caller{Env: r.Env}, root: server.api.String(), transport: r.fenced(server.api), clients: map[account]*githubClient{}}
	var err error
	if settings.App.ID == 0 {
		s.token, err = r.secret(cmp.Or(settings.TokenEnv, "GITHUB_TOKEN"))
		return s, err
	}
	key, err := r.privateKey(settings.App)
	if err != nil {
		return nil, fmt.Errorf("read the App's private key: %w", err)
	}
	if s.app, err = ghinstallation.NewAppsTransport(s.transport, int64(settings.App.ID), key); err != nil {
		return nil, fmt.Errorf("%s: %w; use the PEM file from the App's settings page", cmp.Or(settings.App.PrivateKeyFile, settings.App.PrivateKeyEnv), err)
	}
	s.app.BaseURL = s.root
	return s, nil
}

func (r *run) privateKey(app config.GitHubApp) ([]byte, error) {
	switch {
	case app.PrivateKeyEnv != "":
		key, err := r.secret(app.PrivateKeyEnv)
		return []byte(key), err
	case filepath.IsAbs(app.PrivateKeyFile):
		return os.ReadFile(app.PrivateKeyFile)
	}
	return os.ReadFile(filepath.Join(r.files.dir, app.PrivateKeyFile))
}

func (s *githubSignIn) isApp() bool { return s.app != nil }

func (s *githubSignIn) clientFor(ctx context.Context, owner account) (*githubClient, error) {
	if !s.isApp() {
		return s.newClient(s.transport, gh.WithAuthToken(s.token))
	}
	if client, ok := s.clients[owner]; ok {
		return client, nil
	}
	id, err := s.installationOn(ctx, owner)
	if err != nil {
		return nil, fmt.Errorf("find the App's installation on %s: %w", owner.name, err)
	}
	// This transport renews its token on the try that needs it, so it outlasts a wait of an hour.
	installed := ghinstallation.NewFromAppsTransport(s.app, id)
	// Without options the library posts null, which GitHub's API description does not allow.
	installed.InstallationTokenOptions = &ghv88.InstallationTokenOptions{}
	client, err := s.newClient(installed)
	if err == nil {
		s.clients[owner] = client
	}
	return client, err
}

func (s *githubSignIn) installationOn(ctx context.Context, owner account) (id int64, err error) {
	asApp, err := s.newClient(s.app)
	if err != nil {
		return 0, err
	}
	find := asApp.rest.Apps.GetOrganizationInstallation
	if owner.kind == enterpriseAccount {
		find = asApp.rest.Apps.GetEnterpriseInstallation
	}
	err = s.call(ctx, requestSeconds, func(ctx context.Context) (*http.Response, error) {
		installation, resp, err := find(ctx, owner.name)
		id = installation.GetID()
		return githubResponse(resp), err
	})
	return id, err
}

// githubClient is signed in for one account.
type githubClient struct {
	api
	rest *gh.Client
	// direct follows no redirect.
	direct *gh.Client
}

func (s *githubSignIn) newClient(transport http.RoundTripper, options ...gh.ClientOptionsFunc) (*githubClient, error) {
	// The library's own check would fail a call that is over the limit, where ours waits.
	options = append(options, gh.WithURLs(&s.root, &s.root), gh.WithUserAgent(userAgent), gh.WithDisableRateLimitCheck(), gh.WithTransport(transport))
	rest, err := gh.NewClient(options...)
	if err != nil {
		return nil, err
	}
	stay := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	direct, err := gh.NewClient(append(options, gh.WithHTTPClient(stay))...)
	if err != nil {
		return nil, err
	}
	get := func(ctx context.Context, address string, body io.Writer) (*http.Response, error) {
		return sendToGitHub(ctx, rest, http.MethodGet, address, body)
	}
	return &githubClient{api: api{s.caller, get}, rest: rest, direct: direct}, nil
}

// sendToGitHub makes one try, and copies the reply to a writer or decodes it into a value.
func sendToGitHub(ctx context.Context, client *gh.Client, method, address string, reply any) (*http.Response, error) {
	req, err := client.NewRequest(ctx, method, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	resp, err := client.Do(req, reply)
	return githubResponse(resp), err
}

func githubResponse(resp *gh.Response) *http.Response {
	if resp == nil {
		return nil
	}
	return resp.Response
}
