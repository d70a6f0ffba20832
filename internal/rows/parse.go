package rows

import (
	"iter"
	"strings"

	"github.com/sluice/sluice/codec"
)

var textJSON = codec.JSON[string]()

// Parse reads any JSON value, or what fastjson writes.
func Parse(text string) (Value, error) {
	s := scanner{text: text}
	s.finish(s.value(s.space(0), 0))
	if s.err != nil {
		return Value{}, s.err
	}
	v, _ := s.build(s.space(0))
	if s.hasRef {
		v, _, s.err = resolveRefs(v)
	}
	return v, s.err
}

// parseValid reads a value that a scanner has checked. The result does not refer to the text.
func parseValid(text string) Value {
	switch text[0] {
	case '"':
		return OfText(unquote(text))
	case 't', 'f':
		return OfBool(text[0] == 't')
	case 'n':
		return Nil()
	case '[', '{':
		v, _ := (&scanner{text: text}).build(0)
		return v
	}
	return number(text)
}

// next passes over the bracket or comma at an offset of text that has been checked, and says whether an item follows.
func (s *scanner) next(i int) (_ int, more bool) {
	if i = s.space(i); s.text[i] == ']' || s.text[i] == '}' {
		return i + 1, false
	}
	if i = s.space(i + 1); s.text[i] == ']' || s.text[i] == '}' {
		return i + 1, false
	}
	return i, true
}

func (s *scanner) build(start int) (v Value, end int) {
	switch s.text[start] {
	case '[':
		var items []Value
		i, more := s.next(start)
		for ; more; i, more = s.next(i) {
			v, i = s.build(i)
			items = append(items, v)
		}
		return OfList(items), i
	case '{':
		var fields []Field
		i, more := s.next(start)
		for ; more; i, more = s.next(i) {
			name, at := s.key(i)
			v, i = s.build(at)
			fields = append(fields, Field{strings.Clone(name), v})
		}
		return OfObject(fields), i
	}
	end = s.value(start, 0)
	return parseValid(s.text[start:end]), end
}

// members gives the name and the text of each field of an object that has been checked. The items of an array have no names.
func members(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		s := scanner{text: text}
		isObject := s.at(s.space(0)) == '{'
		for i, more := s.next(0); more; i, more = s.next(i) {
			name, start := "", i
			if isObject {
				name, start = s.key(i)
			}
			if i = s.value(start, 0); !yield(name, text[start:i]) {
				return
			}
		}
	}
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return strings.Clone(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = textJSON.Decode([]byte(quoted), &text) // a scanner has checked it
	return text
}
