package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/scheduler"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/reports"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [DIR]",
		Short: "Run at start, on a schedule, and whenever a register changes",
		Long: `Collects and runs at start and on the schedule, and runs within seconds of a change to a register, an agent
policy or card, or scopedrift.yaml. That file sets the schedule, and a webhook or command to notify of new high and
critical findings and of failures. The log goes to standard error. SIGTERM or Ctrl-C ends it with exit 0.

Exit codes with --once: 0 ran; 2 collecting, running or notifying failed; 3 ran, but rejected records or could not
read a file or register.`,
		Example: "  scopedrift serve /var/lib/scopedrift --listen 9464\n  scopedrift serve /var/lib/scopedrift --once --log-format json",
		Args:    cobra.MaximumNArgs(1),
	}
	format := choiceFlag(cmd, "log-format", "how to write the log", "text", "json")
	listen := cmd.Flags().String("listen", "", "offer /healthz and /metrics at `ADDRESS`: a port, on loopback, or HOST:PORT")
	once := cmd.Flags().Bool("once", false, "collect, run and notify once, then exit: for cron or a CronJob")
	cmd.MarkFlagsMutuallyExclusive("listen", "once")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := scheduler.Options{Dir: workspace(args), Version: version, Logger: newLogger(cmd.ErrOrStderr(), format.value), Getenv: os.Getenv}
		if err := options.Listen.UnmarshalText([]byte(*listen)); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		if !*once {
			return scheduler.Serve(cmd.Context(), options)
		}
		result, err := scheduler.Once(cmd.Context(), options)
		if err == nil && result.Degraded {
			return exitCode(exitDegraded)
		}
		return err
	}
	return cmd
}

// newLogger returns a log in which every text is one line without secrets.
func newLogger(w io.Writer, format string) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			return slog.String(a.Key, reports.Plain(secrets.Redact(a.Value.String())))
		}
		return a
	}}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
