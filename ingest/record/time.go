package record

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fastjson"
)

// Time reads a time in UTC: RFC 3339 and its relatives, a date in words, an epoch count or a spreadsheet's
// serial day. One with no zone is UTC, and a blank value is the zero time. A date whose day and month could
// be swapped is an error.
func (v Value) Time() (time.Time, error) {
	if v.kind() == fastjson.TypeNumber {
		if n, err := v.v.Int64(); err == nil && n >= 1e11 && n < 1e13 {
			return time.UnixMilli(n).UTC(), nil
		}
	}
	if v.Blank() {
		return time.Time{}, nil
	}
	return ParseTime(v.Text())
}

// DateOnly reports whether the value is a date with no time of day.
func (v Value) DateOnly() bool {
	t, err := v.Time()
	n, _ := strconv.ParseFloat(v.Text(), 64) // Text that is no number is no epoch count.
	return err == nil && !t.IsZero() && t.Equal(t.Truncate(24*time.Hour)) && !strings.Contains(v.Text(), ":") && n < 1e8
}

// ParseTime is Value.Time for text.
func ParseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		if t, err = parseLoosely(text); err != nil {
			return time.Time{}, err
		}
	}
	// Go and .NET write year 1 for "no time".
	if t = t.UTC(); !t.IsZero() && (t.Year() < 1970 || t.Year() > 9999) {
		return time.Time{}, fmt.Errorf("%s is out of range for a time", Quote(text))
	}
	return t.Truncate(time.Microsecond), nil
}

var (
	clockPart   = regexp.MustCompile(`(?i)(?:^|[\sT_,:]+|\s+at\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([AP]M)?\s*(Z|UTC|GMT)?\s*(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*(?:UTC|GMT))?$`)
	numericDate = regexp.MustCompile(`^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d\d)$`)
	ordinal     = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	weekday     = regexp.MustCompile(`(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+`)
	separators  = strings.NewReplacer(",", " ", "/", " ", "-", " ", ".", " ")

	wholeLayouts = []string{
		"2006-01-02 15:04:05", "2006-01-02T15:04:05", "2006-01-02", "2006-01-02 15:04:05Z07:00", "20060102",
		"20060102T150405Z0700", "20060102T150405", "20060102150405", "02/Jan/2006:15:04:05 -0700", time.ANSIC, "Mon Jan 2 15:04:05 UTC 2006",
	}
	dateLayouts = []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06", "2006 Jan 2"}
)

func parseLoosely(original string) (time.Time, error) {
	text := strings.Join(strings.Fields(original), " ")
	for _, layout := range wholeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if t, ok := parseCount(text); ok {
		return t, nil
	}
	var clock time.Duration
	valid := true
	if m := clockPart.FindStringSubmatch(text); m != nil {
		text = strings.TrimSuffix(text, m[0])
		clock, valid = parseClock(m)
	}
	day, err := parseDate(weekday.ReplaceAllString(text, ""))
	if err == nil && (day.IsZero() || !valid) {
		err = fmt.Errorf("%s is not a time: write it like 2026-11-30T14:05:00Z", Quote(original))
	}
	return day.Add(clock), err
}

// parseCount reads a serial day, or seconds to nanoseconds since 1970, told apart by their size.
func parseCount(text string) (time.Time, bool) {
	n, err := strconv.ParseFloat(text, 64)
	switch rounded := strings.ContainsAny(text, "eE") && len(text) < 14; {
	case err != nil || rounded:
	case n >= 30000 && n < 2958466:
		return time.UnixMilli(int64(math.Round((n - 25569) * 86400e3))), true
	case n >= 1e8 && n < 1e11:
		return time.UnixMicro(int64(math.Round(n * 1e6))), true
	case n >= 1e11 && n < 1e14:
		return time.UnixMicro(int64(math.Round(n * 1e3))), true
	case n >= 1e14 && n < 1e17:
		return time.UnixMicro(int64(n)), true
	case n >= 1e17 && n < 9e18:
		return time.Unix(0, int64(n)), true
	}
	return time.Time{}, false
}

// parseClock returns the time since midnight UTC that a match of clockPart gives.
func parseClock(m []string) (time.Duration, bool) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // The pattern admits only digits; nothing is zero.
		return n
	}
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	valid := hour < 24 && minute < 60 && second <= 60
	if m[5] != "" {
		valid = valid && hour <= 12
		if hour %= 12; strings.EqualFold(m[5], "PM") {
			hour += 12
		}
	}
	offset := number(m[8])*60 + number(m[9])
	if m[7] == "-" {
		offset = -offset
	}
	seconds := (hour*60+minute-offset)*60 + second
	return time.Duration(seconds)*time.Second + time.Duration(number((m[4] + "000000000")[:9])), valid
}

// parseDate returns the zero time for text that is no date.
func parseDate(text string) (time.Time, error) {
	layouts := dateLayouts
	if m := numericDate.FindStringSubmatch(text); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[3])
		year := "2006"[4-len(m[4]):]
		switch {
		case first != second && first <= 12 && second <= 12:
			return time.Time{}, fmt.Errorf("%s could be day first or month first: write dates like 2026-11-30", Quote(text))
		case year == "06" && m[2] == "-":
			return time.Time{}, fmt.Errorf("%s could be year first or year last: write dates like 2026-11-30", Quote(text))
		case first > 12:
			layouts = []string{"2 1 " + year}
		default:
			layouts = []string{"1 2 " + year}
		}
	}
	words := strings.Join(strings.Fields(separators.Replace(ordinal.ReplaceAllString(text, "$1"))), " ")
	for _, layout := range layouts {
		if t, err := time.Parse(layout, words); err == nil {
			return t, nil
		}
	}
	return time.Time{}, nil
}
