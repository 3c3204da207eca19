//go:build soak && linux

package soak

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runsDemo runs an installed binary in an empty folder, with nothing of this environment.
func runsDemo(t *testing.T, installed string) {
	cmd := exec.Command(installed, "demo")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	said := strings.Fields(string(output(t, cmd)))
	workbook := filepath.Join(cmd.Dir, said[len(said)-1])
	if _, err := os.Stat(workbook); err != nil {
		t.Errorf("the demo's last word is not a file to open: %v", err)
	}
	text, err := os.ReadFile(filepath.Join(filepath.Dir(workbook), "findings.json"))
	must(t, err)
	if len(parse(t, text).Findings) == 0 {
		t.Error("the demo has no findings")
	}
}

func TestSoakInstall(t *testing.T) {
	t.Parallel()
	origin, err := filepath.Abs(repository)
	must(t, err)
	if _, err := os.Stat(filepath.Join(origin, ".git")); err != nil {
		t.Skip("there is no git repository to clone")
	}
	clone, prefix, unpacked := filepath.Join(t.TempDir(), "a clone"), filepath.Join(t.TempDir(), "a prefix"), t.TempDir()
	output(t, exec.Command("git", "clone", "--quiet", "--depth=1", "file://"+origin, clone))
	output(t, exec.Command("make", "-C", clone, "install", "dist", "PREFIX="+prefix))
	archives, err := filepath.Glob(filepath.Join(clone, "dist", "scopedrift-*.tar.gz"))
	if err != nil || len(archives) != 1 {
		t.Fatalf("make dist left the archives %q: %v", archives, err)
	}
	verify := exec.Command("sha256sum", "--check", archives[0]+".sha256")
	verify.Dir = filepath.Dir(archives[0])
	output(t, verify)
	output(t, exec.Command("tar", "-C", unpacked, "--strip-components=1", "-xzf", archives[0]))
	must(t, os.RemoveAll(clone))

	runsDemo(t, filepath.Join(prefix, "bin", "scopedrift"))
	runsDemo(t, filepath.Join(unpacked, "scopedrift"))
	for _, name := range []string{"LICENSE", "completions/scopedrift.bash", "completions/_scopedrift", "completions/scopedrift.fish", "systemd/scopedrift.service"} {
		if info, err := os.Stat(filepath.Join(unpacked, name)); err != nil || info.Size() == 0 {
			t.Errorf("the archive lacks %s", name)
		}
	}
}
