//go:build soak && linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSoakKill(t *testing.T) {
	t.Parallel()
	const killsEach = 50
	for _, situation := range nights {
		t.Run(situation.name, func(t *testing.T) {
			n := situation.prepare(t, t.TempDir())
			random, late := rand.New(rand.NewPCG(1, 2)), 0
			for kills := 0; kills < killsEach; {
				n.reset(t)
				cmd, moment := n.command(), time.Duration(random.Float64()*float64(n.took))
				must(t, cmd.Start())
				started, killer := time.Now(), time.AfterFunc(moment, func() { _ = cmd.Process.Kill() })
				err := cmd.Wait()
				if killer.Stop(); err == nil {
					n.took = time.Since(started) // It finished first, which is no kill.
					continue
				}
				if cmd.ProcessState.Exited() {
					t.Fatalf("the run failed by itself: %v", err)
				}
				n.took += n.took / 20 // Aiming ever later keeps a run's last moments in reach as the machine's load changes.
				if kills++; n.recovers(t, fmt.Sprintf("a kill at %v", moment)) {
					late++
				}
			}
			t.Logf("%d kills in runs of about %v, %d of them after the history was written", killsEach, n.took, late)
		})
	}
}

// starve runs with ever more room, until that is enough. A run that lacks room must say so and exit 2.
func starve(t *testing.T, n *night, runWithin func(kib int64) (*exec.Cmd, func())) {
	failures := 0
	for kib := int64(0); ; kib += max(kib/2, 8) {
		n.reset(t)
		cmd, relieve := runWithin(kib)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		printed, err := cmd.Output()
		relieve()
		room := fmt.Sprintf("a run with room for %d KiB", kib)
		said := strings.ToLower(stderr.String())
		if err == nil {
			if diff := cmp.Diff(n.undisturbed[0].Report, parse(t, printed)); diff != "" {
				t.Errorf("%s exits 0 with another report:\n%s", room, diff)
			}
		} else if failures++; cmd.ProcessState.ExitCode() != 2 || !strings.Contains(said, "no space left") && !strings.Contains(said, "file too large") {
			t.Errorf("%s: %v\n%.2000s", room, err, &stderr)
		}
		if counted := n.recovers(t, room); err == nil && !counted {
			t.Errorf("%s exits 0 and is missing from the history", room)
		}
		if err == nil && kib > 2048 || kib > 32<<10 {
			must(t, err)
			break
		}
	}
	if t.Logf("%d runs lacked room", failures); failures < 5 {
		t.Error("too few runs lacked room to show anything")
	}
}

func TestSoakFileSizeLimit(t *testing.T) {
	t.Parallel()
	for _, situation := range nights {
		t.Run(situation.name, func(t *testing.T) {
			n := situation.prepare(t, t.TempDir())
			starve(t, n, func(kib int64) (*exec.Cmd, func()) {
				// A POSIX shell counts in blocks of 512 bytes. With the signal ignored a write fails, as on a full disk.
				return exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, 2*kib), "sh"}, n.command().Args...)...), func() {}
			})
		})
	}
}

// TestSoakFullDisk runs itself again in namespaces of its own, where it can mount a small file system that nothing
// else sees.
func TestSoakFullDisk(t *testing.T) {
	t.Parallel()
	const insideVariable = "SCOPEDRIFT_SOAK_NAMESPACE"
	if os.Getenv(insideVariable) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestSoakFullDisk$", "-test.v")
		cmd.Env = append(os.Environ(), insideVariable+"=1", binaryVariable+"="+binary)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || err == nil && bytes.Contains(out, []byte("--- SKIP")) {
			t.Skipf("this system permits no private tmpfs, so only the file size limit stands in for a full disk: %v\n%s", err, out)
		}
		t.Logf("%s", bytes.ReplaceAll(out, []byte("\n"), []byte("\n| ")))
		must(t, err)
		return
	}
	for _, situation := range nights {
		t.Run(situation.name, func(t *testing.T) {
			disk := t.TempDir()
			if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=64m"); err != nil {
				t.Skip(err)
			}
			defer func() { must(t, syscall.Unmount(disk, 0)) }()
			n := situation.prepare(t, filepath.Join(disk, "workspace"))
			starve(t, n, func(kib int64) (*exec.Cmd, func()) {
				var space syscall.Statfs_t
				must(t, syscall.Statfs(disk, &space))
				filler, err := os.Create(filepath.Join(disk, "filler"))
				must(t, err)
				must(t, errors.Join(syscall.Fallocate(int(filler.Fd()), 0, 0, int64(space.Bavail)*space.Bsize-kib<<10), filler.Close()))
				return n.command(), func() { must(t, os.Remove(filler.Name())) }
			})
		})
	}
}

func TestSoakTwoRunsAtOnce(t *testing.T) {
	t.Parallel()
	const pairsEach = 5
	for _, situation := range nights {
		t.Run(situation.name, func(t *testing.T) {
			n, waits := situation.prepare(t, t.TempDir()), 0
			for pair := range pairsEach {
				n.reset(t)
				var stdout, stderr [2]bytes.Buffer
				cmds := [2]*exec.Cmd{n.command(), n.command()}
				for i, cmd := range cmds {
					cmd.Stdout, cmd.Stderr = &stdout[i], &stderr[i]
					time.Sleep(n.took * time.Duration(i*pair) / pairsEach)
					must(t, cmd.Start())
				}
				if err := errors.Join(cmds[0].Wait(), cmds[1].Wait()); err != nil {
					t.Fatalf("%v\n%s%s", err, &stderr[0], &stderr[1])
				}
				waits += strings.Count(stderr[0].String()+stderr[1].String(), "waiting for another run")
				first, second := stdout[0].Bytes(), stdout[1].Bytes()
				if !cmp.Equal(parse(t, first), n.undisturbed[0].Report) {
					first, second = second, first
				}
				if diff := cmp.Diff(n.undisturbed[0].Report, parse(t, first)) + cmp.Diff(n.undisturbed[1], n.outcome(t, second)); diff != "" {
					t.Errorf("two runs at once differ from two in a row:\n%s", diff)
				}
				n.checkReports(t, "two runs at once")
				if folders, _ := os.ReadDir(filepath.Join(n.Dir, "reports")); len(folders) != 2 {
					t.Errorf("two runs left %d report folders", len(folders))
				}
			}
			if waits == 0 {
				t.Error("no run ever met the other")
			}
		})
	}
}
