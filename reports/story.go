package reports

import (
	"io"
	"slices"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Stories writes what explain has to say. Times are UTC.
func Stories(w io.Writer, stories []*model.Story) error {
	p := NewPrinter(w)
	for i, s := range stories {
		if i > 0 {
			p.Line("")
		}
		if p.Line("%s", s.Title); len(s.Facts) > 0 {
			p.Line("")
		}
		for _, fact := range s.Facts {
			p.Field(fact.Label, fact.Text)
		}
		for _, section := range s.Sections {
			writeSection(p, section)
		}
	}
	return p.Flush()
}

func writeSection(p Printer, s *model.Section) {
	if len(s.Lines) == 0 {
		return
	}
	p.Line("")
	timed := slices.ContainsFunc(s.Lines, func(line model.StoryLine) bool { return !line.Time.IsZero() })
	if !timed {
		p.Line("%s", s.Heading)
	} else {
		p.Line("%s (UTC)", s.Heading)
	}
	for _, line := range s.Lines {
		switch {
		case !timed:
			p.Line("  %s", line.Text)
		case line.Time.IsZero():
			p.Line("  %19s  %s", "", line.Text)
		default:
			p.Line("  %s  %s", line.Time.UTC().Format(time.DateTime), line.Text)
		}
	}
}
