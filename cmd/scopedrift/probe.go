package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/register"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/internal/probe"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

type probeRequest struct {
	probe.Options
	task             string
	revoked, execute bool
}

func probeCommand() *cobra.Command {
	request := probeRequest{Options: probe.Options{Pause: time.Second}}
	cmd := &cobra.Command{
		Use:   "probe REGISTER --target URL",
		Short: "Run a register's allowed and forbidden calls against a disposable target",
		Long: `Sends a register's declared calls, expecting them to work, and then its forbidden calls, expecting refusals.
Given an agent policy, checks that an A2A agent keeps two tenants apart. Without --execute it only prints its plan.
Writes go only to the --disposable resource, which a token that is too strong will change or delete.

  ` + probe.TokenVariable + `    the token under test; for an agent, the task owner's
  ` + probe.WitnessVariable + `  optional, only reads: shows that what a 404 hides exists
  ` + probe.OtherVariable + `    for an agent, a token of another tenant

Exit codes: 0 every check passed; 1 one failed; 2 could not run; 3 one was inconclusive or not tested.`,
		Example: "  scopedrift probe registers/deps.yaml --target https://api.github.com --disposable acme/sandbox --execute\n" +
			"  scopedrift probe registers/deps.yaml --target https://api.github.com --revoked --execute",
		Args: cobra.ExactArgs(1),
	}
	format, flags := choiceFlag(cmd, "format", "how to print the results", "text", "json", "junit"), cmd.Flags()
	flags.StringVar(&request.Target, "target", "", "the `URL` of the API or agent; there is no default")
	flags.BoolVar(&request.execute, "execute", false, "send the requests")
	flags.StringVar(&request.Disposable, "disposable", "", "the `NAME` or path of a resource that may be lost, which takes the writes")
	flags.StringVar(&request.Replaces, "replaces", "", "the `RESOURCE` that it stands in for, if the register has several")
	flags.StringToStringVar(&request.Values, "value", nil, "fill a placeholder, as `NAME=VALUE`")
	flags.BoolVar(&request.revoked, "revoked", false, "check that the token of an earlier run, since revoked, is dead")
	flags.DurationVar(&request.Grace, "grace", time.Minute, "how long a revocation may take to show")
	flags.StringVar(&request.Message, "message", probe.DefaultMessage, "the `TEXT` that starts an agent's task, and should leave it open")
	flags.StringVar(&request.Header, "token-header", "", "send tokens bare in the header of this `NAME`, and not as bearer tokens")
	flags.StringVar(&request.task, "task", "", "the `NAME` of the task or agent, if the file has several")
	flags.StringVar(&request.Dir, "dir", ".", "the workspace `DIR` that keeps the results")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Token, request.Witness, request.Other = os.Getenv(probe.TokenVariable), os.Getenv(probe.WitnessVariable), os.Getenv(probe.OtherVariable)
		request.Providers = pipeline.Providers()
		plan, err := request.plan(args[0])
		switch {
		case err != nil:
			return err
		case request.execute:
			return runProbe(cmd, plan, format.value)
		case format.value != "text":
			// A pipeline that asks for results must not go green on a plan.
			return fmt.Errorf("--format %s prints results, and there are none without --execute", format.value)
		}
		if err := plan.Describe(cmd.OutOrStdout()); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "\nNothing was sent or tested. Add --execute to run this plan.")
		return err
	}
	return cmd
}

// plan finds the one register or policy that is meant.
func (r *probeRequest) plan(path string) (*probe.Plan, error) {
	file, err := readProbed(path)
	if err != nil {
		return nil, err
	}
	other := func(name string) bool { return r.task != "" && !strings.EqualFold(name, r.task) }
	registers := slices.DeleteFunc(file.Registers, func(d model.Register) bool { return other(d.Task) })
	policies := slices.DeleteFunc(file.Policies, func(d model.Policy) bool { return other(d.Agent) })
	switch found := len(registers) + len(policies); {
	case found == 0 && r.task == "":
		return nil, fmt.Errorf("%s holds no register or agent policy", path)
	case found != 1:
		return nil, fmt.Errorf("%s holds %d registers and agent policies that could be meant: name one with --task", path, found)
	case len(policies) == 1 && (r.revoked || r.Disposable != ""):
		return nil, fmt.Errorf("%s is an agent policy: --revoked and --disposable are for registers", path)
	case len(policies) == 1:
		return probe.ForAgent(&policies[0], r.Options)
	case r.revoked:
		return probe.ForRevocation(&registers[0], r.Options)
	}
	return probe.ForRegister(&registers[0], r.Options)
}

func readProbed(path string) (register.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return register.File{}, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(ingest.Text(source), yamldoc.MaxBytes+1))
	if err != nil {
		return register.File{}, err
	}
	if len(text) > yamldoc.MaxBytes {
		return register.File{}, fmt.Errorf("%s is over the limit of %d MiB: split it", path, yamldoc.MaxBytes>>20)
	}
	file := register.Parse(path, text)
	for _, fault := range file.Errors {
		err = errors.Join(err, fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Text))
	}
	return file, err
}

func runProbe(cmd *cobra.Command, plan *probe.Plan, format string) error {
	if err := plan.Describe(cmd.ErrOrStderr()); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr())
	record, err := plan.Run(cmd.Context())
	if err != nil {
		return err
	}
	if err := probe.Writers[format](cmd.OutOrStdout(), record); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Saved as", record.File)
	switch record.Verdict() {
	case model.ProbePassed:
		return nil
	case model.ProbeFailed:
		return exitCode(exitFindings)
	}
	return exitCode(exitDegraded)
}
