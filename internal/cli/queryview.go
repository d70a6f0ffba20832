package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// A queryView prints a query's result.
type queryView struct {
	result *queryResult
	out    *bufio.Writer
	// screen is nil unless the output is a terminal.
	screen *screen
	asJSON bool
	zone   *time.Location

	// widths are those of the columns so far, or nil before the heading is printed.
	widths  []int
	printed int64
	// last is the whole result as it was last printed.
	last []byte
}

// during shows the rows that are certain while the job runs or, if it follows, all that there are.
func (v *queryView) during(follows bool, stop func(), run func() error) (err error) {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	for {
		select {
		case failure := <-ended:
			return cmp.Or(err, failure)
		case <-tick.C:
		}
		switch {
		case err != nil:
			stop()
		case v.result.onlyGrows():
			err = v.printNew()
		case follows && (v.screen != nil || v.result.hasBegun()):
			err = v.printWhole(v.screen != nil)
		}
	}
}

func (v *queryView) finish(followed bool) (err error) {
	if !v.result.onlyGrows() {
		if followed && v.screen != nil {
			v.last, err = nil, v.screen.show(nil)
		}
		const inPlace = false
		return cmp.Or(err, v.printWhole(inPlace))
	}
	if err = v.printNew(); !v.asJSON {
		if v.widths == nil {
			_, _ = v.out.Write(v.lines(nil)) // The writer keeps an error for the flush.
		}
		fmt.Fprintf(v.out, "(%s)\n", counted(v.printed, "row"))
	}
	return cmp.Or(err, v.out.Flush())
}

func (v *queryView) printNew() error {
	if added := v.result.rows(); len(added) > 0 {
		v.printed += int64(len(added))
		_, _ = v.out.Write(v.lines(added)) // The writer keeps an error for the flush.
	}
	return v.out.Flush()
}

// printWhole replaces the result on a terminal. Elsewhere it prints each new one after an empty line.
func (v *queryView) printWhole(inPlace bool) error {
	all := v.result.rows()
	v.widths = nil
	if inPlace {
		return v.screen.show(v.frame(all))
	}
	text := v.lines(all)
	if !v.asJSON {
		text = fmt.Appendf(text, "(%s)\n", counted(int64(len(all)), "row"))
	}
	if bytes.Equal(text, v.last) {
		return nil
	} else if len(v.last) > 0 {
		_ = v.out.WriteByte('\n') // The writer keeps an error for the flush.
	}
	v.last = text
	_, _ = v.out.Write(text)
	return v.out.Flush()
}

// frame has what fits on the screen, since a line that wraps or scrolls could not be erased.
func (v *queryView) frame(all [][]rows.Value) (frame []byte) {
	const otherLines = 4
	width, height, _ := v.screen.GetTermSize() // It has a fallback.
	for line := range strings.Lines(string(v.lines(all[:min(len(all), max(height-otherLines, 1))]))) {
		frame = fmt.Appendf(frame, "%s\n", runewidth.Truncate(strings.TrimSuffix(line, "\n"), width, "…"))
	}
	return fmt.Appendf(frame, "(%s)\n", counted(int64(len(all)), "row"))
}

func (v *queryView) lines(all [][]rows.Value) (text []byte) {
	if v.asJSON {
		return v.jsonLines(all)
	}
	columns, needsHeading := v.result.columns, v.widths == nil
	var cells [][]string
	if needsHeading {
		v.widths, cells = make([]int, len(columns)), [][]string{rows.Names(columns)}
	}
	for _, row := range all {
		line := make([]string, len(columns))
		for i := range line {
			line[i] = v.cell(row[i])
		}
		cells = append(cells, line)
	}
	for _, line := range cells {
		for i := range line {
			line[i] = strings.ReplaceAll(string(harmless([]byte(line[i]))), "\t", `\t`)
			v.widths[i] = max(v.widths[i], runewidth.StringWidth(line[i]))
		}
	}
	for n, line := range cells {
		text = v.appendLine(text, line)
		if n == 0 && needsHeading {
			for i := range line {
				line[i] = strings.Repeat("-", v.widths[i])
			}
			text = v.appendLine(text, line)
		}
	}
	return text
}

func (v *queryView) appendLine(text []byte, cells []string) []byte {
	padded := make([]string, len(cells))
	for i, cell := range cells {
		if padded[i] = runewidth.FillRight(cell, v.widths[i]); plan.Numbers.Has(v.result.columns[i].Type.Kind) {
			padded[i] = runewidth.FillLeft(cell, v.widths[i])
		}
	}
	return fmt.Appendf(text, "%s\n", strings.TrimRight(strings.Join(padded, "  "), " "))
}

func (v *queryView) cell(value rows.Value) string {
	switch value.Kind() {
	case rows.Null:
		return "NULL"
	case rows.Time:
		return value.Time().In(v.zone).Format("2006-01-02 15:04:05.999999999")
	}
	return value.String()
}

func (v *queryView) jsonLines(all [][]rows.Value) (text []byte) {
	for _, row := range all {
		line := []byte{'{'}
		for i, column := range v.result.columns {
			line = append(row[i].AppendJSON(append(rows.OfText(column.Name).AppendJSON(line), ':')), ',')
		}
		if line[len(line)-1] = '}'; v.screen != nil {
			line = harmless(line)
		}
		text = append(append(text, line...), '\n')
	}
	return text
}
