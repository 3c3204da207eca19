package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

// The names that a collector's sources setting takes.
const (
	GitHubPersonalAccessTokens     = "personal-access-tokens"
	GitHubCredentialAuthorizations = "credential-authorizations"
	GitHubInstallations            = "installations"
	GitHubGitEvents                = "git-events"
	GitHubAuditLog                 = "audit-log"
	GitHubEnterpriseCredentials    = "enterprise-credentials"
	GitHubEnterpriseGitEvents      = "enterprise-git-events"
	GitHubEnterpriseAuditLog       = "enterprise-audit-log"

	GitLabPersonalTokens      = "personal-tokens"
	GitLabGroupTokens         = "group-tokens"
	GitLabProjectTokens       = "project-tokens"
	GitLabAuditEvents         = "audit-events"
	GitLabInstanceAuditEvents = "instance-audit-events"
)

const (
	maxBackfillDays = 3650
	maxOverlapDays  = 30
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	gitHubSlug   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	gitLabPath   = regexp.MustCompile(`^[\w][\w.+-]*(/[\w.][\w.+-]*)*$`)
)

// Collect says what to fetch from providers' APIs. It never holds a secret, only where to find one.
type Collect struct {
	GitHub []GitHubCollector `yaml:"github" doc:"GitHub servers to fetch from, one entry for each sign-in."`
	GitLab []GitLabCollector `yaml:"gitlab" doc:"GitLab servers to fetch from, one entry for each sign-in."`
}

// GitHubCollector is one sign-in to GitHub, and what to read with it.
type GitHubCollector struct {
	URL           string    `yaml:"url" doc:"The web address of github.com (the default), a GHE.com subdomain or an Enterprise Server."`
	Organizations []string  `yaml:"organizations" doc:"The logins of the organizations to read."`
	Enterprise    string    `yaml:"enterprise" doc:"The slug of the enterprise whose audit log and credential export to read."`
	TokenEnv      string    `yaml:"token_env" doc:"The environment variable that holds the token, GITHUB_TOKEN by default."`
	App           GitHubApp `yaml:"app" doc:"A GitHub App to sign in as, in place of a token."`
	Sources       []string  `yaml:"sources" doc:"What to fetch, by default all that the sign-in can: personal-access-tokens, credential-authorizations, installations, git-events, audit-log, enterprise-credentials, enterprise-git-events, enterprise-audit-log."`
	BackfillDays  int       `yaml:"backfill_days" doc:"How many days back the first fetch of a log reaches, 180 by default."`
	OverlapDays   int       `yaml:"overlap_days" doc:"How many days of a log are read again for events that arrive late, 1 by default."`
}

// GitHubApp is an App's identity. Its installations are looked up.
type GitHubApp struct {
	ID             int    `yaml:"id" doc:"The App ID, from the App's settings page."`
	PrivateKeyFile string `yaml:"private_key_file" doc:"The App's PEM private key file, absolute or relative to the workspace."`
	PrivateKeyEnv  string `yaml:"private_key_env" doc:"The environment variable that holds the PEM private key, in place of a file."`
}

// GitLabCollector is one sign-in to GitLab, and what to read with it.
type GitLabCollector struct {
	URL          string   `yaml:"url" doc:"The web address of the GitLab server, https://gitlab.com by default."`
	Groups       []string `yaml:"groups" doc:"The full paths of the groups to read, each with all its subgroups and projects."`
	Projects     []string `yaml:"projects" doc:"The full paths of further projects to read."`
	TokenEnv     string   `yaml:"token_env" doc:"The environment variable that holds the token, GITLAB_TOKEN by default."`
	Sources      []string `yaml:"sources" doc:"What to fetch, by default all that the sign-in can: personal-tokens, group-tokens, project-tokens, audit-events, instance-audit-events."`
	BackfillDays int      `yaml:"backfill_days" doc:"How many days back the first fetch of a log reaches, 180 by default."`
	OverlapDays  int      `yaml:"overlap_days" doc:"How many days of a log are read again for events that arrive late, 1 by default."`
}

// Validate returns every mistake in the settings, each under its key.
func (c Collect) Validate() error {
	var all []error
	for i, g := range c.GitHub {
		g.check(collectorCheck{fmt.Sprintf("collect.github[%d]", i), &all})
	}
	for i, g := range c.GitLab {
		g.check(collectorCheck{fmt.Sprintf("collect.gitlab[%d]", i), &all})
	}
	return errors.Join(all...)
}

func (g GitHubCollector) check(c collectorCheck) {
	c.server(g.URL)
	c.variable("token_env", g.TokenEnv)
	c.days(g.BackfillDays, g.OverlapDays)
	if len(g.Organizations) == 0 && g.Enterprise == "" {
		c.fail("organizations", "name at least one organization, or an enterprise")
	}
	c.names("organizations", gitHubSlug, "a login such as acme", g.Organizations...)
	if g.Enterprise != "" {
		c.names("enterprise", gitHubSlug, "a slug such as acme-corp", g.Enterprise)
	}

	asApp := g.App != GitHubApp{}
	if asApp {
		if g.App.ID <= 0 {
			c.fail("app.id", "give the App ID, the number on the App's settings page")
		}
		if (g.App.PrivateKeyFile == "") == (g.App.PrivateKeyEnv == "") {
			c.fail("app", "give exactly one of private_key_file and private_key_env")
		}
		if strings.Contains(g.App.PrivateKeyFile, "-----BEGIN") {
			c.fail("app.private_key_file", "give the path of the key file, not the key")
		}
		c.variable("app.private_key_env", g.App.PrivateKeyEnv)
		if g.TokenEnv != "" {
			c.fail("token_env", "an entry signs in with a token or as an app; use two entries for both")
		}
	}

	ofOrganization := []string{GitHubPersonalAccessTokens, GitHubCredentialAuthorizations, GitHubInstallations, GitHubGitEvents, GitHubAuditLog}
	ofEnterprise := []string{GitHubEnterpriseCredentials, GitHubEnterpriseGitEvents, GitHubEnterpriseAuditLog}
	c.known(g.Sources, slices.Concat(ofOrganization, ofEnterprise))
	c.needs(g.Sources, len(g.Organizations) > 0, "organizations", ofOrganization...)
	c.needs(g.Sources, g.Enterprise != "", "enterprise", ofEnterprise...)
	c.needs(g.Sources, asApp, "app, since GitHub lists them to no token", GitHubPersonalAccessTokens)
}

func (g GitLabCollector) check(c collectorCheck) {
	c.server(g.URL)
	c.variable("token_env", g.TokenEnv)
	c.days(g.BackfillDays, g.OverlapDays)
	c.names("groups", gitLabPath, "a full path such as acme/platform", g.Groups...)
	c.names("projects", gitLabPath, "a full path such as acme/billing", g.Projects...)
	c.known(g.Sources, []string{GitLabPersonalTokens, GitLabGroupTokens, GitLabProjectTokens, GitLabAuditEvents, GitLabInstanceAuditEvents})
	c.needs(g.Sources, len(g.Groups) > 0, "groups", GitLabGroupTokens)
	c.needs(g.Sources, len(g.Groups)+len(g.Projects) > 0, "groups or projects", GitLabProjectTokens, GitLabAuditEvents)
}

// IsPrivateInTransit reports whether nobody on the network can read a request to u.
func IsPrivateInTransit(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	loopback := u.Hostname() == "localhost" || err == nil && addr.IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && loopback
}

// collectorCheck gathers the mistakes in one entry.
type collectorCheck struct {
	entry string
	found *[]error
}

func (c collectorCheck) fail(key, format string, args ...any) {
	*c.found = append(*c.found, fmt.Errorf("%s.%s: %s", c.entry, key, secrets.Redact(fmt.Sprintf(format, args...))))
}

// server never repeats the address, which may hold a password.
func (c collectorCheck) server(address string) {
	if address == "" {
		return
	}
	switch u, err := url.Parse(address); {
	case err != nil || u.Hostname() == "":
		c.fail("url", "give a web address such as https://git.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		c.fail("url", "leave out the user, password, query and fragment; the token goes in the variable that token_env names")
	case !IsPrivateInTransit(u):
		c.fail("url", "use https; plain http would expose the credential, and is allowed on loopback only")
	}
}

func (c collectorCheck) variable(key, name string) {
	if name != "" && (!variableName.MatchString(name) || len(secrets.Kinds(name)) > 0) {
		c.fail(key, "give the name of an environment variable, without $, and never the secret itself")
	}
}

func (c collectorCheck) days(backfill, overlap int) {
	if backfill < 0 || backfill > maxBackfillDays {
		c.fail("backfill_days", "%d is not between 1 and %d", backfill, maxBackfillDays)
	}
	if overlap < 0 || overlap > maxOverlapDays {
		c.fail("overlap_days", "%d is not between 1 and %d", overlap, maxOverlapDays)
	}
}

func (c collectorCheck) names(key string, form *regexp.Regexp, want string, names ...string) {
	for _, name := range names {
		if !form.MatchString(name) || slices.Contains(strings.Split(name, "/"), "..") {
			c.fail(key, "%q is not %s", name, want)
		}
	}
}

func (c collectorCheck) known(sources, known []string) {
	for _, s := range sources {
		if !slices.Contains(known, s) {
			c.fail("sources", "%q is not one of %s", s, strings.Join(known, ", "))
		}
	}
}

func (c collectorCheck) needs(sources []string, present bool, setting string, dependents ...string) {
	for _, s := range dependents {
		if !present && slices.Contains(sources, s) {
			c.fail("sources", "%s needs the setting %s", s, setting)
		}
	}
}
