package register

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/scopedrift/scopedrift/internal/model"
)

const whole = `task: bump a dependency
resource: acme/billing, acme/ledger
Provider: GitHub
credentials: 4711
calls:
  - method: get
    path: repos/acme/billing/contents/**
    permission: "contents: read"
    rare: yes
  - &clone {action: git.clone, approval: Required}
  - POST /repos/acme/billing/pulls
  - {<<: *clone, action: git.fetch}
forbidden_calls:
  - delete /repos/acme/billing
  - s3:DeleteObject arn:aws:s3:::b/*
denied_calls:
  - {call: git.push, decision: rejected}
`

func TestParseAndWrite(t *testing.T) {
	want := model.Register{
		Task: "bump a dependency", Resources: []string{"acme/billing", "acme/ledger"}, Provider: "github", Credentials: []string{"4711"},
		Calls: []model.DeclaredCall{
			{CallPattern: model.CallPattern{Method: "GET", Path: "/repos/acme/billing/contents/**"}, Permissions: []string{"contents:read"}, Rare: true},
			{CallPattern: model.CallPattern{Action: "git.clone"}, Approval: "required"},
			{CallPattern: model.CallPattern{Method: "POST", Path: "/repos/acme/billing/pulls"}},
			{CallPattern: model.CallPattern{Action: "git.fetch"}, Approval: "required"},
		},
		Forbidden: []model.CallPattern{{Method: "DELETE", Path: "/repos/acme/billing"}, {Action: "s3:DeleteObject", Resource: "arn:aws:s3:::b/*"}},
		Denied:    []model.DeniedCall{{Call: model.CallPattern{Action: "git.push"}, Decision: "rejected"}},
	}
	written, err := Write(&want, Notes{Head: "a comment"})
	if err != nil {
		t.Fatal(err)
	}
	places := cmp.Options{cmpopts.IgnoreFields(model.Register{}, "File", "Line", "CredentialsLine"), cmpopts.IgnoreFields(model.CallPattern{}, "Line")}
	for _, text := range []string{whole, string(written), "```yaml\n" + strings.ReplaceAll(whole, ": ", ":\u00a0") + "```\n"} {
		f := Parse("r.yaml", []byte(text))
		if diff := cmp.Diff([]model.Register{want}, f.Registers, places); diff != "" {
			t.Errorf("%v\n%s", f.Errors, diff)
		}
	}
	if r := Parse("r.yaml", []byte("# first\n---\n"+whole)).Registers[0]; r.Line != 3 || r.CredentialsLine != 6 || r.Calls[2].Line != 13 {
		t.Errorf("lines: %d, %d, %d", r.Line, r.CredentialsLine, r.Calls[2].Line)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"task: t\ncalls: []\nforbidden_call: []":                      `line 3: unknown key "forbidden_call": did you mean "forbidden_calls"?`,
		"task: t\ncalls:\n  - method: GET\n    path: /a\n    perm: x": `line 5: unknown key "perm": did you mean "permission"?`,
		"task: t":                                              "line 1: calls is missing",
		"calls: []":                                            "line 1: task is missing",
		"task: t\ncalls:\n  - method: GET":                     "line 3: a call needs method and path, or action",
		"task: t\ncalls:\n  - FETCH /a":                        `line 3: unknown method "FETCH"`,
		"task: t\ncalls: []\nforbidden_calls: [/a]":            `line 3: "/a" has no method`,
		"task: t\ncalls:\n  - GET /a/{b":                       "line 3: path \"/a/{b\" has an unclosed",
		"task: t\ncalls: [{action: a, approval: maybe}]":       "line 2: approval takes required or none",
		"task: t\ncalls: []\ncalls: []":                        "line 3: calls is given twice, first on line 2",
		"task: t\ncalls:\n\t- a":                               "line 3: not valid YAML",
		"- task: t\n  calls: []":                               "line 1: task and calls must be top-level keys",
		"agent: a\nboundary: team":                             "line 2: boundary takes tenant or principal",
		"task: t\ncalls: &a [*a]":                              "expands to over",
		"task: ok\ncalls: []\n---\ntask: t\ncalls: []\nwho: x": `line 6: unknown key "who"`,
	} {
		if f := Parse("r.yaml", []byte(text)); f.Rejected != 1 || !strings.Contains(fmt.Sprint(f.Errors), want) {
			t.Errorf("%q: %d rejected, %v; want %s", text, f.Rejected, f.Errors, want)
		}
	}
}

func TestBrokenDocumentCostsOnlyItself(t *testing.T) {
	f := Parse("r.yaml", []byte("task: broken\ncredentials: [a, \"team/b\"]\ncalls: [\n---\ntask: sound\ncalls: []\n---\nkind: Pod\n"))
	if want := []model.BrokenRegister{{File: "r.yaml", Task: "broken", Credentials: []string{"a", "team/b"}}}; len(f.Registers) != 1 || f.Ignored != 1 || !cmp.Equal(f.Broken, want) {
		t.Errorf("got %+v", f)
	}
}

func TestAliasBombIsRefused(t *testing.T) {
	text := "task: t\nwatch: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("k%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	if f := Parse("r.yaml", []byte(text+"calls: *a11")); !strings.Contains(fmt.Sprint(f.Errors), "use fewer aliases") {
		t.Errorf("got %v", f.Errors)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(whole)
	f.Add("agent: a\nskills: {s: {scopes: x}}\nartifacts: {max_bytes: 1}\n---\n%\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		file := Parse("r.yaml", []byte(text))
		if (file.Rejected > 0) != (len(file.Errors) > 0) {
			t.Fatalf("%d rejected with the errors %v", file.Rejected, file.Errors)
		}
	})
}
