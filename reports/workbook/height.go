package workbook

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// Rows are given their heights here, since not every program fits a row to its text when it opens a file, and
// none fits one to a merged cell.

const (
	lineHeight = 13
	rowPadding = 5
	// density is how many characters of our type fit, with some to spare, in one unit of a column's width.
	density = 1.2
)

// linesOf estimates how many lines text wraps to.
func linesOf(text string, width float64) int {
	room := int(width * density)
	if len(text) <= room && !strings.Contains(text, "\n") {
		return 1
	}
	lines := 0
	for paragraph := range strings.SplitSeq(text, "\n") {
		lines++
		used := 0
		for word := range strings.SplitSeq(paragraph, " ") {
			n := utf8.RuneCountInString(word)
			if used > 0 && used+n > room {
				lines, used = lines+1, 0
			}
			broken := max(n-1, 0) / room
			lines, used = lines+broken, used+n-broken*room+1
		}
	}
	return lines
}

func heightOf(text string, width float64) float64 {
	return min(float64(linesOf(text, width)*lineHeight+rowPadding), excelize.MaxRowHeight)
}

// rowHeight is that of a row's tallest cell.
func rowHeight(cells []cell, widths []float64) float64 {
	height := float64(lineHeight + rowPadding)
	for i, c := range cells {
		if text, ok := c.value.(string); ok && !looks[c.style].oneLine {
			height = max(height, heightOf(text, widths[i]))
		}
	}
	return height
}

// usualHeight is enough for most of a table's rows. Heights stay behind when rows are sorted, so a table that
// reviewers sort makes none of its rows lower than this.
func usualHeight[T any](columns []column[T], rows []T, widths []float64) float64 {
	const sample = 100
	heights, cells := []float64{0}, make([]cell, len(columns))
	for i := 0; i < len(rows); i += len(rows)/sample + 1 {
		heights = append(heights, rowHeight(cellsOf(columns, &rows[i], cells), widths))
	}
	slices.Sort(heights)
	return heights[len(heights)*2/3]
}
