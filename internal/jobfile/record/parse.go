package record

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/codec"
)

var textJSON = codec.JSON[string]()

// Parse reads any JSON value.
func Parse(text string) (any, error) {
	s := scanner{text: text}
	s.finish(s.value(s.space(0), 0))
	if s.err != nil {
		return nil, s.err
	}
	value, _ := s.build(s.space(0))
	return value, nil
}

// parseValid reads a value that a scanner has checked. The result does not refer to the text.
func parseValid(text string) any {
	switch text[0] {
	case '"':
		return unquote(text)
	case 't', 'f':
		return text[0] == 't'
	case 'n':
		return nil
	case '[', '{':
		value, _ := (&scanner{text: text}).build(0)
		return value
	}
	return Number(text)
}

func (s *scanner) build(i int) (value any, end int) {
	// next passes over the bracket, comma or colon at or after an offset.
	next := func(i int) int { return s.space(s.space(i) + 1) }
	switch s.text[i] {
	case '[':
		list := []any{}
		for i = s.space(i); s.text[i] != ']' && s.at(next(i)) != ']'; i = s.space(i) {
			value, i = s.build(next(i))
			list = append(list, value)
		}
		return list, i + strings.IndexByte(s.text[i:], ']') + 1
	case '{':
		object := map[string]any{}
		for i = s.space(i); s.text[i] != '}' && s.at(next(i)) != '}'; i = s.space(i) {
			nameEnd, _ := s.quoted(next(i))
			name := unquote(s.text[next(i):nameEnd])
			object[name], i = s.build(next(nameEnd))
		}
		return object, i + strings.IndexByte(s.text[i:], '}') + 1
	}
	end = s.value(i, 0)
	return parseValid(s.text[i:end]), end
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return strings.Clone(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = textJSON.Decode([]byte(quoted), &text) // a scanner has checked it
	return text
}

// A Big is the digits of a number that does not fit in 64 bits. It is passed on exactly, but takes no part in arithmetic.
type Big string

// Number reads text that has the form of a JSON number.
func Number(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".eE") {
		return n
	}
	return Big(strings.Clone(text))
}
