package ingest

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Options are the same for every file of a run.
type Options struct {
	// Formats are tried in order.
	Formats   []Format
	Providers model.Providers
	// Fields are the request fields to keep.
	Fields []string
	// Horizon is the time before which calls are ignored.
	Horizon time.Time
	// Progress, if set, is told of the bytes read.
	Progress func(bytes int)
}

// Reader reads files one after another, reusing its memory. Each goroutine needs its own.
type Reader struct {
	options   Options
	sink      Sink
	unpacker  *unpacker
	json      record.JSONScanner
	params    paramReader
	envelopes []string
}

// NewReader returns a reader that sends events to sink.
func NewReader(options Options, sink Sink) *Reader {
	if options.Progress == nil {
		options.Progress = func(int) {}
	}
	r := &Reader{options: options, sink: sink, unpacker: newUnpacker(options.Progress), params: newParamReader(options.Fields)}
	for _, format := range options.Formats {
		r.envelopes = append(r.envelopes, format.Envelopes...)
	}
	return r
}

// skip is the reason why a file is not an input.
type skip string

func (s skip) Error() string { return string(s) }

// Read reads one file as the input with the given id. Whatever goes wrong is in the returned account.
func (r *Reader) Read(file File, id int32) (model.Input, model.Contents) {
	out := &Output{options: &r.options, sink: r.sink, params: r.params}
	out.input = model.Input{ID: id, Path: file.Path, Size: file.Size, Modified: file.Modified, Status: model.Read, Problems: []string{}}
	in := &out.input

	var notInput skip
	switch err := r.open(file, out); {
	case errors.As(err, &notInput):
		in.Status, in.Reason = model.Skipped, string(notInput)
	case err != nil:
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		in.Status, in.Reason = model.Unreadable, err.Error()
		redact(&in.Reason)
		in.Problem(0, in.Reason)
	case in.Rejected > 0 && in.Rejected == in.Records:
		in.Status, in.Reason = model.Unreadable, "none of its records could be read"
	case in.Rejected > 0:
		in.Status = model.PartlyRead
	}
	out.contents.Pages = out.pages.finish(in)
	r.params = out.params
	return out.input, out.contents
}

func (r *Reader) open(file File, out *Output) error {
	if file.Rows != nil {
		return r.readRows(file.Rows, out)
	}
	source, err := file.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	raw := &r.unpacker.raw
	text, err := r.unpacker.open(source, file)
	if err == nil {
		err = r.sniff(text, out)
	}
	if r.unpacker.stop(); err == nil {
		_, _ = io.Copy(io.Discard, raw) // The hash is of the whole file; raw keeps any error.
		out.input.SHA256 = hex.EncodeToString(raw.hash.Sum(nil))
	}
	return cmp.Or(raw.err, err)
}

// sniff picks the container from the start of a file's text.
func (r *Reader) sniff(text *bufio.Reader, out *Output) error {
	head, err := text.Peek(headSize)
	switch {
	case len(head) == 0 && !errors.Is(err, io.EOF):
		return errors.New("its compressed data is damaged or cut short: fetch it again")
	case isZip(head):
		return r.readWorkbook(text, out)
	case startsJSON(head):
		return r.readJSON(text, out)
	case isBinary(head):
		return unknownBinary(out.input.Path, head)
	case !isProse(out.input.Path) && !IsYAML(out.input.Path) && IsReviewCSV(head):
		return ErrReviewAsCSV
	case mentionsDocument(head):
		return readDocuments(text, out)
	}
	if format, separator := r.findCSV(head); format != nil {
		return r.readTable(record.NewCSVRows(text, separator), out)
	}
	if format := r.findLines(head); format != nil {
		r.readAll(format, record.NewLines(text, format.Line), out)
		return nil
	}
	if mostlyJSON(head) {
		return r.readJSON(text, out)
	}
	return unknownText(out.input.Path, head, r.unpacker.compressed)
}

// begin names the file's format and returns its reader.
func (r *Reader) begin(format *Format, scanner record.Scanner, out *Output) RecordReader {
	// A workbook's sheets may differ. If one is an inventory, the file is kept as one.
	if out.input.Format = cmp.Or(out.input.Format, format.Name); out.input.Class != model.ClassInventory {
		out.input.Class = format.Class
	}
	out.input.Recipe = format.Recipe
	if format.Class != model.ClassLog {
		scanner.Keep()
	}
	return format.Open(Source{Path: out.input.Path, Providers: r.options.Providers})
}

func (r *Reader) readAll(format *Format, scanner record.Scanner, out *Output) {
	read := r.begin(format, scanner, out)
	for rec, ok := scanner.Next(); ok; rec, ok = scanner.Next() {
		out.take(read, rec)
	}
}

func (r *Reader) findLines(head []byte) *Format {
	var fields record.Builder
	for i := range r.options.Formats {
		format := &r.options.Formats[i]
		if format.Line == nil {
			continue
		}
		for _, line := range headLines(head) {
			if fields.Start(); format.Line(line, &fields) && format.Detect(fields.Value()) {
				return format
			}
		}
	}
	return nil
}
