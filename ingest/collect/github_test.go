package collect

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/config"
)

const threeRepositories = `,"repositories":[{"id":1,"full_name":"acme/r1"},{"id":2,"full_name":"acme/r2"},{"id":3,"full_name":"acme/r3"}]}`

func TestAppCollectsAnOrganization(t *testing.T) {
	g, b := newGitHub(t)
	b.asApp()
	b.settings.GitHub[0].Enterprise = "corp"
	g.record("repo.create", 50, 3, 2, 1)
	g.record("git.clone", 30)

	var skipped []string
	for _, s := range b.succeed().Sources {
		if s.Skipped != "" {
			skipped = append(skipped, s.Name)
		}
	}

	equal(t, "skipped", skipped, []string{"enterprise-credentials", "enterprise-git-events", "enterprise-audit-log"})
	equal(t, "events", b.events(), g.events())
	host := strings.TrimPrefix(g.URL, "http://")
	equal(t, "fine-grained tokens", b.files("personal-access-tokens"), map[string]string{
		"collected/github/" + host + "/acme/tokens/2026-12-01T120000Z/personal-access-tokens.jsonl": `{"scopedrift_snapshot":{"provider":"github","instance":"` + host +
			`","tenant":"acme","listing":"personal-access-tokens","taken_at":"2026-12-01T12:00:00Z","complete":true}}` + "\n" +
			g.tokens[0] + "\n" + strings.TrimSuffix(g.tokens[1], "}") + threeRepositories + "\n" + g.tokens[2] + "\n",
	})
	header, items := b.snapshot("installations")
	equal(t, "installations", items, []string{g.installations[0], strings.TrimSuffix(g.installations[1], "}") + threeRepositories, g.installations[2]})
	equal(t, "complete", header.Complete, true)
}

func TestTokenSkipsWhatOnlyAnAppCanList(t *testing.T) {
	g, b := newGitHub(t)
	contains(t, b.succeed().Sources[0].Skipped, "only to a GitHub App")
	equal(t, "requests", g.count("personal-access-tokens"), 0)
	_, items := b.snapshot("credential-authorizations")
	equal(t, "authorizations", items, g.authorizations)
}

func TestAppTokenIsRenewedAndItsFaultsRetried(t *testing.T) {
	g, b := newGitHub(t, config.GitHubCredentialAuthorizations)
	b.asApp()
	if err := os.WriteFile(filepath.Join(b.dir, "app.pem"), []byte(b.variables["APP_KEY"]), 0o600); err != nil {
		t.Fatal(err)
	}
	b.settings.GitHub[0].App = config.GitHubApp{ID: 42, PrivateKeyFile: "app.pem"}
	g.tokenLife = 0
	g.fault("access_tokens", 2, reply(http.StatusBadGateway, ""))
	b.succeed()
	equal(t, "tokens asked for", g.count("access_tokens"), 2+g.count("credential-authorizations"))
}

func TestSignInMistakes(t *testing.T) {
	g, b := newGitHub(t, config.GitHubInstallations)
	b.variables["GITHUB_TOKEN"] = ""
	b.failWith("GITHUB_TOKEN is empty")
	b.asApp()
	g.fault("access_tokens", -1, reply(http.StatusUnauthorized, "{}"))
	b.failWith("401")
	equal(t, "tries", g.count("access_tokens"), 1)
	b.variables["APP_KEY"] = "not a key"
	b.failWith("use the PEM file")
}

func TestLocateGitHub(t *testing.T) {
	for address, want := range map[string][2]string{
		"":                                   {"github.com", "https://api.github.com/"},
		"https://API.github.com/":            {"github.com", "https://api.github.com/"},
		"https://acme.ghe.com":               {"acme.ghe.com", "https://api.acme.ghe.com/"},
		"https://api.acme.ghe.com":           {"acme.ghe.com", "https://api.acme.ghe.com/"},
		"https://api.ghe.com":                {"api.ghe.com", "https://api.ghe.com/api/v3/"},
		"https://ghe.example.com:443/api/v3": {"ghe.example.com", "https://ghe.example.com/api/v3/"},
		"https://api.example.com:8443":       {"api.example.com:8443", "https://api.example.com:8443/api/v3/"},
	} {
		got, err := locateGitHub(address)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, address, [2]string{got.host, got.api.String()}, want)
	}
}

func TestRepositoriesAreAllOrAbsent(t *testing.T) {
	g, b := newGitHub(t, config.GitHubPersonalAccessTokens)
	b.asApp()
	g.fault("repositories?page=2", -1, reply(http.StatusNotFound, "{}"))
	contains(t, warnings(b.succeed()), "repositories of 1 of the items")
	header, items := b.snapshot("personal-access-tokens")
	equal(t, "items", items, g.tokens)
	equal(t, "complete", header.Complete, true)
}

func TestCompleteness(t *testing.T) {
	// dropFirst removes an item that was already read, just before the second page, so a live one slides out of view.
	dropFirst := func(times int) func(*fakeGitHub) {
		return func(g *fakeGitHub) {
			g.fault("page=2", times, func(w http.ResponseWriter, r *http.Request) {
				g.authorizations = append(g.authorizations[1:], authorization(100+len(g.requests)))
				g.api.ServeHTTP(w, r)
			})
		}
	}
	faulty := func(part string, h http.HandlerFunc) func(*fakeGitHub) {
		return func(g *fakeGitHub) { g.fault(part, -1, h) }
	}
	for name, c := range map[string]struct {
		arrange  func(*fakeGitHub)
		complete bool
		failure  string
	}{
		"empty":             {arrange: func(g *fakeGitHub) { g.authorizations = []string{} }, complete: true},
		"shifts once":       {arrange: dropFirst(1), complete: true},
		"keeps shifting":    {arrange: dropFirst(-1)},
		"repeats an item":   {arrange: faulty("page=3", reply(http.StatusOK, "["+authorization(4)+"]"))},
		"withheld for SSO":  {arrange: faulty("", reply(http.StatusOK, "[]", "X-GitHub-SSO", "partial-results; organizations=1"))},
		"last page fails":   {arrange: faulty("page=3", reply(http.StatusInternalServerError, "")), failure: "page 3: after 8 tries"},
		"pages in a circle": {arrange: faulty("page=2", reply(http.StatusOK, "[]", "Link", `<?page=2>; rel="next"`)), failure: "do not end"},
	} {
		t.Run(name, func(t *testing.T) {
			g, b := newGitHub(t, config.GitHubCredentialAuthorizations)
			c.arrange(g)
			if c.failure != "" {
				b.failWith(c.failure)
			} else {
				equal(t, "warned", warnings(b.succeed()) != "", !c.complete)
			}
			header, items := b.snapshot("credential-authorizations")
			equal(t, "complete", header.Complete, c.complete)
			if c.complete {
				equal(t, "items", items, g.authorizations)
			}
		})
	}
}

func TestListShorterThanItsStatedTotal(t *testing.T) {
	g, b := newGitHub(t, config.GitHubInstallations)
	g.fault("", -1, reply(http.StatusOK, `{"total_count":2,"installations":[{"id":1}]}`))
	b.succeed()
	header, _ := b.snapshot("installations")
	equal(t, "complete", header.Complete, false)
}

func TestReplyThatIsNoListIsNoEmptySnapshot(t *testing.T) {
	for _, body := range []string{"", "null", "{}", "<html>Sign in</html>"} {
		g, b := newGitHub(t, config.GitHubInstallations, config.GitHubCredentialAuthorizations, config.GitHubAuditLog)
		g.fault("", -1, reply(http.StatusOK, body))
		b.failWith("not the API's list")
		equal(t, "files after "+body, b.files(""), map[string]string{})
	}
}

func newExport(t *testing.T) (*fakeGitHub, *bench) {
	g, b := newGitHub(t, config.GitHubEnterpriseCredentials)
	b.settings.GitHub[0].Enterprise = "corp"
	return g, b
}

func TestExportIsSavedAsItIs(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{"cut": cutAfter(exportCSV[:43]), "link expired": reply(http.StatusForbidden, "")} {
		g, b := newExport(t)
		g.storage.fault("", 1, fault)
		g.exportFlags = []string{exportHeader + "Expiry-Incomplete", "true"}
		got := b.succeed().Sources[0]

		path := "collected/github/" + got.Instance + "/corp/tokens/2026-12-01T115958Z/enterprise-credentials.csv"
		equal(t, name, b.files(""), map[string]string{path: exportCSV})
		equal(t, "files", got.Files, []string{path})
		equal(t, "records, warnings, links asked for", []int{got.Records, len(got.Warnings), g.polls}, []int{2, 1, 4})
		for _, r := range g.storage.requests {
			equal(t, "credential at the storage host", r.Header.Get("Authorization"), "")
		}
	}
}

func TestExportIsNotSavedUnlessWhole(t *testing.T) {
	for want, arrange := range map[string]func(*fakeGitHub){
		"partial (rows are missing)": func(g *fakeGitHub) { g.exportFlags = []string{exportHeader + "Truncated", "true"} },
		"so it is not saved":         func(g *fakeGitHub) { g.exportFlags = []string{exportHeader + "Incomplete-Results", "true"} },
		"partial (ssh_key)":          func(g *fakeGitHub) { g.exportFlags = []string{exportHeader + "Sources-Unavailable", "ssh_key"} },
		"unexpected EOF":             func(g *fakeGitHub) { g.storage.fault("", -1, cutAfter(exportCSV)) },
		"no credential_type":         func(g *fakeGitHub) { g.storage.fault("", -1, reply(http.StatusOK, "<html>")) },
		"download the export":        func(g *fakeGitHub) { g.storage.fault("", -1, reply(http.StatusNotFound, "")) },
		"EOF":                        func(g *fakeGitHub) { g.storage.fault("", -1, hangUp) },
		"could not build":            func(g *fakeGitHub) { g.fault("/e1", -1, reply(http.StatusOK, `{"export_id":"e1","status":"error"}`)) },
		"not ready":                  func(g *fakeGitHub) { g.polls = -1000 },
		"a few exports a day":        func(g *fakeGitHub) { g.fault("exports", 1, reply(http.StatusTooManyRequests, "{}")) },
	} {
		t.Run(want, func(t *testing.T) {
			g, b := newExport(t)
			arrange(g)
			b.failWith(want)
			equal(t, "files", b.files(""), map[string]string{})
			equal(t, "signed link in the log", strings.Contains(b.log.String(), "signed-link"), false)
		})
	}
}
