package model

import (
	"encoding/json"
	"strings"
	"time"
)

// Example is what the probe command needs to make a declared call.
type Example struct {
	Body   json.RawMessage   `yaml:"body" doc:"An example request body, for probe."`
	Values map[string]string `yaml:"values" doc:"Values for the path's placeholders, for probe."`
}

// Probe is the record of one probe run.
type Probe struct {
	ID       string    `json:"id"`
	Task     string    `json:"task"`
	Provider string    `json:"provider"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
}

// ProbeAgent, followed by a probe run's id, is the user agent of that run's calls.
const ProbeAgent = "scopedrift-probe/"

// ProbeMark returns the probe run that a user agent names, if any. Any caller can claim one, so a call is
// taken for a probe's only if a Probe with that id covers its time.
func ProbeMark(userAgent string) string {
	rest, ok := strings.CutPrefix(userAgent, ProbeAgent)
	if !ok {
		return ""
	}
	id, _, _ := strings.Cut(rest, " ")
	return id
}
