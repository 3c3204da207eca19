package record

import (
	"bufio"
	"io"
	"strings"
)

// LineParser reads one line of a text log into fields, and reports whether the line is of its format.
type LineParser func(line string, fields *Builder) bool

// Lines makes records of a text log. A line of another format, such as a start-up message, is a record with
// no fields.
type Lines struct {
	Builder
	scanner *bufio.Scanner
	parse   LineParser
	line    int64
	torn    bool
	done    bool
}

// NewLines starts at the top of a file.
func NewLines(source io.Reader, parse LineParser) *Lines {
	l := &Lines{scanner: bufio.NewScanner(source), parse: parse}
	l.scanner.Buffer(make([]byte, bufferSize), MaxBytes)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		l.torn = n > 0 && data[n-1] != '\n'
		return n, line, err
	})
	return l
}

// Next implements Scanner.
func (l *Lines) Next() (Record, bool) {
	for !l.done && l.scanner.Scan() {
		l.line++
		line := strings.TrimSpace(l.scanner.Text())
		if line == "" || l.torn && l.scanner.Err() != nil {
			continue
		}
		if l.Start(); !l.parse(line, &l.Builder) {
			l.Start()
		}
		return Record{Value: l.Value(), Line: l.line}, true
	}
	if err := l.scanner.Err(); err != nil && !l.done {
		l.done = true
		return Record{Line: l.line, Err: endError(err)}, true
	}
	return Record{}, false
}
