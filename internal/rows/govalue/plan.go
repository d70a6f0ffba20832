// Package govalue turns the fields of rows into Go values and back, with the meaning that [encoding/json] gives
// them. Common types are copied directly. Any other value, and any that does not fit, is handed to encoding/json
// by itself, so the rare rules and the errors are that package's own.
package govalue

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A shape says how values of a type are copied.
type shape uint8

const (
	viaJSON shape = iota
	boolean
	signed
	unsigned
	float
	text
	binary
	instant
	anything
	pointer
	slice
	mapping
	structure
)

type plan struct {
	shape shape
	isRaw bool
	// item is that of what a pointer, a slice or a map holds.
	item    *plan
	members []member
	byName  map[string]*member
}

// A member is a field of a struct, or of one that it embeds.
type member struct {
	name                string
	index               []int
	plan                *plan
	omitEmpty, omitZero bool
}

// plans is needed since the type of what an interface holds is known only with the value.
var plans sync.Map

func planOf(t reflect.Type) *plan {
	p, found := plans.Load(t)
	if !found {
		p, _ = plans.LoadOrStore(t, planner{}.plan(t))
	}
	return p.(*plan)
}

// A planner holds the plans that have been begun, which ends the recursion of a type that holds itself.
type planner map[reflect.Type]*plan

func (begun planner) plan(t reflect.Type) *plan {
	if p := begun[t]; p != nil {
		return p
	}
	p := &plan{shape: shapeOf(t), isRaw: t == rawMessage}
	begun[t] = p
	switch p.shape {
	case pointer, slice, mapping:
		p.item = begun.plan(t.Elem())
	case structure:
		if !begun.addMembers(p, t, nil) {
			*p = plan{}
		}
		p.byName = map[string]*member{}
		for i := range p.members {
			p.byName[p.members[i].name] = &p.members[i]
		}
	}
	return p
}

func shapeOf(t reflect.Type) shape {
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return instant
	case t == reflect.TypeFor[json.Number](), hasOwnForm(t):
	case kind == reflect.Bool:
		return boolean
	case zero.CanInt():
		return signed
	case zero.CanUint():
		return unsigned
	case zero.CanFloat():
		return float
	case kind == reflect.String:
		return text
	case kind == reflect.Interface && t.NumMethod() == 0:
		return anything
	case kind == reflect.Pointer && t.Name() == "":
		return pointer
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return binary
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return slice
	case kind == reflect.Map && shapeOf(t.Key()) == text:
		return mapping
	case kind == reflect.Struct:
		return structure
	}
	return viaJSON
}

func hasOwnForm(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}, reflect.PointerTo(t).Implements)
}

type zeroer interface{ IsZero() bool }

var usualName = regexp.MustCompile(`^[\pL\p{Nd}_$@.:/ -]*$`)

// addMembers is false for a struct that needs a rare rule: an embedded pointer or tagged struct, an odd name,
// names that hide each other, the option "string", or an IsZero method other than a time's.
func (begun planner) addMembers(p *plan, t reflect.Type, outer []int) bool {
	for field := range t.Fields() {
		tag, index := field.Tag.Get("json"), slices.Concat(outer, field.Index)
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		m := member{name: cmp.Or(name, field.Name), index: index, omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero")}
		ownZero := field.Type.Implements(reflect.TypeFor[zeroer]()) || reflect.PointerTo(field.Type).Implements(reflect.TypeFor[zeroer]())
		switch {
		case tag == "-", !field.IsExported() && !field.Anonymous:
		case field.Anonymous:
			if name != "" || field.Type.Kind() != reflect.Struct || !begun.addMembers(p, field.Type, index) {
				return false
			}
		case !usualName.MatchString(name), p.inAnyCase(m.name) != nil, slices.Contains(options, "string"),
			m.omitZero && ownZero && shapeOf(field.Type) != instant:
			return false
		default:
			m.plan = begun.plan(field.Type)
			p.members = append(p.members, m)
		}
	}
	return true
}

func (p *plan) inAnyCase(name string) *member {
	for i := range p.members {
		if strings.EqualFold(p.members[i].name, name) {
			return &p.members[i]
		}
	}
	return nil
}
