package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/scopedrift/scopedrift/internal/pipeline"
)

// end is when every generated log ends, and every run's clock.
var end = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

type bench struct {
	binary, data string
	repeats      int
}

// sample is one process's cost.
type sample struct {
	wall, cpu time.Duration
	peakMiB   int64
}

func measure(dir, binary string, args ...string) (sample, error) {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return sample{}, fmt.Errorf("%s %s: %w", filepath.Base(binary), args[0], err)
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" {
		peak >>= 10 // It counts bytes, where Linux counts KiB.
	}
	return sample{time.Since(start), state.UserTime() + state.SystemTime(), peak}, nil
}

// step is something to time.
type step func() (sample, error)

// medians times the steps in turn, again and again, so that a busy moment hits them all alike.
func (b *bench) medians(steps ...step) ([]sample, error) {
	samples := make([][]sample, len(steps))
	for round := 0; round < max(b.repeats, 1) && (round < 3 || samples[0][0].wall < 5*time.Second) && (round < 1 || samples[0][0].wall < 40*time.Second); round++ {
		for i, s := range steps {
			got, err := s()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], got)
		}
	}
	medians := make([]sample, len(steps))
	for i, list := range samples {
		slices.SortFunc(list, func(x, y sample) int { return cmp.Compare(x.wall, y.wall) })
		medians[i] = list[len(list)/2]
	}
	return medians, nil
}

// row times a step, beside a baseline if one is given, and prints it.
func (b *bench) row(name string, steps ...step) (sample, error) {
	got, err := b.medians(steps...)
	if err != nil {
		return sample{}, err
	}
	fmt.Printf("%-44s %9.2f %9.2f %9d", name, got[0].wall.Seconds(), got[0].cpu.Seconds(), got[0].peakMiB)
	if len(got) > 1 {
		fmt.Printf(" %9.2f %6.2fx", got[1].wall.Seconds(), got[1].wall.Seconds()/got[0].wall.Seconds())
	}
	fmt.Println()
	return got[0], nil
}

// workspace returns a generated workspace, making it if this is its first use.
func (b *bench) workspace(name string, generate func(dir string) error) (string, error) {
	dir := filepath.Join(b.data, name)
	done := filepath.Join(dir, ".generated")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), generate(dir)); err != nil {
		return "", err
	}
	// On Linux a child starts with its parent's peak memory, unless that is reset. Elsewhere there is no such file.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600)
	return dir, os.WriteFile(done, nil, 0o600)
}

func (b *bench) command(dir string, args ...string) step {
	return func() (sample, error) { return measure(dir, b.binary, args...) }
}

func (b *bench) again(dir string) step {
	return b.command(dir, "run", "--as-of", end.Format(time.RFC3339))
}

// after does some untimed work before a step.
func after(prepare func() error, s step) step {
	return func() (sample, error) {
		if err := prepare(); err != nil {
			return sample{}, err
		}
		return s()
	}
}

// first is a whole run with no store.
func (b *bench) first(dir string) step {
	return after(func() error {
		return errors.Join(os.RemoveAll(filepath.Join(dir, pipeline.StateDir)), os.RemoveAll(filepath.Join(dir, "reports")))
	}, b.again(dir))
}

// baseline runs SQL in a process of its own, on the same DuckDB, into a new file.
func (b *bench) baseline(dir, query string) step {
	return func() (sample, error) {
		self, err := os.Executable()
		if err != nil {
			return sample{}, err
		}
		path := filepath.Join(b.data, "baseline.duckdb")
		defer os.Remove(path)
		return measure(dir, self, "-sql", query, path)
	}
}
