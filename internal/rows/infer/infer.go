// Package infer guesses the types of columns from sample messages. Every value of the sample fits the type
// that is guessed for it, and where no narrower type is sure to, the guess is json.
package infer

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/rows"
)

const (
	// maxColumns bounds the columns. Fields that appear later are left undeclared.
	maxColumns = 1000
	// maxMembers is the most names that a row may have. With more it is a map.
	maxMembers = 64
	// maxDepth and maxPlaces bound what is kept of nested values. What lies beyond them is json.
	maxDepth, maxPlaces = 8, 10_000
)

// A Guess gathers messages. Its zero value is ready for use.
type Guess struct {
	// Cells says that all values are the text of CSV cells, which are typed by their looks. An empty cell counts
	// as null, so the reader must make it one before it converts it.
	Cells bool

	top    place
	places int
}

// A place is what has been seen of one field, or of the items of one list or map.
type place struct {
	name string
	seen look
	// unlikely has the bit of each unit in which some number is no recent time.
	unlikely uint8
	// An object's values are in members while it may be a row, and in values once it is a map.
	members       []*place
	items, values *place
}

// Add takes the fields of one message.
func (g *Guess) Add(fields []rows.Field) {
	for _, field := range fields {
		if len(g.top.members) < maxColumns || g.top.find(field.Name) != nil {
			g.add(g.member(&g.top, field.Name), field.Value, 1)
		}
	}
}

// Columns gives them in the order in which they first appeared.
func (g *Guess) Columns() []rows.Column { return g.top.columns(new(bool)) }

// NeedsZone says that some timestamp among the columns was written with no zone.
func (g *Guess) NeedsZone() (needs bool) {
	g.top.columns(&needs)
	return needs
}

func (g *Guess) add(p *place, v rows.Value, depth int) {
	seen := lookOf(v, g.Cells)
	p.seen |= seen
	switch {
	case seen&(numbers|numberTexts) != 0:
		p.unlikely |= unlikelyUnits(v)
	case seen&(list|object) == 0:
	case depth > maxDepth || g.places > maxPlaces:
		p.seen |= unknown
	case seen == list:
		for _, item := range v.Items() {
			g.add(g.ensure(&p.items), item, depth+1)
		}
	default:
		g.addObject(p, v.Fields(), depth+1)
	}
}

func (g *Guess) addObject(p *place, fields []rows.Field, depth int) {
	isNamed := func(f rows.Field) bool { return !numberText.MatchString(f.Name) }
	if len(fields) > 0 && !slices.ContainsFunc(fields, isNamed) {
		g.makeMap(p)
	}
	for _, field := range fields {
		g.add(g.inside(p, field.Name), field.Value, depth)
	}
}

// inside gives the place for a field of an object, which becomes a map if that is one name too many.
func (g *Guess) inside(p *place, name string) *place {
	if len(p.members) == maxMembers && p.find(name) == nil {
		g.makeMap(p)
	}
	if p.values != nil {
		return p.values
	}
	return g.member(p, name)
}

func (p *place) find(name string) *place {
	if i := slices.IndexFunc(p.members, func(m *place) bool { return m.name == name }); i >= 0 {
		return p.members[i]
	}
	return nil
}

func (g *Guess) member(p *place, name string) *place {
	m := p.find(name)
	if m == nil {
		g.ensure(&m).name = strings.Clone(name)
		p.members = append(p.members, m)
	}
	return m
}

func (g *Guess) ensure(p **place) *place {
	if *p == nil {
		*p = new(place)
		g.places++
	}
	return *p
}

func (g *Guess) makeMap(p *place) {
	g.ensure(&p.values)
	for _, m := range p.members {
		g.merge(p.values, m)
	}
	p.members = nil
}

// merge gives up the place that it takes from.
func (g *Guess) merge(into, from *place) {
	g.places--
	into.seen |= from.seen
	into.unlikely |= from.unlikely
	if from.items != nil {
		g.merge(g.ensure(&into.items), from.items)
	}
	if from.values != nil {
		g.makeMap(into)
		g.merge(into.values, from.values)
	}
	for _, m := range from.members {
		g.merge(g.inside(into, m.name), m)
	}
}
