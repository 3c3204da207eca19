package yamldoc

import (
	"encoding"
	"encoding/json"
	"reflect"
)

type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Additional  json.RawMessage    `json:"additionalProperties,omitempty"`
}

// Schema describes the documents that Decode accepts into a T, for editors.
func Schema[T any](title string) ([]byte, error) {
	s := describe(reflect.TypeFor[T]())
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", title
	text, err := json.MarshalIndent(s, "", "  ")
	return append(text, '\n'), err
}

func describe(t reflect.Type) *schema {
	implements := reflect.PointerTo(t).Implements
	switch {
	case t == rawJSON:
		return &schema{}
	case t.Kind() == reflect.String || implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &schema{Type: []string{"string", "number"}}
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t.Kind() == reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return &schema{Type: []string{"array", "string", "number"}, Items: describe(t.Elem())}
	case t.Kind() == reflect.Slice:
		return &schema{Type: []string{"array"}, Items: describe(t.Elem())}
	case t.Kind() == reflect.Map:
		values, _ := json.Marshal(describe(t.Elem())) // A schema always encodes.
		return &schema{Type: []string{"object"}, Additional: values}
	case t.Kind() != reflect.Struct:
		return &schema{Type: []string{"integer"}}
	}
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: json.RawMessage("false")}
	for _, f := range shapeOf(t).fields {
		property := describe(f.typ)
		property.Description, property.Enum = f.doc, f.enum
		s.Properties[f.key] = property
		if f.required {
			s.Required = append(s.Required, f.key)
		}
	}
	if implements(reflect.TypeFor[Short]()) {
		return &schema{AnyOf: []*schema{s, {Type: []string{"string"}}}}
	}
	return s
}
