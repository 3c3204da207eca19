// Package record turns JSON, CSV, workbooks and lines of text into one kind of record, so that a format's
// reader is written once whatever file its data was saved in.
package record

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/valyala/fastjson"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Record is one entry of a file, or a place where one could not be read.
type Record struct {
	Value Value
	// Line is where it starts, or its row in a sheet.
	Line int64
	// Err is set, and Value empty, if it is malformed. The message holds none of the record's text.
	Err error
}

// Scanner yields a file's records.
type Scanner interface {
	// Next returns false after the last record. The record, and every string taken from it, is valid only
	// until the next call, unless Keep was called.
	Next() (Record, bool)
	// Keep makes the current record and all later ones stay valid, at some cost in speed.
	Keep()
}

// Value is a lenient view of a JSON value or a table's cell. The zero Value is a missing one, and every
// method works on it.
type Value struct{ v *fastjson.Value }

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (v Value) kind() fastjson.Type {
	if v.v == nil {
		return fastjson.TypeNull
	}
	return v.v.Type()
}

// str is for a value that kind has found to be a string.
func (v Value) str() string {
	text, _ := v.v.StringBytes()
	return view(text)
}

// Present reports whether the value was there at all, even as null or an empty cell.
func (v Value) Present() bool { return v.v != nil }

// Null reports whether the value is missing or null.
func (v Value) Null() bool { return v.kind() == fastjson.TypeNull }

// Blank reports whether the value is missing, null or empty text.
func (v Value) Blank() bool { return v.v == nil || v.blank() }

func (v Value) blank() bool {
	kind := v.kind()
	return kind == fastjson.TypeNull || kind == fastjson.TypeString && v.str() == ""
}

// IsObject reports whether the value has keys.
func (v Value) IsObject() bool { return v.kind() == fastjson.TypeObject }

// IsArray reports whether the value has items.
func (v Value) IsArray() bool { return v.kind() == fastjson.TypeArray }

// Get follows a path of keys. A dot is part of a key.
func (v Value) Get(path ...string) Value { return Value{v.v.Get(path...)} }

// Has reports whether all the keys are present.
func (v Value) Has(keys ...string) bool {
	for _, key := range keys {
		if !v.Get(key).Present() {
			return false
		}
	}
	return true
}

// HasAny reports whether one of the keys is present.
func (v Value) HasAny(keys ...string) bool {
	for _, key := range keys {
		if v.Get(key).Present() {
			return true
		}
	}
	return false
}

// First returns the first of the keys whose value is not blank.
func (v Value) First(keys ...string) Value {
	for _, key := range keys {
		if found := v.Get(key); !found.Blank() {
			return found
		}
	}
	return Value{}
}

// Each visits an object's keys in order. One pass with a switch is the fastest way to read a record.
func (v Value) Each(visit func(key string, value Value)) {
	v.v.GetObject().Visit(func(key []byte, value *fastjson.Value) { visit(view(key), Value{value}) })
}

// Items returns an array's items. Any other value that is not blank is a list of one.
func (v Value) Items() []Value {
	if !v.IsArray() {
		if v.Blank() {
			return nil
		}
		return []Value{v}
	}
	items := make([]Value, len(v.v.GetArray()))
	for i, item := range v.v.GetArray() {
		items[i] = Value{item}
	}
	return items
}

// Text returns a string, number or boolean as text, and "" for anything else.
func (v Value) Text() string {
	// Most of a format's fields are missing from a record, and this much is inlined.
	if v.v == nil {
		return ""
	}
	return v.text()
}

func (v Value) text() string {
	switch v.v.Type() {
	case fastjson.TypeString:
		return v.str()
	case fastjson.TypeNumber, fastjson.TypeTrue, fastjson.TypeFalse:
		return view(v.v.MarshalTo(nil))
	default:
		return ""
	}
}

// ID is Text without the ".0" that spreadsheets and data frames add to whole numbers. It fails on a number
// that a spreadsheet has rounded, such as 1.23457E+11.
func (v Value) ID() (string, error) {
	return wholeID(v.Text())
}

func wholeID(text string) (string, error) {
	dot := strings.IndexByte(text, '.')
	if dot <= 0 || strings.Trim(text[:dot], "0123456789") != "" {
		return text, nil
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "eE") {
		// It is whole only if every one of its digits is written out.
		if whole := strconv.FormatFloat(n, 'f', -1, 64); len(whole) < min(strings.IndexAny(text, "eE"), 16) && !strings.Contains(whole, ".") {
			return whole, nil
		}
		return "", fmt.Errorf("%s was rounded by a spreadsheet: format the column as text and export it again", text)
	}
	if strings.Trim(text[dot:], "0") == "." {
		return text[:dot], nil
	}
	return text, nil
}

// Int reads a whole number, quoted or not. A blank value is zero.
func (v Value) Int() (int64, error) {
	if v.kind() == fastjson.TypeNumber {
		if n, err := v.v.Int64(); err == nil {
			return n, nil
		}
	}
	if v.Blank() {
		return 0, nil
	}
	text, err := v.ID()
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number", Quote(text))
	}
	return n, nil
}

// True reports whether the value is true, yes or 1, in any letter case.
func (v Value) True() bool {
	if kind := v.kind(); kind != fastjson.TypeString && kind != fastjson.TypeNumber {
		return kind == fastjson.TypeTrue
	}
	text := v.Text()
	return text == "1" || strings.EqualFold(text, "true") || strings.EqualFold(text, "yes")
}

// List reads an array, or text whose entries are separated by semicolons, commas or spaces. It returns nil
// for a blank value, and an empty list for an empty array.
func (v Value) List() []string {
	if v.Blank() {
		return nil
	}
	if v = v.Decoded(); !v.IsArray() {
		return SplitList(v.Text())
	}
	list := make([]string, 0, len(v.v.GetArray()))
	for _, item := range v.v.GetArray() {
		if text := strings.TrimSpace(Value{item}.Text()); text != "" {
			list = append(list, text)
		}
	}
	return list
}

// SplitList is Value.List for text.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return r == ';' || r == ',' || r == ' ' || r == '\t' || r == '\r' || r == '\n' || r == '\u00a0'
	})
}

// Decoded returns the object or array that a string holds as JSON, as cells and logged bodies do, and
// otherwise the value itself.
func (v Value) Decoded() Value {
	if !v.mayHoldJSON() {
		return v
	}
	return new(Decoder).Decode(v)
}

func (v Value) mayHoldJSON() bool {
	if v.kind() != fastjson.TypeString {
		return false
	}
	text := strings.TrimSpace(v.str())
	return text != "" && (text[0] == '{' || text[0] == '[')
}

// Decoder is Value.Decoded for a hot path: each result is valid until the next call.
type Decoder struct{ parser fastjson.Parser }

// Decode implements Value.Decoded.
func (d *Decoder) Decode(v Value) Value {
	if v.mayHoldJSON() && strings.Count(v.str(), ",") <= MaxValues {
		if parsed, err := d.parser.Parse(strings.TrimSpace(v.str())); err == nil {
			return Value{parsed}
		}
	}
	return v
}

// JSON writes the value out again.
func (v Value) JSON() []byte {
	if v.v == nil {
		return []byte("null")
	}
	return v.v.MarshalTo(nil)
}

// Parse reads one JSON value, which stays valid.
func Parse(text string) (Value, error) {
	parsed, err := fastjson.Parse(text)
	if err != nil {
		return Value{}, errMalformed // The parser's own message quotes the text, which may hold a secret.
	}
	return Value{parsed}, nil
}

var errMalformed = errors.New("not valid JSON")

// Quote shows the start of a bad value in a message, without any secret in it.
func Quote(text string) string {
	const most = 24
	if text = secrets.Redact(text); len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(text[:most/2], "") + "…")
	}
	return strconv.Quote(text)
}

// String makes a value of text, for a reader that derives one field from another.
func String(text string) Value { return Value{new(fastjson.Arena).NewString(text)} }

// Builder makes flat records out of text that is not JSON.
type Builder struct {
	arena  *fastjson.Arena
	object *fastjson.Value
	keep   bool
}

// Start begins a record. Unless the scanner was told to keep them, it invalidates the last one.
func (b *Builder) Start() {
	if b.keep || b.arena == nil {
		b.arena = new(fastjson.Arena)
	}
	b.arena.Reset()
	b.object = b.arena.NewObject()
}

// Set gives the record a field.
func (b *Builder) Set(key, text string) { b.object.Set(key, b.arena.NewString(text)) }

// String makes a value that is in no field, and lasts as long as the record.
func (b *Builder) String(text string) Value { return Value{b.arena.NewString(text)} }

// Value is the record so far.
func (b *Builder) Value() Value { return Value{b.object} }

// Keep implements Scanner.Keep for the scanners that embed a Builder.
func (b *Builder) Keep() { b.keep = true }
