package plan

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A key is the expressions by which rows are grouped. With none, all rows have one key.
type key struct {
	parts []Expr
	// asText makes the number 7 equal the text "7". Otherwise guards has one for each part.
	asText bool
	guards []spellingGuard
}

func keyBy(parts []Expr) *key { return &key{parts: parts, guards: make([]spellingGuard, len(parts))} }

func (k *key) part(i int, r rows.Row) (rows.Value, error) {
	e := &k.parts[i]
	v, err := e.Eval(r)
	switch {
	case err != nil:
		return v, err
	case v.IsNull() || !Scalars.Has(v.Kind()):
		return v, fmt.Errorf("the key %s is %s; it must be text, a number, a time, true or false", e.Text, v.Describe())
	case k.asText:
		return rows.OfText(v.Canonical().String()), nil
	}
	return v, k.guards[i].check(e, v)
}

func (k *key) of(r rows.Row) (_ rows.Key, err error) {
	if len(k.parts) == 1 {
		v, err := k.part(0, r)
		return rows.KeyOf(v), err
	}
	values := make([]rows.Value, len(k.parts))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = k.part(i, r)
	}
	return rows.KeyOf(rows.OfList(values)), err
}

// values undoes of.
func (k *key) values(of rows.Key) []rows.Value {
	if len(k.parts) == 1 {
		return []rows.Value{of.Value()}
	}
	return of.Value().Items()
}

// watch shows the guards the keys that a stage restores, so that a restart does not make them forget.
func (k *key) watch(s Stream, stage string) {
	flow.WatchKeys(flow.Stream[rows.Row](s).Graph(), stage, func(saved rows.Key) {
		for i, v := range k.values(saved) {
			if i < len(k.guards) {
				k.guards[i].seen.Or(spellingOf(v))
			}
		}
	})
}

// meaning is saved with state, so that a job refuses state which was kept under another key.
func (k *key) meaning() string {
	texts := make([]string, len(k.parts))
	for i, part := range k.parts {
		texts[i] = part.Meaning
	}
	return "by " + strings.Join(texts, " and ")
}

// A spellingGuard refuses a field with no type that has numbers in some messages and their digits as text in
// others, which would split each group in two. Saved keys keep the two apart, so they cannot simply be made one.
type spellingGuard struct{ seen atomic.Uint32 }

const asNumber, asDigits = 1, 2

func spellingOf(v rows.Value) uint32 {
	if v.IsNumber() {
		return asNumber
	} else if text := v.Text(); text == "" || text[0] > '9' {
		return 0 // as most keys are
	} else if n, ok := rows.ParseNumber(text); ok && rows.KeyOf(n).Text == text {
		return asDigits
	}
	return 0
}

func (g *spellingGuard) check(e *Expr, v rows.Value) error {
	if !e.Type.IsJSON() || v.Kind() == rows.Text && g.seen.Load() == asDigits {
		return nil
	}
	own := spellingOf(v)
	if own == 0 || g.seen.Load() == own || g.seen.CompareAndSwap(0, own) || g.seen.Load() == own {
		return nil
	}
	other := map[uint32]string{asNumber: "text", asDigits: "a number"}[own]
	return fmt.Errorf("%s is %s, and %s in other records, so one value would count as two; declare its type in the source's columns, such as bigint or string",
		e.Text, v.Describe(), other)
}

// A keyedRecord has its key worked out before the shuffle, where that may fail. It is part of the stored format.
type keyedRecord struct {
	Key    rows.Key
	Record rows.Record
}

// keyed returns what gives the rows their keys when the plan is lowered.
func (in Relation) keyed(stage string, k *key, recordOf func(rows.Row) rows.Record, canBeLate bool) func() operators.Keyed[rows.Key, keyedRecord] {
	withLate := maybeLate(in, stage, canBeLate, func(k keyedRecord) rows.Record { return k.Record })
	return func() operators.Keyed[rows.Key, keyedRecord] {
		records := operators.Map(*in.stream, stage+" (input)", func(r rows.Row) (keyedRecord, error) {
			key, err := k.of(r)
			return keyedRecord{key, recordOf(r)}, err
		})
		return withLate(operators.KeyBy(records, func(k keyedRecord) rows.Key { return k.Key }).WithVersion(k.meaning()))
	}
}
