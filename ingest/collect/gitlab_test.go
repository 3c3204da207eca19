package collect

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

// fakeGitLab has the group acme (1) with a subgroup (2) and a project (3), and the project other/tool (4).
type fakeGitLab struct {
	*server
	admin    bool
	roles    map[string]int
	personal []string
	log      map[string][]event
}

func newGitLab(t *testing.T, sources ...string) (*fakeGitLab, *bench) {
	l := &fakeGitLab{
		admin:    true,
		personal: []string{`{"id":1,"user_id":9}`, `{"id":2,"user_id":9}`, `{"id":3,"user_id":10,"granular_scopes":[]}`},
		log:      map[string][]event{},
	}
	mux := http.NewServeMux()
	listOf := func(items func(*http.Request) []string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			reply(http.StatusOK, pageOf(w, r, items(r), "page"), "X-Total", strconv.Itoa(len(items(r))))(w, r)
		}
	}
	fixed := func(items ...string) http.HandlerFunc { return listOf(func(*http.Request) []string { return items }) }
	for path, handler := range map[string]http.HandlerFunc{
		"user": func(w http.ResponseWriter, r *http.Request) {
			reply(http.StatusOK, fmt.Sprintf(`{"id":9,"is_admin":%t}`, l.admin))(w, r)
		},
		"personal_access_tokens":     listOf(func(*http.Request) []string { return l.personal }),
		"groups/acme":                reply(http.StatusOK, `{"id":1,"full_path":"acme"}`),
		"groups/1/descendant_groups": fixed(`{"id":2,"full_path":"acme/platform"}`),
		"groups/1/projects":          fixed(`{"id":3,"path_with_namespace":"acme/platform/api"}`),
		"projects/other%2Ftool":      reply(http.StatusOK, `{"id":4,"path_with_namespace":"other/tool"}`),
		"groups/1/access_tokens":     fixed(`{"id":21}`),
		"projects/3/access_tokens":   fixed(`{"id":22,"token":"issued-secret"}`),
		"{kind}/{id}/access_tokens":  fixed(),
		"audit_events":               l.auditEvents,
		"{kind}/{id}/audit_events":   l.auditEvents,
		"{kind}/{id}/members/all/9": func(w http.ResponseWriter, r *http.Request) {
			if level, ok := l.roles[r.PathValue("id")]; ok {
				reply(http.StatusOK, fmt.Sprintf(`{"access_level":%d}`, level))(w, r)
				return
			}
			http.NotFound(w, r)
		},
	} {
		mux.HandleFunc("GET /gitlab/api/v4/"+path, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Private-Token") != testToken {
				reply(http.StatusUnauthorized, `{"message":"401 Unauthorized"}`)(w, r)
				return
			}
			handler(w, r)
		})
	}
	l.server = serve(t, mux)
	b := newBench(t)
	b.settings.GitLab = []config.GitLabCollector{{URL: l.URL + "/gitlab", Groups: []string{"acme", "acme"}, Projects: []string{"other/tool"}, Sources: sources, BackfillDays: 40}}
	return l, b
}

func (l *fakeGitLab) auditEvents(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	from, _ := time.Parse(time.RFC3339, query.Get("created_after"))
	to, _ := time.Parse(time.RFC3339, query.Get("created_before"))
	if to.Sub(from) > 30*day || query.Get("pagination")+query.Get("order_by")+query.Get("sort") != "keysetiddesc" {
		reply(http.StatusBadRequest, "{}")(w, r)
		return
	}
	var matches []string
	for _, e := range slices.Backward(l.log[r.PathValue("id")]) {
		if !e.at.Before(from) && !e.at.After(to) {
			matches = append(matches, e.json)
		}
	}
	reply(http.StatusOK, pageOf(w, r, matches, "cursor"))(w, r)
}

func (l *fakeGitLab) record(resource string, hoursBefore ...int) (added []string) {
	for _, hours := range hoursBefore {
		at := noon.Add(-time.Duration(hours) * time.Hour)
		added = append(added, fmt.Sprintf(`{"id":1%s%d,"created_at":%q}`, resource, hours, at.Format(time.RFC3339)))
		l.log[resource] = append(l.log[resource], event{at: at, json: added[len(added)-1]})
	}
	return added
}

func TestGitLabCollectsAllBelowAGroup(t *testing.T) {
	l, b := newGitLab(t)
	events := slices.Concat(l.record("", 900, 1), l.record("2", 900, 3, 2, 1), l.record("3", 300), l.record("4", 12))
	equal(t, "warnings", warnings(b.succeed()), "")
	equal(t, "events", b.events(), slices.Sorted(slices.Values(events)))

	for folder, want := range map[string]struct {
		tenant, listing string
		items           []string
	}{
		"@instance":             {"", "personal-tokens", l.personal},
		"acme":                  {"acme", "group-tokens", []string{`{"id":21,"resource_path":"acme"}`}},
		"acme%2Fplatform":       {"acme/platform", "group-tokens", []string{}},
		"acme%2Fplatform%2Fapi": {"acme/platform/api", "project-tokens", []string{`{"id":22,"resource_path":"acme/platform/api"}`}},
		"other%2Ftool":          {"other/tool", "project-tokens", []string{}},
	} {
		header, items := b.snapshot("/" + folder + "/tokens/2026-12-01T120000Z/" + want.listing + ".jsonl")
		equal(t, folder, header, snapshot{"gitlab", l.Listener.Addr().String(), want.tenant, want.listing, "2026-12-01T12:00:00Z", true})
		equal(t, folder, items, want.items)
	}
	equal(t, "reads of a group named twice", l.count("groups/1/access_tokens"), 1)

	events = append(events, l.record("3", 20)...)
	b.now = noon.Add(day)
	b.succeed()
	equal(t, "events with a late one", b.events(), slices.Sorted(slices.Values(events)))
}

func TestOwnPersonalTokensAreNotTheInstances(t *testing.T) {
	for _, admin := range []bool{false, true} {
		l, b := newGitLab(t, config.GitLabPersonalTokens)
		l.admin, l.personal = admin, l.personal[:2]
		contains(t, warnings(b.succeed()), "only the collector's own tokens")
		header, _ := b.snapshot("personal-tokens")
		equal(t, "complete", header.Complete, false)
	}
}

func TestAuditEventsNeedARoleThatSeesThemAll(t *testing.T) {
	l, b := newGitLab(t, config.GitLabAuditEvents)
	l.admin, l.roles = false, map[string]int{"1": 40, "2": 50, "4": 30}
	var failed []string
	for _, s := range b.failWith("only its own events").Sources {
		if s.Err != nil {
			failed = append(failed, s.Tenant)
		}
	}
	equal(t, "failed", failed, []string{"acme", "other/tool"})
	equal(t, "reads without the role", l.count("/1/audit_events")+l.count("/4/audit_events"), 0)
}

func TestUnknownGroupStopsNoOther(t *testing.T) {
	_, b := newGitLab(t, config.GitLabGroupTokens)
	b.settings.GitLab[0].Groups = []string{"missing", "acme"}
	b.failWith("missing discovery: 404")
	equal(t, "listings", len(b.files("group-tokens")), 2)
}

func TestGitLabRejectsTheToken(t *testing.T) {
	_, b := newGitLab(t)
	b.variables["GITLAB_TOKEN"] = "expired"
	equal(t, "sources", len(b.failWith("GITLAB_TOKEN holds a valid token").Sources), 1)
}
