// Package probe proves, against a live target, that a token can make a register's calls, is refused the
// forbidden ones and dies when revoked, and that an A2A agent keeps its tenants apart.
//
// It sends calls such as DELETE with a token that may be too strong, so every request passes one gate.
package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// The environment variables that hold the tokens.
const (
	TokenVariable   = "SCOPEDRIFT_PROBE_TOKEN"
	WitnessVariable = "SCOPEDRIFT_WITNESS_TOKEN"
	OtherVariable   = "SCOPEDRIFT_OTHER_TOKEN"
)

// Options are what the user says about a run.
type Options struct {
	Target string
	// Dir is the workspace that keeps the results.
	Dir string
	// Token is the one under test. Witness only ever reads, to show what exists. Other is another tenant's.
	Token, Witness, Other string
	// Header carries a token as it is, in place of Authorization: Bearer.
	Header string
	// Disposable is the name or path of the resource that takes the writes, and Replaces the one of the
	// register's that it stands in for.
	Disposable, Replaces string
	// Values fill placeholders that no call gives a value.
	Values map[string]string
	// Message starts an agent's task.
	Message string
	// Grace is how long a revocation may take to show, and Pause the time between two looks for a change.
	Grace, Pause time.Duration
	Providers    model.Providers
}

// result is what a check found.
type result struct {
	status     int
	verdict    model.ProbeVerdict
	reason     string
	repeatable bool
}

// step is one check. If it is known beforehand that it cannot be made, skip says why.
type step struct {
	call, expectation string
	skip              error
	run               func(context.Context) result
}

// Plan is a run that has sent nothing yet. It can be run once.
type Plan struct {
	options Options
	gate    *gate
	record  model.Probe
	// steps may grow while the plan runs, and outline then describes them beforehand.
	steps, outline []step
	// cleanUp runs last, even after an interruption.
	cleanUp func(context.Context)
}

func newPlan(kind model.ProbeKind, o Options) (*Plan, error) {
	target, err := parseTarget(o.Target)
	if err != nil {
		return nil, err
	}
	o.Token, o.Witness, o.Other = strings.TrimSpace(o.Token), strings.TrimSpace(o.Witness), strings.TrimSpace(o.Other)
	id := strings.ToLower(rand.Text()[:16])
	return &Plan{
		options: o,
		gate: &gate{
			target: target, userAgent: model.ProbeAgent + id, header: o.Header, network: http.DefaultTransport,
			admitWrite: func(string, []byte) error { return withheld("this run only reads") },
		},
		record:  model.Probe{Schema: model.ProbeSchema, ID: id, Kind: kind, Target: target.String(), Checks: []model.ProbeCheck{}},
		cleanUp: func(context.Context) {},
	}, nil
}

// Describe writes what Run would send.
func (p *Plan) Describe(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Plan for %q at %s\n", p.scrub(cmp.Or(p.record.Task, p.record.Agent)), p.record.Target)
	if p.record.Disposable != "" {
		fmt.Fprintf(table, "Writes go only to %s, which may be changed or deleted.\n", p.record.Disposable)
	}
	fmt.Fprintln(table)
	for _, s := range slices.Concat(p.steps, p.outline) {
		if s.skip != nil {
			fmt.Fprintf(table, "  skip\t%s\tnot tested: %s\n", p.scrub(s.call), p.scrub(s.skip.Error()))
		} else {
			fmt.Fprintf(table, "  send\t%s\texpect: %s\n", p.scrub(s.call), p.scrub(s.expectation))
		}
	}
	return table.Flush()
}

// Run makes the checks and returns their record. It saves the record before the first request and after each
// check, so that the traffic of a run that is killed is still known for a probe's.
func (p *Plan) Run(ctx context.Context) (*model.Probe, error) {
	if err := p.checkTokens(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, model.MaxProbeTime)
	defer cancel()
	p.record.Task, p.record.Agent = p.scrub(p.record.Task), p.scrub(p.record.Agent)
	p.record.Started, p.record.Interrupted = time.Now().UTC(), true
	p.record.Fingerprint = fingerprint(p.options.Token, p.record.ID)
	err := p.save()
	for i := 0; i < len(p.steps) && err == nil; i++ {
		s, found := p.steps[i], result{verdict: model.ProbeNotTested, reason: "the run was interrupted"}
		if s.skip != nil {
			found.reason = s.skip.Error()
		} else if ctx.Err() == nil {
			found = s.run(ctx)
		}
		p.note(s, found)
		err = p.save()
	}
	p.record.Interrupted = ctx.Err() != nil || err != nil
	tidying, stop := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer stop()
	p.cleanUp(tidying)
	return &p.record, cmp.Or(err, p.save())
}

func (p *Plan) checkTokens() error {
	switch o := &p.options; {
	case o.Token == "":
		return fmt.Errorf("%s is not set: put the token to test in it", TokenVariable)
	case p.record.Kind == model.ProbeOfAgent && (o.Other == "" || o.Other == o.Token):
		return fmt.Errorf("an agent is probed by two tenants: put a token of another tenant in %s", OtherVariable)
	}
	return nil
}

func (p *Plan) note(s step, found result) {
	p.record.Checks = append(p.record.Checks, model.ProbeCheck{
		Call: p.scrub(s.call), Expectation: p.scrub(s.expectation), Status: found.status,
		Verdict: found.verdict, Reason: p.scrub(found.reason), Repeatable: found.repeatable && p.scrub(s.call) == s.call,
	})
}

// scrub makes a text fit for a record and a terminal.
func (p *Plan) scrub(text string) string {
	for _, token := range []string{p.options.Token, p.options.Witness, p.options.Other} {
		if token != "" {
			text = strings.ReplaceAll(text, token, "[token]")
		}
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}, secrets.Redact(text))
}

// pause waits between two looks, and reports whether the run goes on.
func (p *Plan) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(p.options.Pause):
		return true
	}
}
