package avro

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	hamba "github.com/hamba/avro/v2"
)

// isRecursive reports whether a schema holds a record that holds itself.
func isRecursive(schema hamba.Schema) bool {
	inside := map[string]bool{} // false for a record that has been cleared
	var visit func(hamba.Schema) bool
	visit = func(schema hamba.Schema) bool {
		switch s := schema.(type) {
		case *hamba.RefSchema:
			return visit(s.Schema())
		case *hamba.ArraySchema:
			return visit(s.Items())
		case *hamba.MapSchema:
			return visit(s.Values())
		case *hamba.UnionSchema:
			return slices.ContainsFunc(s.Types(), visit)
		case *hamba.RecordSchema:
			if _, seen := inside[s.FullName()]; !seen {
				inside[s.FullName()] = true
				inside[s.FullName()] = slices.ContainsFunc(s.Fields(), func(f *hamba.Field) bool { return visit(f.Type()) })
			}
			return inside[s.FullName()]
		}
		return false
	}
	return visit(schema)
}

// requireFields fails if a struct within t lacks a field of the schema whose type is needed.
func requireFields(schema hamba.Schema, t reflect.Type, needed func(hamba.Schema) bool) error {
	return requirement{needed, map[pairing]bool{}}.check(schema, t)
}

type requirement struct {
	needed func(hamba.Schema) bool
	seen   map[pairing]bool
}

type pairing struct {
	schema hamba.Schema
	t      reflect.Type
}

func (r requirement) check(schema hamba.Schema, t reflect.Type) error {
	if r.seen[pairing{schema, t}] {
		return nil
	}
	r.seen[pairing{schema, t}] = true
	if t.Kind() == reflect.Pointer {
		return r.check(schema, t.Elem())
	}
	switch s := schema.(type) {
	case *hamba.RefSchema:
		return r.check(s.Schema(), t)
	case *hamba.ArraySchema:
		if t.Kind() == reflect.Slice {
			return r.check(s.Items(), t.Elem())
		}
	case *hamba.MapSchema:
		if t.Kind() == reflect.Map {
			return r.check(s.Values(), t.Elem())
		}
	case *hamba.UnionSchema:
		if _, value := s.Indices(); s.Nullable() {
			return r.check(s.Types()[value], t)
		}
	case *hamba.RecordSchema:
		if t.Kind() == reflect.Struct {
			return r.checkStruct(s, t)
		}
	}
	return nil
}

func (r requirement) checkStruct(record *hamba.RecordSchema, t reflect.Type) error {
	members := reflect.VisibleFields(t)
	for _, field := range record.Fields() {
		i := slices.IndexFunc(members, func(m reflect.StructField) bool {
			tag, _, _ := strings.Cut(m.Tag.Get("avro"), ",")
			name := cmp.Or(tag, m.Name)
			return m.IsExported() && !m.Anonymous && (name == field.Name() || slices.Contains(field.Aliases(), name))
		})
		if i >= 0 {
			if err := r.check(field.Type(), members[i].Type); err != nil {
				return err
			}
		} else if r.needed(field.Type()) {
			return fmt.Errorf("%v lacks the field %q of the Avro record %s", t, field.Name(), record.FullName())
		}
	}
	return nil
}
