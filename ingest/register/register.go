// Package register reads endpoint registers and agent policies.
package register

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

// File is what one YAML file holds.
type File struct {
	model.Documents
	// Rejected counts the broken documents, which Errors explains, and Ignored those of another kind.
	Rejected, Ignored int
	Errors            []yamldoc.Error
}

var (
	registerKey = regexp.MustCompile(`(?mi)^(task|calls|forbidden_calls)[ \t]*:|^[ \t-]+task[ \t]*:(?s:.*)^[ \t-]+calls[ \t]*:|\{calls:`)
	policyKey   = regexp.MustCompile(`(?mi)^agent[ \t]*:[ \t]*\S`)
	taskLine    = regexp.MustCompile(`(?mi)^task[ \t]*:[ \t]*["']?([^"'#\r\n]*)`)
	namesLines  = regexp.MustCompile(`(?mi)^credentials[ \t]*:(.*(?:\r?\n[ \t]*-.*)*)`)
	name        = regexp.MustCompile(`[^\s,\[\]"'-][^,\[\]"'\r\n]*`)
)

// Parse reads every document of a file. A broken one costs only itself.
func Parse(path string, text []byte) File {
	var f File
	// People paste tokens where they should name them.
	for _, doc := range yamldoc.Split([]byte(secrets.Redact(string(text)))) {
		switch agent := doc.Key("agent"); {
		case doc.Key("task") != nil || doc.Key("calls") != nil || doc.Key("forbidden_calls") != nil:
			f.register(path, doc)
		case agent != nil && agent.Kind == yaml.ScalarNode || doc.Root == nil && policyKey.Match(doc.Text):
			f.policy(path, doc)
		case registerKey.Match(doc.Text) && doc.Root == nil:
			f.register(path, doc)
		case registerKey.Match(doc.Text):
			f.reject(yamldoc.Error{Line: doc.Root.Line, Text: "task and calls must be top-level keys: write one document for each task, with --- between them"})
			f.Broken = append(f.Broken, model.BrokenRegister{File: path})
		default:
			f.Ignored++
		}
	}
	return f
}

func (f *File) reject(errors ...yamldoc.Error) {
	f.Rejected++
	f.Errors = append(f.Errors, errors...)
}

func (f *File) policy(path string, doc yamldoc.Document) {
	policy := model.Policy{File: path}
	errors := doc.Decode(&policy)
	if policy.Agent = strings.ToLower(policy.Agent); len(errors) > 0 {
		f.reject(errors...)
		f.BrokenPolicies = append(f.BrokenPolicies, policy)
		return
	}
	f.Policies = append(f.Policies, policy)
}

func (f *File) register(path string, doc yamldoc.Document) {
	r := model.Register{File: path}
	errors := doc.Decode(&r)
	if len(errors) == 0 {
		tidy(&r)
		r.CredentialsLine = cmp.Or(doc.Key("credentials"), doc.Root).Line
		f.Registers = append(f.Registers, r)
		return
	}
	f.reject(errors...)
	// Knowing whose register it was keeps those credentials from being judged as if they had none.
	broken := model.BrokenRegister{File: path, Task: r.Task, Credentials: r.Credentials}
	if m := taskLine.FindSubmatch(doc.Text); m != nil && doc.Root == nil {
		broken.Task = strings.TrimSpace(string(m[1]))
	}
	if m := namesLines.FindSubmatch(doc.Text); m != nil && doc.Root == nil {
		for _, found := range name.FindAllString(string(m[1]), -1) {
			broken.Credentials = append(broken.Credentials, strings.TrimSpace(found))
		}
	}
	f.Broken = append(f.Broken, broken)
}

var levelGap = regexp.MustCompile(`\s*:\s+`)

// tidy accepts lists typed on one line, and any letter case where case means nothing.
func tidy(r *model.Register) {
	split := func(list []string, separators string) []string {
		var parts []string
		for _, entry := range list {
			for part := range strings.FieldsFuncSeq(entry, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
				parts = append(parts, strings.TrimSpace(part))
			}
		}
		return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	}
	r.Provider, r.Environment = strings.ToLower(r.Provider), strings.ToLower(r.Environment)
	r.Resources, r.Credentials = split(r.Resources, ",;"), split(r.Credentials, "")
	for i := range r.Calls {
		call := &r.Calls[i]
		for j, permission := range call.Permissions {
			call.Permissions[j] = levelGap.ReplaceAllString(permission, ":")
		}
		call.Permissions = split(call.Permissions, ",; ")
	}
}
