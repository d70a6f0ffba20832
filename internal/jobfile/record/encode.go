package record

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
)

var floatJSON = codec.JSON[float64]()

// verbatim is JSON text that no step has touched.
type verbatim string

// Append writes a message as it came, and any other record as JSON with its fields in order.
func (r Record) Append(dst []byte) (_ []byte, err error) {
	if r.opaque || r.body != "" && r.decoded == len(r.fields) {
		return append(dst, r.body...), nil
	}
	fields := r.fields
	if r.body != "" || !isPlain(fields) {
		fields = r.all(func(text string) any { return verbatim(text) })
	}
	dst = append(dst, '{')
	for i, field := range fields {
		if dst, err = appendMember(dst, i, field.Name, field.Value); err != nil {
			return dst, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return append(dst, '}'), nil
}

// isPlain says that a few fields can be written as they stand.
func isPlain(fields []Field) bool {
	for i, field := range fields {
		if i > 64 || field.Value == (removed{}) || slices.ContainsFunc(fields[:i], func(earlier Field) bool { return earlier.Name == field.Name }) {
			return false
		}
	}
	return true
}

// MarshalJSON is for dead letters, and sinks that need JSON on one line.
func (r Record) MarshalJSON() ([]byte, error) {
	return r.Append(make([]byte, 0, len(r.body)+32*len(r.fields)))
}

func appendMember(dst []byte, index int, name string, value any) ([]byte, error) {
	if index > 0 {
		dst = append(dst, ',')
	}
	dst, err := appendText(dst, name)
	if err != nil {
		return dst, err
	}
	return AppendValue(append(dst, ':'), value)
}

func appendText(dst []byte, text string) ([]byte, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' || classes[r]&endsPlainText != 0 }) {
		return textJSON.Encode(dst, text)
	}
	return append(append(append(dst, '"'), text...), '"'), nil
}

// AppendValue writes a value as JSON. The keys of an object are sorted.
func AppendValue(dst []byte, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, value), nil
	case int:
		return strconv.AppendInt(dst, int64(value), 10), nil
	case float64:
		return floatJSON.Encode(dst, value)
	case string:
		return appendText(dst, value)
	case Big:
		return append(dst, value...), nil
	case verbatim:
		return append(dst, value...), nil
	case time.Time:
		return append(value.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(value) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = AppendValue(dst, value[i])
		}
		return append(dst, ']'), err
	case map[string]any:
		dst = append(dst, '{')
		for i, name := range slices.Sorted(maps.Keys(value)) {
			if dst, err = appendMember(dst, i, name, value[name]); err != nil {
				break
			}
		}
		return append(dst, '}'), err
	}
	return dst, fmt.Errorf("a %T has no form in JSON", value)
}

// MarshalJSON keeps a Big a number for a sink that writes JSON by itself.
func (b Big) MarshalJSON() ([]byte, error) { return []byte(b), nil }
