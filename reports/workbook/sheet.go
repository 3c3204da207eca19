package workbook

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
)

// sheet is a streamed sheet, which is filled from top to bottom.
type sheet struct {
	book   *book
	name   string
	stream *excelize.StreamWriter
	fill   func(*sheet)
	widths []float64
	// row is the last one written.
	row    int
	links  [][2]string
	cells  []excelize.Cell
	values []any
	err    error
}

// frame is a sheet's size.
type frame struct {
	widths []float64
	// area is its used range, where that is known beforehand.
	area string
	// marked: its last column is the hidden mark.
	marked bool
}

// padding is the part of a column's width that its cells' indent takes.
const padding = 1.5

// addSheet starts a sheet, whose rows fill writes later.
func (b *book) addSheet(name string, frame frame, fill func(*sheet)) *sheet {
	_, err := b.file.NewSheet(name)
	b.check(err)
	b.layOut(name, "landscape")
	b.check(b.file.SetSheetDimension(name, frame.area)) // Some readers stop where it says that the sheet ends.
	s := &sheet{book: b, name: name, fill: fill, widths: frame.widths}
	s.stream, err = b.file.NewStreamWriter(name)
	b.check(err)
	if frame.marked {
		b.check(s.stream.SetColVisible(len(frame.widths), len(frame.widths), false))
	}
	for i := len(frame.widths); i > 0; i-- { // excelize puts each column that it is given first, and Excel wants them in order.
		b.check(s.stream.SetColWidth(i, i, frame.widths[i-1]+padding))
	}
	b.sheets = append(b.sheets, s)
	return s
}

// layOut sets how a sheet shows and prints: one page wide, with its name and the page's number below.
func (b *book) layOut(name, orientation string) {
	const a4 = 9
	b.check(b.file.SetSheetProps(name, &excelize.SheetPropsOptions{FitToPage: new(true)}))
	b.check(b.file.SetSheetView(name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	b.check(b.file.SetPageLayout(name, &excelize.PageLayoutOptions{Size: new(a4), Orientation: &orientation, FitToWidth: new(1), FitToHeight: new(0)}))
	b.check(b.file.SetPageMargins(name, &excelize.PageLayoutMarginsOptions{
		Left: new(0.4), Right: new(0.4), Top: new(0.5), Bottom: new(0.7), Header: new(0.3), Footer: new(0.3),
	}))
	b.check(b.file.SetHeaderFooter(name, &excelize.HeaderFooterOptions{OddFooter: "&LAccess review as of " + model.Minute(b.Run.AsOf) + "&C&A&RPage &P of &N"}))
}

func columnName(index int) string {
	name, _ := excelize.ColumnNumberToName(index + 1) // No table is near the limit on columns.
	return name
}

// add writes the next row, as high as its text needs and no lower than least.
func (s *sheet) add(least float64, cells ...cell) {
	s.row++
	if len(s.cells) < len(cells) {
		s.cells, s.values = make([]excelize.Cell, len(cells)), make([]any, len(cells))
	}
	for i, c := range cells {
		s.cells[i] = excelize.Cell{StyleID: s.book.styles[c.style], Value: c.value}
		s.values[i] = &s.cells[i]
		if c.link != "" {
			s.links = append(s.links, [2]string{columnName(i) + strconv.Itoa(s.row), c.link})
		}
	}
	s.err = cmp.Or(s.err, s.stream.SetRow("A"+strconv.Itoa(s.row), s.values[:len(cells)], excelize.RowOpts{Height: max(least, rowHeight(cells, s.widths))}))
}

func (s *sheet) finish() {
	for _, link := range s.links {
		s.book.check(s.book.file.SetCellHyperLink(s.name, link[0], link[1], "Location"))
	}
	s.book.check(s.stream.Flush())
}

// heading starts a block of a sheet that has several.
func (s *sheet) heading(title string, notes ...string) {
	if s.row > 0 {
		s.row++
	}
	s.add(24, styled(title, headingStyle))
	for _, note := range notes {
		s.add(0, styled(note, noteStyle))
	}
}

// column is one column of a table of T.
type column[T any] struct {
	name  string
	width float64
	cell  func(*T) cell
}

const headerHeight = 32

func header[T any](columns []column[T], rows []T) []cell {
	cells := make([]cell, len(columns))
	for i, c := range columns {
		if cells[i] = styled(c.name, headerStyle); len(rows) > 0 && c.cell(&rows[0]).style == numberStyle {
			cells[i].style = numberHeaderStyle
		}
	}
	return cells
}

func cellsOf[T any](columns []column[T], row *T, cells []cell) []cell {
	for i := range columns {
		cells[i] = columns[i].cell(row)
	}
	return cells
}

func addRows[T any](s *sheet, columns []column[T], rows []T, leastHeight float64) {
	cells := make([]cell, len(columns))
	for i := range rows {
		s.add(leastHeight, cellsOf(columns, &rows[i], cells)...)
	}
}

// addBlock writes one of a sheet's several tables, or what it means that there is none.
func addBlock[T any](s *sheet, columns []column[T], rows []T, empty string) {
	if len(rows) == 0 {
		s.add(0, styled(empty, noteStyle))
		return
	}
	s.add(headerHeight, header(columns, rows)...)
	addRows(s, columns, rows[:min(len(rows), s.book.block)], 0)
	if left := len(rows) - s.book.block; left > 0 {
		s.add(0, styled(model.Count(left, "more row")+" left out, to stay within Excel's limit.", noteStyle))
	}
}

// table is a sheet that holds one table, with its header on the first row.
type table[T any] struct {
	name    string
	columns []column[T]
	rows    []T
	// frozen columns stay in view, and only the first printed are printed, if that is set.
	frozen, printed int
	// decisions are what its Decision column takes, if it has one. Its last column is then the hidden mark.
	decisions []string
}

// part names the sheet that holds a table's n-th run of rows.
func part(name string, n int) string {
	if n == 0 {
		return name
	}
	return name + " " + strconv.Itoa(n+1)
}

// locate gives the sheet and row of a table's row.
func (b *book) locate(table string, index int) (sheet string, row int) {
	return part(table, index/b.rows), index%b.rows + 2
}

func place(sheet string, row int) string { return "'" + sheet + "'!A" + strconv.Itoa(row) }

// addTable adds a table's sheet, and further ones for the rows that it cannot hold.
func addTable[T any](b *book, t table[T]) {
	widths := make([]float64, len(t.columns))
	for i, c := range t.columns {
		widths[i] = c.width
	}
	for n := 0; n == 0 || n*b.rows < len(t.rows); n++ {
		rows, titles := t.rows[n*b.rows:min((n+1)*b.rows, len(t.rows))], header(t.columns, t.rows)
		last := len(rows) + 1
		area := fmt.Sprintf("A1:%s%d", columnName(len(widths)-1), last)
		s := b.addSheet(part(t.name, n), frame{widths, area, t.decisions != nil}, func(s *sheet) {
			s.add(headerHeight, titles...)
			least := 0.0
			if t.decisions != nil {
				least = usualHeight(t.columns, rows, widths)
			}
			addRows(s, t.columns, rows, least)
		})
		s.freeze(t.frozen)
		b.check(b.file.AutoFilter(s.name, area, nil))
		b.check(b.file.AddIgnoredErrors(s.name, area, excelize.IgnoredErrorsNumberStoredAsText))
		s.define("_xlnm.Print_Titles", "$1:$1")
		if t.printed > 0 {
			s.define("_xlnm.Print_Area", fmt.Sprintf("$A$1:$%s$%d", columnName(t.printed-1), last))
		}
		if t.decisions != nil {
			s.invite(titles, t.decisions, max(last, 2))
		}
	}
}

func (s *sheet) define(name, area string) {
	s.book.check(s.book.file.SetDefinedName(&excelize.DefinedName{Name: name, Scope: s.name, RefersTo: "'" + s.name + "'!" + area}))
}

func (s *sheet) freeze(columns int) {
	pane, corner := "bottomRight", columnName(columns)+"2"
	if columns == 0 {
		pane = "bottomLeft"
	}
	s.book.check(s.stream.SetPanes(&excelize.Panes{
		Freeze: true, XSplit: columns, YSplit: 1, TopLeftCell: corner, ActivePane: pane,
		Selection: []excelize.Selection{{SQRef: corner, ActiveCell: corner, Pane: pane}},
	}))
}

// invite sets the decision cells apart and guides what is typed into them.
func (s *sheet) invite(titles []cell, decisions []string, lastRow int) {
	for i, title := range titles {
		for _, name := range model.Cells {
			if title.value != string(name) {
				continue
			}
			titles[i].style = inputHeaderStyle
			area := fmt.Sprintf("%s2:%[1]s%d", columnName(i), lastRow)
			switch name {
			case model.DecisionCell:
				rule := excelize.NewDataValidation(true)
				s.book.check(rule.SetDropList(decisions))
				s.validate(rule, area, "Choose one of: "+strings.Join(decisions, ", ")+".")
			case model.UntilCell:
				s.wantDate(area)
			}
		}
	}
}

func (s *sheet) wantDate(area string) {
	rule := excelize.NewDataValidation(true)
	s.book.check(rule.SetRange(unixEpochDay, lastExcelDay, excelize.DataValidationTypeDate, excelize.DataValidationOperatorBetween))
	s.validate(rule, area, "Type a date, as year-month-day.")
}

func (s *sheet) validate(rule *excelize.DataValidation, area, advice string) {
	rule.Sqref = area
	rule.SetError(excelize.DataValidationErrorStyleStop, "scopedrift cannot read this", advice)
	s.book.check(s.book.file.AddDataValidation(s.name, rule))
}
