package secrets

import "strings"

// A cue is text that every secret of a shape has in or before it. Cues are
// indexed by their first three bytes, so one pass with one table lookup for each
// byte tells which patterns are worth running.
type cue struct {
	text  string
	shape int
}

const slotBits = 13

var slots, buckets = indexCues()

// slot hashes the low three bytes of window without regard to letter case.
func slot(window uint32) uint32 {
	return (window | 0x202020) * 0x9E377900 >> (32 - slotBits)
}

// indexCues returns the number of each slot's bucket, 0 for none, and the buckets.
func indexCues() (*[1 << slotBits]uint8, [][]cue) {
	var table [1 << slotBits]uint8
	lists := [][]cue{nil}
	var used uint8
	for i, s := range shapes {
		for _, text := range s.cues {
			at := slot(uint32(text[0])<<16 | uint32(text[1])<<8 | uint32(text[2]))
			if table[at] == 0 {
				used++
				table[at] = used
				lists = append(lists, nil)
			}
			lists[table[at]] = append(lists[table[at]], cue{text, i})
		}
	}
	return &table, lists
}

// candidates returns, as bits, the indexes of the shapes that text may hold.
func candidates(text string) uint32 {
	var set, window uint32
	table := slots
	for i := range len(text) {
		window = window<<8 | uint32(text[i])
		if bucket := table[slot(window)]; bucket != 0 && i >= 2 {
			set |= cuedAt(text, i-2, buckets[bucket])
		}
	}
	return set
}

func cuedAt(text string, at int, cues []cue) uint32 {
	var set uint32
	for _, c := range cues {
		end := at + len(c.text)
		if end > len(text) || !strings.EqualFold(text[at:end], c.text) {
			continue
		}
		if near := shapes[c.shape].near; near == nil || near(text[:at], text[end:]) {
			set |= 1 << c.shape
		}
	}
	return set
}

// startsWord keeps "task-…" and "risk-…" away from the pattern for "sk-…". An
// escape such as \n, \u0026 or %20 ends in a letter or digit but still parts words.
func startsWord(before, _ string) bool {
	n := len(before)
	return n == 0 || !isAlphanumeric(before[n-1]) ||
		n >= 2 && before[n-2] == '\\' || n >= 3 && before[n-3] == '%' || n >= 6 && before[n-6] == '\\'
}

// hasUserinfo keeps ordinary URLs away from the pattern for passwords in URLs.
func hasUserinfo(_, after string) bool {
	authority, _, _ := strings.Cut(after, "/")
	return strings.Contains(authority, "@")
}

func isAlphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
