package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/reports"
)

var runFormats = map[string]func(io.Writer, *model.Report) error{
	"text": reports.Text, "json": reports.JSON, "sarif": reports.SARIF, "markdown": reports.Markdown,
}

func runCommand() *cobra.Command {
	var options pipeline.Options
	cmd := &cobra.Command{
		Use:   "run [DIR]",
		Short: "Ingest what is new, analyze, and write the review workbook",
		Long: `Reads every register, log, inventory and agent card below DIR, knowing each by its content, and writes
reports/<UTC time>/review.xlsx and findings.json. History is kept in DIR/.scopedrift. Decisions saved in a
workbook, in place or anywhere below DIR, are imported and kept in DIR/scopedrift-decisions.csv.

Exit codes: 0 ran; 1 a finding is at or above --fail-on; 2 could not run; 3 ran, but rejected records or
could not read a file or register.`,
		Example: "  scopedrift run exports\n  scopedrift run exports --as-of 2026-12-01 --format json --fail-on high",
		Args:    cobra.MaximumNArgs(1),
	}
	format, failOn := choiceFlag(cmd, "format", "what to print", "text", "json", "sarif", "markdown"), failOnFlag(cmd)
	cmd.Flags().Var(moment{&options.AsOf}, "as-of", "the run's clock, a date or RFC 3339 (default now); later data is stored but not looked at")
	cmd.Flags().StringVar(&options.Store, "store", "", "the store's `FILE` (default DIR/.scopedrift/store.duckdb)")
	cmd.Flags().StringVar(&options.Out, "out", "", "the `FOLDER` that gets each run's report folder (default DIR/reports)")
	splitBy := choiceFlag(cmd, "split-by", "also write a workbook for each team", "none", "owner")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Dir, options.SplitByOwner = workspace(args), splitBy.value == "owner"
		result, err := runObserved(cmd, options)
		if err != nil {
			return err
		}
		if err := runFormats[format.value](cmd.OutOrStdout(), result.Report); err != nil {
			return err
		}
		return verdict(result.Report.Findings, failOn, result.Degraded)
	}
	return cmd
}

func runObserved(cmd *cobra.Command, options pipeline.Options) (*pipeline.Result, error) {
	observer, done := observe(cmd.ErrOrStderr())
	defer done()
	options.Version, options.Observer = version, observer
	return pipeline.Run(cmd.Context(), options)
}
