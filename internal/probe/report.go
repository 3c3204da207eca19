package probe

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Writers write a record, by the name of their format.
var Writers = map[string]func(io.Writer, *model.Probe) error{"text": writeText, "json": writeJSON, "junit": writeJUnit}

var conclusions = map[model.ProbeVerdict]string{
	model.ProbePassed:       "The contract holds",
	model.ProbeFailed:       "The contract is broken",
	model.ProbeInconclusive: "The contract is not proven",
	model.ProbeNotTested:    "Nothing was tested",
}

func summary(p *model.Probe) string {
	text := fmt.Sprintf("%s: %d passed, %d failed, %d inconclusive, %d not tested.", conclusions[p.Verdict()],
		p.Count(model.ProbePassed), p.Count(model.ProbeFailed), p.Count(model.ProbeInconclusive), p.Count(model.ProbeNotTested))
	if p.Interrupted {
		text += " The run was interrupted."
	}
	return text
}

func writeText(w io.Writer, p *model.Probe) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, check := range p.Checks {
		status := "-"
		if check.Status != 0 {
			status = strconv.Itoa(check.Status)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", strings.ToUpper(string(check.Verdict)), check.Call, status, check.Reason)
	}
	fmt.Fprintf(table, "\n%s\n", summary(p))
	return table.Flush()
}

func writeJSON(w io.Writer, p *model.Probe) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		*model.Probe
		Verdict model.ProbeVerdict `json:"verdict"`
	}{p, p.Verdict()})
}

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
}

func (s *junitSuite) add(name string, verdict model.ProbeVerdict, reason string) {
	c, note := junitCase{Name: name, Class: s.Name}, &junitNote{reason}
	switch verdict {
	case model.ProbeFailed:
		c.Failure, s.Failures = note, s.Failures+1
	case model.ProbeInconclusive:
		c.Error, s.Errors = note, s.Errors+1
	case model.ProbeNotTested:
		c.Skipped, s.Skipped = note, s.Skipped+1
	}
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
}

func writeJUnit(w io.Writer, p *model.Probe) error {
	suite := junitSuite{
		Name: cmp.Or(p.Task, p.Agent), Timestamp: p.Started.Format(time.RFC3339),
		Time: fmt.Sprintf("%.3f", p.Ended.Sub(p.Started).Seconds()),
	}
	for _, check := range p.Checks {
		suite.add(check.Call+": "+check.Expectation, check.Verdict, check.Reason)
	}
	// A CI server shows a suite of passes and skips as green.
	if suite.Failures+suite.Errors == 0 && p.Verdict() != model.ProbePassed {
		suite.add("every check was made", model.ProbeInconclusive, summary(p))
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
