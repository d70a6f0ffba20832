package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// delimiters are those that a header can show. A file with one column has the first.
const delimiters = ",;\t|"

// A header is a row that names columns.
type header struct {
	dialect
	firstLine, lastLine int64
	// cells has a name for each column as the file spells it, or "" if it has none.
	cells []string
	// names has those that are not "", as the caller spells them.
	names []string
}

// nameIn also drops a byte-order mark, which is left in the middle of files that were joined.
func nameIn(cell string) string { return strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF")) }

// headerOf returns as much of a header as it could read, even with an error.
func headerOf(row entry, delimiter rune, check func([]byte) error, expected []string) (h header, _ error) {
	h = header{dialect: dialect{delimiter: delimiter}, firstLine: row.start.line, lastLine: row.lastLine()}
	if text := bytes.TrimSuffix(row.text, []byte("\r")); bytes.Count(text, []byte("\r")) > bytes.Count(text, []byte("\r\n")) {
		return h, errors.New("some lines end in a carriage return alone; save the file with LF or CRLF line endings")
	}
	cells, err := h.cellsOf(row, check)
	// A header typed as "id, name" says that such spaces are no part of the cells below it.
	unspaced := func(cell string) bool { return cell != "" && cell[0] != ' ' }
	h.spaced = !unicode.IsSpace(delimiter) && (err != nil || slices.ContainsFunc(cells[1:], filled) && !slices.ContainsFunc(cells[1:], unspaced))
	if err != nil {
		cells, err = h.cellsOf(row, check)
	}
	if err != nil {
		return h, err
	}
	seen := map[string]bool{}
	for _, cell := range cells {
		name := nameIn(cell)
		switch {
		case strings.Contains(name, "\x00"):
			return h, errNotUTF8
		case seen[name]:
			return h, fmt.Errorf("two columns are called %.40q; rename one, or add a header if the file has none", name)
		}
		h.cells, seen[name] = append(h.cells, name), name != ""
	}
	if other := strings.IndexAny(h.cells[0], delimiters); len(h.cells) == 1 && other >= 0 && rune(h.cells[0][other]) != delimiter {
		return h, fmt.Errorf("%.60q has no %q; if its columns are separated by %q, set that as the delimiter", h.cells[0], delimiter, h.cells[0][other])
	}
	h.names = h.named(h.cells)
	return h, respell(h.names, expected)
}

// respell gives a name the letter case that is expected, unless a column has that already.
func respell(names, expected []string) error {
	for _, want := range expected {
		alike := func(name string) bool { return strings.EqualFold(name, want) && !slices.Contains(expected, name) }
		at := slices.IndexFunc(names, alike)
		if at < 0 || slices.Contains(names, want) {
			continue
		}
		if second := slices.IndexFunc(names[at+1:], alike); second >= 0 {
			return fmt.Errorf("both %.40q and %.40q could be the column %q; rename one, or spell the name as the file does", names[at], names[at+1+second], want)
		}
		names[at] = want
	}
	return nil
}

// columnOf prefers a column that has the name's letter case. It returns -1 if none has the name.
func columnOf(name string, columns []string) int {
	if exact := slices.Index(columns, name); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}

// fits checks a row against the header. Spreadsheets save columns with no name and nothing in them.
func (h *header) fits(cells []string) error {
	const advice = "the header must name all columns, with no title above it that looks like a row"
	if len(cells) != len(h.cells) {
		return fmt.Errorf("the row has %d cells, and the header on line %d has %d; %s, and a cell that holds %q needs quotes",
			len(cells), h.firstLine, len(h.cells), advice, h.delimiter)
	}
	repeats := len(h.cells) > 1
	for i, name := range h.cells {
		if name == "" && filled(cells[i]) {
			return fmt.Errorf("column %d holds %.40q, but has no name in the header on line %d; %s", i+1, cells[i], h.firstLine, advice)
		}
		repeats = repeats && nameIn(cells[i]) == name
	}
	if repeats {
		return errors.New("the row repeats the header; read several files through a pattern, and not joined into one")
	}
	if h.isTotal(cells) {
		return errors.New("the row looks like the total of the others, which would count them twice; delete it, or if it is a record, fill its empty cells")
	}
	return nil
}

var totalLabels = []string{"total", "totals", "grand total", "subtotal", "合计", "总计", "小计"}

// isTotal knows the row that spreadsheets add by its label, beside which it has only numbers and at least one gap.
func (h *header) isTotal(cells []string) bool {
	label := strings.TrimRight(strings.TrimSpace(cells[0]), ":：")
	if !slices.ContainsFunc(totalLabels, func(total string) bool { return strings.EqualFold(total, label) }) {
		return false
	}
	named := h.named(cells)
	return len(named) > 1 && slices.ContainsFunc(named[1:], func(cell string) bool { return !filled(cell) }) &&
		!slices.ContainsFunc(named[1:], func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsLetter) })
}

// named returns the cells of the columns that have names.
func (h *header) named(cells []string) []string {
	kept := make([]string, 0, len(h.cells))
	for i, name := range h.cells {
		if name != "" {
			kept = append(kept, cells[i])
		}
	}
	return kept
}
