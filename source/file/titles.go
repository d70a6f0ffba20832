package file

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A header is sought among so many rows if its names can tell it, and among fewer if only its looks can.
const rowsByNames, rowsByLooks = 30, 6

// valueForm is that of a number, a date or a time. Titles and the names of columns seldom have it.
var valueForm = regexp.MustCompile(`^\s*[+-]?\d[\d.,:/ TZ+-]*$`)

func hasValue(cells []string) bool { return slices.ContainsFunc(cells, valueForm.MatchString) }

// belowTitles returns the rows after the first that are more like the header than the guess at the first row, which may be zero.
func (s *search) belowTitles(r *reading, first guess) (found []guess) {
	picky := slices.ContainsFunc(s.refused, func(g guess) bool { return g.unbound })
	for i := 1; i < rowsByLooks || i < rowsByNames && (picky || len(s.Columns) > 0); i++ {
		_, exists := r.row(i)
		if !exists {
			break
		}
		g := s.try(r, i)
		picky = picky || g.unbound
		if g.err != nil {
			continue
		}
		data := slices.IndexFunc(r.rows[:i], func(row entry) bool { return !s.isTitle(row, g) })
		switch {
		case g.matches > first.matches:
			if data >= 0 {
				g.doubt = fmt.Errorf("line %d is above it, and could be a row of data; move that line below the header, or delete it", r.rows[data].start.line)
			}
		case first.matches > 0, data >= 0, hasValue(g.names):
			continue
		case picky && first.names == nil:
		case i >= rowsByLooks || !g.judgeLooks(r.rows[:i], first):
			continue
		}
		found = append(found, g)
		if g.below != nil && !hasValue(g.names) {
			break
		}
	}
	return found
}

// isTitle says that a row above a header can be neither a row of that table nor the header of another.
func (s *search) isTitle(row entry, g guess) bool {
	if row.bad != nil || s.check(row.text) != nil {
		return false
	}
	cells, err := g.split(string(row.text))
	if err != nil {
		return len(g.cells) > 1 && !bytes.ContainsAny(row.text, "\n"+string(g.delimiter))
	}
	words := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !filled(cell) })
	switch {
	case len(words) == 0:
		return true
	case valueForm.MatchString(words[0]):
		return false
	case len(words) == 1:
		return len(g.names) > 1
	}
	return len(cells) != len(g.cells) && !slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(g.names, func(name string) bool { return strings.EqualFold(nameIn(word), name) })
	})
}

// judgeLooks says whether a row looks like the header below its titles, where no name tells. It notes any doubt.
func (g *guess) judgeLooks(titles []entry, first guess) bool {
	if g.below == nil || len(g.names) < 2 {
		return false
	}
	// Lone titles have one cell each that is filled. A spreadsheet pads them to the table's width.
	lone, padded := len(first.names) < 2, true
	for _, title := range titles {
		cells, _ := g.split(string(title.text)) // A title with a stray quote counts as one cell.
		padded = padded && len(cells) == len(g.cells)
		lone = lone && len(slices.DeleteFunc(cells, func(cell string) bool { return !filled(cell) })) < 2
	}
	apart := g.firstLine > titles[len(titles)-1].lastLine()+1
	if hasValue(g.below) && (lone || apart) || lone && padded && apart {
		return true
	}
	g.doubt = fmt.Errorf("it could also be a row of data, with the header on line %d; name the columns that you expect, or delete the title if there is one", titles[0].start.line)
	return lone
}
