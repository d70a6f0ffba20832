package state

import (
	"maps"
	"slices"
	"strings"
)

// Layouts let a [Reader] take what was saved before structs gained fields, or aggregates measures. For the schema of
// each they list the places that its saved fields now have.
type Layouts map[string][]int

// A Change is a text that holds schemas, as it was and as it is.
type Change struct{ Was, Is string }

// Align says how to read what was saved before the changes. It fails unless they only add fields to
// structs, or reorder them.
func Align(changes ...Change) (Layouts, bool) {
	layouts := Layouts{}
	for _, change := range changes {
		if !layouts.align(shapeOf(change.Was), shapeOf(change.Is)) {
			return nil, false
		}
	}
	maps.DeleteFunc(layouts, func(schema string, places []int) bool {
		return slices.IsSorted(places) && len(places) == len(shapeOf(schema).structs[0].names)
	})
	if len(layouts) == 0 {
		return nil, true
	}
	return layouts, true
}

func (l Layouts) align(was, is shape) bool {
	if was.frame != is.frame || len(was.structs) != len(is.structs) {
		return false
	}
	for i, before := range was.structs {
		now, places := is.structs[i], []int{}
		if before.isMeasures != now.isMeasures {
			return false
		}
		for j, name := range before.names {
			place := slices.Index(now.names, name)
			// Measures of one name, as the quantiles of a field are, are known only by their order, which a further one may have changed.
			isAmbiguous := slices.Contains(now.names, name+Again) && !slices.Contains(before.names, name+Again)
			if place < 0 || isAmbiguous || !l.align(before.fields[j], now.fields[place]) {
				return false
			}
			places = append(places, place)
		}
		// Two structs that differed and are now alike could not be told apart.
		if known, found := l[now.schema]; found && !slices.Equal(known, places) {
			return false
		}
		l[now.schema] = places
	}
	return true
}

// HasMeasures says that those of an aggregate have changed.
func (l Layouts) HasMeasures() bool {
	for schema := range l {
		if strings.HasPrefix(schema, MeasuresBegin) {
			return true
		}
	}
	return false
}

// A FieldChange is one that a person can be told of.
type FieldChange struct {
	// Name is what a measure means, such as sum(cents).
	Name      string
	IsMeasure bool
	How       int
}

// How a field may change.
const (
	Added = iota
	Removed
	Retyped
)

// Fields lists those that differ, at any depth.
func (c Change) Fields() []FieldChange { return changedFields(shapeOf(c.Was), shapeOf(c.Is), nil) }

func changedFields(was, is shape, found []FieldChange) []FieldChange {
	for i := 0; i < len(was.structs) && len(was.structs) == len(is.structs); i++ {
		before, now := was.structs[i], is.structs[i]
		note := func(name string, how int) {
			if change := (FieldChange{name, now.isMeasures, how}); !slices.Contains(found, change) {
				found = append(found, change)
			}
		}
		for j, name := range before.names {
			switch place := slices.Index(now.names, name); {
			case place < 0:
				note(name, Removed)
			case before.fields[j].frame != now.fields[place].frame:
				note(name, Retyped)
			default:
				found = changedFields(before.fields[j], now.fields[place], found)
			}
		}
		for _, name := range now.names {
			if !slices.Contains(before.names, name) {
				note(name, Added)
			}
		}
	}
	return found
}
