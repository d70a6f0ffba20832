package avro

import (
	"encoding/json"
	"strings"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avrocheck"
)

// exactDefault is a property that holds the JSON text of a field's default. The library reads the default itself
// through a float64, which changes a large long.
const exactDefault = "sluice.default"

func parseKeepingDefaults(text string) (hamba.Schema, error) {
	if _, err := avrocheck.Parse("schema", text); err != nil {
		return nil, err
	}
	var schema any
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	_ = in.Decode(&schema) // It is valid JSON, so it can be read and written again.
	keepDefaults(schema)
	marked, _ := json.Marshal(schema)
	return avrocheck.Parse("schema", string(marked))
}

func keepDefaults(part any) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			keepDefaults(item)
		}
	case map[string]any:
		if value, found := part["default"]; found {
			text, _ := json.Marshal(value)
			part[exactDefault] = string(text)
		}
		keepDefaults([]any{part["type"], part["fields"], part["items"], part["values"]})
	}
}

// defaultOf gives a missing value for a field that has none.
func defaultOf(f *hamba.Field) rows.Value {
	text, found := f.Prop(exactDefault).(string)
	if !found {
		return rows.Value{}
	}
	v, _ := rows.Parse(text)
	return v
}

// appendDefault takes a default as a schema writes it: that of the type beneath a logical one, that of the first
// branch of a union, and bytes as the characters 0 to 255.
func appendDefault(dst []byte, schema hamba.Schema, v rows.Value, depth int) (_ []byte, err error) {
	if depth > avrocheck.MaxDepth {
		return dst, errDeep
	}
	switch s := schema.(type) {
	case *hamba.RefSchema:
		return appendDefault(dst, s.Schema(), v, depth)
	case *hamba.UnionSchema:
		return appendDefault(appendLong(dst, 0), s.Types()[0], v, depth)
	case *hamba.ArraySchema:
		return appendBlock(dst, len(v.Items()), func(dst []byte, i int) ([]byte, error) {
			return appendDefault(dst, s.Items(), v.Items()[i], depth+1)
		})
	case *hamba.MapSchema:
		return appendBlock(dst, len(v.Fields()), func(dst []byte, i int) ([]byte, error) {
			return appendDefault(appendBytes(dst, v.Fields()[i].Name), s.Values(), v.Fields()[i].Value, depth+1)
		})
	case *hamba.RecordSchema:
		for i := 0; i < len(s.Fields()) && err == nil; i++ {
			f := s.Fields()[i]
			inner := v.Get(f.Name())
			if inner.IsMissing() {
				inner = defaultOf(f)
			}
			dst, err = appendDefault(dst, f.Type(), inner, depth+1)
		}
		return dst, err
	}
	switch schema.Type() {
	case hamba.Bytes, hamba.Fixed:
		var data []byte
		for _, char := range v.Text() {
			data = append(data, byte(char))
		}
		v = rows.OfBytes(string(data))
	case hamba.Float:
		f, _ := v.AsFloat()
		return appendFloat(dst, f, 32), nil // The schema itself asks for the nearest float.
	}
	return primitive(schema).write(dst, v, depth)
}
