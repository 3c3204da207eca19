package workbook

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/reports"
)

// cell is a value with its look. No cell is ever a formula.
type cell struct {
	// value is a string, an int64, a float64 or nil.
	value any
	style style
	// link is a place in the workbook.
	link string
}

// maxText leaves room, within Excel's 32,767 characters a cell, to say what was cut.
const maxText = 32000

var (
	// nonCharacters are those that XML cannot hold and reports.Plain lets by.
	nonCharacters = strings.NewReplacer("\uFFFE", `\ufffe`, "\uFFFF", `\uffff`)
	// Excel reads _x0041_ as A. excelize guards against that, except where two of them share an underscore.
	chainedEscapes = regexp.MustCompile(`(?:_x[0-9a-fA-F]{4}){2,}_`)
)

// fit makes text safe to show, and says so where it has to cut it.
func fit(text string) string {
	if !printableASCII(text) {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = reports.Plain(line)
		}
		text = nonCharacters.Replace(strings.Join(lines, "\n"))
	}
	if strings.Contains(text, "_x") {
		text = chainedEscapes.ReplaceAllStringFunc(text, func(chain string) string { return chain[:1] + strings.ReplaceAll(chain[1:], "_x", `_\x78`) })
	}
	if len(text) <= maxText {
		return text
	}
	units := utf16.Encode([]rune(text))
	if len(units) <= maxText {
		return text
	}
	return fmt.Sprintf("%s … [%s left out]", string(utf16.Decode(units[:maxText])), model.Count(len(units)-maxText, "more character"))
}

func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

func styled[S ~string](value S, style style) cell {
	if value == "" {
		return cell{style: style}
	}
	return cell{value: fit(string(value)), style: style}
}

func text[S ~string](value S) cell { return styled(value, textStyle) }

func quiet[S ~string](value S) cell { return styled(value, quietStyle) }

func number[N int | int64](n N) cell { return cell{value: int64(n), style: numberStyle} }

func linked(label, target string) cell {
	if target == "" {
		return text(label)
	}
	return cell{value: fit(label), style: linkStyle, link: target}
}

// list tells a list that is not known from one that is empty.
func list(items []string) cell {
	switch {
	case items == nil:
		return quiet("unknown")
	case len(items) == 0:
		return quiet("none")
	}
	return text(strings.Join(items, ", "))
}

// 1970-01-01 and 9999-12-31, as Excel counts days.
const (
	unixEpochDay = 25569
	lastExcelDay = 2958465
)

func serial(t time.Time, style style) cell {
	switch {
	case t.IsZero():
		return cell{style: style}
	case t.Year() <= 1900 || t.Year() > 9999: // Excel has no such dates.
		return styled(t.UTC().Format(time.DateTime), style)
	}
	return cell{value: unixEpochDay + float64(t.Unix())/model.Day.Seconds(), style: style}
}

func date(t time.Time) cell { return serial(t.Truncate(model.Day), dateStyle) }

func clock(t time.Time) cell { return serial(t, timeStyle) }

func moment(m model.Moment) cell {
	switch {
	case !m.Known:
		return quiet("unknown")
	case m.Never():
		return text("never")
	}
	return date(m.At)
}

// graded colours a word that also says what the colour does.
func graded[S ~string](word S, styles map[S]style) cell { return styled(word, styles[word]) }
