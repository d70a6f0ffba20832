package rows

import (
	"errors"
	"fmt"
	"strings"
)

// maxDepth bounds how deeply a message nests.
const maxDepth = 300

// A scanner checks JSON in one pass and builds only what is asked for, so a field that the job does not
// use costs no memory. The libraries either build a tree of the whole message, or skip without checking.
type scanner struct {
	text string
	// err is set along with an offset of -1.
	err error
	// bareKeys holds the start and the end of each key that has no quotes, and hasRef says that there
	// is a key "$ref". Both are what fastjson writes by default.
	bareKeys []int
	hasRef   bool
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
		return s.object(i, depth+1, nil, 0, nil)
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

// object also fills the slots of the fields that are wanted.
func (s *scanner) object(i, depth int, wanted []*path, mayWant sieve, slots []Value) int {
	if i = s.space(i + 1); s.at(i) == '}' {
		return i + 1
	}
	for {
		var name string
		key, start, end := nextField(s.text, i, mayWant)
		if start > 0 {
			name = s.text[key+1 : start-2]
		} else if name, start = s.key(s.space(key)); start < 0 {
			return -1
		}
		switch p := find(wanted, name); {
		case p == nil && end > 0:
		case p == nil:
			end = s.value(s.space(start), depth)
		case end == 0 || p.inner != nil:
			end = s.fill(p, s.space(start), depth, slots)
		case s.text[start] == '"':
			slots[p.slot] = OfText(strings.Clone(s.text[start+1 : end-1]))
		default:
			slots[p.slot] = OfInt(shortInteger(s.text[start:end]))
		}
		if end < 0 {
			return -1
		} else if i = s.space(end); s.at(i) == '}' {
			return i + 1
		} else if s.at(i) != ',' {
			return s.fail(i)
		}
		i = s.space(i + 1)
	}
}

// key returns a field's name, and the offset of its value.
func (s *scanner) key(i int) (name string, start int) {
	var end int
	if c := s.at(i); c == '"' {
		var escaped bool
		if end, escaped = s.quoted(i); end < 0 {
			return "", -1
		}
		name = s.text[i+1 : end-1]
		if escaped {
			name = unquote(s.text[i:end])
		}
		s.hasRef = s.hasRef || name == refKey
	} else if end = s.value(i, maxDepth); end < 0 {
		return "", s.fail(i)
	} else {
		name, s.bareKeys = s.text[i:end], append(s.bareKeys, i, end)
	}
	if end = s.space(end); s.at(end) != ':' {
		return "", s.fail(end)
	}
	return name, s.space(end + 1)
}

func (s *scanner) fill(p *path, start, depth int, slots []Value) int {
	p.clearInner(slots) // The field may have come before, and the later one counts.
	if !p.whole && s.at(start) == '{' && depth < maxDepth {
		slots[p.slot] = Nil()
		return s.object(start, depth+1, p.inner, p.sieve, slots)
	}
	end := s.value(start, depth)
	if end >= 0 {
		slots[p.slot] = parseValid(s.text[start:end])
	}
	return end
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
