package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A key is the expressions by which rows are grouped. With none, all rows have one key.
type key struct {
	parts []Expr
	// asText makes the number 7 equal the text "7".
	asText bool
	// takesNull makes null a value like any other.
	takesNull bool
	guards    []spellingGuard
	// input, if set, says which rows it is the key of.
	input string
	stage string
	stale atomic.Pointer[staleKey]
}

func keyBy(parts []Expr) *key { return &key{parts: parts, guards: make([]spellingGuard, len(parts))} }

func (k *key) part(i int, r rows.Row) (rows.Value, error) {
	e := &k.parts[i]
	v, err := e.Eval(r)
	switch {
	case err != nil:
		return v, err
	case v.IsNull() && k.takesNull:
		return rows.Nil(), nil
	case v.IsNull() || !Scalars.Has(v.Kind()):
		return v, fmt.Errorf("the key %s is %s; it must be text, a number, a time, true or false", e.Text, v.Describe())
	case k.asText:
		return k.form(v), k.guards[i].checkPadded(e, v)
	}
	return v, k.guards[i].check(e, v)
}

func (k *key) form(v rows.Value) rows.Value {
	if k.asText {
		return asText(v)
	}
	return v
}

func asText(v rows.Value) rows.Value { return rows.OfText(v.Canonical().String()) }

func (k *key) of(r rows.Row) (_ rows.Key, err error) {
	if stale := k.stale.Load(); stale != nil {
		if err := k.refuse(stale); err != nil {
			return rows.Key{}, err
		}
	}
	if len(k.parts) == 1 {
		if slot := k.parts[0].slot; slot != nil && isWord(r.Values[*slot]) {
			return rows.Key{Text: r.Values[*slot].Text()}, nil
		}
		v, err := k.part(0, r)
		return rows.KeyOf(v), err
	}
	values := slices.Grow(make([]rows.Value, 0, 4), len(k.parts))[:len(k.parts)] // The usual few stay on the stack.
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = k.part(i, r)
	}
	return rows.KeyOfAll(values), err
}

// isWord is true of the usual key, which is text that cannot be a number.
func isWord(v rows.Value) bool { return v.Kind() == rows.Text && v.Text() != "" && v.Text()[0] > '9' }

// values undoes of.
func (k *key) values(of rows.Key) []rows.Value { return partsOf(of, len(k.parts)) }

// watch shows the guards the keys that a stage restores, so that a restart does not make them forget. It also
// notes a key that was saved before its field had its present type, and that no row would now find.
func (k *key) watch(stage string, p *Plan) { flow.WatchKeys(p.graph, stage, k.watcher(stage, p)) }

func (k *key) watcher(stage string, p *Plan) func(rows.Key) {
	types := make([]rows.Converter, len(k.parts))
	for i, part := range k.parts {
		types[i] = p.keyType(part.Type).Converter(p.Zone)
	}
	k.stage = stage
	return func(saved rows.Key) {
		values := k.values(saved)
		for i, v := range values[:min(len(values), len(k.parts))] {
			if !k.asText {
				k.guards[i].seen.Or(spellingOf(v))
			}
			if k.parts[i].Type.IsJSON() { // Every key of a shuffle comes by here, and this one has no type to differ from.
				continue
			}
			if now, err := types[i](v); err == nil && rows.KeyOf(k.form(now)) != rows.KeyOf(v) {
				k.stale.Store(&staleKey{i, v})
			}
		}
	}
}

type staleKey struct {
	part  int
	saved rows.Value
}

// refuse stops the job whatever its policy, unless the state has both spellings, and so is split under any type.
func (k *key) refuse(stale *staleKey) error {
	if k.guards[stale.part].seen.Load() == asNumber|asDigits {
		return nil
	}
	return flow.Fatal(k.stage, func() error {
		e := k.parts[stale.part]
		return fmt.Errorf("the saved state has %s as a value of the key %s, which is now of type %s, so one value would count as two; declare the type that was saved, or run with --drop-state %q",
			stale.saved.Describe(), e.Text, e.Type, k.stage)
	})
}

// keyType is that of a part of a key once it has been JSON.
func (p *Plan) keyType(t rows.Type) rows.Type {
	if !p.Typed || t.Kind == rows.Duration {
		return rows.Type{}
	}
	return rows.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
}

// meaning is saved with state, so that a job refuses state which was kept under another key.
func (k *key) meaning() string {
	texts := make([]string, len(k.parts))
	for i, part := range k.parts {
		texts[i] = part.Meaning
	}
	return "by " + strings.Join(texts, " and ") + k.input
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
		records := operators.Map(in.stream(), stage+" (input)", func(r rows.Row) (keyedRecord, error) {
			key, err := k.of(r)
			return keyedRecord{key, recordOf(r)}, err
		})
		return withLate(operators.KeyBy(records, func(k keyedRecord) rows.Key { return k.Key }).WithVersion(k.meaning()))
	}
}
