package rows

import (
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
)

var floatJSON = codec.JSON[float64]()

// AppendJSON writes a value with no white space. A number keeps its digits, and bytes are Base64.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case Null:
		return append(dst, "null"...)
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int:
		return strconv.AppendInt(dst, v.n, 10)
	case Decimal:
		return v.appendDigits(dst)
	case Float:
		dst, _ = floatJSON.Encode(dst, v.float()) // it is finite
		return dst
	case Text:
		return appendQuoted(dst, v.chars())
	case Time:
		return append(v.Time().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case List:
		dst = append(dst, '[')
		for _, item := range v.Items() {
			dst = append(item.AppendJSON(dst), ',')
		}
		return closed(dst, ']')
	case Object:
		dst = append(dst, '{')
		for _, field := range v.Fields() {
			dst = append(field.Value.AppendJSON(append(appendQuoted(dst, field.Name), ':')), ',')
		}
		return closed(dst, '}')
	}
	return appendQuoted(dst, v.String())
}

// MarshalJSON is for dead letters.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// closed puts a bracket in the place of the last comma.
func closed(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func appendQuoted(dst []byte, text string) []byte {
	if !isPlain(text) {
		dst, _ = textJSON.Encode(dst, text) // all text has that form
		return dst
	}
	return append(append(append(dst, '"'), text...), '"')
}

// isPlain says that text is ASCII which needs no escape.
func isPlain(text string) bool {
	var all byte
	for i := range len(text) {
		all |= text[i]
	}
	return all < 0x80 && endOfPlain(text, 0) == len(text)
}

// appendCompact drops the white space between the tokens of JSON that has been checked.
func appendCompact(dst []byte, text string) []byte {
	if strings.IndexByte(text, ' ') < 0 && strings.IndexByte(text, '\n') < 0 && strings.IndexByte(text, '\r') < 0 && strings.IndexByte(text, '\t') < 0 {
		return append(dst, text...)
	}
	s, from := scanner{text: text}, 0
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case c == '"':
			i, _ = s.quoted(i)
		case classes[c]&isSpace != 0:
			dst, from = append(dst, text[from:i]...), s.space(i)
			i = from
		default:
			i++
		}
	}
	return append(dst, text[from:]...)
}
