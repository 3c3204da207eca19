// Command bench times the scopedrift binary on generated workspaces, beside hand-written DuckDB SQL that only loads
// the same logs. "make bench" runs it, and docs/performance.md explains the rows.
package main

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.StringVar(&b.binary, "binary", "bin/scopedrift", "the binary to time")
	flag.StringVar(&b.data, "data", filepath.Join(os.TempDir(), "scopedrift-bench"), "where generated workspaces are kept between sittings")
	flag.IntVar(&b.repeats, "repeats", 5, "how often to time each small step; large ones are timed at most 3 times")
	query := flag.String("sql", "", "run this SQL in the new database named by the argument, as a baseline does, and exit")
	flag.Parse()
	if *query != "" {
		return runSQL(flag.Arg(0), *query)
	}
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	wanted := flag.Args()
	if len(wanted) == 0 {
		wanted = []string{"github", "formats"}
	}
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	for _, name := range wanted {
		if name != "all" && !slices.Contains(names, name) {
			return fmt.Errorf("there is no suite %q: choose from all, %s", name, strings.Join(names, ", "))
		}
	}
	fmt.Printf("%d cores, %s/%s. Medians; a ratio above 1 means that scopedrift is faster.\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	for _, s := range suites {
		if slices.Contains(wanted, s.name) || slices.Contains(wanted, "all") {
			fmt.Printf("\n%-44s %9s %9s %9s %9s %7s\n", s.name, "seconds", "CPU", "peak MiB", "SQL", "ratio")
			if err := s.run(&b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func runSQL(path, query string) error {
	db, err := sql.Open("duckdb", path)
	if err != nil {
		return err
	}
	if _, err := db.Exec(query); err != nil {
		return err
	}
	return db.Close()
}
