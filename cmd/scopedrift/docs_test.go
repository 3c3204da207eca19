package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/ingest/register"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
)

func pages() map[string]string {
	all := map[string]string{}
	for _, path := range append(checked(filepath.Glob(filepath.Join(repository, "docs", "*.md"))), checked(filepath.Glob(filepath.Join(repository, "*.md")))...) {
		all[path] = string(checked(os.ReadFile(path)))
	}
	return all
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

func blocks(page, language string) (found []string) {
	for _, m := range fenced.FindAllStringSubmatch(page, -1) {
		if m[1] == language {
			found = append(found, m[2])
		}
	}
	return found
}

func TestDocumentedFilesLoad(t *testing.T) {
	for path, page := range pages() {
		for _, text := range blocks(page, "yaml") {
			file, schema := register.Parse(path, []byte(text)), "register"
			switch {
			case len(file.Errors) > 0:
				t.Errorf("%s: %v", path, file.Errors)
			case len(file.Policies) > 0:
				schema = "policy"
			case len(file.Registers) == 0:
				if _, err := config.Parse(path, []byte(text)); err != nil {
					t.Error(err)
				}
				schema = "config"
			}
			if err := validateYAML(schema, text); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		for _, text := range blocks(page, "csv") {
			if got := ingesttest.Read(t, path+".csv", []byte(text), nil); got.Status != model.Read || len(got.Problems) > 0 || got.Loaded == 0 {
				t.Errorf("%+v", got.Input)
			}
		}
	}
}

func TestDocumentedQueriesAndViews(t *testing.T) {
	dir, page := filepath.Join(t.TempDir(), "demo"), pages()[filepath.Join(repository, "docs", "query.md")]
	output(t, 0, "demo", dir)
	for _, query := range blocks(page, "sql") {
		if strings.Count(output(t, 0, "query", query, "--dir", dir), "\n") < 2 {
			t.Errorf("no rows for %s", query)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|.*\\| (`.*`) \\|$").FindAllStringSubmatch(page, -1) {
		columns, _, _ := strings.Cut(output(t, 0, "query", "FROM "+row[1], "--dir", dir, "--format", "csv"), "\n")
		if documented := strings.NewReplacer("`", "", " ", "").Replace(row[2]); columns != documented {
			t.Errorf("%s has %s", row[1], columns)
		}
	}
}

var commandLine = regexp.MustCompile(`(?m)(?:^|run: |- )(?:\w+=\S+ )*(?:bin/)?scopedrift ((?:[^\n>|#\\]|\\\n)+)`)

func TestDocumentedCommandsHaveTheirFlags(t *testing.T) {
	scripts := map[string]string{}
	for path, page := range pages() {
		scripts[path] = strings.Join(blocks(page, "sh"), "\n")
	}
	for path, script := range scripts {
		for _, m := range commandLine.FindAllStringSubmatch(script, -1) {
			args := strings.Fields(strings.ReplaceAll(m[1], "\\\n", " "))
			if help := output(t, 0, append(args, "--help")...); !strings.Contains(help, "scopedrift "+args[0]) {
				t.Errorf("%s: there is no command %s", path, args[0])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	notInAnchor := regexp.MustCompile(`[^a-z0-9 _-]`)
	for path, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			text, _ := os.ReadFile(target)
			if err != nil || link[2] != "" && !slices.ContainsFunc(strings.Split(string(text), "\n"), func(line string) bool {
				heading := strings.TrimSpace(notInAnchor.ReplaceAllString(strings.ToLower(line), ""))
				return strings.HasPrefix(line, "#") && strings.ReplaceAll(heading, " ", "-") == link[2]
			}) {
				t.Errorf("%s links to %s", path, link[0])
			}
		}
	}
}

// The example jobs' commands pass on a change that widens nothing, and fail on one that does.
func TestExampleJobs(t *testing.T) {
	for _, job := range checked(filepath.Glob(filepath.Join(repository, "examples", "ci", "*.yml"))) {
		commands := commandLine.FindAllStringSubmatch(string(checked(os.ReadFile(job))), -1)
		t.Run(filepath.Base(job), func(t *testing.T) {
			t.Chdir(t.TempDir())
			output(t, 0, "init")
			for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false", "commit", "-m", "base"}} {
				if out, err := exec.Command("git", args...).CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
					t.Skip("needs git")
				} else if err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			worst := func() (code int) {
				for _, m := range commands {
					code = max(code, execute(t.Context(), strings.Fields(regexp.MustCompile(`"\$\w+"`).ReplaceAllString(m[1], "HEAD")), io.Discard, io.Discard))
				}
				return code
			}
			before := worst()
			widened := strings.Replace(string(checked(os.ReadFile("registers/example.yaml"))), "base is main; ", "", 1)
			if err := os.WriteFile("registers/example.yaml", []byte(widened), 0o600); err != nil {
				t.Fatal(err)
			}
			if after := worst(); len(commands) < 2 || before != 0 || after != exitFindings {
				t.Errorf("%d commands exit %d before the change and %d after", len(commands), before, after)
			}
		})
	}
}
