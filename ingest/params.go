package ingest

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// maxParamBytes bounds a kept value. A longer one is not kept, and its clause is not checked.
const maxParamBytes = 4 << 10

// secretField matches the request fields that are never kept, even if a constraint names them.
var secretField = regexp.MustCompile(`(?i)(^|[._-])(password|passwd|secret|token|credentials?|authorization|(api|private|secret)_?key|encrypted_value)$`)

// paramReader keeps the request fields that constraints name, and folds all of them into a digest.
type paramReader struct {
	wanted  map[string]bool
	decoder record.Decoder
	name    []byte
}

func newParamReader(fields []string) paramReader {
	wanted := make(map[string]bool, len(fields))
	for _, field := range fields {
		wanted[field] = !secretField.MatchString(field)
	}
	return paramReader{wanted: wanted}
}

// Body reads a request's fields from an object, or from text that holds JSON or a form.
func (o *Output) Body(e *model.Event, body record.Value) {
	if body.Blank() {
		return
	}
	if body = o.params.decoder.Decode(body); body.IsObject() {
		o.Field(e, "", body)
	} else if text := body.Text(); !strings.HasPrefix(text, "{") {
		o.Query(e, text)
	}
}

// Query reads a request's fields from a query string.
func (o *Output) Query(e *model.Event, query string) {
	if query == "" {
		return
	}
	for pair := range strings.SplitSeq(strings.TrimPrefix(query, "?"), "&") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			continue
		}
		o.input.Fields = o.options.Fields
		o.params.name = append(o.params.name[:0], strings.TrimSuffix(unescape(key), "[]")...)
		o.params.leaf(e, unescape(value))
	}
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// Field reads one request field, and those nested in it.
func (o *Output) Field(e *model.Event, name string, value record.Value) {
	o.input.Fields = o.options.Fields
	o.params.name = append(o.params.name[:0], name...)
	o.params.walk(e, value)
}

func (p *paramReader) walk(e *model.Event, value record.Value) {
	switch {
	case value.IsObject():
		parent := len(p.name)
		value.Each(func(key string, child record.Value) {
			if p.name = p.name[:parent]; parent > 0 {
				p.name = append(p.name, '.')
			}
			p.name = append(p.name, key[:min(len(key), 256)]...)
			p.walk(e, child)
		})
		p.name = p.name[:parent]
	case value.IsArray():
		for _, item := range value.Items() {
			p.walk(e, item)
		}
	case !value.Null():
		p.leaf(e, value.Text())
	}
}

func (p *paramReader) leaf(e *model.Event, text string) {
	e.Digest += xxh3.HashStringSeed(text, xxh3.Hash(p.name))
	if !p.wanted[string(p.name)] || len(text) > maxParamBytes {
		return
	}
	if e.Detail.Params == nil {
		e.Detail.Params = map[string][]string{}
	}
	// A field can be in both the query and the body. Either may be the one that the server used.
	if values := e.Detail.Params[string(p.name)]; len(values) > 100 || !slices.Contains(values, text) {
		e.Detail.Params[string(p.name)] = append(values, strings.Clone(text))
	}
}
