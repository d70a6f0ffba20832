// Package record is what flows through the steps of a job file: a JSON object, and the metadata of its message.
//
// A value is nil, bool, string, int, float64, [Big], time.Time, []any or map[string]any, which is what
// expressions work on. Nothing changes a record or a value once it is made.
package record

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/codec"
)

// A Field is a name and its value.
type Field struct {
	Name  string
	Value any
}

// A Record has the fields that were decoded from a body, and then those that steps gave it.
type Record struct {
	// fields may name one twice, and the later one counts.
	fields []Field
	// body is kept only if the record may be needed whole. Then fields[:decoded] are only copies of some of it.
	body    string
	decoded int
	// opaque says that the body is not JSON.
	opaque bool
	// Metadata is kept only if something uses it. A window's result has none.
	Metadata *codec.Metadata
}

// removed is the value of a field that a step has taken out.
type removed struct{}

// New makes a record of fields, which it keeps.
func New(fields []Field, metadata *codec.Metadata) Record {
	return Record{fields: fields, Metadata: metadata}
}

// FromObject makes a record whose fields are in order of name.
func FromObject(object map[string]any, metadata *codec.Metadata) Record {
	fields := make([]Field, 0, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		fields = append(fields, Field{name, object[name]})
	}
	return New(fields, metadata)
}

// FromJSON makes a record of all the fields of an object.
func FromJSON(body string, metadata *codec.Metadata) (Record, error) {
	r := Record{body: body, Metadata: metadata}
	err := r.decodeAll()
	return r, err
}

func (r *Record) decodeAll() error {
	err := eachMember(r.body, func(name, value string) { r.fields = append(r.fields, Field{name, parseValid(value)}) })
	r.decoded = len(r.fields)
	return err
}

// Get returns a field's value, which is nil if it is missing.
func (r Record) Get(name string) any {
	for i := len(r.fields) - 1; i >= 0; i-- {
		if field := &r.fields[i]; field.Name == name {
			if _, gone := field.Value.(removed); gone {
				return nil
			}
			return field.Value
		}
	}
	return nil
}

// With returns a record in which the fields are added or replaced.
func (r Record) With(fields ...Field) Record {
	r.fields = slices.Concat(r.fields, fields)
	return r
}

// Without returns a record that lacks the fields.
func (r Record) Without(names []string) Record {
	gone := make([]Field, len(names))
	for i, name := range names {
		gone[i] = Field{name, removed{}}
	}
	return r.With(gone...)
}

// Object returns all the fields, of a record whose [Usage] is Whole.
func (r Record) Object() map[string]any {
	object := map[string]any{}
	for _, field := range r.all(parseValid) {
		object[field.Name] = field.Value
	}
	return object
}

// all returns each field once, where it first stood. The body's values are read with a function.
func (r Record) all(read func(text string) any) []Field {
	if r.opaque {
		return nil
	}
	var fields []Field
	places := map[string]int{}
	put := func(field Field) {
		if i, found := places[field.Name]; found {
			fields[i] = field
		} else {
			places[field.Name], fields = len(fields), append(fields, field)
		}
	}
	if r.body != "" {
		_ = eachMember(r.body, func(name, value string) { put(Field{name, read(value)}) }) // Decode has checked it
	}
	for _, field := range r.fields[r.decoded:] {
		put(field)
	}
	return slices.DeleteFunc(fields, func(field Field) bool { return field.Value == removed{} })
}
