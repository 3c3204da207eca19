//go:build s3 || trino

package pipeline_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// installed returns the path in an environment variable.
func installed(t *testing.T, variable, what string) string {
	t.Helper()
	path := os.Getenv(variable)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("this test needs %s: set %s, or run `. .ci/servers.sh`, which installs it (%v)", what, variable, err)
	}
	return path
}

func freePorts(t *testing.T, n int) []int {
	t.Helper()
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// startServer runs a program until the test ends, and waits until ready succeeds. The server must listen on
// loopback alone.
func startServer(t *testing.T, dir string, ready func() error, program string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "server.log"))
	must(t, err)
	server := exec.Command(program, args...)
	server.Dir, server.Env, server.Stdout, server.Stderr = dir, []string{"HOME=" + dir, "LANG=C.UTF-8"}, log, log
	must(t, server.Start())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait() // It only ever ends by being killed, or early, which is reported below.
		close(ended)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill() // It may have ended already.
		<-ended
		_ = log.Close()
	})
	deadline := time.After(5 * time.Minute)
	for err = ready(); err != nil; err = ready() {
		select {
		case <-time.After(500 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("%s did not start: %v\n%s", program, err, text[max(len(text)-4000, 0):])
	}
	checkLoopback(t, server.Process.Pid)
}

func checkLoopback(t *testing.T, pid int) {
	t.Helper()
	sockets, err := exec.Command("ss", "-Hltunp").Output()
	if err != nil {
		t.Logf("the server's addresses were not checked: %v", err)
		return
	}
	for line := range strings.Lines(string(sockets)) {
		if !strings.Contains(line, fmt.Sprintf("pid=%d,", pid)) {
			continue
		}
		address := strings.Fields(line)[4]
		if t.Log("listening on", address); !strings.Contains(address, "127.0.0.1") {
			t.Fatalf("the server listens beyond loopback: %s", line)
		}
	}
}
