package model

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Date writes a day for a sentence.
func Date(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Minute writes a time for a sentence.
func Minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Number writes a count with commas between its thousands.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes a number with its noun: 1 call, 5,000 calls.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// List joins items for a sentence, and counts those past the first few.
func List(items []string) string {
	const most = 6
	switch n := len(items); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), n-most+1)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}
