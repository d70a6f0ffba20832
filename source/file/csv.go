package file

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/source"
)

// Rows is [CSV] with a conversion of one's own. Bind is called with each file's column names, and its
// error stops the job. The function that it returns gets one cell for each name, and may keep them.
func Rows[T any](config Config, bind func(columns []string) (func(cells []string, value *T) error, error)) source.Source[T] {
	return rows(config, bind)
}

func rows[T any](config Config, bind func([]string) (func([]string, *T) error, error)) *fileSource[T] {
	s := newSource(config, func(lines *lineReader) (scanner, decoder[T], error) {
		t := &table{lines: lines}
		t.parser = csv.NewReader(t)
		t.parser.Comma, t.parser.FieldsPerRecord = cmp.Or(config.Delimiter, ','), -1
		e, err := t.row()
		if errors.Is(err, io.EOF) {
			return func() (entry, error) { return entry{}, io.EOF }, nil, nil
		}
		var convert func([]string, *T) error
		if err == nil {
			err = t.setHeader(e)
		}
		if err == nil {
			convert, err = bind(t.named(t.header))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("line %d, the header: %w", max(e.start.line, 1), err)
		}
		return t.scan, func(e entry, value *T) error { return convert(e.cells, value) }, nil
	})
	if d := config.Delimiter; bind == nil {
		s.err = errors.New("the function that binds the columns is nil")
	} else if strings.ContainsRune("\"\r\n\uFFFD", d) || !utf8.ValidRune(d) {
		s.err = fmt.Errorf("the delimiter is %q; use a character such as ';' or a tab", d)
	}
	return s
}

// A table feeds the parser a line at a time, so that it never reads past the row at hand.
type table struct {
	lines  *lineReader
	parser *csv.Reader
	// text is the row so far, of which the parser has had fed bytes.
	text []byte
	fed  int

	header     []string
	headerLine int64
}

func (t *table) Read(p []byte) (int, error) {
	if t.fed == len(t.text) {
		line, err := t.lines.read()
		if err == nil && len(t.text)+len(line) > t.lines.limit {
			err = fmt.Errorf("%w of %d bytes; close the quote, or raise the limit", errTooLong, t.lines.limit)
		}
		if err != nil {
			return 0, err
		}
		t.text = append(append(t.text, line...), '\n')
	}
	n := copy(p, t.text[t.fed:])
	t.fed += n
	return n, nil
}

// row returns the next row that has something in a cell.
func (t *table) row() (entry, error) {
	for {
		e, err := t.lines.scan()
		if err != nil || e.bad != nil {
			return e, err
		}
		t.text, t.fed = append(append(t.text[:0], e.text...), '\n'), 0
		e.cells, err = t.parser.Read()
		e.text = t.text[:len(t.text)-1]
		switch {
		case errors.Is(err, csv.ErrQuote), errors.Is(err, csv.ErrBareQuote):
			e.bad = fmt.Errorf("a quote is out of place or not closed; check that the delimiter is %q, put quotes around the whole cell, and double those inside it", t.parser.Comma)
		case errors.Is(err, errTooLong):
			e.bad = err
		case err != nil:
			return e, err
		case !utf8.Valid(e.text):
			e.bad = errors.New("it is not UTF-8 text; save the file as UTF-8")
		case !slices.ContainsFunc(e.cells, filled):
			continue
		}
		if last := t.lines.at.line - 1; e.bad != nil && last > e.start.line {
			e.bad = fmt.Errorf("in the row that runs to line %d, %w", last, e.bad)
		}
		return e, nil
	}
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *table) scan() (entry, error) {
	e, err := t.row()
	if err == nil && e.bad == nil {
		e.bad = t.fits(e.cells)
		if e.bad == nil && slices.Contains(t.header, "") {
			e.cells = t.named(e.cells)
		}
	}
	return e, err
}
