package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
	"github.com/scopedrift/scopedrift/reports"
	"github.com/scopedrift/scopedrift/rules"
)

func rulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rules [RULE]",
		Short:   "List the rules, or explain one",
		Example: "  scopedrift rules\n  scopedrift rules stale-token",
		Args:    cobra.MaximumNArgs(1),
	}
	for _, rule := range rules.Reference() {
		cmd.ValidArgs = append(cmd.ValidArgs, rule.ID)
	}
	format := choiceFlag(cmd, "format", "what to print", "text", "json", "markdown")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reference, out := rules.Reference(), cmd.OutOrStdout()
		if len(args) > 0 {
			if reference = slices.DeleteFunc(reference, func(r model.RuleInfo) bool { return !strings.EqualFold(r.ID, args[0]) }); len(reference) == 0 {
				return fmt.Errorf("there is no rule %q: did you mean %s?", args[0], yamldoc.Nearest(args[0], cmd.ValidArgs))
			}
		}
		switch format.value {
		case "json":
			return reports.WriteJSON(out, reference)
		case "markdown":
			return reports.RulesMarkdown(out, reference)
		}
		return reports.RulesText(out, reference)
	}
	return cmd
}
