package file

import (
	"errors"
	"strings"
	"unicode"
)

// A dialect says how a row is cut into cells. The rules are those of [encoding/csv], which is not used
// because it drops the carriage returns in a quoted cell, and reads only whole streams.
type dialect struct {
	delimiter rune
	// spaced says that the spaces before a cell are no part of it.
	spaced bool
}

var (
	errStrayQuote = errors.New("a quote is out of place")
	errOpenQuote  = errors.New("a quote is not closed")
)

func (d dialect) split(row string) ([]string, error) {
	delimiter := string(d.delimiter)
	row = strings.TrimSuffix(row, "\r") // Some programs end their lines with two.
	cells := make([]string, 0, strings.Count(row, delimiter)+1)
	for more, hasQuotes := true, strings.Contains(row, `"`); more; {
		if d.spaced {
			row = strings.TrimLeftFunc(row, unicode.IsSpace)
		}
		var cell string
		if strings.HasPrefix(row, `"`) {
			end := closingQuote(row)
			if end < 0 {
				return nil, errOpenQuote
			}
			cell = strings.ReplaceAll(row[1:end], `""`, `"`)
			row, more = strings.CutPrefix(row[end+1:], delimiter)
			if !more && row != "" {
				return nil, errStrayQuote
			}
		} else {
			cell, row, more = strings.Cut(row, delimiter)
			if hasQuotes && strings.Contains(cell, `"`) {
				return nil, errStrayQuote
			}
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

// closingQuote returns the index of the quote that closes the one at the start, or -1.
func closingQuote(text string) int {
	for at := 1; ; at += len(`""`) {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return -1
		}
		at += next
		if !strings.HasPrefix(text[at+1:], `"`) {
			return at
		}
	}
}

func (d dialect) endsInQuotes(row string) bool {
	_, err := d.split(row)
	return errors.Is(err, errOpenQuote)
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }
