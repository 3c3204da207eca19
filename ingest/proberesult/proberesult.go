// Package proberesult reads the results that the probe command saves.
package proberesult

import (
	"encoding/json"
	"fmt"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Formats is the one format of a saved probe run.
func Formats() []ingest.Format {
	return []ingest.Format{{
		Name:   "probe-result",
		Class:  model.ClassDocument,
		Detect: func(rec record.Value) bool { return rec.Has("scopedrift_probe") },
		Open: func(source ingest.Source) ingest.RecordReader {
			return func(rec record.Value, out *ingest.Output) error { return read(source.Path, rec, out) }
		},
	}}
}

func read(path string, rec record.Value, out *ingest.Output) error {
	probe := model.Probe{File: path}
	// The probe saves no secret, but anyone can edit the file.
	if err := json.Unmarshal([]byte(secrets.Redact(string(rec.JSON()))), &probe); err != nil {
		return fmt.Errorf("the probe result is damaged (%w): run the probe again", err)
	}
	if err := probe.Validate(); err != nil {
		return err
	}
	out.Documents(model.Documents{Probes: []model.Probe{probe}})
	return nil
}
