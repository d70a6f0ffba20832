package govalue

import (
	"encoding/json"
	"reflect"

	"github.com/sluice/sluice/internal/rows"
)

// Wants returns a function that says whether a value has a place for a field, and of which kind that is. The
// kind is Null if it is not known, and Object for whatever has parts.
func Wants(t reflect.Type) func(field string) (_ rows.Kind, isWanted bool) {
	p := planOf(t).pointee()
	return func(field string) (rows.Kind, bool) {
		if p.shape != structure {
			return rows.Null, true
		}
		m := p.byName[field]
		if m == nil {
			m = p.inAnyCase(field)
		}
		switch {
		case m == nil:
			return rows.Null, false
		case m.plan.isRaw:
			return rows.Object, true
		}
		return kinds[m.plan.pointee().shape], true
	}
}

var kinds = map[shape]rows.Kind{boolean: rows.Bool, text: rows.Text, instant: rows.Time, slice: rows.Object, mapping: rows.Object, structure: rows.Object}

var rawMessage = reflect.TypeFor[json.RawMessage]()

func (p *plan) pointee() *plan {
	for p.shape == pointer {
		p = p.item
	}
	return p
}
