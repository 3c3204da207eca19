package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Register declares the calls that one task may make.
type Register struct {
	Task        string         `yaml:"task,required" doc:"What the agent does, in a few words. It identifies the register."`
	Resources   []string       `yaml:"resource" doc:"What the task works on. * is a wildcard."`
	Provider    string         `yaml:"provider" doc:"Needed only where a credential reference would be ambiguous."`
	Credentials []string       `yaml:"credentials" doc:"The credentials that do this task: id, name, owner/name, role or app."`
	Owner       string         `yaml:"owner" doc:"The team that answers for the task."`
	Environment string         `yaml:"environment" doc:"Where it runs. production also needs approver and rollback."`
	Approver    string         `yaml:"approver" doc:"Who approved this access."`
	Rollback    string         `yaml:"rollback" doc:"How to undo what the task does."`
	Watch       []string       `yaml:"watch" doc:"Paths in the repository whose change should come with a look at this register."`
	Calls       []DeclaredCall `yaml:"calls,required" doc:"The calls that the task may make."`
	Forbidden   []CallPattern  `yaml:"forbidden_calls" doc:"Calls that it must never make. They win over calls."`
	Denied      []DeniedCall   `yaml:"denied_calls" doc:"Refusals that someone has decided on."`

	File string `yaml:"-" json:"-"`
	Line int    `yaml:",line" json:"-"`
	// CredentialsLine is the line of its credentials, or its first line if it has none.
	CredentialsLine int `yaml:"-" json:"-"`
}

// CallPattern matches calls by method and path, or by action.
type CallPattern struct {
	Method   string `yaml:"method" doc:"HTTP method, or * for any."`
	Path     string `yaml:"path" doc:"{name} and * match one segment, ** any remainder."`
	Action   string `yaml:"action" doc:"A call that is not HTTP: git.push, s3:GetObject. * is a wildcard."`
	Resource string `yaml:"resource" doc:"Limits an action to a resource. * is a wildcard."`

	Line int `yaml:",line" json:"-"`
}

// DeclaredCall is a call that a task may make.
type DeclaredCall struct {
	CallPattern `yaml:",inline"`
	Purpose     string   `yaml:"purpose" doc:"Why the task needs the call."`
	Permissions []string `yaml:"permission" doc:"The permission that enables it, as the provider spells it."`
	Constraint  string   `yaml:"constraint" doc:"Limits on request fields: base is main; head starts with agent/"`
	EnforcedBy  string   `yaml:"enforced_by" doc:"What enforces the constraint, since no scope can."`
	Approval    string   `yaml:"approval" enum:"required,none" doc:"required: each call needs someone else's approval on record."`
	Rare        bool     `yaml:"rare" doc:"Never report it as unused."`
	Example     `yaml:",inline" json:"-"`
}

// NeedsApproval reports whether each call needs someone else's approval.
func (c *DeclaredCall) NeedsApproval() bool { return c.Approval == "required" }

// DeniedCall records a decision about a call that the provider refused.
type DeniedCall struct {
	Call     CallPattern `yaml:"call,required" doc:"The refused call: METHOD /path, or an action."`
	Decision string      `yaml:"decision,required" enum:"rejected,granted" doc:"Whether the permission was then given."`
	Reason   string      `yaml:"reason" doc:"Why."`
}

// Granted reports whether the refusal was answered by granting the permission.
func (d *DeniedCall) Granted() bool { return d.Decision == "granted" }

// BrokenRegister is what could be made out of a register that does not load.
type BrokenRegister struct {
	File, Task  string
	Credentials []string
}

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "*"}

// UnmarshalShort reads the one-line form: "METHOD /path", "action" or "action resource".
func (p *CallPattern) UnmarshalShort(text string) error {
	words := strings.Fields(text)
	switch {
	case len(words) == 0:
		return errors.New("the call is empty: write METHOD /path, or an action such as git.push")
	case strings.HasPrefix(words[0], "/"):
		return fmt.Errorf("%q has no method: write it as GET %s, or * %[2]s for any method", text, words[0])
	case len(words) > 1 && (slices.Contains(methods, strings.ToUpper(words[0])) || strings.HasPrefix(words[1], "/")):
		p.Method, p.Path = words[0], strings.Join(words[1:], " ")
	case len(words) > 2 || slices.Contains(methods[:len(methods)-1], strings.ToUpper(words[0])):
		return fmt.Errorf("%q is not a call: write METHOD /path, or an action such as git.push", text)
	default:
		p.Action, p.Resource = words[0], strings.Join(words[1:], "")
	}
	return nil
}

// Validate checks that the pattern names exactly one kind of call, and tidies its spelling.
func (p *CallPattern) Validate() error {
	p.Method = strings.ToUpper(p.Method)
	switch {
	case p.Action != "" && p.Method+p.Path != "":
		return errors.New("a call has either method and path, or action, not both")
	case p.Action != "":
		return nil
	case p.Method == "" || p.Path == "":
		return errors.New("a call needs method and path, or action")
	case !slices.Contains(methods, p.Method):
		return fmt.Errorf("unknown method %q: use one of %s", p.Method, strings.Join(methods, ", "))
	case strings.Count(p.Path, "{") != strings.Count(p.Path, "}"):
		return fmt.Errorf("path %q has an unclosed {placeholder}", p.Path)
	case !strings.HasPrefix(p.Path, "/") && !strings.Contains(p.Path, "://"):
		p.Path = "/" + p.Path
	}
	return nil
}

func (p CallPattern) String() string {
	if p.Action != "" {
		return strings.TrimSpace(p.Action + " " + p.Resource)
	}
	return p.Method + " " + p.Path
}
