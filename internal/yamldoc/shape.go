package yamldoc

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// shape is what the tags of a struct say.
type shape struct {
	fields []field
	line   []int
}

type field struct {
	key, doc string
	index    []int
	typ      reflect.Type
	required bool
	enum     []string
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{}
	s.add(t, nil)
	shapes.Store(t, s)
	return s
}

func (s *shape) add(t reflect.Type, parent []int) {
	for i := range t.NumField() {
		f, index := t.Field(i), append(slices.Clone(parent), i)
		switch key, option, _ := strings.Cut(f.Tag.Get("yaml"), ","); {
		case option == "inline":
			s.add(f.Type, index)
		case option == "line":
			s.line = index
		case key != "" && key != "-":
			added := field{key: key, doc: f.Tag.Get("doc"), index: index, typ: f.Type, required: option == "required"}
			if enum := f.Tag.Get("enum"); enum != "" {
				added.enum = strings.Split(enum, ",")
			}
			s.fields = append(s.fields, added)
		}
	}
}

func (s *shape) field(key string) *field {
	for i := range s.fields {
		if strings.EqualFold(s.fields[i].key, key) {
			return &s.fields[i]
		}
	}
	return nil
}

func (s *shape) keys() []string {
	keys := make([]string, len(s.fields))
	for i, f := range s.fields {
		keys[i] = f.key
	}
	return keys
}

// Nearest returns the known word that a mistyped one most likely meant.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	distance := func(other string) int {
		if len(word) > 3 && strings.Contains(other, word) {
			return 1
		}
		return levenshtein.ComputeDistance(word, other)
	}
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
