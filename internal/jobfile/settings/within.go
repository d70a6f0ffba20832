package settings

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A span is a single value as the file has it.
type span struct {
	// from is at its first character, or before that on the same line.
	from  position
	typed string
}

// AddWithin notes a fault at a byte of a setting's value.
func (f *Faults) AddWithin(setting any, offset int, message string) {
	p := f.placeOf(setting)
	f.add(f.positionIn(p.span, f.typedOffset(p.typed, offset)), "%s", f.WithVariables(setting, message))
	p.markBroken()
}

// typedOffset takes one in the expanded text. One inside a variable's value is that of the variable.
func (f *Faults) typedOffset(typed string, offset int) int {
	for _, match := range variable.FindAllStringIndex(typed, -1) {
		value, _ := expand(typed[match[0]:match[1]], f.lookupEnv) // A fault in it has been reported.
		if offset < match[0]+len(value) {
			return min(offset, match[0])
		}
		offset += match[1] - match[0] - len(value)
	}
	return min(offset, len(typed))
}

// positionIn finds the value's characters one by one in the file, since YAML has changed the space and the quotes between them.
func (f *Faults) positionIn(s span, offset int) position {
	at, rest := top, f.text
	advance := func() (c rune) {
		c, size := utf8.DecodeRuneInString(rest)
		if rest, at.column = rest[size:], at.column+1; c == '\n' {
			at = position{at.line + 1, 1}
		}
		return c
	}
	for rest != "" && (at.line < s.from.line || at.line == s.from.line && at.column < s.from.column) {
		advance()
	}
	for i, wanted := range s.typed {
		for !unicode.IsSpace(wanted) && rest != "" {
			if here := at; advance() == wanted {
				if i >= offset {
					return here
				}
				break
			}
		}
	}
	return at
}

// WithVariables puts a setting's variables back in the place of their values, which may be secrets. Those that are
// too short to be are left, since they would also be found inside other words.
func (f *Faults) WithVariables(setting any, text string) string {
	const shortestSecret = 6
	typed := f.placeOf(setting).typed
	for _, match := range variable.FindAllStringSubmatch(typed, -1) {
		if value, _ := f.lookupEnv(match[1]); len(value) >= shortestSecret && !strings.Contains(typed, value) {
			text = strings.ReplaceAll(text, value, fmt.Sprintf("${%s}", match[1]))
		}
	}
	return text
}
