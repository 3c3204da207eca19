// Package reports writes one report as JSON, SARIF, Markdown or text for a terminal. The workbook has a package
// of its own.
package reports

import (
	"encoding/json"
	"io"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Schema is the version of the JSON layout. Adding a field does not change it.
const Schema = 1

// Document is findings.json.
type Document struct {
	Schema   int              `json:"schema"`
	Run      RunHeader        `json:"run"`
	Inputs   []model.Input    `json:"inputs"`
	Coverage []model.Gap      `json:"coverage"`
	Findings []*model.Finding `json:"findings"`
	Probes   []model.Probe    `json:"probes,omitempty"`
}

// RunHeader says which run made a document.
type RunHeader struct {
	AsOf     time.Time `json:"as_of"`
	Version  string    `json:"version"`
	Workbook string    `json:"workbook"`
}

// JSON writes findings.json.
func JSON(w io.Writer, r *model.Report) error {
	return WriteJSON(w, Document{
		Schema: Schema, Run: RunHeader{AsOf: r.Run.AsOf.Truncate(time.Second), Version: r.Run.Version, Workbook: r.Run.Workbook},
		Inputs: orEmpty(r.Inputs), Coverage: orEmpty(r.Coverage), Findings: orEmpty(r.Findings), Probes: r.Probes,
	})
}

// WriteJSON writes a value as all of scopedrift's JSON is written.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(escaping{w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// escaping gets whole values, since an encoder writes each at once.
type escaping struct{ io.Writer }

func (e escaping) Write(p []byte) (int, error) {
	_, err := e.Writer.Write(model.EscapeQuoted(p))
	return len(p), err
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
