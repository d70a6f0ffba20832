package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
)

// A rowReader finds where the rows of CSV end. It leaves cutting them into cells to the decoders.
type rowReader struct {
	*lineReader
	dialect
	// joined holds a row of several lines.
	joined []byte
}

// scan returns the next row that has something in a cell.
func (r *rowReader) scan() (entry, error) {
	for {
		e, err := r.lineReader.scan()
		switch {
		case err != nil || e.bad != nil:
			return e, err
		case bytes.Count(e.text, []byte{'"'})%2 == 1 && r.endsInQuotes(string(e.text)):
			e, err = r.join(e)
		}
		if err != nil || e.bad != nil || !r.isBlank(e.text) {
			return e, err
		}
	}
}

// join adds lines to a row until its quote is closed, with the endings that they have in the file.
func (r *rowReader) join(e entry) (entry, error) {
	r.joined = append(r.joined[:0], e.text...)
	for open := true; open; {
		ending := r.ending
		line, err := r.read()
		if err == nil && len(r.joined)+len(ending)+len(line) > r.limit {
			err = fmt.Errorf("%w of %d bytes; close the quote, or raise the limit", errTooLong, r.limit)
		}
		switch {
		case errors.Is(err, errTooLong):
			e.bad, open = runsTo(r.at.line-1, err), false
		case errors.Is(err, io.EOF):
			open = false
		case err != nil:
			return entry{}, err
		default:
			r.joined, open = append(append(r.joined, ending...), line...), r.endsInQuotes(`"`+string(line))
		}
	}
	e.text = r.joined
	return e, nil
}

func runsTo(line int64, err error) error {
	return fmt.Errorf("in the row that runs to line %d, %w", line, err)
}

func (r *rowReader) isBlank(row []byte) bool {
	if bytes.ContainsFunc(row, func(c rune) bool { return c != r.delimiter && c != '"' && !unicode.IsSpace(c) }) {
		return false
	}
	cells, err := r.split(string(row))
	return err == nil && !slices.ContainsFunc(cells, filled)
}

// cellsOf cuts a row whose text passes the check, and explains what is wrong with any other.
func (d dialect) cellsOf(row entry, check func([]byte) error) (cells []string, err error) {
	if row.bad != nil {
		return nil, row.bad
	}
	err = check(row.text)
	if err == nil {
		cells, err = d.split(string(row.text))
		if err == nil {
			return cells, nil
		}
		err = fmt.Errorf("a quote is out of place or not closed; check that the delimiter is %q, put quotes around the whole cell, and double those inside it", d.delimiter)
	}
	if last := row.lastLine(); last > row.start.line {
		err = runsTo(last, err)
	}
	return nil, err
}

func (e entry) lastLine() int64 { return e.start.line + int64(bytes.Count(e.text, lineFeed)) }
