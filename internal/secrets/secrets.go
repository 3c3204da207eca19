// Package secrets finds and redacts credentials of well-known shapes in text.
//
// It goes by shape and context, never by entropy, because the hashes and ids
// that tie audit records together are as random as any token.
package secrets

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math/bits"
	"slices"
	"strings"
)

const (
	markerPrefix = "redacted-"
	markerDigits = 12
)

// Kinds returns the kinds of secret in text, sorted and each once.
func Kinds(text string) []string {
	var kinds []string
	for _, s := range find(text) {
		kinds = append(kinds, s.kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Redact replaces each secret with "redacted-" and the first 12 hex digits of
// its SHA-256, so equal secrets stay joinable. Valid JSON stays valid, a second
// call changes nothing, and text without a secret is returned as it is.
func Redact(text string) string {
	// A marker can complete a shape with the text around it, so look again.
	for found := find(text); len(found) > 0; found = find(text) {
		text = replace(text, found)
	}
	return text
}

// span is where one secret lies in a text.
type span struct {
	start, end int
	kind       string
}

func find(text string) []span {
	var found []span
	for set := candidates(text); set != 0; set &= set - 1 {
		s := &shapes[bits.TrailingZeros32(set)]
		for _, m := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
			value := text[m[2]:m[3]]
			if !isMarker(value) && (s.confirm == nil || s.confirm(value)) {
				found = append(found, span{m[2], m[3], s.kind})
			}
		}
	}
	return merge(found)
}

// merge orders spans and joins those that overlap. Of two that start together,
// the earlier shape names the kind.
func merge(found []span) []span {
	if len(found) < 2 {
		return found
	}
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := found[:1]
	for _, s := range found[1:] {
		if last := &merged[len(merged)-1]; s.start < last.end {
			last.end = max(last.end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func replace(text string, found []span) string {
	var out strings.Builder
	done := 0
	for _, s := range found {
		sum := sha256.Sum256([]byte(text[s.start:s.end]))
		out.WriteString(text[done:s.start])
		out.WriteString(markerPrefix)
		out.WriteString(hex.EncodeToString(sum[:markerDigits/2]))
		done = s.end
	}
	out.WriteString(text[done:])
	return out.String()
}

func isMarker(value string) bool {
	digits, ok := strings.CutPrefix(value, markerPrefix)
	return ok && len(digits) == markerDigits && strings.Trim(digits, "0123456789abcdef") == ""
}
