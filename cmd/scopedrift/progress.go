package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/scopedrift/scopedrift/internal/pipeline"
	"github.com/scopedrift/scopedrift/reports"
)

// maxWarnings is how many warnings are printed. The reports hold the rest.
const maxWarnings = 40

// observe shows a run's warnings, and on a terminal its progress. Call done before printing anything else.
func observe(stderr io.Writer) (observer pipeline.Observer, done func()) {
	// A progress bar that cannot be drawn is no reason to stop, so its errors are dropped.
	var bar *progressbar.ProgressBar
	erase := func() {
		if bar != nil {
			_ = bar.Clear()
		}
	}
	warnings := 0
	observer.Warn = func(text string) {
		if warnings++; warnings <= maxWarnings {
			erase()
			fmt.Fprintln(stderr, "warning:", reports.Plain(text))
		}
	}
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		observer.Reading = func(total int64) {
			erase()
			// One byte more than there is keeps the bar up for the stages that follow.
			bar = progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription("reading"),
				progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(24), progressbar.OptionThrottle(80*time.Millisecond))
		}
		observer.Read = func(bytes int) { _ = bar.Add(bytes) }
		observer.Stage = func(name string) {
			if bar != nil {
				bar.Describe(name)
			}
		}
	}
	return observer, func() {
		if erase(); warnings > maxWarnings {
			fmt.Fprintf(stderr, "warning: %d more are listed with their files in the reports\n", warnings-maxWarnings)
		}
	}
}
