package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/valyala/fastjson"
)

// Limits on one record. GitHub's largest are about 1 MB; an AWS account's authorization details, which are
// one record, run to tens of megabytes.
const (
	MaxBytes  = 64 << 20
	MaxValues = 4_000_000
	MaxDepth  = fastjson.MaxDepth
)

const bufferSize = 256 << 10

var (
	errTooLarge  = fmt.Errorf("the record is over the limit of %d MiB or %d values", MaxBytes>>20, MaxValues)
	errTooDeep   = fmt.Errorf("the record is nested over %d levels deep", MaxDepth)
	errNotObject = errors.New("not a JSON object")
	errTorn      = errors.New("the file ends in the middle of a record")
)

// JSONScanner reads objects that stand one to a line, back to back, or in arrays, in bounded memory. After a
// malformed one it finds the next. Its zero value is ready for Reset.
type JSONScanner struct {
	source io.Reader
	// envelopes are the first keys under which a top-level object holds the records: {"Records": [...]}.
	envelopes []string
	parser    *fastjson.Parser
	keep      bool

	buffer   []byte
	pos, end int
	err      error
	line     int64
	// indent is the number of blanks before pos on its line.
	indent int
	// arrays counts the open arrays around the records.
	arrays     int
	inEnvelope bool
	// byLine: the last record filled a line, so try the next line whole before scanning for its end.
	byLine bool
	done   bool
}

// Reset starts on a new file, and reuses the scanner's memory.
func (s *JSONScanner) Reset(source io.Reader, envelopes []string) {
	if len(s.buffer) != bufferSize || s.keep {
		s.buffer, s.parser = make([]byte, bufferSize), new(fastjson.Parser)
	}
	*s = JSONScanner{source: source, envelopes: envelopes, parser: s.parser, buffer: s.buffer, line: 1}
}

// Keep implements Scanner.
func (s *JSONScanner) Keep() { s.keep = true }

// Next implements Scanner.
func (s *JSONScanner) Next() (Record, bool) {
	for !s.done {
		if !s.skipBlanks() {
			s.done = true
			if s.arrays > 0 || !errors.Is(s.err, io.EOF) {
				return Record{Line: s.line, Err: endError(s.err)}, true
			}
			break
		}
		switch c := s.buffer[s.pos]; {
		case c == '{':
			if s.byLine {
				if rec, ok := s.wholeLine(); ok {
					return rec, true
				}
			}
			if s.arrays > 0 || !s.enterEnvelope() {
				return s.object(), true
			}
		case c == '[' && s.arrays < MaxDepth && opensRecords(s.peek(256)[1:]):
			s.arrays++
			s.pos++
		case c == ']' && s.arrays > 0:
			s.pos++
			if s.arrays--; s.arrays == 0 && s.inEnvelope {
				s.leaveEnvelope()
			}
		default:
			return s.reject(errNotObject), true
		}
	}
	return Record{}, false
}

// endError explains why a file stopped short.
func endError(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return errTorn
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the compressed data ends early, so the rest of the file is lost: fetch it again")
	}
	return fmt.Errorf("the rest of the file cannot be read: %w", err)
}

func opensRecords(rest []byte) bool {
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return len(rest) == 0 || rest[0] == '{' || rest[0] == '[' || rest[0] == ']' || bytes.HasPrefix(rest, []byte("null"))
}

// fill reads more, keeping the bytes from pos on, and reports whether it got any.
func (s *JSONScanner) fill() bool {
	if s.err != nil {
		return false
	}
	s.end, s.pos = copy(s.buffer, s.buffer[s.pos:s.end]), 0
	if s.end > len(s.buffer)/2 && len(s.buffer) <= MaxBytes {
		s.buffer = append(s.buffer, make([]byte, len(s.buffer))...)
	}
	start := s.end
	for s.end < len(s.buffer) && s.err == nil {
		var n int
		n, s.err = s.source.Read(s.buffer[s.end:])
		s.end += n
	}
	return s.end > start
}

// peek returns the next n bytes, or as many as there are.
func (s *JSONScanner) peek(n int) []byte {
	if s.end-s.pos < n {
		s.fill()
	}
	return s.buffer[s.pos:min(s.pos+n, s.end)]
}

// skipBlanks also passes commas, and the zero bytes that truncating a live log leaves.
func (s *JSONScanner) skipBlanks() bool {
	for ; s.pos < s.end || s.fill(); s.pos++ {
		switch s.buffer[s.pos] {
		case '\n':
			s.line++
			s.indent = 0
		case ' ', '\t':
			s.indent++
		case '\r', ',', 0:
		case 0xEF: // A byte-order mark, where files were joined.
			if !bytes.Equal(s.peek(3), []byte("\uFEFF")) {
				return true
			}
			s.pos += 2
		default:
			return true
		}
	}
	return false
}

func (s *JSONScanner) advance(n int) {
	s.line += int64(bytes.Count(s.buffer[s.pos:s.pos+n], []byte{'\n'}))
	s.pos += n
}

func (s *JSONScanner) enterEnvelope() bool {
	head := s.peek(128)
	rest, ok := bytes.CutPrefix(trimBlanks(head[1:]), []byte{'"'})
	key, rest, _ := bytes.Cut(rest, []byte{'"'})
	if !ok || !slices.Contains(s.envelopes, view(key)) {
		return false
	}
	rest, ok = bytes.CutPrefix(trimBlanks(rest), []byte{':'})
	if rest = trimBlanks(rest); !ok || len(rest) == 0 || rest[0] != '[' || !opensRecords(rest[1:]) {
		return false
	}
	s.advance(len(head) - len(rest) + 1)
	s.arrays, s.inEnvelope, s.byLine = 1, true, false
	return true
}

func trimBlanks(b []byte) []byte {
	for len(b) > 0 && b[0] <= ' ' {
		b = b[1:]
	}
	return b
}

// leaveEnvelope passes the keys that follow the records.
func (s *JSONScanner) leaveEnvelope() {
	s.inEnvelope, s.indent = false, 0
	if n, err := s.extent(1); err == nil {
		s.advance(n)
	} else if errors.Is(err, errTorn) {
		s.arrays, s.pos = 1, s.end
	}
}

func (s *JSONScanner) parse(text []byte) (Value, bool) {
	if s.keep {
		s.parser = new(fastjson.Parser)
	}
	parsed, err := s.parser.ParseBytes(text)
	return Value{parsed}, err == nil
}

// wholeLine reads a record that fills its line.
func (s *JSONScanner) wholeLine() (Record, bool) {
	rest := s.buffer[s.pos:min(s.end, s.pos+bufferSize)]
	n := bytes.IndexByte(rest, '\n')
	if n <= 0 {
		return Record{}, false
	}
	if rest = rest[:n]; rest[n-1] != '}' {
		rest = bytes.TrimRight(rest, ", \t\r")
	}
	value, ok := s.parse(rest)
	if ok {
		s.pos += n
	}
	return Record{Value: value, Line: s.line}, ok
}

func (s *JSONScanner) object() Record {
	line := s.line
	n, err := s.extent(0)
	if err != nil {
		return s.reject(err)
	}
	value, ok := s.parse(s.buffer[s.pos : s.pos+n])
	s.advance(n)
	after := bytes.TrimLeft(s.peek(8), ", \t\r")
	s.byLine = s.line == line && len(after) > 0 && after[0] == '\n'
	if !ok {
		return Record{Line: line, Err: errMalformed}
	}
	return Record{Value: value, Line: line}
}

// extent returns the length of the value at pos, without parsing it. Its checks stop a broken record from
// swallowing those after it.
func (s *JSONScanner) extent(depth int) (int, error) {
	inString, values, indent := false, 0, -1
	for i := 0; ; {
		data := s.buffer[s.pos:s.end]
		for ; i < len(data); i++ {
			if inString {
				for i < len(data) && !endsPlainText[data[i]] {
					i++
				}
				switch {
				case i == len(data):
					i--
				case data[i] == '\n':
					return 0, errMalformed
				case data[i] == '\\':
					i++
				default:
					inString = false
				}
				continue
			}
			switch c := data[i]; c {
			case '\n':
				indent = 0
				continue
			case ' ', '\t', '\r':
				if indent >= 0 {
					indent++
				}
				continue
			case '"':
				inString = true
			case ',':
				values++
			case '{', '[':
				if depth++; depth > MaxDepth {
					return 0, errTooDeep
				}
				if c == '{' && indent >= 0 && indent <= s.indent && data[lastNonBlank(data[:i])] != '[' {
					return 0, errMalformed
				}
			case '}', ']':
				if depth--; depth == 0 && values <= MaxValues && i < MaxBytes {
					return i + 1, nil
				} else if depth == 0 {
					return 0, errTooLarge
				}
			default:
				if !inScalar[c] {
					return 0, errMalformed
				}
			}
			indent = -1
		}
		if i > MaxBytes {
			return 0, errTooLarge
		}
		if !s.fill() {
			return 0, errTorn
		}
	}
}

func lastNonBlank(b []byte) int { return max(len(bytes.TrimRight(b, " \t\r\n"))-1, 0) }

var (
	endsPlainText = byteSet("\"\\\n")
	inScalar      = byteSet(":0123456789+-.eEtruefalsn")
)

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// reject reports the record at pos and moves to where the next one probably starts: the next line; in
// indented JSON the next line that opens an object at this depth; or within a one-line array the next object
// with the same first key.
func (s *JSONScanner) reject(cause error) Record {
	rejected := Record{Line: s.line, Err: cause}
	head := s.peek(80)
	indented := head[0] == '{' && bytes.HasPrefix(bytes.TrimLeft(head[1:], " \t\r"), []byte{'\n'})
	anchor := []byte{'{'}
	if parts := bytes.SplitAfterN(head, []byte{'"'}, 3); head[0] == '{' && len(parts) == 3 {
		anchor = slices.Concat(parts[0], parts[1])
	}
	var last byte
	for s.pos++; s.pos < s.end || s.fill(); s.pos++ {
		switch c := s.buffer[s.pos]; {
		case c == '\n':
			next := s.peek(s.indent + 2)[1:]
			if start := bytes.TrimLeft(next, " \t"); !indented || len(start) > 0 && (start[0] == '{' || start[0] == ']') {
				s.closeAt(last)
				return rejected
			}
			s.line++
		case c == ',' && s.arrays > 0 && !indented && bytes.HasPrefix(bytes.TrimLeft(s.peek(len(anchor) + 2)[1:], " "), anchor):
			return rejected
		case c > ' ' && (c != '}' || !s.inEnvelope || last != ']'):
			last = c
		}
	}
	// The broken record and the file's broken end are one loss.
	if s.done = true; !errors.Is(s.err, io.EOF) {
		rejected.Err = endError(s.err)
	}
	return rejected
}

// closeAt notes that a skipped line closed the array around it.
func (s *JSONScanner) closeAt(last byte) {
	if last == ']' && s.arrays > 0 && !s.byLine {
		s.arrays, s.inEnvelope = 0, false
	}
}
