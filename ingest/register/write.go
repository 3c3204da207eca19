package register

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Notes are the comments of a written register.
type Notes struct {
	Head, Foot string
	// Calls holds one for each call, or none.
	Calls []string
}

// Write lays a register out as a person would, leaving out what is empty.
func Write(r *model.Register, notes Notes) ([]byte, error) {
	doc := &mapping{Kind: yaml.MappingNode}
	doc.text("task", r.Task)
	doc.list("resource", r.Resources, true)
	doc.text("provider", r.Provider)
	doc.list("credentials", r.Credentials, false)
	doc.text("owner", r.Owner)
	doc.text("environment", r.Environment)
	doc.text("approver", r.Approver)
	doc.text("rollback", r.Rollback)
	doc.list("watch", r.Watch, false)

	calls := &yaml.Node{Kind: yaml.SequenceNode}
	for i, call := range r.Calls {
		entry := declared(call)
		if i < len(notes.Calls) {
			entry.HeadComment = notes.Calls[i]
		}
		calls.Content = append(calls.Content, (*yaml.Node)(entry))
	}
	doc.add("calls", calls)

	forbidden, denied := &yaml.Node{Kind: yaml.SequenceNode}, &yaml.Node{Kind: yaml.SequenceNode}
	for _, pattern := range r.Forbidden {
		forbidden.Content = append(forbidden.Content, scalar(pattern.String()))
	}
	for _, d := range r.Denied {
		entry := &mapping{Kind: yaml.MappingNode}
		entry.text("call", d.Call.String())
		entry.text("decision", d.Decision)
		entry.text("reason", d.Reason)
		denied.Content = append(denied.Content, (*yaml.Node)(entry))
	}
	if len(r.Forbidden) > 0 {
		doc.add("forbidden_calls", forbidden)
	}
	if len(r.Denied) > 0 {
		doc.add("denied_calls", denied)
	}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(&yaml.Node{Kind: yaml.DocumentNode, HeadComment: notes.Head, FootComment: notes.Foot, Content: []*yaml.Node{(*yaml.Node)(doc)}})
	return model.EscapeQuoted(out.Bytes()), err
}

func declared(call model.DeclaredCall) *mapping {
	entry := &mapping{Kind: yaml.MappingNode}
	entry.text("method", call.Method)
	entry.text("path", call.Path)
	entry.text("action", call.Action)
	entry.text("resource", call.Resource)
	entry.text("purpose", call.Purpose)
	entry.list("permission", call.Permissions, true)
	entry.text("constraint", call.Constraint)
	entry.text("enforced_by", call.EnforcedBy)
	entry.text("approval", call.Approval)
	if call.Rare {
		entry.add("rare", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	return entry
}

type mapping yaml.Node

func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.ContainsFunc(text, model.Unsafe) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func (m *mapping) add(key string, value *yaml.Node) {
	m.Content = append(m.Content, scalar(key), value)
}

func (m *mapping) text(key, value string) {
	if value != "" {
		m.add(key, scalar(value))
	}
}

// list writes short lists on one line and, if bare, a list of one as its entry.
func (m *mapping) list(key string, values []string, bare bool) {
	if len(values) == 0 || bare && len(values) == 1 {
		m.text(key, strings.Join(values, ""))
		return
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	if len(strings.Join(values, ", ")) < 80 {
		node.Style = yaml.FlowStyle
	}
	for _, value := range values {
		node.Content = append(node.Content, scalar(value))
	}
	m.add(key, node)
}
