package plan

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A Pairing is a join whose rows have the carried values of both sides. Keys are equal if their values are, and one
// with a null matches none.
type Pairing struct {
	Stage, Meaning string
	Left, Right    Input
	Kind           operators.JoinKind
	// Where, if set, is what a pair must meet besides. It is given the row that the pair would make.
	Where Getter[bool]
}

// paired is a pairing that is being planned.
type paired struct {
	Pairing
	plan   *Plan
	schema *rows.Schema
	keys   [2]*key
}

func (j Pairing) planned(isBounded bool, keeps string) *paired {
	j.Left.Rows.plan.note(j.Stage, isBounded, keeps)
	p := &paired{Pairing: j, plan: j.Left.Rows.plan, keys: [2]*key{j.Left.key(), j.Right.key()}}
	p.schema, _ = p.plan.Closed(columnsOf(slices.Concat(j.Left.Carried, j.Right.Carried)))
	for _, k := range p.keys {
		k.asText = slices.ContainsFunc(slices.Concat(j.Left.Key, j.Right.Key), func(part Expr) bool { return part.Type.IsJSON() })
	}
	return p
}

func (p *paired) member(side int) Getter[joinMember[string]] {
	in := [...]Input{p.Left, p.Right}[side]
	return func(r rows.Row) (m joinMember[string], err error) {
		if m.On, err = p.keys[side].toJoinBy(r); err == nil {
			m.Row, err = in.pack(r)
		}
		return m, err
	}
}

// row takes nil for a side that is missing. If the pair fails the condition, it has null for the right side.
func (p *paired) row(left, right *string) (r rows.Row, isWanted bool, err error) {
	r = p.schema.NewRow()
	lefts, rights := r.Values[:len(p.Left.Carried)], r.Values[len(p.Left.Carried):][:len(p.Right.Carried)]
	fill := func(slots []rows.Value, packed *string) error {
		if packed == nil {
			fillWithNull(slots)
			return nil
		}
		return unpack(slots, *packed)
	}
	if err = cmp.Or(fill(lefts, left), fill(rights, right)); err != nil || p.Where == nil || left == nil || right == nil {
		return r, true, err
	}
	holds, err := p.Where(r)
	if !holds {
		fillWithNull(rights)
	}
	return r, holds || p.Kind != operators.Inner, err
}

func present(row *string, is bool) *string {
	if !is {
		return nil
	}
	return row
}

type tuplePair = operators.Joined[tuple, tuple]

func (p *paired) stream(pairs func() pipelines.Stream[tuplePair]) Relation {
	return Relation{Schema: p.schema, plan: p.plan, stream: sync.OnceValue(func() Stream {
		return operators.FlatMap(pairs(), p.Stage+" (joined rows)", func(pair tuplePair, emit func(rows.Row)) error {
			r, isWanted, err := p.row(&pair.Left.Row, present(&pair.Right.Row, pair.Matched))
			if isWanted {
				emit(r)
			}
			return err
		})
	})}
}

// noKey is that of a left row which can match none, and is wanted all the same.
var noKey = rows.KeyOf(rows.Nil())

func (p *paired) tuples(side int, keepsRecord bool) pipelines.Stream[tuple] {
	member := p.member(side)
	return operators.FlatMap([...]Input{p.Left, p.Right}[side].Rows.stream(), p.sideStage(side)+" (input)", func(r rows.Row, emit func(tuple)) error {
		m, err := member(r)
		t := tuple{Key: m.On.Key, Row: m.Row}
		if keepsRecord {
			t.Record = new(r.Passing())
		}
		if !m.On.IsSet {
			t.Key = noKey
		}
		if m.On.IsSet || side == 0 && p.Kind != operators.Inner {
			emit(t)
		}
		return err
	})
}

func (p *paired) sideStage(side int) string {
	return p.Stage + [...]string{" (left)", " (right)"}[side]
}

// timed returns what keys a side of a join for which rows can be late.
func (p *paired) timed(side int) func() operators.Keyed[rows.Key, tuple] {
	const canBeLate = true
	withLate := maybeLate([...]Input{p.Left, p.Right}[side].Rows, p.sideStage(side), canBeLate, tuple.record)
	return func() operators.Keyed[rows.Key, tuple] {
		return withLate(operators.KeyBy(p.tuples(side, p.plan.KeepLate), tuple.key).WithVersion([...]string{p.Meaning, ""}[side]))
	}
}

// Within is an inner or left join of two streams, whose rows are near each other in event time.
func (j Pairing) Within(within Interval) Relation {
	p := j.planned(bounded, rowsInInterval)
	var where func(left, right tuple) bool
	if j.Where != nil && j.Kind != operators.Inner {
		inner := *p
		inner.Kind = operators.Inner
		where = func(left, right tuple) bool {
			_, holds, err := inner.row(&left.Row, &right.Row)
			return holds || err != nil // The pair then fails again as it leaves, and is a bad record.
		}
	}
	left, right := p.timed(0), p.timed(1)
	return p.stream(func() pipelines.Stream[tuplePair] {
		return operators.IntervalJoinWhere(left(), right(), j.Stage, j.Kind, -within.Before, within.After, where)
	})
}

// AsOf pairs each left row with the right one that was its key's latest at its event time.
func (j Pairing) AsOf() Relation {
	p := j.planned(unbounded, latestOfKeys)
	left, right := p.timed(0), p.timed(1)
	return p.stream(func() pipelines.Stream[tuplePair] { return operators.LatestJoin(left(), right(), j.Stage, j.Kind) })
}

// Current pairs each left row with the row that the right table has at that moment. The join's key is that table's own.
func (j Pairing) Current() Relation {
	p := j.planned(unbounded, rightTable)
	p.keys[0].asText = false
	return p.stream(func() pipelines.Stream[tuplePair] {
		right := tables.Map(p.packedRight(), j.Stage+" (tuples)", func(_ rows.Key, row string) (tuple, error) { return tuple{Row: row}, nil })
		return tables.JoinStream(p.tuples(0, false), right, j.Stage, j.Kind, tuple.key)
	})
}

// A sided is a row of either stream. It is part of the stored format.
type sided struct {
	Key  rows.Key
	Row  string
	Side int
}

// Streams is an inner join of two streams, which keeps every row of both.
func (j Pairing) Streams() Relation {
	p := j.planned(unbounded, bothTables)
	kept := [...]operators.ListState[string]{operators.NewList[string]("lefts"), operators.NewList[string]("rights")}
	side := func(side int) pipelines.Stream[sided] {
		return operators.Map(p.tuples(side, false), p.sideStage(side), func(t tuple) (sided, error) { return sided{t.Key, t.Row, side}, nil })
	}
	return p.stream(func() pipelines.Stream[tuplePair] {
		both := operators.KeyBy(operators.Union(j.Stage+" (both)", side(0), side(1)), func(s sided) rows.Key { return s.Key })
		return operators.Process(both.WithVersion(j.Meaning), j.Stage, operators.Handler[rows.Key, sided, tuplePair]{
			State: []operators.State{kept[0], kept[1]},
			OnRecord: func(c *operators.Context[rows.Key, tuplePair], s sided) error {
				var pair [2]tuple
				pair[s.Side].Row = s.Row
				for pair[1-s.Side].Row = range kept[1-s.Side].All(c) {
					c.Emit(tuplePair{Left: pair[0], Right: pair[1], Matched: true})
				}
				kept[s.Side].Append(c, s.Row)
				return nil
			},
		})
	})
}
