//go:build soak && linux

package soak

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/fixtures"
)

type logLine struct{ Msg, Level, Address, Error string }

// await reads serve's log up to a message.
func await(t *testing.T, log *bufio.Scanner, message string) logLine {
	t.Helper()
	for log.Scan() {
		var line logLine
		if err := json.Unmarshal(log.Bytes(), &line); err != nil || line.Level == "ERROR" {
			t.Fatalf("serve logged: %s", log.Bytes())
		}
		if line.Msg == message {
			return line
		}
	}
	t.Fatalf("serve's log ended before %q: %v", message, log.Err())
	return logLine{}
}

var sampleLine = regexp.MustCompile(`(?m)^(\w\S*) (\S+)$`)

func scrape(t *testing.T, address string, samples map[string][]float64) {
	reply, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	for _, match := range sampleLine.FindAllStringSubmatch(string(text), -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		must(t, err)
		samples[match[1]] = append(samples[match[1]], value)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func TestSoakServe(t *testing.T) {
	t.Parallel()
	const runs = 500
	spec := fixtures.Demo(time.Now().Add(-time.Minute))
	spec.Events, spec.Files, spec.Tokens, spec.Registers = 500, 2, 2, 2
	spec.Cases = slices.DeleteFunc(spec.Cases, func(c fixtures.Case) bool { return c.Rule != "forbidden-call" })
	ws, err := fixtures.Generate(t.TempDir(), spec)
	must(t, err)
	var messages atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { messages.Add(1) }))
	defer hook.Close()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(ws.Dir, name), []byte(text), 0o600)) }
	write("scopedrift.yaml", "schedule: '@every 24h'\nlisten: 0\nnotify: {webhook: "+hook.URL+"}\n")

	cmd := exec.Command(binary, "serve", ws.Dir, "--log-format", "json")
	stderr, pipe, err := os.Pipe()
	must(t, err)
	defer stderr.Close()
	cmd.Stderr = pipe
	must(t, cmd.Start())
	must(t, pipe.Close())
	defer func() { _ = cmd.Process.Kill() }()
	log := bufio.NewScanner(stderr)
	address := await(t, log, "listening").Address
	await(t, log, "run finished")

	samples := map[string][]float64{}
	for i := range runs {
		// The deadline is shorter than serve's own look every minute, so that a missed event fails the test.
		must(t, stderr.SetReadDeadline(time.Now().Add(30*time.Second)))
		write("soak.jsonl", fmt.Sprintf(`{"time":%q,"provider":"soak","id":"%d","action":"ping","outcome":"ok"}`, time.Now().Format(time.RFC3339), i))
		write("soak.yaml", fmt.Sprintf("task: soak\ncalls:\n  - {action: ping, purpose: edit %d}\n", i))
		await(t, log, "run finished")
		scrape(t, address, samples)
	}

	for _, limit := range []struct {
		metric string
		growth float64
	}{
		{"process_resident_memory_bytes", 16 << 20}, {"go_memstats_heap_alloc_bytes", 1 << 20}, {"process_open_fds", 0}, {"go_goroutines", 0},
	} {
		values := samples[limit.metric]
		early, late := median(values[50:100]), median(values[runs-50:])
		if t.Logf("%s: %.0f in runs 50 to 100, %.0f in the last 50", limit.metric, early, late); late > early+limit.growth {
			t.Errorf("%s grows by more than %.0f", limit.metric, limit.growth)
		}
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	await(t, log, "stopped")
	must(t, cmd.Wait())
	if ran := slices.Max(samples[`scopedrift_runs_total{result="success"}`]); ran != runs+1 || messages.Load() != 1 {
		t.Errorf("the start and %d edits gave %.0f runs and %d notifications; want a run each, and one notification", runs, ran, messages.Load())
	}
}
