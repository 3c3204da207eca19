package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/reports"
)

// demoMarker tells a demo's folder from anyone's real one.
const demoMarker = ".scopedrift-demo"

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Write a sample workspace, run it, and say which file to open",
		Long: `Writes a synthetic company's logs, tokens and registers into DIR (default scopedrift-demo) and runs it.
DIR must be new or empty. On an earlier demo's folder it only runs again, so your edits and decisions stay.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := "scopedrift-demo"
			if len(args) > 0 {
				dir = args[0]
			}
			if _, err := os.Stat(filepath.Join(dir, demoMarker)); err != nil {
				if err := writeDemo(cmd, dir); err != nil {
					return err
				}
			}
			result, err := runObserved(cmd, pipeline.Options{Dir: dir})
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "A synthetic company is in %s. Open the workbook below, or try: scopedrift explain ID --dir %[1]s\n\n", reports.Plain(dir))
			return reports.Text(cmd.OutOrStdout(), result.Report)
		},
	}
}

// writeDemo also replays three earlier weeks, so that the demo has a history and a register has been edited.
func writeDemo(cmd *cobra.Command, dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and the demo would mix its synthetic data with what is there: name a new folder", dir)
	}
	demo, err := fixtures.Generate(dir, fixtures.Demo(time.Now().Add(-time.Minute)))
	if err == nil {
		err = demo.Rewind()
	}
	for weeks := 3; weeks > 0 && err == nil; weeks-- {
		_, err = runObserved(cmd, pipeline.Options{Dir: dir, AsOf: demo.End.AddDate(0, 0, -7*weeks), NoReports: true})
	}
	if err == nil {
		err = demo.Restore()
	}
	if err != nil {
		return fmt.Errorf("writing the demo: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, demoMarker), nil, 0o600)
}
