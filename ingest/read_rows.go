package ingest

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Rows are the records of a log that a query engine has read and grouped. The counts travel beside the
// records and never in them, so no log can claim to stand for more events than it holds.
type Rows struct {
	// Format is the name of the records' format.
	Format string
	All    iter.Seq2[Row, error]
}

// Row is one record as JSON, or the first of a group.
type Row struct {
	JSON string
	// Weight, if over 1, is the number of events in the group, and none is later than Until. They have the
	// record's actor, call, session and task, and may differ in the ids in their paths and in their request fields.
	Weight int64
	Until  time.Time
	// Duplicates counts the copies of the group's events that were left out.
	Duplicates int64
}

func (r *Reader) readRows(rows *Rows, out *Output) error {
	i := slices.IndexFunc(r.options.Formats, func(f Format) bool { return f.Name == rows.Format })
	if i < 0 {
		return fmt.Errorf("there is no format %s", rows.Format)
	}
	format := &r.options.Formats[i]
	read := r.begin(format, &r.json, out)
	var text strings.Reader
	var number int64
	for row, err := range rows.All {
		if err != nil {
			return err
		}
		if row.Weight > math.MaxInt32 {
			return fmt.Errorf("one call was made %d times in a day, which is past the limit of %d", row.Weight, math.MaxInt32)
		}
		number, out.group = number+1, row
		text.Reset(row.JSON)
		r.json.Reset(&text, r.envelopes)
		for rec, ok := r.json.Next(); ok; rec, ok = r.json.Next() {
			rec.Line = number
			takeJSON(format, read, rec, out)
		}
	}
	return nil
}

// weigh makes an event stand for its row's group, and takes from it what the others may not share.
func (row *Row) weigh(e *model.Event) *model.Event {
	group := *e
	group.Weight, group.Until = int(row.Weight), row.Until
	group.Args, group.Detail.Params, group.Detail.SourceIP = "", nil, ""
	// The group is no duplicate of its first event, nor of a smaller group that starts with it.
	group.Digest += uint64(row.Weight)
	return &group
}
