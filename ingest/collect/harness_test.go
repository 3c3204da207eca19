package collect

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/internal/config"
)

// Every record in these tests is synthetic, and every server is on loopback.

const testToken = "collector-credential"

var noon = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

// server is a loopback server whose replies a test can intercept.
type server struct {
	*httptest.Server
	mu        sync.Mutex
	requests  []*http.Request
	intercept func(http.ResponseWriter, *http.Request) bool
}

func serve(t *testing.T, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r)
		if s.intercept == nil || !s.intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// fault answers the first requests whose decoded address holds part. A negative count means all.
func (s *server) fault(part string, count int, reply http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if count == 0 || !asksFor(r, part) {
			return false
		}
		count--
		reply(w, r)
		return true
	}
}

func (s *server) mend() { s.fault("", 0, nil) }

func (s *server) count(part string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if asksFor(r, part) {
			n++
		}
	}
	return n
}

func asksFor(r *http.Request, part string) bool {
	address, _ := url.QueryUnescape(r.URL.RequestURI())
	return strings.Contains(address, part)
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// cutAfter promises more than it sends.
func cutAfter(body string) http.HandlerFunc {
	return reply(http.StatusOK, body, "Content-Length", strconv.Itoa(len(body)+100))
}

// pageOf cuts a page of two items, and links to the next. A page key counts pages from 1; any other is a cursor.
func pageOf(w http.ResponseWriter, r *http.Request, items []string, key string) string {
	const size = 2
	n, _ := strconv.Atoi(r.URL.Query().Get(key))
	n = max(n, 1)
	if n*size < len(items) {
		query := r.URL.Query()
		query.Set(key, strconv.Itoa(n+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s/first>; rel="first", <http://%[1]s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	return "[\n  " + strings.Join(items[min((n-1)*size, len(items)):min(n*size, len(items))], ",\n  ") + "\n]"
}

// bench is a workspace with a clock and an environment.
type bench struct {
	t         *testing.T
	dir       string
	now       time.Time
	settings  config.Collect
	variables map[string]string
	log       bytes.Buffer
	second    time.Duration
}

func newBench(t *testing.T) *bench {
	return &bench{t: t, dir: t.TempDir(), now: noon, second: 100 * time.Microsecond,
		variables: map[string]string{"GITHUB_TOKEN": testToken + "\n", "GITLAB_TOKEN": testToken}}
}

func (b *bench) env() Env {
	return Env{
		Getenv: func(name string) string { return b.variables[name] },
		Now:    func() time.Time { return b.now },
		Logger: slog.New(slog.NewTextHandler(&b.log, nil)),
		second: b.second,
	}
}

func (b *bench) runUntil(ctx context.Context) (Result, error) {
	return Run(ctx, b.dir, b.settings, b.env())
}

func (b *bench) succeed() Result {
	b.t.Helper()
	result, err := b.runUntil(b.t.Context())
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *bench) failWith(want string) Result {
	b.t.Helper()
	result, err := b.runUntil(b.t.Context())
	if err == nil || !strings.Contains(err.Error(), want) {
		b.t.Fatalf("error = %v, want one with %q", err, want)
	}
	if strings.Contains(err.Error()+b.log.String(), testToken) {
		b.t.Fatalf("the token shows in %v or\n%s", err, &b.log)
	}
	return result
}

// files returns the text of each visible collected file whose path holds part, and checks that all is private.
func (b *bench) files(part string) map[string]string {
	b.t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(b.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			return fmt.Errorf("%s is not private", path)
		}
		if entry.IsDir() || !strings.HasPrefix(path, "collected/") || strings.Contains(path, "/.") || !strings.Contains(path, part) {
			return nil
		}
		content, err := os.ReadFile(filepath.Join(b.dir, path))
		if err == nil && strings.HasSuffix(path, ".gz") {
			var plain *gzip.Reader
			if plain, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
				content, err = io.ReadAll(plain)
			}
		}
		found[path] = string(content)
		return err
	})
	if err != nil {
		b.t.Fatal(err)
	}
	return found
}

// events returns the distinct lines of the logs, sorted.
func (b *bench) events() []string {
	b.t.Helper()
	var lines []string
	for _, text := range b.files("/logs/") {
		lines = append(lines, strings.Fields(text)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// snapshot returns the header and items of the one inventory whose path holds part.
func (b *bench) snapshot(part string) (snapshot, []string) {
	b.t.Helper()
	files := b.files(part)
	if len(files) != 1 {
		b.t.Fatalf("%d files match %s, want 1: %v", len(files), part, b.files(""))
	}
	var lines []string
	for _, text := range files {
		lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	var header snapshotHeader
	if err := json.Unmarshal([]byte(lines[0]), &header); err != nil {
		b.t.Fatal(err)
	}
	return header.Snapshot, lines[1:]
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func warnings(result Result) string {
	var all []string
	for _, s := range result.Sources {
		all = append(all, s.Warnings...)
	}
	return strings.Join(all, "\n")
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}
