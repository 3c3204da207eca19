package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Review holds the settings of the review: waivers, owners and the keeping of reports.
type Review struct {
	Waivers     []Waiver `yaml:"waivers" doc:"Findings to set aside, as accept or false positive in the workbook would."`
	Owners      string   `yaml:"owners" doc:"A CSV file that gives credentials their teams. One inside the workspace is found without this."`
	KeepReports int      `yaml:"keep_reports" doc:"How many of the newest report folders to keep; 0 keeps all. Each month's first stays for retain, and one that someone saved in stays for good. Default 30."`
}

// Waiver sets aside the findings that match all that it names.
type Waiver struct {
	ID         string `yaml:"id" doc:"A finding's id."`
	Rule       string `yaml:"rule" doc:"A rule's id. * is a wildcard."`
	Provider   string `yaml:"provider" doc:"A provider or an agent. * is a wildcard."`
	Credential string `yaml:"credential" doc:"A credential's id, name or owner/name. * is a wildcard."`
	Task       string `yaml:"task" doc:"A register's task. * is a wildcard."`
	Decision   string `yaml:"decision" enum:"accept,false positive" doc:"Default accept."`
	Reason     string `yaml:"reason,required" doc:"Why the finding may stay."`
	Reviewer   string `yaml:"reviewer" doc:"Who decided."`
	Until      string `yaml:"until,required" doc:"The last day on which it holds, like 2026-12-31."`
	Ticket     string `yaml:"ticket" doc:"Where the decision is tracked."`
}

var findingID = regexp.MustCompile(`^SD-[0-9a-f]{12}$`)

// Validate implements yamldoc.Validator.
func (w *Waiver) Validate() error {
	_, err := time.Parse(time.DateOnly, w.Until)
	switch {
	case w.ID+w.Rule+w.Credential+w.Task == "":
		return errors.New("a waiver needs an id, a rule, a credential or a task: it would otherwise waive everything")
	case w.ID != "" && !findingID.MatchString(w.ID):
		return fmt.Errorf("%q is not a finding's id: copy one like SD-4f9c21d07a3e from the workbook", w.ID)
	case strings.TrimSpace(w.Reason) == "":
		return errors.New("a waiver needs a reason")
	case err != nil:
		return fmt.Errorf("until is %q: write a date like 2026-12-31", w.Until)
	}
	return nil
}

// ModelWaivers returns the waivers as history applies them.
func (c *Config) ModelWaivers() []model.Waiver {
	waivers := make([]model.Waiver, len(c.Waivers))
	for i, w := range c.Waivers {
		until, _ := time.Parse(time.DateOnly, w.Until) // Validate has checked it.
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{w.ID, w.Rule, w.Provider, w.Credential, w.Task, w.Reason, w.Until}))
		waivers[i] = model.Waiver{
			Rule: w.Rule, Provider: w.Provider, Credential: w.Credential, Task: w.Task, Digest: fmt.Sprintf("waiver-%x", sum[:6]),
			Decision: model.Decision{
				ID: w.ID, Decision: cmp.Or(w.Decision, model.Accept), Reason: secrets.Redact(w.Reason), Reviewer: w.Reviewer, Until: until, Ticket: secrets.Redact(w.Ticket),
				Source: cmp.Or(c.File, FileNames[0]), Configured: true,
			},
		}
	}
	return waivers
}

func defaultReview() Review { return Review{KeepReports: 30} }

func (r Review) validate() error {
	if r.KeepReports < 0 {
		return errors.New("keep_reports cannot be negative: 0 keeps every folder")
	}
	return nil
}
