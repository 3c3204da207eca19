package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	choices []string
}

// choiceFlag adds a flag whose default is the first choice. An empty first choice is no default.
func choiceFlag(cmd *cobra.Command, name, usage string, choices ...string) *choice {
	c := &choice{value: choices[0], choices: choices}
	if c.value == "" {
		c.choices = choices[1:]
	}
	cmd.Flags().Var(c, name, usage)
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.choices, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.choices, "|") }

func (c *choice) Set(word string) error {
	if c.value = strings.ToLower(word); !slices.Contains(c.choices, c.value) {
		return fmt.Errorf("it takes %s", strings.Join(c.choices, ", "))
	}
	return nil
}

func failOnFlag(cmd *cobra.Command) *choice {
	return choiceFlag(cmd, "fail-on", "exit 1 if a finding that needs someone is at least this severe", "", "critical", "high", "medium", "low")
}

// verdict turns a report into an exit code.
func verdict(findings []*model.Finding, failOn *choice, degraded bool) error {
	threshold := model.Severity(failOn.value).Rank()
	switch {
	case threshold > 0 && slices.ContainsFunc(findings, func(f *model.Finding) bool { return f.Status.Active() && f.Severity.Rank() >= threshold }):
		return exitCode(exitFindings)
	case degraded:
		return exitCode(exitDegraded)
	}
	return nil
}

// moment is a flag that takes a date or a time.
type moment struct{ at *time.Time }

func (m moment) String() string { return "" }
func (m moment) Type() string   { return "TIME" }

func (m moment) Set(text string) (err error) {
	*m.at, err = record.ParseTime(text)
	return err
}
