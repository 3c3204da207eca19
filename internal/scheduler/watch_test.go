package scheduler

import (
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

// Each case is shell, run beside the workspace ws. "task FILE NAME" writes a register.
const prelude = `set -e
task() { mkdir -p "$(dirname "$1")"; printf 'task: %s\ncalls: [GET /a]\n' "$2" >"$1"; }
commit() { git -C origin add . && git -C origin -c user.name=dev-7 -c user.email=dev-7@acme.example commit -qm edit; }
event='{"time":"2026-12-01T00:00:00Z","provider":"p","action":"a"}'
`

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", prelude+script)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// stirred reports whether an event that matters comes within a time.
func stirred(w *watcher, within time.Duration) bool {
	for limit := time.After(within); ; {
		select {
		case event := <-w.events:
			if w.matters(event) {
				return true
			}
		case <-limit:
			return false
		}
	}
}

func watching(t *testing.T, setup string) (dir string, w *watcher, scan func() documents) {
	dir = t.TempDir()
	shell(t, dir, "mkdir ws; "+setup)
	w = newWatcher(filepath.Join(dir, "ws"), slog.New(slog.DiscardHandler))
	t.Cleanup(w.close)
	sources := []config.Source{{Path: "../source"}, {Path: "../single.yaml"}, {Path: "../teams/*/registers"}, {Path: "s3://bucket/logs"}}
	return dir, w, func() documents { return w.scan(sources) }
}

func TestEveryWayOfChangingADocumentIsSeen(t *testing.T) {
	for name, steps := range map[string][]string{
		"in place":         {"task ws/r.yaml a", "task ws/r.yaml b", "rm ws/r.yaml"},
		"by rename":        {"task ws/r.yaml a", "task ws/.new b; mv ws/.new ws/r.yaml", "task new c; mv new ws/r.yaml"},
		"with its time":    {"task ws/r.yaml a", "task new b; touch -r ws/r.yaml new; cp -p new ws/r.yaml"},
		"in new folders":   {"", "task ws/a/b/c/r.yaml a", "task ws/a/b/c/r.yaml b", "rm -r ws/a"},
		"a folder swapped": {"task ws/r/x/r.yaml a", "task new/x/r.yaml b; mv ws/r old; mv new ws/r", "task ws/r/x/r.yaml c"},
		"under any name":   {": >ws/bump", "task ws/bump a", "echo nothing >ws/bump"},
		"broken":           {"", "printf 'task: a\ncalls: [' >ws/r.yaml"},
		"a policy":         {"", "printf 'agent: a\nboundary: tenant' >ws/p.yml"},
		"a card":           {"", `echo '{"name":"a","url":"https://a.example","protocolVersion":"0.3.0","capabilities":{},"skills":[]}' >ws/card.json`},
		"configuration":    {"", "echo 'window: 30d' >ws/scopedrift.yaml", "echo 'window: 31d' >ws/scopedrift.yaml"},
		"by git pull": {
			"git init -q origin; task origin/r.yaml a; commit; git clone -q origin ws/registers",
			"task origin/r.yaml b; commit; git -C ws/registers pull -q", "task origin/new/r.yaml c; commit; git -C ws/registers pull -q",
		},
		"a ConfigMap": {
			"task ws/r/..1/r.yaml a; ln -s ..1 ws/r/..data; ln -s ..data/r.yaml ws/r/r.yaml",
			"task ws/r/..2/r.yaml b; ln -sfn ..2 ws/r/..data", "task ws/r/..3/r.yaml c; ln -sfn ..3 ws/r/..data",
		},
		"a distant link": {
			`task sync/1/r/r.yaml a; ln -s 1 sync/current; ln -s "$PWD/sync/current/r" ws/r`,
			"task sync/2/r/r.yaml b; ln -sfn 2 sync/current", "task sync/2/r/r.yaml c",
		},
		"a linked file":      {"ln -s ../far/r.yaml ws/r.yaml; ln -s loop ws/loop", "task far/r.yaml a", "task far/r.yaml b"},
		"a linked workspace": {"rmdir ws; task 1/r.yaml a; ln -s 1 ws", "task 2/r.yaml b; ln -sfn 2 ws"},
		"in sources":         {"", "task source/x/r.yaml a", "task single.yaml b", "task single.yaml c", "task teams/x/registers/r.yaml d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("git"); err != nil && strings.Contains(name, "git") {
				t.Skip(err)
			}
			dir, w, scan := watching(t, steps[0])
			for before, i := scan(), 1; i < len(steps); i++ {
				shell(t, dir, steps[i])
				if !stirred(w, 10*time.Second) {
					t.Fatalf("no event for: %s", steps[i])
				}
				after := scan()
				if len(after.changedSince(before)) == 0 {
					t.Fatalf("no change for: %s", steps[i])
				}
				before = after
			}
		})
	}
}

func TestOtherWritesAreNoChange(t *testing.T) {
	for script, mayScan := range map[string]bool{
		`echo "$event" >>ws/logs/a.jsonl; echo "$event" | gzip >ws/logs/b.gz`: false,
		`printf 'task: [done\n' >>ws/logs/worker.log`:                         false,
		"task ws/reports/1/r.yaml b; task ws/.scopedrift/r.yaml b":            false,
		"task ws/.r.yaml.swp b; task beside.yaml b; echo hello >ws/README.md": false,
		`mkdir -p ws/logs/12/01; echo "$event" >ws/logs/12/01/a.yaml`:         true,
		"touch ws/r.yaml; task ws/r.yaml a; task teams/x/other/r.yaml b":      true,
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			dir, w, scan := watching(t, "task ws/r.yaml a; mkdir ws/logs ws/reports")
			before := scan()
			shell(t, dir, script)
			if !mayScan && stirred(w, 100*time.Millisecond) {
				t.Errorf("a scan for: %s", script)
			}
			if changed := scan().changedSince(before); len(changed) > 0 {
				t.Errorf("%q changed by: %s", changed, script)
			}
		})
	}
}

func TestADocumentRewrittenDuringARunCountsAsChanged(t *testing.T) {
	dir, _, scan := watching(t, "task ws/r.yaml a; task ws/other.yaml b; touch -t 202601010000 ws/r.yaml")
	seen := scan()
	shell(t, dir, ": >ws/r.yaml; task ws/r.yaml a")
	seen.forgetWritten()
	if changed := scan().changedSince(seen); len(changed) != 1 || filepath.Base(changed[0]) != "r.yaml" {
		t.Errorf("changed: %q", changed)
	}
}
