package gateway

import (
	"strconv"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
)

const (
	// repeatedKey names a key that a line gives two values. No line can hold it, since it has a space.
	repeatedKey = "repeated key"
	// maxPairs is several times what a gateway writes. The rest of a longer line is one value.
	maxPairs = 256
	// maxPrefixWords leaves room for what a collector puts before a line, such as a pod's name.
	maxPrefixWords = 12
)

// parseAgentgatewayLine reads "TIME LEVEL request key=value ..." into the keys of the JSON format.
func parseAgentgatewayLine(line string, fields *record.Builder) bool {
	var stamp, level, word string
	for n := 0; word != "request" || !startsWithDate(stamp); n++ {
		if n > maxPrefixWords || line == "" {
			return false
		}
		stamp, level = level, word
		word, line = cutWord(line)
	}
	fields.Set("time", stamp)
	fields.Set("scope", "request")
	for n := 1; line != ""; n++ {
		key, rest, ok := cutKey(line)
		if !ok {
			return n > 1
		}
		value := rest
		if line = ""; n < maxPairs {
			value, line = cutValue(rest)
		}
		// Built-in values are not quoted, so a caller can put a pair inside one.
		if earlier := fields.Value().Get(key); !earlier.Present() {
			fields.Set(key, value)
		} else if earlier.Text() != value {
			fields.Set(repeatedKey, key)
		}
	}
	return true
}

func startsWithDate(word string) bool {
	return len(word) > 10 && word[4] == '-' && word[7] == '-' && word[10] == 'T'
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexAny(text, " \t")
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimLeft(text[end:], " \t")
}

func cutKey(text string) (key, rest string, ok bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case c == '=':
			return text[:i], text[i+1:], i > 0
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '.', c == '_', c == '-':
		default:
			return "", "", false
		}
	}
	return "", "", false
}

// cutValue reads a quoted value, or else the words up to the next key.
func cutValue(text string) (value, rest string) {
	if end := closingQuote(text); end > 0 {
		rest = strings.TrimLeft(text[end+1:], " \t")
		if _, _, ok := cutKey(rest); ok || rest == "" {
			if plain, err := strconv.Unquote(text[:end+1]); err == nil {
				return plain, rest
			}
			return text[1:end], rest // Rust has escapes that Go lacks.
		}
	}
	for rest = text; ; {
		_, rest = cutWord(rest)
		if _, _, ok := cutKey(rest); ok || rest == "" {
			return strings.TrimRight(text[:len(text)-len(rest)], " \t"), rest
		}
	}
}

func closingQuote(text string) int {
	if !strings.HasPrefix(text, `"`) {
		return -1
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return -1
}
