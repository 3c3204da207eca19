package collect

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// review runs what was collected, and returns each credential's state and reach by its id.
func (b *bench) review() map[string]string {
	b.t.Helper()
	result, err := pipeline.Run(b.t.Context(), pipeline.Options{Dir: b.dir, AsOf: b.now, NoReports: true})
	if err != nil {
		b.t.Fatal(err)
	}
	for _, in := range result.Report.Inputs {
		if in.Status != model.Read || len(in.Problems) > 0 {
			b.t.Errorf("not read cleanly: %+v", in)
		}
	}
	credentials := map[string]string{}
	for _, c := range result.Report.Credentials {
		credentials[c.Label()] = fmt.Sprint(c.State, " ", c.Resources)
	}
	return credentials
}

func TestCollectedGitHubFilesAreReadByARun(t *testing.T) {
	g, b := newGitHub(t)
	b.asApp()
	b.settings.GitHub[0].Enterprise = "corp"
	g.record("repo.create", 3, 2)
	b.succeed()
	g.tokens, g.authorizations, b.now = g.tokens[1:2], nil, b.now.Add(day)
	b.succeed()
	equal(t, "credentials", b.review(), map[string]string{
		"901": "gone [acme/*]", "902": "live [acme/r1 acme/r2 acme/r3]", "903": "gone []",
		"801": "gone []", "802": "gone []", "803": "gone []", "804": "gone []", "805": "gone []",
		"1": "live [dev-7/*]", "2": "live [acme/r1 acme/r2 acme/r3]", "3": "live [dev-7/*]",
	})
}

func TestCollectedGitLabFilesAreReadByARun(t *testing.T) {
	l, b := newGitLab(t)
	token := func(id, user int, more string) string {
		return fmt.Sprintf(`{"id":%d,"user_id":%d,"name":"t%[1]d","scopes":["api"],"revoked":false,"active":true%[3]s}`, id, user, more)
	}
	l.personal = []string{token(1, 9, ""), token(2, 10, ""), token(21, 11, ""), token(22, 12, "")}
	l.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		for part, item := range map[string]string{
			"groups/1/access_tokens":   token(21, 11, `,"access_level":30,"resource_type":"group","resource_id":1`),
			"projects/3/access_tokens": token(22, 12, `,"access_level":30,"resource_type":"project","resource_id":3`),
		} {
			if asksFor(r, part) {
				reply(http.StatusOK, "["+item+"]")(w, r)
				return true
			}
		}
		return false
	}
	b.succeed()
	l.personal, b.now = l.personal[1:], b.now.Add(day)
	b.succeed()
	equal(t, "credentials", b.review(), map[string]string{"1": "gone []", "2": "live []", "21": "live [acme/*]", "22": "live [acme/platform/api]"})
}
