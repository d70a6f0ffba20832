package plan

import (
	"cmp"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
)

// An Input is what a stage with state takes of a relation: a key, and the values that it carries to its output. Such a stage
// keeps no names. Its rows have the carried values of each input in their first slots, and then its own.
type Input struct {
	Rows    Relation
	Key     []Expr
	Carried []Named
}

// key gives that of a row. Null is a value like any other.
func (in Input) key() *key {
	k := keyBy(in.Key)
	k.takesNull = true
	return k
}

// pack saves the carried values of a row.
func (in Input) pack(r rows.Row) (packed string, err error) {
	packed, _ = state.Encode(func(w *state.Writer) { // No value fails.
		for i := 0; i < len(in.Carried) && err == nil; i++ {
			var v rows.Value
			v, err = in.Carried[i].Eval(r)
			v.Write(w)
		}
	})
	return packed, err
}

// unpack fills slots with what was packed.
func unpack(slots []rows.Value, packed string) error {
	r := state.ReaderOf(packed)
	for i := range slots {
		slots[i] = rows.ReadValue(&r)
	}
	if r.More() {
		return cmp.Or(r.Err, state.ErrMalformed)
	}
	return r.Err
}

func fillWithNull(slots []rows.Value) {
	for i := range slots {
		slots[i] = rows.Nil()
	}
}

// A tuple is a row on its way to such a stage. It is part of the stored format.
type tuple struct {
	Key rows.Key
	Row string
	// Order is the place of a row that is ranked.
	Order string
	// Record is there only if late rows are wanted.
	Record *rows.Record
}

func (t tuple) key() rows.Key { return t.Key }

func (t tuple) record() rows.Record { return *cmp.Or(t.Record, new(rows.Record)) }
