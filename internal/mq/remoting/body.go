package remoting

import (
	"encoding/json"
	"fmt"
)

const maxBodyDepth = 64

// UnmarshalBody decodes a body written by a server, whose JSON has two
// oddities: a key may be a bare integer, or an object. Both become string
// keys, the second holding the object's JSON text.
func UnmarshalBody[T any](body []byte) (value T, err error) {
	standard, err := quoteKeys(body)
	if err == nil {
		err = json.Unmarshal(standard, &value)
	}
	if err != nil {
		err = fmt.Errorf("%w: body: %w", ErrMalformed, err)
	}
	return value, err
}

// quoteKeys leaves every other fault for the JSON decoder to find.
func quoteKeys(body []byte) ([]byte, error) {
	out := make([]byte, 0, len(body)+16)
	var open []byte
	atKey := false
	for i := 0; i < len(body); {
		b, end := body[i], i+1
		switch {
		case b <= ' ':
			i++
			out = append(out, b)
			continue
		case b == '"':
			end = stringEnd(body, i)
		case atKey && b != '}':
			end = keyEnd(body, i)
			out = appendQuoted(out, string(body[i:end]))
			i, atKey = end, false
			continue
		case b == '{' || b == '[':
			open = append(open, b)
			if len(open) > maxBodyDepth {
				return nil, fmt.Errorf("nested more than %d deep", maxBodyDepth)
			}
		case (b == '}' || b == ']') && len(open) > 0:
			open = open[:len(open)-1]
		}
		atKey = b == '{' || b == ',' && len(open) > 0 && open[len(open)-1] == '{'
		out = append(out, body[i:end]...)
		i = end
	}
	return out, nil
}

func stringEnd(body []byte, start int) int {
	for i := start + 1; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(body)
}

// keyEnd finds the colon that ends an unquoted key.
func keyEnd(body []byte, start int) int {
	depth := 0
	for i := start; i < len(body); i++ {
		switch body[i] {
		case '"':
			i = stringEnd(body, i) - 1
		case '{':
			depth++
		case '}':
			depth--
		case ':':
			if depth <= 0 && i > start {
				return i
			}
		}
	}
	return len(body)
}
