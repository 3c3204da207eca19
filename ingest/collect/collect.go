// Package collect fetches audit logs and token inventories from providers' APIs into a workspace.
//
// It only writes files. Reading them is the analyzer's job, which treats them as it does any export.
package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/scopedrift/scopedrift/internal/config"
)

const userAgent = "scopedrift"

// ErrBusy means that another collect held the workspace for a whole minute.
var ErrBusy = errors.New("another collect is running in this workspace; try again when it has finished")

// Env is what Run takes from its process. Unset fields mean the real environment and clock, and no log.
type Env struct {
	Getenv func(string) string
	Now    func() time.Time
	Logger *slog.Logger

	// second is how long a second of waiting lasts. Tests shorten it.
	second time.Duration
}

// Result has an entry for each source, in the order they were tried.
type Result struct {
	Sources []Source
}

// Source is the outcome of fetching one log or inventory.
type Source struct {
	Provider string // github or gitlab
	Instance string // the web host
	Tenant   string // the organization, enterprise, group or project; empty for the whole instance
	Name     string // as in the sources setting, or the step that came before them: sign-in, discovery

	Records  int      // records received, those read again for the overlap included
	Files    []string // files published, relative to the workspace
	Warnings []string // what the files lack: a gap in a log, a partial listing
	Skipped  string   // why the source was not tried, if it was not
	Err      error    // why it failed; Files may still hold what came before the failure
}

// String names the source, as in "github.com acme audit-log".
func (s Source) String() string {
	return strings.Join(strings.Fields(s.Instance+" "+s.Tenant+" "+s.Name), " ")
}

func (s *Source) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// Run fetches every configured source into the workspace dir. A source that fails does not stop the others: the error
// joins all failures, and the Result is valid beside it. A Result without sources means that nothing was tried.
func Run(ctx context.Context, dir string, settings config.Collect, env Env) (Result, error) {
	if err := settings.Validate(); err != nil {
		return Result{}, err
	}
	if len(settings.GitHub)+len(settings.GitLab) == 0 {
		return Result{}, nil
	}
	if env.Getenv == nil {
		env.Getenv = os.Getenv
	}
	if env.Now == nil {
		env.Now = time.Now
	}
	env.Logger = cmp.Or(env.Logger, slog.New(slog.DiscardHandler))
	env.second = cmp.Or(env.second, time.Second)

	files, err := openWorkspace(ctx, dir, 60*env.second)
	if err != nil {
		return Result{}, err
	}
	defer files.close()
	network := cleanhttp.DefaultPooledTransport()
	defer network.CloseIdleConnections()

	r := &run{Env: env, files: files, network: network}
	for _, s := range settings.GitHub {
		r.github(ctx, s)
	}
	for _, s := range settings.GitLab {
		r.gitlab(ctx, s)
	}

	var failures []error
	for _, s := range r.result.Sources {
		if s.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s, s.Err))
		}
	}
	if !errors.Is(errors.Join(failures...), ctx.Err()) {
		failures = append(failures, ctx.Err())
	}
	return r.result, errors.Join(failures...)
}

// run is the state of one call of Run.
type run struct {
	Env
	files   *workspace
	network http.RoundTripper
	result  Result
}

// attempt fetches one source and records how it went. Once the context has ended it does neither.
func (r *run) attempt(ctx context.Context, s Source, fetch func(*Source) error) {
	if ctx.Err() != nil {
		return
	}
	s.Err = fetch(&s)
	r.result.Sources = append(r.result.Sources, s)

	log := r.Logger.With("source", s.String())
	for _, warning := range s.Warnings {
		log.Warn(warning)
	}
	switch {
	case s.Err != nil:
		log.Error("could not collect", "error", s.Err)
	case s.Skipped != "":
		log.Info("skipped", "reason", s.Skipped)
	default:
		log.Info("collected", "records", s.Records, "files", len(s.Files))
	}
}

// fail records a failed step that sources depend on.
func (r *run) fail(ctx context.Context, s Source, step string, err error) {
	s.Name = step
	r.attempt(ctx, s, func(*Source) error { return err })
}

// offer attempts a source if the sources setting selects it. An obstacle is a reason why it is not expected to work,
// and skips it unless the setting asks for it by name.
func (r *run) offer(ctx context.Context, s Source, selected []string, name, obstacle string, fetch func(*Source) error) {
	if !selects(selected, name) {
		return
	}
	s.Name = name
	r.attempt(ctx, s, func(s *Source) error {
		if obstacle != "" && len(selected) == 0 {
			s.Skipped = obstacle
			return nil
		}
		err := fetch(s)
		if refusedWith(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound) {
			return fmt.Errorf("%w; check the name, and that the credential is valid and has %s, or leave %s out of sources", err, leastAccess[name], name)
		}
		return err
	})
}

func selects(selected []string, name string) bool {
	return len(selected) == 0 || slices.Contains(selected, name)
}

// leastAccess is what each source asks of a credential.
var leastAccess = map[string]string{
	config.GitHubPersonalAccessTokens:     "the App permission organization_personal_access_tokens:read",
	config.GitHubCredentialAuthorizations: "an owner's read:org or the App permission organization_administration:read, in an organization with SAML SSO",
	config.GitHubInstallations:            "an owner's read:org or the App permission organization_administration:read",
	config.GitHubGitEvents:                organizationLogAccess,
	config.GitHubAuditLog:                 organizationLogAccess,
	config.GitHubEnterpriseCredentials:    "an enterprise owner's read:enterprise or the App permission to read enterprise credentials",
	config.GitHubEnterpriseGitEvents:      enterpriseLogAccess,
	config.GitHubEnterpriseAuditLog:       enterpriseLogAccess,
	config.GitLabPersonalTokens:           "read_api",
	config.GitLabGroupTokens:              "read_api and the Owner role",
	config.GitLabProjectTokens:            "read_api and the Maintainer role",
	config.GitLabAuditEvents:              "read_api, on Premium or Ultimate",
	config.GitLabInstanceAuditEvents:      "an administrator's read_api (and admin_mode, if Admin Mode is on), on Premium or Ultimate",
}

const (
	organizationLogAccess = "an owner's read:audit_log or the App permission organization_administration:read, on an Enterprise plan"
	enterpriseLogAccess   = "an enterprise owner's read:audit_log (admin:enterprise on Enterprise Server)"
)

// secret reads a credential from the environment. One read from a file often ends in a newline.
func (r *run) secret(variable string) (string, error) {
	value := strings.TrimSpace(r.Getenv(variable))
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is empty; put the credential in it", variable)
	}
	return value, nil
}
