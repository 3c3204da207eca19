package record

import "github.com/valyala/fastjson"

// Scratch holds the strings that a log's reader makes for one record, so that making them allocates nothing.
// Like the record's own, they are valid until Reset.
type Scratch struct{ buffer []byte }

// Reset starts on the next record.
func (s *Scratch) Reset() {
	if s.buffer == nil {
		s.buffer = make([]byte, 0, 4<<10)
	}
	s.buffer = s.buffer[:0]
}

// Free returns an empty slice to append to and pass to Take. Make no other string in between.
func (s *Scratch) Free() []byte { return s.buffer[len(s.buffer):] }

// Take makes a string of what was appended to Free.
func (s *Scratch) Take(text []byte) string {
	if n := len(s.buffer) + len(text); n <= cap(s.buffer) {
		s.buffer = s.buffer[:n] // Otherwise append has moved it to memory of its own.
	}
	return view(text)
}

// Text is Value.Text.
func (s *Scratch) Text(v Value) string {
	if v.kind() == fastjson.TypeNumber {
		return s.Take(v.v.MarshalTo(s.Free()))
	}
	return v.Text()
}

// ID is Value.ID.
func (s *Scratch) ID(v Value) (string, error) { return wholeID(s.Text(v)) }
