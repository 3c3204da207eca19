package workbook

import (
	"fmt"
	"strconv"

	"github.com/xuri/excelize/v2"

	"github.com/scopedrift/scopedrift/internal/model"
)

const (
	// A chart's size in pixels: half of the grid.
	chartWidth  = 560
	chartHeight = 240
	// chartRowHeight, in points, is what excelize takes a chart of that height to fill.
	chartRowHeight = 204
	// trendDays is how many days with a run the trend shows. Up to labelledDays, each shows its number.
	trendDays    = 30
	labelledDays = 12
)

var severityColors = map[model.Severity]string{model.Critical: red, model.High: "EE8A3C", model.Medium: "F2CC5B", model.Low: "A9C2E0"}

// charts writes the charts' figures below everything else, and draws the charts on the given row.
func (s *summary) charts(row int) {
	s.heading("The figures in the charts")
	s.next(18)
	top, trend := s.row, s.trend()
	s.put(1, 1, styled("Family", headerStyle))
	for i, severity := range model.Severities {
		s.put(2+i, 1, styled(severity, numberHeaderStyle))
	}
	s.put(7, 1, styled("Day (UTC)", headerStyle))
	s.put(8, 1, styled("Open findings", numberHeaderStyle))
	for i := range max(len(model.Categories), len(trend)) {
		s.next(15)
		if i < len(model.Categories) {
			s.put(1, 1, text(familyNames[model.Categories[i]]))
			for j, severity := range model.Severities {
				s.put(2+j, 1, number(count(s.active, func(f *model.Finding) bool { return f.Category == model.Categories[i] && f.Severity == severity })))
			}
		}
		if i < len(trend) {
			s.put(7, 1, text(trend[i].day))
			s.put(8, 1, number(trend[i].open))
		}
	}
	series := func(labels, values, rows int, color string) excelize.ChartSeries {
		area := func(column int) string {
			return fmt.Sprintf("%s!$%s$%d:$%[2]s$%[4]d", summarySheet, columnName(column), top+1, top+max(rows, 1))
		}
		return excelize.ChartSeries{
			Name: fmt.Sprintf("%s!$%s$%d", summarySheet, columnName(values), top), Categories: area(labels), Values: area(values), Fill: solid(color),
		}
	}

	families := newChart(excelize.BarStacked, "Open findings by family", len(s.active))
	families.XAxis.ReverseOrder, families.Legend.Position = true, "bottom"
	for i, severity := range model.Severities {
		families.Series = append(families.Series, series(1, 2+i, len(model.Categories), severityColors[severity]))
	}
	s.check(s.file.AddChart(summarySheet, "B"+strconv.Itoa(row), families))

	most := 0
	for _, point := range trend {
		most = max(most, point.open)
	}
	overTime := newChart(excelize.Col, "Open findings over time", most)
	overTime.Series = []excelize.ChartSeries{series(7, 8, len(trend), blue)}
	if len(trend) <= labelledDays {
		overTime.PlotArea.ShowVal, overTime.YAxis.MajorGridLines = true, false
	}
	s.check(s.file.AddChart(summarySheet, "F"+strconv.Itoa(row), overTime))
}

func newChart(kind excelize.ChartType, title string, most int) *excelize.Chart {
	font := excelize.Font{Family: typeface, Size: 9, Color: grey}
	chart := &excelize.Chart{
		Type: kind, VaryColors: new(false), GapWidth: new(uint(50)),
		Dimension: excelize.ChartDimension{Width: chartWidth, Height: chartHeight},
		Format:    excelize.GraphicOptions{AltText: title, PrintObject: new(true)},
		Title:     excelize.ChartTitle{Paragraph: []excelize.RichTextRun{{Text: title, Font: &excelize.Font{Family: typeface, Size: 12, Bold: true, Color: navy}}}},
		Legend:    excelize.ChartLegend{Position: "none", Font: &font},
		XAxis:     excelize.ChartAxis{Font: font},
		YAxis:     excelize.ChartAxis{Font: font, MajorGridLines: true, Minimum: new(0.0)},
		Border:    excelize.LineOptions{Type: excelize.LineNone},
	}
	if most < 10 {
		chart.YAxis.MajorUnit = 1 // There is no half of a finding.
	}
	return chart
}

type point struct {
	day  string
	open int
}

// trend gives the last run of each of the latest days.
func (s *summary) trend() []point {
	var points []point
	for _, run := range s.History {
		p := point{day: model.Date(run.AsOf)}
		for _, n := range run.Teams {
			p.open += n
		}
		if last := len(points) - 1; last >= 0 && points[last].day == p.day {
			points = points[:last]
		}
		points = append(points, p)
	}
	return points[max(len(points)-trendDays, 0):]
}
