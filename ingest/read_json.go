package ingest

import (
	"bytes"
	"errors"
	"io"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// A format must claim one of a file's first records: within this many, and this many bytes.
const (
	maxUnclaimed      = 1000
	maxUnclaimedBytes = 32 << 20
)

func (r *Reader) readJSON(text io.Reader, out *Output) error {
	r.json.Reset(text, r.envelopes)
	var unclaimed []record.Record
	for size := 0; len(unclaimed) < maxUnclaimed && size < maxUnclaimedBytes; {
		rec, ok := r.json.Next()
		if !ok {
			break
		}
		if header := rec.Value.Get(headerKey); header.IsObject() {
			out.line = rec.Line
			out.pages.readHeader(header, out)
			out.input.Class = model.ClassInventory
			continue
		}
		if format := r.claim(rec.Value, out.input.Path); format != nil {
			read := r.begin(format, &r.json, out)
			for _, earlier := range unclaimed {
				takeJSON(format, read, earlier, out)
			}
			for ; ok; rec, ok = r.json.Next() {
				takeJSON(format, read, rec, out)
			}
			return nil
		}
		if rec.Err == nil {
			copied := rec.Value.JSON()
			size += len(copied)
			rec.Value, rec.Err = record.Parse(string(copied))
		}
		unclaimed = append(unclaimed, rec)
	}
	switch {
	case len(unclaimed) == 0:
		out.input.Format = FormatEmpty
		return nil
	case unclaimed[0].Value.Has("calls") || unclaimed[0].Value.Has("agent") && unclaimed[0].Value.HasAny("boundary", "operators", "skills", "push"):
		return readJSONDocuments(unclaimed, out)
	}
	return unknownJSON(unclaimed, out, r.unpacker.compressed)
}

// claim finds the format of a record, or of the records that it wraps.
func (r *Reader) claim(value record.Value, path string) *Format {
	if !value.IsObject() {
		return nil
	}
	for i := range r.options.Formats {
		format := &r.options.Formats[i]
		if format.Covers != nil && !format.Covers(path) {
			continue
		}
		if items, ok := unwrap(format, value); format.Detect(value) || ok && len(items) > 0 && format.Detect(items[0]) ||
			ok && len(items) == 0 && value.Has("total_count") {
			return format
		}
	}
	return nil
}

// unwrap returns the records inside an envelope whose array is not its first key.
func unwrap(format *Format, value record.Value) ([]record.Value, bool) {
	for _, key := range format.Envelopes {
		if items := value.Get(key); items.IsArray() && !format.Detect(value) {
			return items.Items(), true
		}
	}
	return nil, false
}

func takeJSON(format *Format, read RecordReader, rec record.Record, out *Output) {
	items, wrapped := unwrap(format, rec.Value)
	if !wrapped {
		out.take(read, rec)
		return
	}
	if format.Class == model.ClassInventory {
		out.line = rec.Line
		out.Stated(rec.Value)
	}
	for _, item := range items {
		if item.IsObject() {
			out.take(read, record.Record{Value: item, Line: rec.Line})
		} else {
			out.take(read, record.Record{Err: errors.New("not a JSON object"), Line: rec.Line})
		}
	}
}

// StatedKeys are the names under which a row, or the object around the rows, may state a snapshot's time.
var StatedKeys = []string{"as_of", "snapshot_at", "exported_at", "generated_at"}

// Stated records the snapshot time that a record states, if it does.
func (o *Output) Stated(rec record.Value) {
	taken := model.Taken{Time: o.Time("the snapshot's time", rec.First(StatedKeys...)), Precision: model.Exact}
	if rec.First(StatedKeys...).DateOnly() {
		taken.Precision = model.Dated
	}
	o.Taken(taken)
}

// readJSONDocuments reads registers and policies written as JSON, which is also YAML.
func readJSONDocuments(records []record.Record, out *Output) error {
	var text bytes.Buffer
	for _, rec := range records {
		text.WriteString("--- ")
		if rec.Err == nil {
			text.Write(rec.Value.JSON())
		} else {
			text.WriteString("{calls:")
		}
		text.WriteString("\n")
	}
	return readDocuments(&text, out)
}
