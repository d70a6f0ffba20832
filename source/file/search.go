package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A search finds a file's header and its delimiter, by reading the top of the file with each delimiter that is possible.
type search struct {
	Config
	check func([]byte) error
	// bind says whether the caller can use a header.
	bind func(names []string) error

	readings []*reading
	// refused holds the guesses that failed, one of which explains a search that finds nothing.
	refused []guess
}

// A reading is the top of a file under one delimiter. It reads only the rows that are asked for, since a pipe may be slow.
type reading struct {
	in   rowReader
	rows []entry
	err  error
}

func (r *reading) row(i int) (entry, bool) {
	for len(r.rows) <= i && r.err == nil {
		var e entry
		e, r.err = r.in.scan()
		if r.err == nil {
			e.text = bytes.Clone(e.text)
			r.rows, r.err = append(r.rows, e), e.bad // A line that is too long may never end.
		}
	}
	if i >= len(r.rows) {
		return entry{}, false
	}
	return r.rows[i], true
}

// A guess is a row taken for the header.
type guess struct {
	header
	// matches counts the expected names that it has.
	matches int
	// below holds the next row, if that fits.
	below []string
	// err rules the guess out, and unbound says that the caller did so.
	err     error
	unbound bool
	// doubt says why a likely guess cannot be trusted.
	doubt error
}

// find returns [io.EOF] for a file with no rows.
func (s *search) find(top *preview) (header, error) {
	if err := s.begin(top); err != nil {
		return header{}, err
	}
	var found []guess
	for _, r := range s.readings {
		_, hasRows := r.row(0)
		if !hasRows {
			return header{}, r.err
		}
		g := s.try(r, 0)
		if g.err == nil {
			found = append(found, g)
		}
	}
	var first guess
	if len(found) > 0 {
		first = slices.MinFunc(found, likelier)
	}
	if first.below == nil || first.matches == 0 && (len(first.names) < 2 || len(s.Columns) > 0) {
		var lower []guess
		for _, r := range s.readings {
			lower = append(lower, s.belowTitles(r, first)...)
		}
		if len(lower) > 0 {
			found = lower
		}
	}
	return s.choose(found)
}

// delimiterLine is how Excel is told a file's delimiter.
var delimiterLine = regexp.MustCompile(`^"?(?i:sep)=([^"\x{FFFD}\r])"?[,;\t]*$`)

func (s *search) begin(top *preview) error {
	look := func() *lineReader { return newLineReader(top.look(), s.MaxLineBytes, 4<<10) }
	possible := []rune(delimiters)
	if s.Delimiter != 0 {
		possible = []rune{s.Delimiter}
	}
	line, _ := look().read() // The readings meet any error again.
	stated := delimiterLine.FindSubmatch(line)
	if stated != nil {
		delimiter, _ := utf8.DecodeRune(stated[1])
		if s.Delimiter != 0 && s.Delimiter != delimiter {
			return fmt.Errorf("line 1: it says that the delimiter is %q, but that is set to %q; leave the setting out, or delete the line", delimiter, s.Delimiter)
		}
		possible = []rune{delimiter}
	}
	for _, delimiter := range possible {
		// Allowing spaces before quotes changes the end of no row that is good without them.
		r := &reading{in: rowReader{lineReader: look(), dialect: dialect{delimiter, !unicode.IsSpace(delimiter)}}}
		if stated != nil {
			_, r.err = r.in.read()
		}
		s.readings = append(s.readings, r)
	}
	return nil
}

var errOneColumn = errors.New("it has no delimiter")

// try takes a row that has been read for the header.
func (s *search) try(r *reading, i int) (g guess) {
	g.header, g.err = headerOf(r.rows[i], r.in.delimiter, s.check, s.Columns)
	for _, name := range g.names {
		if slices.Contains(s.Columns, name) {
			g.matches++
		}
	}
	switch {
	case g.err != nil:
	case len(g.cells) == 1 && r != s.readings[0]:
		g.err = errOneColumn // The first reading has made the same guess.
		g.unbound = slices.ContainsFunc(s.refused, func(same guess) bool { return same.firstLine == g.firstLine && same.unbound })
	default:
		g.err = s.bind(g.names)
		g.unbound = g.err != nil
	}
	if g.err != nil {
		s.refused = append(s.refused, g)
		return g
	}
	next, hasNext := r.row(i + 1)
	cells, err := g.cellsOf(next, func([]byte) error { return nil })
	if hasNext && err == nil && g.fits(cells) == nil {
		g.below = cells
	}
	return g
}

// likelier orders guesses by the names that they have, then from the top, and then by whether the next row fits.
func likelier(a, b guess) int {
	return cmp.Or(b.matches-a.matches, cmp.Compare(a.firstLine, b.firstLine), min(len(b.below), 1)-min(len(a.below), 1))
}

func (s *search) choose(found []guess) (header, error) {
	if len(found) == 0 {
		g := slices.MinFunc(s.refused, func(a, b guess) int { return cmp.Or(likelier(a, b), len(b.cells)-len(a.cells)) })
		return header{}, g.fault(g.err)
	}
	slices.SortStableFunc(found, likelier)
	g := found[0]
	if g.doubt == nil && g.below != nil && len(found) > 1 && likelier(g, found[1]) == 0 {
		g.doubt = fmt.Errorf("both %q and %q could separate its columns; set the delimiter", g.delimiter, found[1].delimiter)
	}
	if g.doubt != nil {
		return header{}, g.fault(g.doubt)
	}
	return g.header, nil
}

func (h *header) fault(err error) error {
	if errors.Is(err, io.EOF) { // From the caller's function, it must not pass for the end of the file.
		err = errors.New(err.Error())
	}
	return fmt.Errorf("line %d, the header: %w", h.firstLine, err)
}
