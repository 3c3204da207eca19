package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/explain"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/internal/store"
	"github.com/scopedrift/scopedrift/internal/suggest"
	"github.com/scopedrift/scopedrift/reports"
)

// inspecting makes a command that takes one argument and reads the store as the last run left it.
func inspecting(cmd *cobra.Command, run func(in *pipeline.Inspection, argument string) error) *cobra.Command {
	var options pipeline.Options
	cmd.Flags().StringVar(&options.Dir, "dir", ".", "the workspace's `FOLDER`")
	cmd.Flags().StringVar(&options.Store, "store", "", "the store's `FILE`, if run was given one")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
			return fmt.Errorf("usage: %s, in quotes if it holds spaces\nsee %s --help", strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.CommandPath())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Observer, _ = observe(cmd.ErrOrStderr()) // It only warns of a wait.
		in, err := pipeline.Inspect(cmd.Context(), options)
		if err != nil {
			return err
		}
		return errors.Join(run(in, args[0]), in.Close())
	}
	return cmd
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ID",
		Short: "Explain a finding, or show the timeline of a credential, principal or task",
		Long: `Given a finding's id, says why it matters, its evidence, its history and its fix. Given a credential's id or name,
a principal, a register's task or an A2A task's id, shows its timeline as of the last run.`,
		Example: "  scopedrift explain SD-4f9c21d07a3e --dir exports\n  scopedrift explain deps-bot --dir exports",
	}
	format := choiceFlag(cmd, "format", "what to print", "text", "json")
	return inspecting(cmd, func(in *pipeline.Inspection, name string) error {
		stories, err := explain.Explain(cmd.Context(), in, name)
		switch {
		case err != nil:
			return err
		case format.value == "json":
			return reports.WriteJSON(cmd.OutOrStdout(), stories)
		}
		return reports.Stories(cmd.OutOrStdout(), stories)
	})
}

func suggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest CREDENTIAL",
		Short: "Draft a register and the smallest grant from a credential's calls",
		Long: `Drafts a register from the calls that a credential made in the window, as of the last run. The smallest grant,
and what the draft would have refused, follow as comments. Refused calls are listed for a decision, never granted.`,
		Example: "  scopedrift suggest deps-bot --dir exports > exports/registers/deps-bot.yaml",
	}
	format := choiceFlag(cmd, "format", "what to print: the register, or for AWS an IAM policy", "yaml", "policy")
	provider := cmd.Flags().String("provider", "", "the credential's provider, where several have that `NAME`")
	return inspecting(cmd, func(in *pipeline.Inspection, name string) error {
		access, err := in.Analyze(cmd.Context(), name)
		if err != nil {
			return err
		}
		draft, err := suggest.For(access, name, strings.ToLower(*provider))
		if err != nil {
			return err
		}
		text := []byte(draft.Policy + "\n")
		if format.value == "yaml" {
			text, err = draft.YAML()
		} else if draft.Policy == "" {
			err = fmt.Errorf("%s has no policy documents: the smallest grant is %s", draft.Register.Provider, strings.Join(draft.Grant, ", "))
		}
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	})
}

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Run read-only SQL on the store",
		Long: `Runs one SELECT, in DuckDB's dialect, on these views: ` + strings.Join(store.Views, ", ") + `.
"DESCRIBE calls" lists a view's columns. A query cannot write, and cannot reach files or the network.`,
		Example: `  scopedrift query "SELECT route, sum(count) FROM calls WHERE outcome = 'denied' GROUP BY ALL" --dir exports`,
	}
	format := choiceFlag(cmd, "format", "what to print", "table", "csv", "json")
	return inspecting(cmd, func(in *pipeline.Inspection, query string) error {
		var tables model.Tables
		if store.NeedsAnalysis(query) {
			access, err := in.Analyze(cmd.Context(), "")
			if err != nil {
				return err
			}
			tables = access.Tables(access.Credentials)
		}
		rows := reports.NewRows(cmd.OutOrStdout(), format.value)
		if err := in.Query(cmd.Context(), query, tables, format.value == "json", rows); err != nil {
			return err
		}
		return rows.Close()
	})
}
