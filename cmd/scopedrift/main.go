// Command scopedrift compares the access that AI agents' tasks declare, the access that their tokens were granted,
// and the access that audit logs show. docs/commands.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/reports"
)

// version is set by a release build.
var version = "0.1.0"

// Exit codes.
const (
	exitFindings  = 1
	exitCannotRun = 2
	exitDegraded  = 3
)

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A write past the limit on file size then fails like one to a full disk, and is reported.
	signal.Ignore(syscall.SIGXFSZ)
	// A run's heap is mostly short-lived, and DuckDB needs the cores more than the collector does.
	debug.SetGCPercent(200)
	code := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "scopedrift",
		Short: "Find where AI agents' tokens have outgrown their tasks",
		Long: `scopedrift compares what each task declares (its endpoint register), what its token was granted (token
inventories) and what it did (audit logs), and writes a workbook for reviewers.

Start with "scopedrift demo", or put your exports in a folder and run "scopedrift run FOLDER".`,
		Version: version, SilenceUsage: true, SilenceErrors: true,
	}
	root.SetVersionTemplate("scopedrift {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nsee %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		demoCommand(),
		initCommand(),
		runCommand(),
		checkCommand(),
		explainCommand(),
		suggestCommand(),
		queryCommand(),
		rulesCommand(),
		collectCommand(),
		probeCommand(),
		serveCommand(),
	)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return int(code)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintln(stderr, "scopedrift:", reports.Plain(secrets.Redact(line)))
		}
	}
	return exitCannotRun
}

// workspace is the folder that a command was given, or the current one.
func workspace(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}
