package workbook

import (
	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
)

// style is one of the workbook's few looks.
type style uint8

const (
	textStyle style = iota
	quietStyle
	strongStyle
	numberStyle
	dateStyle
	timeStyle
	linkStyle
	inputStyle
	inputDateStyle
	headerStyle
	numberHeaderStyle
	inputHeaderStyle
	criticalStyle
	highStyle
	mediumStyle
	lowStyle
	goodStyle
	badStyle
	doubtStyle
	titleStyle
	leadStyle
	headingStyle
	noteStyle
	warningStyle
	warningHeadStyle
	warningLinkStyle
	tileLabelStyle
	tileStyle
	criticalTileStyle
	highTileStyle
	styleCount
)

const (
	navy      = "1F3552"
	blue      = "2F6DB5"
	ink       = "1F2933"
	grey      = "5F6B7A"
	ruleGrey  = "D9DEE5"
	paleGrey  = "F1F4F8"
	white     = "FFFFFF"
	red       = "B3261E"
	orange    = "B45309"
	paleAmber = "FFF4D6"
	typeface  = "Calibri"
)

// textFormat is Excel's "Text": an id keeps its digits, and a cell that someone edits never turns into a formula.
const textFormat = 49

// look describes a style by how it differs from a table's plain cell.
type look struct {
	color, fill, align, format string
	size                       float64
	bold, underline            bool
	// free: it stands outside a table, with no line below it. oneLine lets its text run on to the right.
	free, oneLine bool
	// boxed: it has a line of this colour all round.
	boxed string
}

var looks = [styleCount]look{
	textStyle:         {},
	quietStyle:        {color: grey},
	strongStyle:       {bold: true},
	numberStyle:       {format: "#,##0", align: "right"},
	dateStyle:         {format: "yyyy-mm-dd"},
	timeStyle:         {format: "yyyy-mm-dd hh:mm:ss"},
	linkStyle:         {color: blue, underline: true},
	inputStyle:        {fill: "FFFDF0", boxed: "E6D9A8"},
	inputDateStyle:    {fill: "FFFDF0", boxed: "E6D9A8", format: "yyyy-mm-dd"},
	headerStyle:       {color: white, fill: navy, bold: true},
	numberHeaderStyle: {color: white, fill: navy, bold: true, align: "right"},
	inputHeaderStyle:  {fill: "F5CF65", bold: true},
	criticalStyle:     {color: white, fill: red, bold: true},
	highStyle:         {color: "7A2E0E", fill: "FBD5B5", bold: true},
	mediumStyle:       {color: "5C4A00", fill: "FCEFC0"},
	lowStyle:          {color: navy, fill: "E3ECF7"},
	goodStyle:         {color: "1E6B3A"},
	badStyle:          {color: red, bold: true},
	doubtStyle:        {color: orange},
	titleStyle:        {color: navy, size: 22, bold: true, free: true, oneLine: true},
	leadStyle:         {size: 13, bold: true, free: true},
	headingStyle:      {color: navy, size: 13, bold: true, free: true, oneLine: true},
	noteStyle:         {color: grey, free: true, oneLine: true},
	warningStyle:      {color: "5C4A00", fill: paleAmber, free: true},
	warningHeadStyle:  {color: "5C4A00", fill: paleAmber, bold: true, free: true},
	warningLinkStyle:  {color: blue, fill: paleAmber, underline: true, free: true},
	tileLabelStyle:    {color: grey, fill: paleGrey, align: "center", free: true},
	tileStyle:         {color: navy, fill: paleGrey, size: 22, bold: true, align: "center", format: "#,##0", free: true},
	criticalTileStyle: {color: red, fill: paleGrey, size: 22, bold: true, align: "center", format: "#,##0", free: true},
	highTileStyle:     {color: orange, fill: paleGrey, size: 22, bold: true, align: "center", format: "#,##0", free: true},
}

var severityStyles = map[model.Severity]style{model.Critical: criticalStyle, model.High: highStyle, model.Medium: mediumStyle, model.Low: lowStyle}

func solid(color string) excelize.Fill {
	return excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{color}}
}

func (l look) style() *excelize.Style {
	s := &excelize.Style{
		Font:      &excelize.Font{Family: typeface, Size: max(l.size, 10), Color: ink, Bold: l.bold},
		Alignment: &excelize.Alignment{Horizontal: "left", Vertical: "center", WrapText: !l.oneLine},
	}
	if l.color != "" {
		s.Font.Color = l.color
	}
	if l.underline {
		s.Font.Underline = "single"
	}
	if l.fill != "" {
		s.Fill = solid(l.fill)
	}
	if l.align != "" {
		s.Alignment.Horizontal = l.align
	}
	if l.align != "center" {
		s.Alignment.Indent = 1
	}
	if l.format != "" {
		s.CustomNumFmt = &l.format
	} else {
		s.NumFmt = textFormat
	}
	switch {
	case l.boxed != "":
		for _, side := range []string{"left", "right", "top", "bottom"} {
			s.Border = append(s.Border, excelize.Border{Type: side, Color: l.boxed, Style: 1})
		}
	case !l.free:
		s.Border = []excelize.Border{{Type: "bottom", Color: ruleGrey, Style: 1}}
	}
	return s
}
