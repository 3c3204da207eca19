package main

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/ingest/collect"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/reports"
)

const collectExample = `  collect:
    github:
      - organizations: [acme]    # with a token in GITHUB_TOKEN
    gitlab:
      - groups: [acme]           # with a token in GITLAB_TOKEN`

func collectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect [DIR]",
		Short: "Fetch logs and inventories from GitHub and GitLab into the workspace",
		Long: `Fetches what DIR/scopedrift.yaml names into DIR/collected, where the next run reads it. It changes no grant.

` + collectExample + `

Exit codes: 0 collected; 2 nothing is configured, or a source failed. The other sources are still collected.`,
		Args: cobra.MaximumNArgs(1),
	}
	verbose := cmd.Flags().BoolP("verbose", "v", false, "log each source and each wait to standard error as it happens")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := workspace(args)
		settings, err := config.Load(dir)
		if err != nil {
			return err
		}
		var log *slog.Logger
		if *verbose {
			log = newLogger(cmd.ErrOrStderr(), "text")
		}
		result, err := collect.Run(cmd.Context(), dir, settings.Collect, collect.Env{Logger: log})
		if err == nil && len(result.Sources) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "scopedrift: nothing to collect: say what to fetch in %s, as in\n\n%s\n",
				reports.Plain(filepath.Join(dir, config.FileNames[0])), collectExample)
			return exitCode(exitCannotRun)
		}
		return errors.Join(err, printCollected(cmd, result))
	}
	return cmd
}

func printCollected(cmd *cobra.Command, result collect.Result) error {
	out, warnings := reports.NewPrinter(cmd.OutOrStdout()), reports.NewPrinter(cmd.ErrOrStderr())
	for _, s := range result.Sources {
		outcome := model.Count(s.Records, "record") + ", " + model.Count(len(s.Files), "file")
		switch {
		case s.Err != nil:
			outcome = "failed after " + outcome
		case s.Skipped != "":
			outcome = "skipped: " + s.Skipped
		}
		out.Line("%s: %s", s.String(), outcome)
		for _, warning := range s.Warnings {
			warnings.Line("warning: %s: %s", s.String(), secrets.Redact(warning))
		}
	}
	return errors.Join(out.Flush(), warnings.Flush())
}
