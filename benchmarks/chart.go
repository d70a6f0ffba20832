package main

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
)

//go:embed chart.svg.tmpl
var chartTemplate string

const (
	// The scale is logarithmic, so that half as fast and twice as fast are bars of one length.
	evenAt, perDoubling       = 430, 70
	lowestRatio, highestRatio = 0.25, 16
	rowHeight, firstRow       = 22, 58
)

type chartRow struct {
	Label, Ratio                string
	Y, Left, Width, Least, Most int
	Ahead                       bool
}

func place(ratio float64) int {
	return evenAt + int(math.Round(perDoubling*math.Log2(min(max(ratio, lowestRatio), highestRatio))))
}

// drawChart shows the ratios to the labelled peers, each with its range.
func drawChart(out io.Writer, results []result) error {
	chart := struct {
		Rows   []chartRow
		Ticks  map[int]float64
		Height int
	}{Ticks: map[int]float64{}, Height: firstRow}
	for ratio := lowestRatio; ratio <= highestRatio; ratio *= 2 {
		chart.Ticks[place(ratio)] = ratio
	}
	for _, r := range results {
		if r.label == "" {
			continue
		}
		all := r.ratios()
		ratio := median(all)
		chart.Rows = append(chart.Rows, chartRow{
			Label: r.name + ", beside " + r.label, Ratio: fmt.Sprintf("%.2f", ratio), Y: chart.Height, Ahead: ratio >= 1,
			Left: min(place(ratio), evenAt), Width: max(place(ratio)-evenAt, evenAt-place(ratio)), Least: place(slices.Min(all)), Most: place(slices.Max(all)),
		})
		chart.Height += rowHeight
	}
	return template.Must(template.New("chart").Parse(chartTemplate)).Execute(out, chart)
}
