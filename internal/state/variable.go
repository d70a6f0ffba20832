package state

import (
	"fmt"
	"math"
	"time"
)

// Never is the time of something that is not due at all.
const Never int64 = math.MaxInt64

// A Variable is one named piece of state, of which each key has its own cell.
type Variable struct {
	Name string
	// TTL is how much event time an element lasts from its last write, or 0 for ever.
	TTL time.Duration
	// Err says why the variable cannot be used.
	Err error

	schema  string
	newCell func(expires bool) cell
}

// Signature describes all that gives the saved cells their meaning.
func (v Variable) Signature() string {
	if v.TTL != 0 {
		return fmt.Sprintf("%q %s expiring", v.Name, v.schema)
	}
	return fmt.Sprintf("%q %s", v.Name, v.schema)
}

type cell interface {
	len() int
	// write saves the changes since the last write, or everything.
	write(w *Writer, whole bool)
	read(*Reader)
	// expire drops elements that last no longer than a time, and returns when to look again.
	expire(now int64) (next int64)
}

// An Item is an element of a cell, with the last instant at which it can be seen.
type Item[V any] struct {
	Value V
	until int64
}

// A form is how the items of one variable are saved.
type form[V any] struct {
	values  Codec[V]
	expires bool
}

func (f *form[V]) write(w *Writer, item *Item[V]) {
	f.values.Write(w, &item.Value)
	if f.expires {
		w.Int(item.until - w.expiry)
	}
}

func (f *form[V]) read(r *Reader, item *Item[V]) {
	*item = Item[V]{until: Never}
	f.values.Read(r, &item.Value)
	if f.expires {
		item.until = r.Int() + r.expiry
	}
}

func newVariable[V any](name, kind string, values Codec[V], err error, newCell func(*form[V]) cell) Variable {
	lasting, expiring := &form[V]{values, false}, &form[V]{values, true}
	return Variable{Name: name, Err: err, schema: kind + " " + values.Schema(), newCell: func(expires bool) cell {
		if expires {
			return newCell(expiring)
		}
		return newCell(lasting)
	}}
}
