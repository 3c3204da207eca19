package collect

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestPassingFaultsLoseNothing(t *testing.T) {
	// The server's clock is a day ahead of the collector's.
	served := noon.Add(day)
	date, reset := served.Format(http.TimeFormat), strconv.FormatInt(served.Unix()+99, 10)
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		wait  string // in the log, where a second lasts 100µs
	}{
		"primary 403":     {reply(403, `{"message":"API rate limit exceeded"}`, "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), "wait=10ms"},
		"primary 429":     {reply(429, `{}`, "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), "wait=10ms"},
		"secondary 403":   {reply(403, `{}`, "Retry-After", "30", "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset), "wait=3ms"},
		"dated 429":       {reply(429, `{}`, "Date", date, "Retry-After", served.Add(40*time.Second).Format(http.TimeFormat)), "wait=4ms"},
		"bare 403":        {reply(403, `{"message":"You have exceeded a secondary rate limit."}`), "wait=12ms"},
		"bare 429":        {reply(429, ``), "wait=6ms"},
		"GitLab's 429":    {reply(429, `Retry later`, "Date", date, "RateLimit-Remaining", "0", "RateLimit-Reset", reset), "wait=10ms"},
		"502":             {reply(502, `<html>`), "wait="},
		"cut in the body": {cutAfter(`[{"id":`), "wait="},
		"cut at once":     {hangUp, "wait="},
	} {
		t.Run(name, func(t *testing.T) {
			g, b := newGitHub(t, config.GitHubAuditLog)
			g.record("repo.create", 5, 4, 3, 2, 1)
			g.fault("after=2", 3, c.fault)
			b.succeed()
			equal(t, "GitHub's events", b.events(), g.events())
			contains(t, b.log.String(), c.wait)

			l, b := newGitLab(t, config.GitLabPersonalTokens)
			l.fault("page=2", 3, c.fault)
			b.succeed()
			_, items := b.snapshot("personal-tokens")
			equal(t, "GitLab's tokens", items, l.personal)
			contains(t, b.log.String(), c.wait)
		})
	}
}

func TestRefusalIsNotRetriedAndStopsNoOtherSource(t *testing.T) {
	g, b := newGitHub(t, config.GitHubCredentialAuthorizations, config.GitHubInstallations)
	g.fault("credential-authorizations", -1, reply(403, `{"message":"\u001b[2J`+testToken+` may not"}`, "X-RateLimit-Remaining", "9"))
	result := b.failWith("SAML SSO, or leave credential-authorizations out of sources")
	equal(t, "tries", g.count("credential-authorizations"), 1)
	equal(t, "escape in the error", strings.Contains(result.Sources[0].Err.Error(), "\x1b"), false)
	equal(t, "installations", result.Sources[1].Records, 3)
}

func TestLimitsOnWaitAndSize(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"lasts 1440 more minutes": reply(429, "", "Retry-After", "86400"),
		"limit of 64 MiB":         reply(200, strings.Repeat(" ", maxReplyBytes+1)),
	} {
		g, b := newGitHub(t, config.GitHubInstallations)
		g.fault("", -1, fault)
		b.failWith(want)
		equal(t, "tries", g.count(""), 1)
	}
}

func TestSilentServerCostsLaterSourcesOneTry(t *testing.T) {
	g, b := newGitHub(t)
	g.fault("", -1, hangUp)
	b.failWith("after 8 tries")
	equal(t, "requests", g.count(""), maxTries+3)
}

func TestUntrustedCertificateGetsNoRequest(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	b := newBench(t)
	b.settings.GitLab = []config.GitLabCollector{{URL: untrusted.URL}}
	b.failWith("sign-in: tls: failed to verify certificate")
}

func TestCredentialStaysWithItsOrigin(t *testing.T) {
	other := serve(t, reply(http.StatusOK, "[]"))
	for name, lure := range map[string]http.HandlerFunc{
		"link":     reply(http.StatusOK, "[]", "Link", "<"+other.URL+`/next>; rel="next"`),
		"redirect": reply(http.StatusTemporaryRedirect, "", "Location", other.URL+"/moved"),
	} {
		t.Run(name, func(t *testing.T) {
			g, b := newGitHub(t, config.GitHubAuditLog)
			g.fault("audit-log", -1, lure)
			b.failWith("refused to send")
			b.asApp()
			b.failWith("refused to send")

			l, b := newGitLab(t, config.GitLabPersonalTokens)
			l.fault("personal_access_tokens", -1, lure)
			b.failWith("refused to send")
			equal(t, "requests elsewhere", other.count(""), 0)
		})
	}
}

func TestRedirectWithinTheOriginIsFollowed(t *testing.T) {
	g, b := newGitHub(t, config.GitHubInstallations)
	b.settings.GitHub[0].Organizations = []string{"renamed"}
	g.fault("renamed", -1, reply(http.StatusMovedPermanently, "", "Location", "/api/v3/orgs/acme/installations"))
	equal(t, "records", b.succeed().Sources[0].Records, 3)
}

func TestCancellationEndsAWait(t *testing.T) {
	g, b := newGitHub(t)
	b.second = time.Second
	ctx, cancel := context.WithCancel(t.Context())
	g.fault("page=2", -1, func(w http.ResponseWriter, r *http.Request) {
		time.AfterFunc(20*time.Millisecond, cancel)
		reply(429, "", "Retry-After", "3600")(w, r)
	})
	if _, err := b.runUntil(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want a cancellation", err)
	}
	equal(t, "requests", g.count(""), 2)
	equal(t, "files", b.files(""), map[string]string{})
}
