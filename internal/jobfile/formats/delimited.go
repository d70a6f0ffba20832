package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
)

// Comma gives the delimiter, or 0 if none is set.
func (d *Details) Comma(b *build.Builder) rune {
	switch d.Delimiter {
	case "":
		return 0
	case "tab", `\t`:
		return '\t'
	}
	comma, size := utf8.DecodeRuneInString(d.Delimiter)
	if size < len(d.Delimiter) || strings.ContainsRune("\"\r\n\x00\uFFFD", comma) {
		b.Add(&d.Delimiter, `delimiter is %q; give one character in quotes, such as ";" or "\u0001", or the word tab`, d.Delimiter)
	}
	return comma
}

// buffers spare the CSV reader a new one for each message.
var buffers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// delimited reads bodies with no header. Each line is a record, whose cells are the columns in their order.
func (r *Reading) delimited(b *build.Builder) build.Decoder {
	if len(r.Columns) == 0 {
		b.Add(&r.Columns, "format: csv needs columns, which name the cells in their order")
	}
	schema, comma := Schema(b, r.Columns), cmp.Or(r.Comma(b), ',')
	schema.Close(schema.Declared())
	return build.Decoder{Schema: schema, FromBody: func(body []byte) (rows.Row, error) {
		buffer := buffers.Get().(*bufio.Reader)
		defer buffers.Put(buffer)
		buffer.Reset(bytes.NewReader(body))
		lines := csv.NewReader(buffer)
		lines.Comma, lines.FieldsPerRecord = comma, -1
		// Producers that join their cells with a rare character do not escape the quotes in them.
		lines.LazyQuotes = comma != ','
		var group []rows.Row
		for {
			row, err := r.nextRow(lines, schema)
			switch {
			case errors.Is(err, io.EOF) && len(group) == 1:
				return group[0], nil
			case errors.Is(err, io.EOF):
				return rows.Group(group), nil
			case err != nil:
				return row, err
			}
			group = append(group, row)
		}
	}}
}

func (r *Reading) nextRow(lines *csv.Reader, schema *rows.Schema) (rows.Row, error) {
	cells, err := lines.Read()
	if err != nil {
		return rows.Row{}, err
	} else if len(cells) != len(r.Columns) {
		return rows.Row{}, fmt.Errorf("a line has %d cells, and columns has %d; check that the delimiter is %q, and that every cell has a column", len(cells), len(r.Columns), lines.Comma)
	}
	fields := make([]rows.Field, len(cells))
	for i, column := range r.Columns {
		fields[i] = rows.Field{Name: column.Name, Value: Cell(cells[i], column.Value)}
	}
	return schema.FromFields(fields)
}

// appendDelimited writes the cells of known columns as one line, with no line end.
func appendDelimited(dst []byte, r rows.Row, columns []build.Getter[rows.Value], comma rune) ([]byte, error) {
	for i, get := range columns {
		v, err := get(r)
		if err != nil {
			return dst, err
		}
		if i > 0 {
			dst = utf8.AppendRune(dst, comma)
		}
		if text := v.String(); strings.ContainsAny(text, "\"\r\n"+string(comma)) || text == "" && (!v.IsNull() || len(columns) == 1) {
			dst = append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
		} else {
			dst = append(dst, text...)
		}
	}
	return dst, nil
}
