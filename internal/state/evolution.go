package state

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Layouts let a [Reader] take what was saved before structs gained fields. For the schema of each such
// struct they list the places that its saved fields now have.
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
		for j, name := range before.names {
			place := slices.Index(now.names, name)
			if place < 0 || !l.align(before.fields[j], now.fields[place]) {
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

// A shape is a text with its structs taken out.
type shape struct {
	frame   string
	structs []structShape
}

type structShape struct {
	schema string
	names  []string
	fields []shape
}

func shapeOf(text string) shape {
	s, _ := cutShape(text, wholeText)
	return s
}

const wholeText, oneField = false, true

// cutShape reads to the end of the text, or of the field that it begins with. Quoted text holds no struct.
func cutShape(text string, isField bool) (s shape, rest string) {
	var frame strings.Builder
	for text != "" && (!isField || text[0] != ';' && text[0] != '}') {
		if text[0] == '{' {
			var inner structShape
			inner, text = cutStruct(text)
			s.structs = append(s.structs, inner)
			frame.WriteString("{}")
			continue
		}
		next := text[:1]
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			next = quoted
		}
		frame.WriteString(next)
		text = text[len(next):]
	}
	s.frame = frame.String()
	return s, text
}

func cutStruct(text string) (s structShape, rest string) {
	for rest = text[1:]; rest != "" && rest[0] != '}'; {
		var (
			name  string
			field shape
		)
		name, rest, _ = strings.Cut(strings.TrimPrefix(rest, "; "), " ")
		field, rest = cutShape(rest, oneField)
		s.names, s.fields = append(s.names, name), append(s.fields, field)
	}
	rest = strings.TrimPrefix(rest, "}")
	s.schema = text[:len(text)-len(rest)]
	return s, rest
}
