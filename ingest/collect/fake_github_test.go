package collect

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/scopedrift/scopedrift/internal/config"
)

const exportCSV = "credential_id,credential_type,display_name\n7,classic_pat,\"deploy, nightly\"\n8,fine_grained_pat,deps\n"

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

type event struct {
	at   time.Time
	git  bool
	json string
}

// fakeGitHub has the organization acme in the enterprise corp, and a storage host for exports.
type fakeGitHub struct {
	*server
	api            http.Handler
	storage        *server
	log            []event
	tokens         []string
	authorizations []string
	installations  []string
	exportFlags    []string
	polls          int
	tokenLife      time.Duration
}

// newGitHub returns a server, and a bench that collects the given sources of acme from it with a token.
func newGitHub(t *testing.T, sources ...string) (*fakeGitHub, *bench) {
	g := &fakeGitHub{
		tokens:         []string{grant(1, "all"), grant(2, "subset"), grant(3, "none")},
		authorizations: []string{authorization(1), authorization(2), authorization(3), authorization(4), authorization(5)},
		installations:  []string{installation(1, "all"), installation(2, "selected"), installation(3, "all")},
		storage:        serve(t, reply(http.StatusOK, exportCSV, "Content-Type", "text/csv")),
		tokenLife:      time.Hour,
	}
	g.api = g.routes()
	g.server = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.api.ServeHTTP(w, r) }))
	b := newBench(t)
	b.settings.GitHub = []config.GitHubCollector{{URL: g.URL, Organizations: []string{"Acme"}, Sources: sources, BackfillDays: 3}}
	return g, b
}

func (b *bench) asApp() {
	b.variables["APP_KEY"] = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
	b.settings.GitHub[0].App = config.GitHubApp{ID: 42, PrivateKeyEnv: "APP_KEY"}
}

func (g *fakeGitHub) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, admits func(string) bool, h http.HandlerFunc) {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v3", 1), func(w http.ResponseWriter, r *http.Request) {
			if _, credential, _ := strings.Cut(r.Header.Get("Authorization"), " "); !admits(credential) {
				reply(http.StatusUnauthorized, `{"message":"Bad credentials"}`)(w, r)
				return
			}
			h(w, r)
		})
	}
	oneOf := func(credentials ...string) func(string) bool {
		return func(c string) bool { return slices.Contains(credentials, c) }
	}
	app := func(c string) bool {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(c, &claims, func(*jwt.Token) (any, error) { return appKey().Public(), nil })
		return err == nil && claims.Issuer == "42"
	}
	listOf := func(items *[]string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { reply(http.StatusOK, pageOf(w, r, *items, "page"))(w, r) }
	}
	onOrg, onEnterprise := oneOf(testToken, "installed-11"), oneOf(testToken, "installed-12")
	repositories := []string{repo(1), repo(2), repo(3)}

	handle("GET /orgs/acme/installation", app, reply(http.StatusOK, installation(11, "all")))
	handle("GET /enterprises/corp/installation", app, reply(http.StatusOK, installation(12, "all")))
	handle("POST /app/installations/{id}/access_tokens", app, func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusCreated, fmt.Sprintf(`{"token":"installed-%s","expires_at":%q}`, r.PathValue("id"), time.Now().Add(g.tokenLife).Format(time.RFC3339)))(w, r)
	})
	handle("GET /orgs/acme/audit-log", onOrg, g.auditLog)
	handle("GET /enterprises/corp/audit-log", oneOf(testToken), g.auditLog)
	handle("GET /orgs/acme/personal-access-tokens", oneOf("installed-11"), listOf(&g.tokens))
	handle("GET /orgs/acme/personal-access-tokens/2/repositories", oneOf("installed-11"), listOf(&repositories))
	handle("GET /orgs/acme/credential-authorizations", onOrg, listOf(&g.authorizations))
	handle("GET /orgs/acme/installations", onOrg, func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusOK, fmt.Sprintf(`{"total_count":%d,"installations":%s}`, len(g.installations), pageOf(w, r, g.installations, "page")))(w, r)
	})
	handle("GET /enterprises/corp/apps/organizations/acme/installations/2/repositories", oneOf("installed-12"), listOf(&repositories))
	handle("POST /enterprises/corp/credentials/exports", onEnterprise, reply(http.StatusAccepted, `{"export_id":"e1","status":"pending","as_of":"2026-12-01 11:59:58 UTC"}`))
	handle("GET /enterprises/corp/credentials/exports/e1", onEnterprise, func(w http.ResponseWriter, r *http.Request) {
		if g.polls++; g.polls < 3 {
			reply(http.StatusOK, `{"export_id":"e1","status":"started","as_of":null}`)(w, r)
			return
		}
		reply(http.StatusFound, "", append([]string{"Location", g.storage.URL + "/e1.csv?sig=signed-link"}, g.exportFlags...)...)(w, r)
	})
	return mux
}

func (g *fakeGitHub) auditLog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	date, open := strings.CutPrefix(strings.TrimPrefix(query.Get("phrase"), "created:"), ">=")
	var matches []string
	for _, e := range g.log {
		if on := e.at.Format(time.DateOnly); e.git == (query.Get("include") == "git") && (on == date || open && on > date) {
			matches = append(matches, e.json)
		}
	}
	reply(http.StatusOK, pageOf(w, r, matches, "after"))(w, r)
}

// record adds events to the log, so many hours before noon.
func (g *fakeGitHub) record(action string, hoursBefore ...int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, hours := range hoursBefore {
		at := noon.Add(-time.Duration(hours) * time.Hour)
		g.log = append(g.log, event{at, strings.HasPrefix(action, "git."),
			fmt.Sprintf(`{"action":%q,"@timestamp":%d,"_document_id":"d%d","org":"acme"}`, action, at.UnixMilli(), len(g.log))})
	}
}

func (g *fakeGitHub) events() []string {
	var all []string
	for _, e := range g.log {
		all = append(all, e.json)
	}
	return slices.Sorted(slices.Values(all))
}

// links writes the many link members that GitHub's schemas require.
func links(names string) string {
	members := `"url":"https://git.example/x"`
	for name := range strings.FieldsSeq(names) {
		members += fmt.Sprintf(`,"%s_url":"https://git.example/x"`, name)
	}
	return members
}

// GitHub's description wants an installation's account to be a user and an enterprise at once, so this is both.
var user = `{"id":5,"login":"dev-7","name":"dev-7","slug":"dev-7","created_at":null,"updated_at":null,"node_id":"U5","gravatar_id":"","type":"User","site_admin":false,` +
	links("avatar events followers following gists html organizations received_events repos starred subscriptions") + "}"

func grant(id int, selection string) string {
	return fmt.Sprintf(`{"id":%d,"token_id":90%[1]d,"token_name":"bot-%[1]d","owner":%s,"repository_selection":%q,%s,"permissions":{"repository":{"contents":"write"}},`+
		`"access_granted_at":"2026-05-16T08:47:09.000-07:00","token_expired":false,"token_expires_at":null,"token_last_used_at":null}`, id, user, selection, links("repositories"))
}

func authorization(id int) string {
	return fmt.Sprintf(`{"login":"dev-7","credential_id":%d,"authorized_credential_id":80%[1]d,"credential_type":"personal access token","token_last_eight":"12345678",`+
		`"credential_authorized_at":"2026-01-26T19:06:43Z","credential_accessed_at":null}`, id)
}

func installation(id int, selection string) string {
	return fmt.Sprintf(`{"id":%d,"app_id":7%[1]d,"app_slug":"app-%[1]d","account":%s,"target_id":5,"target_type":"Organization","repository_selection":%q,%s,"events":[],"permissions":{"contents":"read"},`+
		`"single_file_name":null,"created_at":"2026-01-01T00:00:00Z","updated_at":"2026-01-01T00:00:00Z","suspended_by":null,"suspended_at":null}`, id, user, selection, links("access_tokens html repositories"))
}

func repo(id int) string {
	return fmt.Sprintf(`{"id":%d,"node_id":"R","name":"r%[1]d","full_name":"acme/r%[1]d","owner":%s,"private":true,"fork":false,"description":null,"temp_clone_token":"clone-secret",%s}`, id, user,
		links(`archive assignees blobs branches collaborators comments commits compare contents contributors deployments downloads events forks git_commits git_refs git_tags
		hooks html issue_comment issue_events issues keys labels languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees`))
}
