package format

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// CSVConfig holds the choices for CSV.
type CSVConfig struct {
	// KeepFormulas writes text as it is. Otherwise text that a spreadsheet would run as a formula gets an apostrophe before it.
	KeepFormulas bool
}

// CSV writes a header and then a row for each record, to files that end in ".csv". Times are in RFC 3339.
// Null is an empty cell, and empty text is "".
func CSV[T any](config CSVConfig, columns ...Column[T]) Format[T] {
	list := opaque.UnwrapAll(columns)
	f := rolling.Format[T]{Container: rolling.Container{Extension: ".csv"}}
	if f.Schema, f.Err = rolling.Schema("CSV", list); f.Err != nil {
		return opaque.Wrap[Format[T]](f)
	}
	for _, column := range list {
		f.Header = append(config.appendText(f.Header, column.Name), ',')
	}
	f.Header[len(f.Header)-1] = '\n'
	f.Encode = func(dst []byte, value T) ([]byte, error) {
		row := dst
		for i := range list {
			column := &list[i]
			cell, err := column.Get(value)
			switch {
			case err != nil, cell.Null:
			case column.Kind == rolling.Decimal:
				row, err = appendDecimal(row, column, cell.Text)
			default:
				row = config.appendCell(row, column.Kind, &cell)
			}
			if err != nil {
				return dst, err
			}
			row = append(row, ',')
		}
		row = row[:len(row)-1]
		if len(row) == len(dst) { // Readers pass over a blank line.
			row = append(row, `""`...)
		}
		return append(row, '\n'), nil
	}
	return opaque.Wrap[Format[T]](f)
}

func appendDecimal[T any](dst []byte, column *rolling.Column[T], digits string) ([]byte, error) {
	n, err := column.Number(digits)
	if column.Precision == 0 {
		return n.Append(dst, len(n.Fraction)), err
	}
	return n.Append(dst, column.Scale), err
}

func (c CSVConfig) appendCell(dst []byte, kind rolling.Kind, cell *rolling.Cell) []byte {
	switch {
	case kind == rolling.Date:
		return cell.Time.AppendFormat(dst, time.DateOnly)
	case kind == rolling.Bytes && len(cell.Bytes) > 0:
		// Base64 may begin with a plus, but has none of the signs with which a formula calls anything.
		return base64.StdEncoding.AppendEncode(dst, cell.Bytes)
	case kind == rolling.Int:
		return strconv.AppendInt(dst, cell.Int, 10)
	case kind == rolling.Float && math.IsInf(cell.Float, 0):
		return c.appendText(dst, strconv.FormatFloat(cell.Float, 'f', -1, 64))
	case kind == rolling.Float:
		return strconv.AppendFloat(dst, cell.Float, 'f', -1, 64)
	case kind == rolling.Bool:
		return strconv.AppendBool(dst, cell.Bool)
	case kind == rolling.Time:
		return cell.Time.AppendFormat(dst, time.RFC3339Nano)
	}
	return c.appendText(dst, cell.Text)
}

// needsQuotes includes what spreadsheets split at in other locales.
var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true}

func (c CSVConfig) appendText(dst []byte, text string) []byte {
	// PostgreSQL's COPY reads the first of these as null, and the second as the end of the data.
	quoted := text == "" || text == `\.`
	for i := 0; i < len(text) && !quoted; i++ {
		quoted = needsQuotes[text[i]]
	}
	if quoted {
		dst, text = append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)
	}
	if !c.KeepFormulas && isFormula(text) {
		dst = append(dst, '\'')
	}
	if !quoted {
		return append(dst, text...)
	}
	// A spreadsheet that splits at semicolons ignores a quote that follows a comma, so each begins a cell.
	for piece, rest, found := strings.Cut(text, ";"); found && !c.KeepFormulas; piece, rest, found = strings.Cut(text, ";") {
		dst, text = append(append(dst, piece...), ';'), rest
		if beginsWithSign(rest) {
			dst = append(dst, '\'')
		}
	}
	return append(append(dst, text...), '"')
}

// beginsWithSign does not look past white space, which follows a semicolon in ordinary text.
func beginsWithSign(text string) bool {
	cell, _, _ := strings.Cut(strings.TrimLeft(text, `"`), ";")
	return strings.IndexAny(cell, "=+-@") == 0 && isFormula(cell)
}

var negativeNumber = regexp.MustCompile(`^-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// isFormula looks past spaces, which a spreadsheet may trim.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, " ")
	if text == "" {
		return false
	}
	switch text[0] {
	case '=', '+', '@', '\t', '\r', '\n':
		return true
	case '-':
		return !negativeNumber.MatchString(text)
	}
	return false
}
