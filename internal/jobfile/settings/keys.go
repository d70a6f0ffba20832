// Package settings reads a YAML file into structs whose tags declare its keys. The same declarations
// give the JSON Schema, the reference page and starter files.
//
//	key      The name, and then any of: required; alternative, of which a struct takes exactly one;
//	         zero or signed, for a number or duration that need not be above zero; starter, to be set
//	         in a starter file.
//	         ",inline" takes a struct's keys as if it were embedded.
//	doc      What it means.
//	default  The value of a key that is left out.
//	unset    In words, what leaving it out does, where no fixed value would say that.
//	oneof    The words that are allowed.
//	max      The highest integer that is allowed.
//	example  YAML for a starter file.
package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Named is a mapping whose keys the user chooses, in the file's order.
type Named[T any] []Entry[T]

// An Entry is one line of a [Named].
type Entry[T any] struct {
	Name  string
	Value T
}

func (Entry[T]) isEntry() {}

// OneOf is whichever [Kind] of T the file names. Each kind is a key of the struct that holds the field.
type OneOf[T any] struct {
	Name     string
	Settings T
}

func (OneOf[T]) isOneOf() {}

// A Kind is one choice for a [OneOf].
type Kind struct {
	Name, Doc string
	// Example is YAML for a starter file, if the settings are no struct.
	Example string
	// New returns a pointer to empty settings, and a value that uses them, for [OneOf.Settings].
	New func() (settings, user any)
}

// A Catalog holds the kinds for each type that a [OneOf] is of.
type Catalog map[reflect.Type][]Kind

// A Section is a struct that several others share. It is described once, under its title.
type Section interface{ SectionTitle() string }

// An Adviser is a struct that knows what users mean by some keys which it does not have. It gives "" for others.
type Adviser interface{ Advice(key string) string }

// Several is the key that an [Adviser] is asked about if it is given as a list, or with two of its alternatives.
const Several = "[]"

// Twice begins what the whole file's [Adviser] is asked about a key that one mapping has twice, at any depth.
const Twice = "twice "

func adviceOf(into reflect.Value, key string) string {
	if adviser, ok := into.Addr().Interface().(Adviser); ok {
		return adviser.Advice(key)
	}
	return ""
}

type key struct {
	name, doc, fallback, unset, example, max string
	oneOf, rules                             []string
	typ                                      reflect.Type
	index                                    []int
	// kind is set for a key that comes from the catalog, and index is then that of the OneOf.
	kind *Kind
}

func (k key) is(rule string) bool { return slices.Contains(k.rules, rule) }

func (c Catalog) keysOf(t reflect.Type) (keys []key) {
	for _, field := range reflect.VisibleFields(t) {
		if field.Type.Implements(reflect.TypeFor[interface{ isOneOf() }]()) {
			for _, kind := range c[field.Type.Field(1).Type] {
				settings, _ := kind.New()
				keys = append(keys, key{
					name: kind.Name, doc: kind.Doc, example: kind.Example, rules: []string{"alternative"},
					typ: reflect.TypeOf(settings).Elem(), index: field.Index, kind: &kind,
				})
			}
		} else if field.Tag.Get("key") == ",inline" {
			for _, k := range c.keysOf(field.Type) {
				k.index = slices.Concat(field.Index, k.index)
				keys = append(keys, k)
			}
		} else if tag := field.Tag; tag.Get("key") != "" {
			words := strings.Split(tag.Get("key"), ",")
			if slices.Contains(namesOf(keys, ""), words[0]) {
				continue // A custom source may have a key of its own with the name of a common one.
			}
			keys = append(keys, key{
				name: words[0], rules: words[1:], doc: tag.Get("doc"), fallback: tag.Get("default"), unset: tag.Get("unset"),
				example: tag.Get("example"), max: tag.Get("max"), oneOf: strings.Fields(tag.Get("oneof")), typ: field.Type, index: field.Index,
			})
		}
	}
	return keys
}

func namesOf(keys []key, rule string) (names []string) {
	for _, k := range keys {
		if rule == "" || k.is(rule) {
			names = append(names, k.name)
		}
	}
	return names
}

type shape int

const (
	unsupported shape = iota
	single
	optional
	list
	named
	group
)

// shapeOf also returns the type inside an optional, a list or a named one.
func shapeOf(t reflect.Type) (shape, reflect.Type) {
	switch kind := t.Kind(); {
	case formOf(t) != "":
		return single, t
	case kind == reflect.Pointer:
		return optional, t.Elem()
	case kind == reflect.Slice && t.Elem().Implements(reflect.TypeFor[interface{ isEntry() }]()):
		return named, t.Elem().Field(1).Type
	case kind == reflect.Map && t.Key() == reflect.TypeFor[string]():
		return named, t.Elem()
	case kind == reflect.Slice:
		return list, t.Elem()
	case kind == reflect.Struct:
		return group, t
	}
	return unsupported, t
}

// Check says what is wrong with declarations that come from outside this module.
func Check(t reflect.Type) error { return check(t, 0) }

func check(t reflect.Type, depth int) error {
	switch shape, inner := shapeOf(t); {
	case depth > maxNesting:
		return fmt.Errorf("%s contains itself", t)
	case shape == unsupported:
		return fmt.Errorf("a setting cannot be of type %s", t)
	case shape == single:
		return nil
	case shape != group:
		return check(inner, depth+1)
	}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous && field.Type.Kind() != reflect.Struct || !field.Anonymous && (!field.IsExported() || field.Tag.Get("key") == "") {
			return fmt.Errorf("the field %s must be exported and have a tag such as `key:\"name\"`", field.Name)
		}
		if field.Tag.Get("key") == ",inline" && field.Type.Kind() != reflect.Struct {
			return fmt.Errorf("its settings are of type %s, but must be a struct", field.Type)
		}
		if err := check(field.Type, depth+1); err != nil {
			return err
		}
	}
	return nil
}
