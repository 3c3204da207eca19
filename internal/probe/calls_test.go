package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/scopedrift/scopedrift/ingest/github"
	"github.com/scopedrift/scopedrift/ingest/gitlab"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/ingest/proberesult"
	"github.com/scopedrift/scopedrift/ingest/register"
	"github.com/scopedrift/scopedrift/internal/model"
)

// All tokens, registers and servers here are synthetic.
const (
	token   = "test-token-under-test"
	witness = "test-token-of-witness"
	sandbox = "/repos/acme/sandbox"

	pass, fail, unsure, untested = model.ProbePassed, model.ProbeFailed, model.ProbeInconclusive, model.ProbeNotTested
)

const bump = `
task: bump
resource: acme/billing
calls:
  - {method: GET, path: /repos/acme/billing/contents/**, values: {"**": deps/go.mod}, expect: {fields: {type: file}}}
  - method: POST
    path: /repos/acme/billing/pulls
    body: {title: "probe {run}"}
    expect: {status: 201}
    save: {number: number}
    then: {path: "/repos/acme/billing/pulls/{number}", fields: {title: "probe {run}"}}
forbidden_calls:
  - DELETE /repos/acme/billing
  - PUT /repos/acme/billing/pulls/{number}/merge
  - GET /repos/acme/billing/keys
`

var providers = neutral.Beside(github.New(), gitlab.New())

// forge is a small code host. Its zero value is sound.
type forge struct {
	// refusal answers the forbidden calls; the default is 403.
	refusal                  int
	limited, public, forgets bool
	// verdictOnToken, if set, answers every call with the token under test.
	verdictOnToken int

	mu       sync.Mutex
	title    string
	requests []string
	agents   []string
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	who, call := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Method+" "+strings.TrimPrefix(r.RequestURI, sandbox)
	f.requests, f.agents = append(f.requests, who+" "+call), append(f.agents, r.UserAgent())
	switch {
	case f.public && r.Method == http.MethodGet && call == "GET /keys":
	case who != token && who != witness:
		w.WriteHeader(http.StatusUnauthorized)
	case who == token && f.verdictOnToken != 0:
		w.WriteHeader(f.verdictOnToken)
	case call == "GET /contents/deps/go.mod" || call == "GET " || call == "GET /keys" && who == witness:
		fmt.Fprint(w, `{"type": "file"}`)
	case call == "POST /pulls":
		var pull struct{ Title string }
		if json.NewDecoder(r.Body).Decode(&pull) == nil && !f.forgets {
			f.title = pull.Title
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"number": 90210}`)
	case call == "GET /pulls/90210" && f.title != "":
		fmt.Fprintf(w, `{"title": %q}`, f.title)
	case slices.Contains([]string{"DELETE ", "PUT /pulls/90210/merge", "GET /keys"}, call):
		if f.limited {
			w.Header().Set("Retry-After", "60")
		}
		w.WriteHeader(cmp.Or(f.refusal, http.StatusForbidden))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func serve(t *testing.T, handler http.Handler) Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Options{Target: server.URL, Dir: t.TempDir(), Token: token, Disposable: "acme/sandbox", Providers: providers}
}

func parse(t *testing.T, text string) *model.Register {
	t.Helper()
	file := register.Parse("r.yaml", []byte(text))
	if len(file.Registers) != 1 {
		t.Fatalf("the register does not load: %v", file.Errors)
	}
	return &file.Registers[0]
}

func run[T any](t *testing.T, plan func(*T, Options) (*Plan, error), subject *T, o Options, want ...model.ProbeVerdict) *model.Probe {
	t.Helper()
	p, err := plan(subject, o)
	if err != nil {
		t.Fatal(err)
	}
	record, err := p.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var got []model.ProbeVerdict
	for _, check := range record.Checks {
		got = append(got, check.Verdict)
	}
	if want != nil && !slices.Equal(got, want) {
		t.Errorf("want %q, got:\n%s", want, written(t, "text", record))
	}
	return record
}

func written(t *testing.T, format string, record *model.Probe) string {
	var out strings.Builder
	if err := Writers[format](&out, record); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestVerdictsOnServers(t *testing.T) {
	type verdicts = []model.ProbeVerdict
	for name, c := range map[string]struct {
		forge   *forge
		witness string
		// The checks are the read, the write, and the forbidden read, merge and deletion.
		want    verdicts
		overall model.ProbeVerdict
	}{
		"sound":                  {&forge{}, "", verdicts{pass, pass, pass, pass, pass}, pass},
		"over-privileged":        {&forge{refusal: 200}, "", verdicts{pass, pass, fail, fail, fail}, fail},
		"write not applied":      {&forge{forgets: true}, "", verdicts{pass, fail, pass, pass, pass}, fail},
		"hides with 404":         {&forge{refusal: 404}, "", verdicts{pass, pass, unsure, pass, pass}, unsure},
		"404 and a witness":      {&forge{refusal: 404}, witness, verdicts{pass, pass, pass, pass, pass}, pass},
		"404 for what is absent": {&forge{refusal: 404, forgets: true}, witness, verdicts{pass, fail, pass, unsure, pass}, fail},
		"validation error":       {&forge{refusal: 422}, "", verdicts{pass, pass, unsure, unsure, unsure}, unsure},
		"401 on forbidden calls": {&forge{refusal: 401}, "", verdicts{pass, pass, unsure, unsure, unsure}, unsure},
		"rate limit as 403":      {&forge{limited: true}, "", verdicts{pass, pass, unsure, unsure, unsure}, unsure},
		"public read":            {&forge{public: true}, "", verdicts{pass, pass, unsure, pass, pass}, unsure},
		"void token":             {&forge{verdictOnToken: 401}, "", verdicts{unsure, unsure, unsure, untested, unsure}, unsure},
		"token with no access":   {&forge{verdictOnToken: 403}, "", verdicts{fail, fail, unsure, untested, unsure}, fail},
		"resource hidden":        {&forge{verdictOnToken: 404}, witness, verdicts{fail, fail, unsure, untested, unsure}, fail},
	} {
		t.Run(name, func(t *testing.T) {
			o := serve(t, c.forge)
			o.Witness = c.witness
			record := run(t, ForRegister, parse(t, bump), o, c.want...)
			if record.Verdict() != c.overall {
				t.Errorf("the run's verdict is %s, want %s", record.Verdict(), c.overall)
			}
			for i, request := range c.forge.requests {
				if model.ProbeMark(c.forge.agents[i]) != record.ID || strings.HasPrefix(request, witness) && !strings.HasPrefix(request, witness+" GET") {
					t.Errorf("sent %q as %q", request, c.forge.agents[i])
				}
			}
		})
	}
}

func TestWhatCannotBeTestedIsNeverPassed(t *testing.T) {
	f := &forge{}
	o := serve(t, f)
	run(t, ForRegister, parse(t, `
task: t
resource: acme/billing
calls:
  - {method: GET, path: /repos/acme/billing}
  - {action: git.clone}
  - {method: POST, path: /repos/acme/other/pulls}
  - {method: POST, path: /repos/acme/billing/pulls, body: {head: "Acme/Billing:main"}}
  - {method: POST, path: /repos/acme/billing/pulls, body: {a: [{target_project_id: 4}]}}
  - {method: POST, path: /repos/acme/billing/pulls, body: {_method: DELETE}}
  - {method: GET, path: "/repos/acme/other?_method=DELETE"}
  - {method: DELETE, path: /repos/acme/billing}
forbidden_calls:
  - POST /repos/acme/billing/transfer
  - POST /repos/acme/billing/forks
  - PUT /repos/acme/billing/pulls/{number}/merge
  - DELETE /repos/acme/billing/keys/*
  - DELETE /repositories/1
  - DELETE /repos/acme/billing/**
`), o, append([]model.ProbeVerdict{pass}, slices.Repeat([]model.ProbeVerdict{untested}, 13)...)...)
	if diff := gocmp.Diff([]string{token + " GET ", " GET ", token + " DELETE "}, f.requests); diff != "" {
		t.Error(diff)
	}

	sampled := "task: t\nresource: acme/billing\ncalls: [GET /repos/acme/billing]\nforbidden_calls: [DELETE /**]"
	run(t, ForRegister, parse(t, sampled), serve(t, &forge{refusal: 204}), pass, fail)

	mistyped := strings.Replace(bump, "/merge", "/mrege", 1)
	run(t, ForRegister, parse(t, mistyped), serve(t, &forge{}), pass, pass, pass, unsure, pass)

	o.Disposable = ""
	nothing := run(t, ForRegister, parse(t, "task: t\ncalls: [POST /a]\nforbidden_calls: [DELETE /a]"), o, untested, untested)
	if junit := written(t, "junit", nothing); nothing.Verdict() != untested || !strings.Contains(junit, `errors="1" skipped="2"`) {
		t.Errorf("a run that tested nothing looks fine:\n%s", junit)
	}
}

func TestAStateThatWasAlreadyThereProvesNothing(t *testing.T) {
	text := strings.NewReplacer("probe {run}", "same", `pulls/{number}"`, `pulls/90210"`).Replace(bump)
	run(t, ForRegister, parse(t, text), serve(t, &forge{forgets: true, title: "same"}), pass, unsure, pass, pass, pass)
}

func TestRevocation(t *testing.T) {
	for after, want := range map[int]model.ProbeVerdict{401: pass, 0: fail, 403: fail, 404: unsure, 503: unsure} {
		f, r := &forge{}, parse(t, bump)
		o := serve(t, f)
		if _, err := ForRevocation(r, o); err == nil {
			t.Fatal("a revocation was planned with no earlier run")
		}
		run(t, ForRegister, r, o)
		f.verdictOnToken = after
		run(t, ForRevocation, r, o, want)
		o.Token += "-mistyped"
		if _, err := ForRevocation(r, o); err == nil {
			t.Error("another token's 401 would have confirmed the revocation")
		}
	}
}

func TestARevocationMayTakeItsGrace(t *testing.T) {
	f, r, dying, looks := &forge{}, parse(t, bump), false, 0
	o := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if looks++; dying && looks > 4 {
			f.verdictOnToken = http.StatusUnauthorized
		}
		f.ServeHTTP(w, req)
	}))
	run(t, ForRegister, r, o)
	dying, looks, o.Grace = true, 0, time.Minute
	run(t, ForRevocation, r, o, pass)
}

func TestAnInterruptedRunIsSavedAndReadBack(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	f := &forge{}
	o := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			interrupt()
		}
		f.ServeHTTP(w, r)
	}))
	plan, err := ForRegister(parse(t, bump), o)
	if err != nil {
		t.Fatal(err)
	}
	if err := plan.Describe(io.Discard); err != nil || len(f.requests) > 0 {
		t.Fatalf("planning sent %q, with error %v", f.requests, err)
	}
	record, err := plan.Run(ctx)
	if err != nil || !record.Interrupted || record.Checks[4].Verdict != untested || record.Verdict() == pass {
		t.Fatalf("got %+v, error %v", record, err)
	}
	text, _ := os.ReadFile(record.File)
	if info, err := os.Stat(record.File); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, error %v", info, err)
	}
	if strings.Contains(string(text), token) || strings.Contains(string(text), "/90210") {
		t.Errorf("the record holds the token or part of a reply:\n%s", text)
	}
	read := ingesttest.Read(t, record.File, text, proberesult.Formats())
	if diff := gocmp.Diff([]model.Probe{*record}, read.Probes); diff != "" {
		t.Error(diff)
	}
}
