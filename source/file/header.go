package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// nameIn also drops a byte-order mark, which is left in the middle of files that were joined.
func nameIn(cell string) string { return strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF")) }

func (t *table) setHeader(e entry) error {
	if bytes.ContainsRune(e.text, '\r') {
		return errors.New("lines end in a carriage return alone; save the file with LF or CRLF line endings")
	}
	if e.bad != nil {
		return e.bad
	}
	// A header typed as "id, name" says that such spaces are no part of the cells below it.
	unspaced := func(cell string) bool { return cell != "" && cell[0] != ' ' }
	t.parser.TrimLeadingSpace = slices.ContainsFunc(e.cells[1:], filled) && !slices.ContainsFunc(e.cells[1:], unspaced) && !unicode.IsSpace(t.parser.Comma)
	t.headerLine = e.start.line
	seen := map[string]bool{}
	for _, cell := range e.cells {
		name := nameIn(cell)
		switch {
		case strings.Contains(name, "\x00"):
			return errors.New("it is not UTF-8 text; save the file as UTF-8")
		case seen[name]:
			return fmt.Errorf("two columns are called %.40q; rename one, or add a header if the file has none", name)
		}
		t.header, seen[name] = append(t.header, name), name != ""
	}
	if other := strings.IndexAny(t.header[0], ",;\t|"); len(t.header) == 1 && other >= 0 && rune(t.header[0][other]) != t.parser.Comma {
		return fmt.Errorf("%.60q has no %q; if its columns are separated by %q, set that as the delimiter", t.header[0], t.parser.Comma, t.header[0][other])
	}
	return nil
}

// fits checks a row against the header. Spreadsheets save columns with no name and nothing in them.
func (t *table) fits(cells []string) error {
	const advice = "the first line must name all columns, with no title above it"
	if len(cells) != len(t.header) {
		return fmt.Errorf("the row has %d cells, and the header on line %d has %d; %s, and a cell that holds %q needs quotes",
			len(cells), t.headerLine, len(t.header), advice, t.parser.Comma)
	}
	repeats := len(t.header) > 1
	for i, name := range t.header {
		if name == "" && filled(cells[i]) {
			return fmt.Errorf("column %d holds %.40q, but has no name in the header on line %d; %s", i+1, cells[i], t.headerLine, advice)
		}
		repeats = repeats && nameIn(cells[i]) == name
	}
	if repeats {
		return errors.New("the row repeats the header; read several files through a pattern, and not joined into one")
	}
	return nil
}

// named returns the cells of the columns that have names.
func (t *table) named(cells []string) []string {
	kept := make([]string, 0, len(t.header))
	for i, name := range t.header {
		if name != "" {
			kept = append(kept, cells[i])
		}
	}
	return kept
}
