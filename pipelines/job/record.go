package job

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/sluice/sluice/codec"
)

// A record is a JSON object on its way through the steps. Its values are nil, bool, string, int,
// float64, []any or map[string]any, which is what expressions work on.
type record struct {
	fields map[string]any
	// order lists the fields of a record that a step made.
	order []string
	// original is the body of a message, kept only if it may reach the sink unchanged.
	original []byte
	// metadata is that of the message, kept only if a sink passes it on. A window's result has none.
	metadata *codec.Metadata
}

// usedFields is what a job needs of each message.
type usedFields struct {
	names []string
	// locals are those of the names that an expression declares with let.
	locals   []string
	all      bool
	original bool
	metadata bool
	// opaque says that bodies are not JSON.
	opaque bool
}

// records is the codec for records. Decoding skips the fields that the job never looks at.
type records struct {
	used    *usedFields
	parsers *fastjson.ParserPool
}

var byteOrderMark = []byte("\uFEFF")

func (c records) Decode(data []byte, r *record) error {
	if c.used.opaque {
		r.original = append([]byte{}, data...)
		return nil
	}
	data = bytes.TrimPrefix(data, byteOrderMark)
	parser := c.parsers.Get()
	defer c.parsers.Put(parser)
	// Parsing is lenient but bounds the depth; validating is strict but does not.
	root, err := parser.ParseBytes(data)
	if err == nil {
		err = fastjson.ValidateBytes(data)
	}
	if err != nil {
		return invalidJSON(err)
	}
	object, err := root.Object()
	if err != nil {
		return fmt.Errorf("the message is a JSON %s, not an object", root.Type())
	}
	r.fields = make(map[string]any, len(c.used.names))
	object.Visit(func(key []byte, value *fastjson.Value) {
		if name, used := c.used.find(key); used && err == nil {
			if r.fields[name], err = convert(value); err != nil {
				err = fmt.Errorf("field %q: %w", name, err)
			}
		}
	})
	if c.used.original {
		r.original = bytes.Clone(data)
	}
	return err
}

func (c records) forSource() codec.Codec[record] {
	if c.used.metadata {
		return recordsWithMetadata{c}
	}
	return c
}

type recordsWithMetadata struct{ records }

func (c recordsWithMetadata) DecodeWith(data []byte, metadata codec.Metadata, r *record) error {
	r.metadata = &metadata
	return c.Decode(data, r)
}

func (u *usedFields) find(key []byte) (string, bool) {
	for _, name := range u.names {
		if name == string(key) {
			return name, true
		}
	}
	if u.all {
		return string(key), true
	}
	return "", false
}

// invalidJSON keeps the innermost of the parser's reasons, which it nests once for each level.
func invalidJSON(err error) error {
	reason := err.Error()
	for _, level := range []string{"cannot parse JSON: ", "cannot parse object: ", "cannot parse object value: ", "cannot parse array: ", "cannot parse array value: "} {
		reason = strings.ReplaceAll(reason, level, "")
	}
	if strings.HasPrefix(reason, "cannot parse empty string") {
		reason = "it ends too early"
	}
	return fmt.Errorf("not valid JSON: %.200s", reason)
}

func convert(value *fastjson.Value) (converted any, err error) {
	switch value.Type() {
	case fastjson.TypeString:
		return string(value.GetStringBytes()), nil
	case fastjson.TypeNumber:
		var scratch [32]byte
		return convertNumber(value.MarshalTo(scratch[:0]))
	case fastjson.TypeTrue, fastjson.TypeFalse:
		return value.GetBool(), nil
	case fastjson.TypeArray:
		list := make([]any, len(value.GetArray()))
		for i, item := range value.GetArray() {
			if list[i], err = convert(item); err != nil {
				break
			}
		}
		return list, err
	case fastjson.TypeObject:
		object := map[string]any{}
		value.GetObject().Visit(func(key []byte, item *fastjson.Value) {
			if err == nil {
				object[string(key)], err = convert(item)
			}
		})
		return object, err
	}
	return nil, nil
}

// convertNumber keeps integers exact, and refuses those that it would have to round.
func convertNumber(text []byte) (number any, err error) {
	if bytes.ContainsAny(text, ".eE") {
		number, err = strconv.ParseFloat(string(text), 64)
	} else {
		number, err = strconv.Atoi(string(text))
	}
	if errors.Is(err, strconv.ErrRange) {
		err = fmt.Errorf("%.40s does not fit in 64 bits; send it as a string", string(text))
	}
	return number, err
}

var (
	anyJSON  = codec.JSON[any]()
	textJSON = codec.JSON[string]()
)

// MarshalJSON writes a message as it came, and a made record with its fields in the job file's order.
func (r record) MarshalJSON() (data []byte, err error) {
	if r.original != nil {
		return r.original, nil
	}
	data = append(make([]byte, 0, 32*len(r.order)), '{')
	for i, name := range r.order {
		if i > 0 {
			data = append(data, ',')
		}
		if data, err = textJSON.Encode(data, name); err == nil {
			data, err = anyJSON.Encode(append(data, ':'), r.fields[name])
		}
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
	}
	return append(data, '}'), nil
}

func (records) Encode(dst []byte, r record) ([]byte, error) {
	data, err := r.MarshalJSON()
	return append(dst, data...), err
}

// describe names a value in an error.
func describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "missing or null"
	case string:
		return fmt.Sprintf("the text %.40q", value)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprint(value)
}
