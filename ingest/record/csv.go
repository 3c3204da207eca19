package record

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
)

// Separators are those that a CSV file may use.
const Separators = ",;\t|"

// CSVRows reads a CSV file. A row with a broken quote costs only its first line.
type CSVRows struct {
	tape      tape
	reader    *csv.Reader
	separator rune
	// lines and offset are how much of the file lies before the current reader's start, and before the tape's.
	lines  int64
	offset int64
	done   bool
}

// tape remembers what the CSV reader has taken since the start of its current row, to play it again.
type tape struct {
	source io.Reader
	held   []byte
	played int
	err    error
}

func (t *tape) Read(p []byte) (int, error) {
	if t.played == len(t.held) && t.err == nil {
		if len(t.held) > MaxBytes {
			return 0, errTooLarge
		}
		var n int
		n, t.err = t.source.Read(p)
		t.held = append(t.held, p[:n]...)
	}
	n := copy(p, t.held[t.played:])
	if t.played += n; n > 0 {
		return n, nil
	}
	return 0, t.err
}

func (t *tape) drop(n int) { t.held, t.played = t.held[n:], max(t.played-n, 0) }

// NewCSVRows starts at the top of a file.
func NewCSVRows(source io.Reader, separator rune) *CSVRows {
	rows := &CSVRows{tape: tape{source: source}, separator: separator}
	rows.restart()
	return rows
}

func (r *CSVRows) restart() {
	r.reader, r.offset, r.tape.played = csv.NewReader(&r.tape), 0, 0
	r.reader.Comma, r.reader.FieldsPerRecord, r.reader.ReuseRecord = r.separator, -1, true
	r.reader.TrimLeadingSpace = r.separator != '\t'
}

// Next implements Rows.
func (r *CSVRows) Next() (Row, bool) {
	if r.done {
		return Row{}, false
	}
	cells, err := r.reader.Read()
	text := r.tape.held[:r.reader.InputOffset()-r.offset]
	start := len(text) - len(bytes.TrimLeft(text, "\r\n"))
	row := Row{Line: r.lines + 1 + int64(bytes.Count(text[:start], []byte{'\n'}))}
	var syntax *csv.ParseError
	switch firstLine := bytes.IndexByte(text[start:], '\n'); {
	case err == nil:
		row.Cells, row.Unfinished = cells, !bytes.HasSuffix(text, []byte{'\n'})
		r.lines, r.offset = r.lines+int64(bytes.Count(text, []byte{'\n'})), r.reader.InputOffset()
		r.tape.drop(len(text))
	case errors.Is(err, io.EOF):
		return Row{}, false
	case errors.As(err, &syntax) && firstLine >= 0:
		row.Err, r.lines = errors.New("a quote is out of place: quote the whole cell, and double the quotes inside it"), row.Line
		r.tape.drop(start + firstLine + 1)
		r.restart()
	case syntax != nil && r.tape.err != nil:
		row.Err, r.done = endError(r.tape.err), true
	default:
		row.Err, r.done = endError(err), true
	}
	return row, true
}
