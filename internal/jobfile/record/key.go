package record

import (
	"strconv"
	"time"
)

// A Key is one or more values by which records are grouped. It keeps the number 7 apart from the
// text "7", and is part of the stored format.
type Key struct {
	Text string
	// IsJSON is false for the usual key, which is one text.
	IsJSON bool
}

// KeyPart says whether a value can be part of a key, and makes equal values alike.
func KeyPart(value any) (any, bool) {
	switch typed := value.(type) {
	case string, int, bool, Big:
		return value, true
	case time.Time:
		return typed.UTC().Format(time.RFC3339Nano), true
	}
	n, ok := AsInt(value)
	return n, ok
}

// KeyOf takes one result of [KeyPart], or a list of them. It also takes any other value, to count the distinct ones.
func KeyOf(value any) Key {
	switch value := value.(type) {
	case string:
		return Key{Text: value}
	case int:
		return Key{strconv.Itoa(value), true}
	}
	text, _ := AppendValue(nil, value) // every value has that form
	return Key{string(text), true}
}

// Value undoes [KeyOf].
func (k Key) Value() any {
	if !k.IsJSON {
		return k.Text
	}
	return parseValid(k.Text)
}
