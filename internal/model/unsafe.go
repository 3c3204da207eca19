package model

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unsafe reports whether a character can move a terminal's cursor, break a line, or reorder what is shown.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeQuoted writes as \u escapes the unsafe characters that JSON and YAML encoders leave in quoted strings.
// The document means the same, and is safe to print.
func EscapeQuoted(document []byte) []byte {
	unescaped := func(r rune) bool { return r >= unicode.MaxASCII && Unsafe(r) }
	var out []byte
	for {
		at := bytes.IndexFunc(document, unescaped)
		if at < 0 && out == nil {
			return document
		} else if at < 0 {
			return append(out, document...)
		}
		r, size := utf8.DecodeRune(document[at:])
		out, document = fmt.Appendf(append(out, document[:at]...), `\u%04x`, r), document[at+size:]
	}
}

// CSVCell makes text safe in a CSV cell, which a spreadsheet would run if it began like a formula.
func CSVCell(text string) string {
	if trimmed := strings.TrimLeft(text, " "); trimmed != "" && strings.ContainsRune("=+-@\t\r\n", rune(trimmed[0])) {
		return "'" + text
	}
	return text
}
