package file

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/source"
)

// Rows is [CSV] with a conversion of one's own. Bind is called with each file's column names. If it refuses
// the first row, it is asked about those that could be the header below a title, and its error stops the job if
// none is. The function that it returns gets one cell for each name, and may keep them. That is called for one
// row after another, unless [Config.Concurrent] is set.
func Rows[T any](config Config, bind func(columns []string) (func(cells []string, value *T) error, error)) source.Source[T] {
	return rows(config, bind)
}

func rows[T any](config Config, bind func([]string) (func([]string, *T) error, error)) *fileSource[T] {
	s := newSource[T](config)
	chars, err := charsetOf(config.Charset)
	s.format, s.serial = table[T]{s.Config, chars, bind}.open, !config.Concurrent
	switch d := config.Delimiter; {
	case bind == nil:
		s.err = errors.New("the function that binds the columns is nil")
	case strings.ContainsRune("\"\r\n\uFFFD", d) || !utf8.ValidRune(d):
		s.err = fmt.Errorf("the delimiter is %q; use a character such as ';' or a tab", d)
	case !strings.ContainsRune("\x00.,", config.Decimal):
		s.err = fmt.Errorf(`the decimal mark is %q; use "." or ","`, config.Decimal)
	default:
		s.err = err
	}
	return s
}

// A table is the format of CSV.
type table[T any] struct {
	Config
	charset charset
	bind    func([]string) (func([]string, *T) error, error)
}

func (t table[T]) open(file io.Reader) (scanner, decoder[T], error) {
	text, check := t.charset.text(file)
	// There is room for a header and a row at their longest, and for titles.
	top := &preview{in: withLineFeeds(text), limit: 2*min(t.MaxLineBytes, math.MaxInt/4) + 4<<20}
	h, convert, err := t.findHeader(top, check)
	in := &rowReader{lineReader: newLineReader(top.from(0), t.MaxLineBytes, bufferBytes), dialect: h.dialect}
	for err == nil && in.at.line <= h.lastLine {
		_, err = in.read()
	}
	if errors.Is(err, io.EOF) {
		return noRows{in.lineReader}, nil, nil
	}
	return in, t.decoder(h, check, convert), err
}

// noRows scans a file that has only blank rows.
type noRows struct{ *lineReader }

func (noRows) scan() (entry, error) { return entry{}, io.EOF }

func (t table[T]) findHeader(top *preview, check func([]byte) error) (h header, convert func([]string, *T) error, err error) {
	var bound []string
	s := search{Config: t.Config, check: check, bind: func(names []string) (err error) {
		bound = names
		convert, err = t.bind(slices.Clone(names))
		return err
	}}
	s.Columns = slices.Concat(t.Columns, t.Numbers)
	h, err = s.find(top)
	// The last call is for the true header, since the function may remember what it was given.
	if err == nil && !slices.Equal(bound, h.names) {
		err = s.bind(h.names)
		if err != nil {
			err = h.fault(err)
		}
	}
	return h, convert, err
}

func (t table[T]) decoder(h header, check func([]byte) error, convert func([]string, *T) error) decoder[T] {
	var numbers []int
	for _, name := range t.Numbers {
		if i := columnOf(name, h.names); i >= 0 && !slices.Contains(numbers, i) {
			numbers = append(numbers, i)
		}
	}
	written := notation{t.Decimal, h.delimiter == ';'}
	return func(row entry, value *T) error {
		cells, err := h.cellsOf(row, check)
		if err == nil {
			err = h.fits(cells)
		}
		if err != nil {
			return err
		}
		if len(h.names) < len(cells) {
			cells = h.named(cells)
		}
		for _, i := range numbers {
			plain, err := written.plain(cells[i])
			if err != nil {
				return cellFault(h.names[i], cells[i], err)
			}
			cells[i] = plain
		}
		return convert(cells, value)
	}
}

func cellFault(column, cell string, err error) error {
	return fmt.Errorf("column %q holds %.40q: %w", column, cell, err)
}
