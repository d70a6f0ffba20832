package state

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A shape is a text that holds schemas, with its structs taken out.
type shape struct {
	frame   string
	structs []structShape
}

// A structShape is a struct, or the measures of an aggregate, which are told apart by what they mean.
type structShape struct {
	schema     string
	names      []string
	fields     []shape
	isMeasures bool
}

func shapeOf(text string) shape {
	s, _ := cutShape(text, "")
	return s
}

// cutShape reads up to one of some bytes, that is not in brackets, or to the end. Quoted text holds no struct.
func cutShape(text, ends string) (s shape, rest string) {
	var frame strings.Builder
	for open := 0; text != "" && (open > 0 || !strings.Contains(ends, text[:1])); {
		if inner, after, found := cutFields(text); found {
			s.structs, text = append(s.structs, inner), after
			frame.WriteString("{}")
			continue
		}
		next := text[:1]
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			next = quoted
		} else {
			open += strings.Count(next, "(") - strings.Count(next, ")")
		}
		frame.WriteString(next)
		text = text[len(next):]
	}
	s.frame = frame.String()
	return s, text
}

func cutFields(text string) (s structShape, rest string, found bool) {
	if text[0] == '{' {
		s, rest = cutStruct(text)
		return s, rest, true
	}
	return cutMeasures(text)
}

func cutStruct(text string) (s structShape, rest string) {
	for rest = text[1:]; rest != "" && rest[0] != '}'; {
		var (
			name  string
			field shape
		)
		name, rest, _ = strings.Cut(strings.TrimPrefix(rest, "; "), " ")
		field, rest = cutShape(rest, ";}")
		s.names, s.fields = append(s.names, name), append(s.fields, field)
	}
	rest = strings.TrimPrefix(rest, "}")
	s.schema = text[:len(text)-len(rest)]
	return s, rest
}

// MeasuresBegin is the start of the schema of several totals.
const MeasuresBegin = "several ("

// Again is added to the name of a measure that an earlier one has.
const Again = " again"

var measureLabel = regexp.MustCompile(`, ("\w+\((?:[^"\\]|\\.)*\)")$`)

// cutMeasures finds none unless each total has a label such as "sum(cents)". Others are known only by their places.
func cutMeasures(text string) (s structShape, rest string, found bool) {
	if rest, found = strings.CutPrefix(text, MeasuresBegin); !found {
		return s, text, false
	}
	for rest != "" && rest[0] != ')' {
		var field shape
		field, rest = cutShape(strings.TrimPrefix(rest, "; "), ";)")
		label := measureLabel.FindStringSubmatch(field.frame)
		if label == nil {
			return s, text, false
		}
		name, _ := strconv.Unquote(label[1])
		for slices.Contains(s.names, name) {
			name += Again
		}
		s.names, s.fields = append(s.names, name), append(s.fields, field)
	}
	rest = strings.TrimPrefix(rest, ")")
	s.schema, s.isMeasures = text[:len(text)-len(rest)], true
	return s, rest, true
}
