package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"
)

// maxDepth bounds how deeply a message nests.
const maxDepth = 300

// A scanner checks JSON strictly in one pass and builds nothing, so a field that the job does not
// use costs no memory. The libraries either build a tree of the whole message, or skip without checking.
type scanner struct {
	text string
	// err is set along with an offset of -1.
	err error
}

// eachMember calls visit with the name and the JSON text of each field of an object.
func eachMember(text string, visit func(name, value string)) error {
	s := scanner{text: text}
	start := s.space(0)
	isObject := s.at(start) == '{'
	if isObject {
		s.finish(s.object(start, 1, visit))
	} else {
		s.finish(s.value(start, 0))
	}
	if s.err == nil && !isObject {
		return fmt.Errorf("the message is a JSON %s, not an object", kindOf(text[start]))
	}
	return s.err
}

func kindOf(first byte) string {
	switch first {
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

func (s *scanner) finish(end int) {
	if end >= 0 && s.space(end) < len(s.text) {
		s.fail(s.space(end))
	}
}

func (s *scanner) fail(i int) int {
	if i >= len(s.text) {
		s.err = errors.New("not valid JSON: it ends too early")
	} else {
		s.err = fmt.Errorf("not valid JSON: %.20q at byte %d is out of place", s.text[i:], i+1)
	}
	return -1
}

func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) space(i int) int {
	for i < len(s.text) && classes[s.text[i]]&isSpace != 0 {
		i++
	}
	return i
}

const (
	isSpace = 1 << iota
	isDigit
	isHex
	endsPlainText
)

var classes = func() (classes [256]byte) {
	for class, members := range map[byte]string{isSpace: " \t\r\n", isDigit: "0123456789", isHex: "0123456789abcdefABCDEF", endsPlainText: `"\`} {
		for _, c := range []byte(members) {
			classes[c] |= class
		}
	}
	for c := range ' ' {
		classes[c] |= endsPlainText
	}
	return classes
}()

// value takes the offset at which a value begins and returns the one after it, as do those that it calls.
func (s *scanner) value(i, depth int) int {
	switch c := s.at(i); {
	case c == '"':
		end, _ := s.quoted(i)
		return end
	case c == '-' || classes[c]&isDigit != 0:
		return s.number(i)
	case (c == '{' || c == '[') && depth >= maxDepth:
		s.err = fmt.Errorf("the message nests more than %d levels deep", maxDepth)
		return -1
	case c == '{':
		return s.object(i, depth+1, nil)
	case c == '[':
		return s.array(i, depth+1)
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if strings.HasPrefix(s.text[i:], word) {
			return i + len(word)
		}
	}
	return s.fail(i)
}

func (s *scanner) object(i, depth int, visit func(name, value string)) int {
	i = s.space(i + 1)
	if s.at(i) == '}' {
		return i + 1
	}
	for {
		if s.at(i) != '"' {
			return s.fail(i)
		}
		nameEnd, escaped := s.quoted(i)
		if nameEnd < 0 {
			return -1
		}
		colon := s.space(nameEnd)
		if s.at(colon) != ':' {
			return s.fail(colon)
		}
		start := s.space(colon + 1)
		end := s.value(start, depth)
		if end < 0 {
			return -1
		}
		if visit != nil && escaped {
			visit(unquote(s.text[i:nameEnd]), s.text[start:end])
		} else if visit != nil {
			visit(s.text[i+1:nameEnd-1], s.text[start:end])
		}
		i = s.space(end)
		if s.at(i) == '}' {
			return i + 1
		} else if s.at(i) != ',' {
			return s.fail(i)
		}
		i = s.space(i + 1)
	}
}

func (s *scanner) array(i, depth int) int {
	i = s.space(i + 1)
	if s.at(i) == ']' {
		return i + 1
	}
	for {
		i = s.value(i, depth)
		if i < 0 {
			return -1
		}
		i = s.space(i)
		if s.at(i) == ']' {
			return i + 1
		} else if s.at(i) != ',' {
			return s.fail(i)
		}
		i = s.space(i + 1)
	}
}

func (s *scanner) quoted(i int) (end int, escaped bool) {
	for ; ; escaped = true {
		i = endOfPlain(s.text, i+1)
		if s.at(i) == '"' {
			return i + 1, escaped
		}
		switch c, next := s.at(i), s.at(i+1); {
		case c == '\\' && strings.IndexByte(`"\/bfnrt`, next) >= 0:
			i++
		case c == '\\' && next == 'u' && classes[s.at(i+2)]&classes[s.at(i+3)]&classes[s.at(i+4)]&classes[s.at(i+5)]&isHex != 0:
			i += 5
		default:
			return s.fail(i), escaped
		}
	}
}

// endOfPlain finds the next quote, backslash or control character, eight bytes at a time.
func endOfPlain(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		// A byte's high bit is set by a borrow. Only the lowest is sure, and only that is used.
		if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && classes[text[i]]&endsPlainText == 0 {
		i++
	}
	return i
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		i++
		if s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(start int) int {
	i := start
	for i < len(s.text) && classes[s.text[i]]&isDigit != 0 {
		i++
	}
	if i == start {
		return s.fail(i)
	}
	return i
}
