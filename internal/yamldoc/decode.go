// Package yamldoc reads the YAML that people write (registers, policies, the configuration) into tagged
// structs, strictly and with line numbers, and describes the same structs as JSON Schema.
//
// A field's tag is `yaml:"key"`, with the options required, inline and line (an int that receives the line
// number). `enum:"a,b"` limits a string and `doc:"..."` describes the key. A single value may stand for a
// list of one. A struct may implement Short and Validator.
package yamldoc

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on one file, far above what people write.
const (
	MaxBytes = 16 << 20
	// MaxNodes bounds a document's values once its aliases are expanded.
	MaxNodes = 1_000_000
	maxDepth = 100
)

// Short is a struct that may also be written as one line of text.
type Short interface{ UnmarshalShort(text string) error }

// Validator is a struct that checks itself once it is read.
type Validator interface{ Validate() error }

// Error is a fault at a line.
type Error struct {
	Line int
	Text string
}

func (e Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Text) }

// Document is one YAML document of a file.
type Document struct {
	// Root is nil if the document does not parse; Err then says why.
	Root *yaml.Node
	Err  Error
	// Text is the document's source.
	Text []byte
}

var (
	marker      = regexp.MustCompile(`(?m)^---(\s|$)`)
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// Split parses each document of a file by itself, so that a syntax error costs only its own.
func Split(text []byte) []Document {
	text = unpaste(text)
	var docs []Document
	start, lines := 0, 0
	for _, next := range append(marker.FindAllIndex(text, -1), []int{len(text)}) {
		doc := Document{Text: text[start:next[0]]}
		var root yaml.Node
		switch err := yaml.NewDecoder(bytes.NewReader(doc.Text)).Decode(&root); {
		case errors.Is(err, io.EOF) || bytes.HasPrefix(doc.Text, []byte("%")):
		case err != nil:
			line := 1
			if m := syntaxError.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
				line, _ = strconv.Atoi(m[1])
			}
			doc.Err = Error{lines + line, "not valid YAML: " + syntaxError.ReplaceAllString(err.Error(), "")}
			if bytes.Contains(doc.Text, []byte("\n\t")) {
				doc.Err.Text += "; indent with spaces, not tabs"
			} else if bytes.Contains(doc.Text, []byte(" *")) {
				doc.Err.Text += "; put a value that starts with * in quotes"
			}
			docs = append(docs, doc)
		case root.Content[0].Tag != "!!null":
			doc.Root = root.Content[0]
			shift(doc.Root, lines)
			docs = append(docs, doc)
		}
		start, lines = next[0], lines+bytes.Count(doc.Text, []byte("\n"))
	}
	return docs
}

// unpaste undoes what copying from a web page or a chat adds: no-break spaces, and a code fence around it all.
func unpaste(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	if body, fenced := bytes.CutSuffix(bytes.TrimSpace(text), []byte("\n```")); fenced && bytes.HasPrefix(text, []byte("```")) {
		return body[max(bytes.IndexByte(body, '\n'), 0):]
	}
	return text
}

func shift(node *yaml.Node, lines int) {
	node.Line += lines
	for _, child := range node.Content {
		shift(child, lines)
	}
}

// Key returns the value of a top-level key, or nil.
func (d Document) Key(name string) *yaml.Node {
	if d.Root == nil || d.Root.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(d.Root.Content, 2) {
		if strings.EqualFold(pair[0].Value, name) {
			return pair[1]
		}
	}
	return nil
}

// Decode fills the struct that target points to with all that it can, and returns every fault.
func (d Document) Decode(target any) []Error {
	if d.Root == nil {
		return []Error{d.Err}
	}
	if budget := MaxNodes; !within(d.Root, &budget, 0) {
		return []Error{{d.Root.Line, fmt.Sprintf("the document expands to over %d values or %d levels: use fewer aliases", MaxNodes, maxDepth)}}
	}
	var dec decoder
	dec.value(d.Root, reflect.ValueOf(target).Elem(), "the document")
	slices.SortStableFunc(dec.errors, func(a, b Error) int { return a.Line - b.Line })
	return dec.errors
}

func within(node *yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth > maxDepth {
		return false
	}
	if node.Alias != nil {
		return within(node.Alias, budget, depth+1)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !within(child, budget, depth+1) })
}

type decoder struct{ errors []Error }

func (d *decoder) fail(node *yaml.Node, format string, args ...any) {
	d.errors = append(d.errors, Error{node.Line, fmt.Sprintf(format, args...)})
}

func (d *decoder) check(node *yaml.Node, err error) {
	if err != nil {
		d.fail(node, "%v", err)
	}
}

var rawJSON = reflect.TypeFor[json.RawMessage]()

func (d *decoder) value(node *yaml.Node, v reflect.Value, key string) {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		return
	}
	text, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case v.Type() == rawJSON:
		d.raw(node, v, key)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(node, v.Elem(), key)
	case v.Kind() == reflect.Slice:
		d.list(node, v, key)
	case v.Kind() == reflect.Map:
		d.table(node, v, key)
	case v.Kind() == reflect.Struct && !isText:
		d.object(node, v, key)
	case node.Kind != yaml.ScalarNode:
		d.fail(node, "%s takes a single value; put it in quotes if it holds a colon or starts with a bracket", key)
	case isText:
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			d.fail(node, "%s: %v", key, err)
		}
	case v.Kind() == reflect.String:
		v.SetString(strings.TrimSpace(node.Value))
	case v.Kind() == reflect.Bool:
		word := strings.ToLower(node.Value)
		v.SetBool(slices.Contains([]string{"true", "yes", "on"}, word))
		if !v.Bool() && !slices.Contains([]string{"false", "no", "off"}, word) {
			d.fail(node, "%s takes true or false, not %q", key, node.Value)
		}
	default:
		n, err := strconv.ParseInt(strings.ReplaceAll(node.Value, "_", ""), 10, 64)
		if v.SetInt(n); err != nil {
			d.fail(node, "%s takes a whole number, not %q", key, node.Value)
		}
	}
}

func (d *decoder) raw(node *yaml.Node, v reflect.Value, key string) {
	var data any
	err := node.Decode(&data)
	if err == nil {
		var encoded []byte
		encoded, err = json.Marshal(data)
		v.SetBytes(encoded)
	}
	if err != nil {
		d.fail(node, "%s cannot be written as JSON: %v", key, err)
	}
}

func (d *decoder) list(node *yaml.Node, v reflect.Value, key string) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = slices.DeleteFunc(slices.Clone(node.Content), func(item *yaml.Node) bool { return item.Tag == "!!null" })
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(item, v.Index(i), "an entry of "+key)
	}
}

func (d *decoder) table(node *yaml.Node, v reflect.Value, key string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, pair := range d.pairs(node, key) {
		item := reflect.New(v.Type().Elem()).Elem()
		d.value(pair[1], item, pair[0].Value)
		v.SetMapIndex(reflect.ValueOf(pair[0].Value), item)
	}
}

// pairs lists a mapping's keys and values, those merged in by << first so that its own keys win.
func (d *decoder) pairs(node *yaml.Node, key string) [][]*yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, "%s takes keys and values, written key: value", key)
		return nil
	}
	var merged, own [][]*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := strings.ToLower(pair[0].Value)
		switch line, twice := seen[name]; {
		case pair[0].Tag == "!!merge":
			merged = append(merged, d.pairs(pair[1], "<<")...)
		case twice:
			d.fail(pair[0], "%s is given twice, first on line %d", pair[0].Value, line)
		default:
			own, seen[name] = append(own, pair), pair[0].Line
		}
	}
	return append(merged, own...)
}

func (d *decoder) object(node *yaml.Node, v reflect.Value, key string) {
	shape, before := shapeOf(v.Type()), len(d.errors)
	if shape.line != nil {
		v.FieldByIndex(shape.line).SetInt(int64(node.Line))
	}
	if short, ok := v.Addr().Interface().(Short); ok && node.Kind == yaml.ScalarNode {
		d.check(node, short.UnmarshalShort(node.Value))
	} else {
		d.fields(node, v, shape, key)
	}
	if validator, ok := v.Addr().Interface().(Validator); ok && len(d.errors) == before {
		d.check(node, validator.Validate())
	}
}

func (d *decoder) fields(node *yaml.Node, v reflect.Value, shape *shape, key string) {
	before := len(d.errors)
	for _, pair := range d.pairs(node, key) {
		f := shape.field(pair[0].Value)
		if f == nil {
			d.fail(pair[0], "unknown key %q: did you mean %q?", pair[0].Value, Nearest(pair[0].Value, shape.keys()))
			continue
		}
		value := v.FieldByIndex(f.index)
		d.value(pair[1], value, f.key)
		if f.enum != nil && value.String() != "" {
			if value.SetString(strings.ToLower(value.String())); !slices.Contains(f.enum, value.String()) {
				d.fail(pair[1], "%s takes %s, not %q", f.key, strings.Join(f.enum, " or "), pair[1].Value)
			}
		}
	}
	if len(d.errors) > before {
		return // A misspelt key explains the missing one.
	}
	for _, f := range shape.fields {
		if f.required && v.FieldByIndex(f.index).IsZero() {
			d.fail(node, "%s is missing", f.key)
		}
	}
}
