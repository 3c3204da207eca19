package main

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/scopedrift/scopedrift/reports"
)

//go:embed starter
var starter embed.FS

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a commented configuration and a first register",
		Long:  "Writes scopedrift.yaml and registers/example.yaml into DIR. A file that is already there is left alone.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, p := workspace(args), reports.NewPrinter(cmd.OutOrStdout())
			for _, name := range []string{"scopedrift.yaml", "registers/example.yaml"} {
				path := filepath.Join(dir, filepath.FromSlash(name))
				switch err := copyStarter(name, path); {
				case errors.Is(err, fs.ErrExist):
					p.Line("Kept  %s", path)
				case err != nil:
					return errors.Join(err, p.Flush())
				default:
					p.Line("Wrote %s", path)
				}
			}
			p.Line("")
			p.Line("Next, put audit logs and token inventories anywhere in %s, and run: scopedrift run %[1]s", dir)
			return p.Flush()
		},
	}
}

func copyStarter(name, path string) error {
	text, err := starter.ReadFile("starter/" + name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
