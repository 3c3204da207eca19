// Package ingest turns files into events, tokens and documents. It knows each file by its content, and
// accounts for every record. What the records mean is left to the formats in its sub-packages.
package ingest

import (
	"io"
	"time"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Format is one kind of input.
type Format struct {
	// Name is shown as the input's format.
	Name  string
	Class model.Class
	// Detect reports whether a record is of this format. The first format to claim one of a file's first
	// records reads the whole file. For a table it is shown the header with empty cells.
	Detect func(record.Value) bool
	// Open starts on a file.
	Open func(Source) RecordReader

	// Columns, if set, lets the format come as CSV or XLSX.
	Columns record.Columns
	// Envelopes are the keys under which a JSON object may hold an array of the records.
	Envelopes []string
	// Covers, if set, limits the format to some paths.
	Covers func(path string) bool
	// Recipe, if set, stands for the settings that shape the format. Its files are read again when it changes.
	Recipe string
	// Line, if set, lets the format come as lines of text.
	Line record.LineParser
}

// RecordReader reads one record into out. An error rejects the record, so it must come before any output; a
// record that gives no output is counted as ignored.
//
// In a log, the record's strings are valid only during the call: clone any that the reader keeps.
type RecordReader func(rec record.Value, out *Output) error

// Source is what a format may know of the file that it reads.
type Source struct {
	// Path is relative to the workspace, with forward slashes.
	Path      string
	Providers model.Providers
}

// File is something to read.
type File struct {
	// Path names it in reports and in the store's ledger.
	Path     string
	Size     int64
	Modified time.Time
	Open     func() (io.ReadCloser, error)
	// Rows, if set, is read in place of Open.
	Rows *Rows
	// Remote: opening it takes a round trip over a network.
	Remote bool
	// Replaces: when it changes, its events take the place of all that its path brought before.
	Replaces bool
	// Ahead: a second core is free to decompress it.
	Ahead bool
}

// Sink takes events. It must copy what it keeps.
type Sink interface {
	Write(event *model.Event, origin model.Origin)
}

// Formats with no reader of their own.
const (
	FormatRegister = "register"
	FormatPolicy   = "agent-policy"
	// FormatReview is a workbook that scopedrift wrote, which may hold a reviewer's decisions.
	FormatReview = "review-workbook"
	// FormatEmpty is a JSON file with no records, such as an empty page.
	FormatEmpty = "empty"
)
