package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

// Mapping says how to read a JSON access log that has no reader of its own.
type Mapping struct {
	Name     string                       `yaml:"name,required" doc:"What to call this log."`
	Provider string                       `yaml:"provider" doc:"The API or agent that the calls went to, where fields does not give it. The default is the name."`
	Protocol string                       `yaml:"protocol" enum:"http,a2a" doc:"With a2a, paths such as /tasks/ID are A2A operations. The default is a2a if an A2A field is mapped, else http."`
	Files    []string                     `yaml:"files" doc:"The files that it applies to, relative to the workspace. * and ** are wildcards. The default is every file with its keys."`
	Where    map[string][]string          `yaml:"where" doc:"The records that it applies to: each JSON key must have one of its values. * is a wildcard."`
	Fields   map[string]string            `yaml:"fields,required" doc:"For each field of a neutral event, the JSON key that holds it. A dot may be part of a key or lead into an object."`
	Values   map[string]map[string]string `yaml:"values" doc:"For a field, the log's words and what to read in their place."`
	Unrouted map[string][]string          `yaml:"unrouted" doc:"The records that the gateway answered itself, written like where. Their 404 is no missing task."`
}

// Validate implements yamldoc.Validator.
func (m *Mapping) Validate() error {
	for _, field := range slices.Sorted(maps.Keys(m.Fields)) {
		if !slices.Contains(model.EventFields, field) {
			return fmt.Errorf("mapping %s: %q is not a field of a neutral event: did you mean %q? Write each as field: JSON key",
				m.Name, field, yamldoc.Nearest(field, model.EventFields))
		}
		if m.Fields[field] == "" {
			return fmt.Errorf("mapping %s: give the JSON key that holds %s", m.Name, field)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(m.Values)) {
		if m.Fields[field] == "" {
			return fmt.Errorf("mapping %s: values has %q, which fields does not map", m.Name, field)
		}
	}
	for _, pattern := range m.Files {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("mapping %s: %q is not a file pattern: close each bracket and brace", m.Name, pattern)
		}
	}
	var err error
	switch {
	case m.Fields["time"] == "":
		err = errors.New("fields needs time")
	case len(m.TargetKeys()) == 0:
		err = errors.New("fields needs path, operation, action or kind, to say what happened")
	case m.Fields["path"] != "" && m.Fields["method"] == "":
		err = errors.New("fields needs method beside path")
	default:
		return nil
	}
	return fmt.Errorf("mapping %s: %w", m.Name, err)
}

// TargetKeys returns the JSON keys that say what happened. A record with none of them is no event.
func (m *Mapping) TargetKeys() []string {
	var keys []string
	for _, field := range []string{"path", "operation", "action", "kind"} {
		if key := m.Fields[field]; key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
