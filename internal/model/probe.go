package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Example is what the probe command needs to make a declared call.
type Example struct {
	Body   json.RawMessage   `yaml:"body" doc:"An example request body, for probe. {name} in a string stands for a value."`
	Values map[string]string `yaml:"values" doc:"Values for the path's placeholders, for probe. The keys * and ** fill its wildcards."`
	Expect Expectation       `yaml:"expect" doc:"What probe should find in the reply."`
	Save   map[string]string `yaml:"save" doc:"Values that probe keeps for later calls: a name, and the reply's field, dotted if nested."`
	Then   *FollowUp         `yaml:"then" doc:"A read by which probe checks the state that the call should leave."`
}

// Expectation describes a reply.
type Expectation struct {
	Status int               `yaml:"status" doc:"The HTTP status. The default is any 2xx."`
	Fields map[string]string `yaml:"fields" doc:"Fields of the JSON reply, dotted if nested, and the value of each."`
}

// FollowUp is a GET and what it should show.
type FollowUp struct {
	Path        string `yaml:"path,required" doc:"The path to read. It may use saved values."`
	Expectation `yaml:",inline"`
}

// ProbeVerdict is the outcome of a probe's check.
type ProbeVerdict string

// Only ProbePassed proves anything good.
const (
	ProbePassed       ProbeVerdict = "pass"
	ProbeFailed       ProbeVerdict = "fail"
	ProbeInconclusive ProbeVerdict = "inconclusive"
	ProbeNotTested    ProbeVerdict = "not tested"
)

// ProbeVerdicts lists every verdict, the best first.
var ProbeVerdicts = []ProbeVerdict{ProbePassed, ProbeNotTested, ProbeInconclusive, ProbeFailed}

// ProbeKind says what a probe run set out to prove.
type ProbeKind string

// Kinds of probe run.
const (
	ProbeOfCalls      ProbeKind = "calls"
	ProbeOfRevocation ProbeKind = "revocation"
	ProbeOfAgent      ProbeKind = "agent"
)

// ProbeSchema is the version of a saved Probe.
const ProbeSchema = 1

// Probe is the record of one probe run. It holds no secret and nothing of a reply but its status and task ids.
type Probe struct {
	Schema int       `json:"scopedrift_probe"`
	ID     string    `json:"id"`
	Kind   ProbeKind `json:"kind"`
	// Task names the register that was probed, or Agent the policy.
	Task     string `json:"task,omitempty"`
	Agent    string `json:"agent,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Target is the origin and base path that the requests went to.
	Target     string    `json:"target"`
	Disposable string    `json:"disposable,omitempty"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended"`
	// Interrupted: the run did not reach its end.
	Interrupted bool `json:"interrupted,omitempty"`
	// Fingerprint is a short, salted hash by which the revocation step knows that it holds the same token.
	Fingerprint string       `json:"fingerprint,omitempty"`
	Checks      []ProbeCheck `json:"checks"`
	// Tasks are the A2A tasks that the run created.
	Tasks []string `json:"created_tasks,omitempty"`

	File string `json:"-"`
}

// ProbeCheck is one thing that a probe run tried to prove.
type ProbeCheck struct {
	Call        string `json:"call"`
	Expectation string `json:"expectation"`
	// Status is the reply's HTTP status, if there was a reply.
	Status  int          `json:"status,omitempty"`
	Verdict ProbeVerdict `json:"verdict"`
	Reason  string       `json:"reason"`
	// Repeatable: Call is a read that worked only with the token, so repeating it can show a revocation.
	Repeatable bool `json:"repeatable,omitempty"`
}

// Count is the number of checks with a verdict.
func (p *Probe) Count(verdict ProbeVerdict) int {
	n := 0
	for _, check := range p.Checks {
		if check.Verdict == verdict {
			n++
		}
	}
	return n
}

// Verdict is that of the whole run. It passes only if it reached its end and every check passed.
func (p *Probe) Verdict() ProbeVerdict {
	switch passed := p.Count(ProbePassed); {
	case p.Count(ProbeFailed) > 0:
		return ProbeFailed
	case p.Count(ProbeNotTested) == len(p.Checks):
		return ProbeNotTested
	case passed < len(p.Checks) || p.Interrupted:
		return ProbeInconclusive
	}
	return ProbePassed
}

const (
	// ProbeSkew is how far a provider's clock may differ from that of the machine that probed it.
	ProbeSkew = 5 * time.Minute
	// MaxProbeTime bounds a run, and so the traffic that one record can have set aside.
	MaxProbeTime = 6 * time.Hour
)

// Covers reports whether a call with the given ProbeMark, made at the given time, was this run's.
func (p *Probe) Covers(mark string, at time.Time) bool {
	return mark != "" && mark == p.ID && !at.Before(p.Started.Add(-ProbeSkew)) && !at.After(p.Ended.Add(ProbeSkew))
}

// Validate checks a record that was read from a file.
func (p *Probe) Validate() error {
	switch {
	case p.Schema != ProbeSchema:
		return fmt.Errorf("it is a probe result of version %d, and only version %d is read: upgrade scopedrift", p.Schema, ProbeSchema)
	case p.ID == "" || p.Started.IsZero() || p.Ended.Before(p.Started):
		return errors.New("a probe result needs an id, a start and an end that is no earlier: run the probe again")
	case p.Ended.Sub(p.Started) > MaxProbeTime+ProbeSkew:
		return fmt.Errorf("it claims a run of over %v, which no probe makes: run the probe again", MaxProbeTime)
	case slices.ContainsFunc(p.Checks, func(c ProbeCheck) bool { return !slices.Contains(ProbeVerdicts, c.Verdict) }):
		return errors.New("a check's verdict is not pass, fail, inconclusive or not tested: run the probe again")
	}
	return nil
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
