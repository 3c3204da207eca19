// Package ingesttest reads files through formats for tests, with no store.
package ingesttest

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Result is all that reading a file gave.
type Result struct {
	model.Input
	model.Contents
	Events []model.Event
}

// Write implements ingest.Sink.
func (r *Result) Write(e *model.Event, _ model.Origin) {
	var copied model.Event
	encoded, err := json.Marshal(e)
	if err == nil {
		err = json.Unmarshal(encoded, &copied)
	}
	if err != nil {
		panic(err)
	}
	r.Events = append(r.Events, copied)
}

// Tokens lists the rows of all pages.
func (r *Result) Tokens() []model.Token {
	var tokens []model.Token
	for _, page := range r.Pages {
		tokens = append(tokens, page.Tokens...)
	}
	return tokens
}

// Modified is the modification time of every file that Read reads.
var Modified = time.Date(2026, 11, 30, 12, 0, 0, 0, time.UTC)

// Read reads data as the file at path, with the given formats and then the neutral ones. It fails the test
// if the counts do not add up.
func Read(t testing.TB, path string, data []byte, formats []ingest.Format, providers ...model.Provider) *Result {
	t.Helper()
	result := &Result{}
	options := ingest.Options{
		Formats: append(formats[:len(formats):len(formats)], neutral.Formats()...), Providers: neutral.Beside(providers...),
		Fields: model.RequestFields(nil),
	}
	result.Input, result.Contents = ingest.NewReader(options, result).Read(ingest.File{
		Path: path, Size: int64(len(data)), Modified: Modified,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}, 1)
	if in := result.Input; in.Records != in.Loaded+in.Duplicate+in.Ignored+in.Rejected {
		t.Errorf("%s: the counts do not add up: %+v", path, in)
	}
	return result
}

// Shared returns the path of public sample data kept beside the repository, and skips the test without it.
func Shared(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "..", "..", "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the public samples are not beside the repository: %v", err)
	}
	return path
}
