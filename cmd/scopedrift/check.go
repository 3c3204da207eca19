package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/reports"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Lint registers, agent policies and agent cards; say what a git change widens",
		Long: `Lints the registers, agent policies and agent cards at or below each PATH. It needs no logs and no store.
With --base it also says what the change since that revision widens, and fails only on what the change brings.

Exit codes: 0 checked; 1 a finding is at or above --fail-on; 2 could not check; 3 a file does not load.`,
		Example: "  scopedrift check registers\n  scopedrift check registers --base origin/main --format markdown --fail-on high",
	}
	format, failOn := choiceFlag(cmd, "format", "what to print", "text", "json", "sarif", "markdown"), failOnFlag(cmd)
	base := cmd.Flags().String("base", "", "the git `REVISION` that the change starts from")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			paths = []string{"."}
		}
		checked, err := pipeline.Check(cmd.Context(), paths, *base, version)
		if err != nil {
			return err
		}
		switch c, out := (reports.Check{Report: checked.Report, Base: *base, Added: checked.Added}), cmd.OutOrStdout(); format.value {
		case "text":
			err = c.Text(out)
		case "markdown":
			err = c.Markdown(out)
		default:
			err = runFormats[format.value](out, checked.Report)
		}
		if err != nil {
			return err
		}
		brought := slices.DeleteFunc(checked.Report.Findings, func(f *model.Finding) bool { return f.Status != model.New })
		return verdict(brought, failOn, checked.Degraded)
	}
	return cmd
}
