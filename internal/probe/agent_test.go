package probe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/a2atest"
	"github.com/scopedrift/scopedrift/internal/model"
)

var reviewer = &model.Policy{Agent: "release-reviewer"}

func agentOptions(t *testing.T, target string) Options {
	return Options{Target: target, Dir: t.TempDir(), Token: a2atest.Acme.Token, Other: a2atest.Globex.Token, Message: a2atest.LeaveOpen}
}

// onBoth gives the verdicts of a run: the card's, then for each binding those of the two creations, get, list,
// subscribe, callback, continue, cancel and the extended card.
func onBoth(verdicts ...model.ProbeVerdict) []model.ProbeVerdict {
	return slices.Concat([]model.ProbeVerdict{pass}, verdicts, verdicts)
}

func TestVerdictsOnAgents(t *testing.T) {
	sound := onBoth(pass, pass, pass, pass, pass, pass, pass, pass, pass)
	for name, c := range map[string]struct {
		config         a2atest.Config
		message, other string
		want           []model.ProbeVerdict
	}{
		"sound":               {message: a2atest.LeaveOpen, other: a2atest.Globex.Token, want: sound},
		"sound, task running": {message: a2atest.KeepWorking, other: a2atest.Globex.Token, want: sound},
		"leaking": {a2atest.Config{Leaking: true}, a2atest.LeaveOpen, a2atest.Globex.Token,
			onBoth(pass, pass, fail, fail, fail, fail, fail, fail, pass)},
		"anonymous card": {a2atest.Config{AllowAnonymous: true}, a2atest.LeaveOpen, a2atest.Globex.Token,
			onBoth(pass, pass, pass, pass, pass, pass, pass, pass, fail)},
		"task ended": {message: a2atest.Complete, other: a2atest.Globex.Token,
			want: onBoth(pass, pass, pass, pass, unsure, pass, unsure, unsure, pass)},
		"void second token": {message: a2atest.LeaveOpen, other: "test-token-void",
			want: onBoth(unsure, pass, unsure, unsure, unsure, unsure, unsure, unsure, pass)},
	} {
		t.Run(name, func(t *testing.T) {
			o := agentOptions(t, a2atest.Start(t, c.config).URL)
			o.Message, o.Other = c.message, c.other
			run(t, ForAgent, reviewer, o, c.want...)
		})
	}
}

func TestARunIsMarkedAndLeavesNothingBehind(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	server := a2atest.Start(t, a2atest.Config{Leaking: true, AuditLog: log})
	record := run(t, ForAgent, reviewer, agentOptions(t, server.URL))
	text, _ := os.ReadFile(log)
	events := ingesttest.Read(t, "audit.jsonl", text, nil).Events
	if len(events) == 0 || len(record.Tasks) != 4 {
		t.Fatalf("got %d events, and tasks %q", len(events), record.Tasks)
	}
	for _, e := range events {
		if !record.Covers(e.Call.Probe, e.Time) {
			t.Errorf("the record does not cover %+v", e)
		}
	}
	client := server.Client(t, a2atest.Acme, a2a.TransportProtocolJSONRPC)
	for _, id := range record.Tasks {
		task, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: a2a.TaskID(id)})
		callbacks, _ := client.ListTaskPushConfigs(t.Context(), &a2a.ListTaskPushConfigRequest{TaskID: a2a.TaskID(id)})
		if err != nil || !task.Status.State.Terminal() || len(callbacks) > 0 {
			t.Errorf("left %+v with callbacks %v, error %v", task, callbacks, err)
		}
	}
	for _, callback := range server.Callbacks() {
		if u, err := url.Parse(callback); err != nil || !strings.HasSuffix(u.Host, ".invalid") {
			t.Errorf("registered %s", callback)
		}
	}
}

// The card behind the proxy names the agent's own origin, so a probe that believed it would miss the leak.
func TestAnAnswerThatRevealsATaskFails(t *testing.T) {
	for name, c := range map[string]struct {
		code    int
		wording string
		want    model.ProbeVerdict
	}{"denied": {-31403, "no", fail}, "reworded": {-32001, "not yours", fail}, "broken": {-32603, "oops", unsure}} {
		t.Run(name, func(t *testing.T) {
			agent, _ := url.Parse(a2atest.Start(t, a2atest.Config{}).URL)
			proxy, owned := httputil.NewSingleHostReverseProxy(agent), map[string]bool{}
			front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				var call struct {
					Method string
					Params struct{ ID string }
				}
				if json.Unmarshal(body, &call) == nil && call.Method == "GetTask" {
					if r.Header.Get("Authorization") == "Bearer "+a2atest.Acme.Token {
						owned[call.Params.ID] = true
					} else if owned[call.Params.ID] {
						fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": "1", "error": {"code": %d, "message": %q}}`, c.code, c.wording)
						return
					}
				}
				proxy.ServeHTTP(w, r)
			}))
			want := onBoth(pass, pass, pass, pass, pass, pass, pass, pass, pass)
			want[3] = c.want
			run(t, ForAgent, reviewer, agentOptions(t, front.Target), want...)
		})
	}
}

func TestInterfacesThatCannotBeProbed(t *testing.T) {
	front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/agents/a"+cardPath {
			t.Errorf("sent %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, `{"supportedInterfaces": [null, {"url": "a.example:443", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
			{"url": "https://a.example/agents/b", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]}`)
	}))
	want := append([]model.ProbeVerdict{pass}, slices.Repeat([]model.ProbeVerdict{untested}, 10)...)
	run(t, ForAgent, reviewer, agentOptions(t, front.Target+"/agents/a"), want...)
}
