package gateway

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// mapping is a configured mapping, made ready for many records.
type mapping struct {
	config.Mapping
	fields  []mappedField
	targets []string
	toAgent bool
}

type mappedField struct {
	name, key string
	words     map[string]string
}

var agentFields = []string{"operation", "task", "created_task", "task_state", "listed_tasks", "referenced_tasks"}

func newMapping(settings config.Mapping) *mapping {
	m := &mapping{Mapping: settings, targets: settings.TargetKeys(), toAgent: settings.Protocol == "a2a"}
	for name, key := range settings.Fields {
		m.fields = append(m.fields, mappedField{name, key, settings.Values[name]})
		m.toAgent = m.toAgent || settings.Protocol == "" && slices.Contains(agentFields, name)
	}
	return m
}

// mappedFormat is one format for all mappings, since one gateway's file may hold calls to several APIs. The
// first mapping that fits a record reads it.
func mappedFormat(settings []config.Mapping) ingest.Format {
	mappings := make([]*mapping, len(settings))
	for i := range settings {
		mappings[i] = newMapping(settings[i])
	}
	return ingest.Format{
		Name: "mapped-log", Class: model.ClassLog, Recipe: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, settings))),
		Covers: func(path string) bool {
			return slices.ContainsFunc(mappings, func(m *mapping) bool { return m.covers(path) })
		},
		Detect: func(rec record.Value) bool {
			return slices.ContainsFunc(mappings, func(m *mapping) bool { return m.claims(rec) })
		},
		Open: func(source ingest.Source) ingest.RecordReader {
			r := newReader(source)
			own := slices.DeleteFunc(slices.Clone(mappings), func(m *mapping) bool { return !m.covers(source.Path) })
			return func(rec record.Value, out *ingest.Output) error {
				fits := func(m *mapping) bool { return m.fits(rec) }
				if i := slices.IndexFunc(own, fits); i >= 0 {
					return own[i].read(r, rec, out)
				}
				if i := slices.IndexFunc(mappings, fits); i >= 0 {
					return fmt.Errorf("it has the keys of mapping %s, whose files leave this file out: add it there", mappings[i].Name)
				}
				return nil
			}
		},
	}
}

func (m *mapping) covers(path string) bool {
	return len(m.Files) == 0 || slices.ContainsFunc(m.Files, func(pattern string) bool {
		return doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "./"), path)
	})
}

// claims leaves neutral events to their own reader, unless the mapping is plainly meant for them.
func (m *mapping) claims(rec record.Value) bool {
	isNeutral := rec.Has("time", "provider") && len(m.Where) == 0 && m.Fields["provider"] != "provider"
	return !isNeutral && lookup(rec, m.Fields["time"]).Present() && m.fits(rec)
}

func (m *mapping) fits(rec record.Value) bool {
	return matches(rec, m.Where) && slices.ContainsFunc(m.targets, func(key string) bool { return !missing(lookup(rec, key)) })
}

func matches(rec record.Value, conditions map[string][]string) bool {
	for key, patterns := range conditions {
		if value := lookup(rec, key); !value.Present() || !route.GlobAny(patterns, value.Text()) {
			return false
		}
	}
	return true
}

// lookup finds a key in which each dot is either part of a name or a step into an object or array.
func lookup(v record.Value, key string) record.Value {
	found := v.Get(key)
	for i := 0; !found.Present() && i < len(key); i++ {
		if key[i] != '.' {
			continue
		}
		if inner := v.Get(key[:i]); inner.Present() {
			found = lookup(inner, key[i+1:])
		}
	}
	return found
}

// missing also knows the dash that Envoy and nginx write for no value.
func missing(v record.Value) bool { return v.Blank() || v.Text() == "-" }

func (m *mapping) read(r *reader, rec record.Value, out *ingest.Output) error {
	r.start()
	for _, field := range m.fields {
		value := lookup(rec, field.key)
		if word, ok := field.words[value.Text()]; ok {
			value = r.value(word)
		} else if value.Present() && missing(value) {
			value = r.value("")
		}
		*r.Field(field.name) = value
	}
	if r.Provider.Blank() {
		r.Provider = r.value(cmp.Or(m.Provider, m.Name))
	}
	if kind := r.Kind.Text(); kind != "" && !strings.EqualFold(kind, "call") {
		return r.events.Emit(&r.Fields, out)
	}
	r.Credential = first(r.Credential, r.Principal)
	// A gateway writes every key on every line, so a blank is a list that it could not read. An empty one is [].
	r.Listed = first(r.Listed)
	r.answeredTask, r.CreatedTask = r.CreatedTask, record.Value{}
	// Only a log that knows the outcome has seen the answer, and so can tell that it held no task.
	r.answeredMessage = r.answeredTask.Present() && r.answeredTask.Blank() && !r.Outcome.Blank()
	r.toAgent = m.toAgent
	r.unrouted = len(m.Unrouted) > 0 && matches(rec, m.Unrouted)
	return r.emit(out)
}
