package plan

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A Top keeps the rows of each key and window that rank first. One whose value is null is left out.
type Top struct {
	Size   int
	By     Expr
	Lowest bool
	Key    []Expr
	Window *Window
}

// A candidate is part of the stored format.
type candidate struct {
	Key    rows.Key
	Score  string
	Record rows.Record
}

func (t Top) meaning(k *key) string {
	return map[bool]string{false: "highest", true: "lowest"}[t.Lowest] + " " + t.By.Meaning + " " + k.meaning()
}

// Top adds the field rank, and those of the window. With no window it takes a table, and gives one.
func (in Relation) Top(stage string, t Top) Relation {
	k := keyBy(t.Key)
	schema, slots := in.Schema.With(append([]rows.Column{{Name: "rank", Type: rows.TypeOf(rows.Int)}}, t.Window.Columns()...)...)
	if t.Window == nil {
		in.plan.note(stage, unbounded, "every row, in order")
		return in.topOfTable(stage, t, k, schema, slots[0])
	}
	in.plan.note(stage, !t.Window.IsCounted, "the first rows of each key's open windows")
	in.Schema.KeepBody() // A later version of the job may use any field of a saved row.
	withLate := maybeLate(in, stage, t.Window.canBeLate(), func(c candidate) rows.Record { return c.Record })
	return in.Then(schema, func(s Stream) Stream {
		k.watch(stage, in.plan)
		candidates := operators.FlatMap(s, stage+" (input)", func(r rows.Row, emit func(candidate)) (err error) {
			c := candidate{Record: r.Passing()}
			if c.Score, err = t.score(r); err != nil || c.Score == "" {
				return err
			}
			c.Key, err = k.of(r)
			emit(c)
			return err
		})
		keyed := withLate(operators.KeyBy(candidates, func(c candidate) rows.Key { return c.Key }))
		best := operators.TopN(t.Size, func(c candidate) string { return c.Score }).WithVersion(t.meaning(k))
		lists := operators.Aggregate(keyed, stage, t.Window.Windows, apart(in.plan, aggregate.Spec[candidate, []candidate](best)))
		return operators.FlatMap(lists, stage+" (output)", func(result operators.Windowed[rows.Key, []candidate], emit func(rows.Row)) error {
			for i, c := range result.Value {
				r, err := in.Schema.FromRecord(c.Record)
				if err != nil {
					return err
				}
				r = schema.Copy(r)
				r.Values[slots[0]] = rows.OfInt(i + 1)
				setWindow(r, slots[1:], t.Window, result)
				emit(r)
			}
			return nil
		})
	})
}

// score is empty for null.
func (t Top) score(r rows.Row) (string, error) {
	v, err := t.By.Eval(r)
	if err != nil || v.IsNull() {
		return "", err
	}
	score, ok := scoreOf(v, t.Lowest)
	if !ok {
		err = fmt.Errorf("%s is %s, but by must be a number or a time", t.By.Text, v.Describe())
	}
	return score, err
}

// scoreOf gives bytes that sort as the values do: the nearest float, the whole part where that float is whole, and
// what both leave over, if anything. Format 1 has only the first two, and its candidates must tie with equal new ones.
func scoreOf(v rows.Value, reversed bool) (_ string, isScored bool) {
	if Times.Has(v.Kind()) {
		v = rows.OfInt(v.Time().UnixMicro())
	}
	nearest, ok := v.AsFloat()
	if !ok {
		return "", false
	}
	high := sortable(nearest)
	low, rest := refined(v, nearest)
	if reversed {
		high, low, rest = ^high, ^low, -rest
	}
	var tail []byte
	if rest > 0 {
		tail = binary.BigEndian.AppendUint64([]byte{0}, sortable(rest))
	} else if rest < 0 { // Longer bytes sort later, so this goes last behind the score before.
		var borrow uint64
		low, borrow = bits.Sub64(low, 1, 0)
		high, tail = high-borrow, binary.BigEndian.AppendUint64([]byte{1}, sortable(rest))
	}
	return string(append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 32), high), low), tail...)), true
}

// refined tells apart the numbers that have one nearest float.
func refined(v rows.Value, nearest float64) (word uint64, rest float64) {
	if whole, ok := v.AsInt(); ok {
		return uint64(whole) ^ signBit, 0
	}
	base := rows.OfFloat(nearest).AsDecimal()
	if floor, _ := v.Round(0, rows.Floor); nearest == math.Trunc(nearest) {
		if whole, ok := floor.AsInt(); ok {
			base, word = floor, uint64(whole)^signBit
		} else if nearest > 0 {
			word = math.MaxUint64
		}
		if math.Abs(nearest) == signBit && (word == 0 || word == math.MaxUint64) { // The first or the last int64 has this float and word too.
			base = rows.OfInt(int64(word ^ signBit)).AsDecimal()
		}
	}
	difference, _ := rows.Subtract(v.AsDecimal(), base)
	rest, _ = difference.AsFloat()
	return word, rest
}

const signBit = 1 << 63

func sortable(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit
}
