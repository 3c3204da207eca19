package trino

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/ingest/github"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// folder does in Go what folding.sql has Trino do.
func folder(f folding) func(path string) string {
	plain, root, tree, id := regexp.MustCompile(plainPath), regexp.MustCompile(f.root), regexp.MustCompile(f.tree), regexp.MustCompile(idSegment)
	return func(path string) string {
		if !plain.MatchString(path) || !root.MatchString(path) {
			return path
		}
		if m := tree.FindStringSubmatch(path); f.tree != "" && m != nil {
			return m[1] + "/0/0"
		}
		parts := strings.Split(root.ReplaceAllString(path, ""), "/")
		for i, part := range parts {
			if id.MatchString(part) && strings.ContainsAny(part, "0123456789") {
				parts[i] = "0"
			}
		}
		return root.FindString(path) + strings.Join(parts, "/")
	}
}

// Every endpoint's path is tried with ids, names and tricks in its placeholders, and with ids in any segment.
func TestPathsThatFoldAlikeAreOneCall(t *testing.T) {
	table, err := os.ReadFile("../github/endpoints.tsv")
	if err != nil {
		t.Fatal(err)
	}
	values := []string{
		"7", "0", "20417", "inv_20417", "T-7", "v1", "main", "..", ".github", "a%2Fb", "a/b", "3/4", "comments", "acme",
		"0a1b2c3d-0000-4000-8000-00000000000e", strings.Repeat("a1", 20), strings.Repeat("ab", 20),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		provider model.Provider
		fold     func(string) string
	}{"github": {github.New(), folder(gitHubPaths)}, "plain": {neutral.Beside().Provider("shop"), folder(plainPaths)}} {
		seen, merged := map[string]string{}, 0
		for line := range strings.Lines(string(table)) {
			fields := strings.Split(line, "\t")
			for i := 0; fields[0] == "E" && i < 25; i++ {
				parts := strings.Split(strings.Replace(fields[2], "{owner}/{repo}", []string{"acme/billing", "acme/7", "7/8"}[i%3], 1), "/")
				for j := 1; j < len(parts); j++ {
					if strings.HasPrefix(parts[j], "{") || random.IntN(12) == 0 {
						parts[j] = values[random.IntN(len(values))]
					}
				}
				path := strings.Join(parts, "/")
				key := fields[1] + c.fold(path)
				if seen[key] == "" {
					seen[key] = path
				} else if seen[key] != path {
					merged++
				}
				got, want := c.provider.Locate(fields[1], route.Clean(path)), c.provider.Locate(fields[1], route.Clean(seen[key]))
				if got.Route != want.Route || got.Resource != want.Resource {
					t.Fatalf("%s: %s and %s fold alike, and are %+v and %+v", name, path, seen[key], got, want)
				}
			}
		}
		if merged < 1000 {
			t.Errorf("%s: only %d paths were folded together", name, merged)
		}
	}
}

func TestNamesAndValuesAreQuoted(t *testing.T) {
	table := NewTable(config.Trino{Table: `hive.a"b.{split}`, Format: "github", Column: `x" FROM other --`, Day: `d'"`}, Options{})
	const lines = `SELECT CAST("d'""" AS varchar) AS day, "x"" FROM other --" AS line FROM "hive"."a""b"."{split}" WHERE (`
	day := `2026' OR ''='`
	for query, want := range map[string]string{
		table.dayQuery(day, detail{}):   lines + `CAST("d'""" AS varchar) = '2026'' OR ''''=''')`,
		table.dayQuery(noDay, detail{}): lines + `CAST("d'""" AS varchar) IS NULL)`,
		table.daysQuery(model.PathRanges{{First: table.Name() + day, Last: table.Name() + "z"}}): lines + `true AND (CAST("d'""" AS varchar) < '2026'' OR ''''=''' OR`,
	} {
		if !strings.Contains(query, want) {
			t.Errorf("want %s in %s", want, query)
		}
	}
}

func TestADayWithTooManySplitsComesSingly(t *testing.T) {
	table := NewTable(config.Trino{Table: "a.b.c", Format: "neutral"}, Options{})
	at := time.Date(2026, 11, 30, 0, 0, 0, 0, time.UTC)
	for i := range maxSplits {
		table.Split("day", at.Add(time.Duration(i)*time.Second), "")
	}
	if query := table.dayQuery("day", table.detail["day"]); len(query) > 500_000 || !strings.Contains(query, " IN (1795996800000000, ") {
		t.Errorf("the query has %d characters, or lacks the times", len(query))
	}
	if table.Split("day", at, ""); !strings.Contains(table.dayQuery("day", table.detail["day"]), "bool_or(true)") {
		t.Error("the day is still grouped")
	}
}

func TestPeriod(t *testing.T) {
	table := NewTable(config.Trino{Table: "a.b.c"}, Options{})
	end := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	for day, want := range map[string]time.Time{"2026-11-30": end, "2026/11/30": end, "2026113014": end, "30-11-2026": {}, "2026-13-01": {}, noDay: {}} {
		if _, got := table.Period(table.Name() + day); !got.Equal(want) {
			t.Errorf("%s ends at %v, want %v", day, got, want)
		}
	}
}

func TestTheSignInStaysOnHTTPS(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the link to plain http was followed") }))
	defer plain.Close()
	sent := make(chan string, 10)
	coordinator := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			sent <- r.Header.Get("Authorization")
		}
		_, _ = fmt.Fprintf(w, `{"id": "query", "nextUri": %q}`, plain.URL)
	}))
	defer coordinator.Close()
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = coordinator.Client().Transport
	t.Setenv("LAKE_SECRET", "p@ss/word")
	for want, settings := range map[string]config.Trino{
		"Basic cmVhZGVyOnBAc3Mvd29yZA==": {User: "reader", PasswordEnv: "LAKE_SECRET"}, "Bearer p@ss/word": {TokenEnv: "LAKE_SECRET"},
	} {
		settings.URL, settings.Table = coordinator.URL, "a.b.c"
		table := NewTable(settings, Options{})
		if _, err := table.List(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "process-forwarded") || strings.Contains(err.Error(), "ss/word") {
			t.Fatalf("got %v", err)
		}
		if got := <-sent; got != want || table.Close() != nil {
			t.Errorf("signed in with %q, want %q", got, want)
		}
	}
}

func TestAnUnsetSecretIsNamed(t *testing.T) {
	t.Setenv("LAKE_PASSWORD", "")
	table := NewTable(config.Trino{URL: "https://127.0.0.1:1", PasswordEnv: "LAKE_PASSWORD", Table: "a.b.c"}, Options{})
	if _, err := table.List(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "LAKE_PASSWORD is not set") {
		t.Errorf("got %v", err)
	}
}
