package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
)

type packedMember = joinMember[string]

func (p *paired) members(side int) tables.Table[rows.Key, packedMember] {
	member := p.member(side)
	return tables.Map([...]Input{p.Left, p.Right}[side].Rows.table.lowered(), p.sideStage(side)+" (rows)",
		func(_ rows.Key, r rows.Row) (packedMember, error) { return member(r) }).WithVersion(p.Meaning)
}

func (p *paired) packedRight() tables.Table[rows.Key, string] {
	return tables.Map(p.Right.Rows.table.lowered(), p.sideStage(1)+" (rows)", func(_ rows.Key, r rows.Row) (string, error) { return p.Right.pack(r) }).WithVersion(p.Meaning)
}

// wanted leaves out the pairs that have no row.
func wanted[K comparable](pairs tables.Table[K, rows.Row], stage string) tables.Table[K, rows.Row] {
	return tables.Filter(pairs, stage+" (where)", func(r rows.Row) (bool, error) { return r.Schema != nil, nil })
}

func (p *paired) rowOrNone(left, right *string) (rows.Row, error) {
	r, isWanted, err := p.row(left, right)
	if !isWanted {
		r = rows.Row{}
	}
	return r, err
}

// ToOne is an inner or left join of two tables by the right one's own key. It has the left one's.
func (j Pairing) ToOne() Relation {
	p := j.planned(unbounded, bothTables)
	p.keys[0].asText = false
	return p.plan.tableOf(p.schema, j.Left.Rows.table.key, func() Table {
		pairs := tables.JoinOn(p.members(0), p.packedRight(), j.Stage, j.Kind, func(m packedMember) (rows.Key, bool) { return m.On.Key, m.On.IsSet })
		return wanted(tables.Map(pairs, j.Stage+" (joined rows)", func(_ rows.Key, pair tables.Pair[packedMember, string]) (rows.Row, error) {
			return p.rowOrNone(&pair.Left.Row, present(&pair.Right, pair.HasRight))
		}), j.Stage)
	})
}

type (
	bothKeys    = tables.Pair[rows.Key, rows.Key]
	bothMembers = tables.Pair[packedMember, packedMember]
	pairedTable = tables.Table[bothKeys, bothMembers]
)

// absent stands in a key for each part of a side that is missing, since null may be the value of one.
var absent = rows.OfList(nil)

// ToMany is any join of two tables. Its key is the parts of both, and has one for a side whose own has none.
func (j Pairing) ToMany() Relation {
	p, left, right := j.planned(unbounded, bothTables), j.Left.Rows.table.key, j.Right.Rows.table.key
	parts := func(key rows.Key, n int, isPresent bool) []rows.Value {
		if !isPresent {
			return slices.Repeat([]rows.Value{absent}, max(n, 1))
		} else if n == 0 {
			return []rows.Value{rows.Nil()}
		}
		return partsOf(key, n)
	}
	atLeastOne := func(key []keyPart) []keyPart { return slices.Concat(key, make([]keyPart, max(1-len(key), 0))) }
	return p.plan.tableOf(p.schema, slices.Concat(atLeastOne(left), atLeastOne(right)), func() Table {
		merged := wanted(tables.Map(p.tablePairs(), j.Stage+" (joined rows)", func(_ bothKeys, pair bothMembers) (rows.Row, error) {
			return p.rowOrNone(present(&pair.Left.Row, pair.HasLeft), present(&pair.Right.Row, pair.HasRight))
		}), j.Stage)
		return tables.MapKeys(merged, j.Stage+" (both keys)", func(both bothKeys) rows.Key {
			return keyOfValues(slices.Concat(parts(both.Left, len(left), both.HasLeft), parts(both.Right, len(right), both.HasRight)))
		})
	})
}

// tablePairs finds the rows of an outer join that stand alone only once the condition has been tried on every pair.
func (p *paired) tablePairs() pairedTable {
	on := func(_ rows.Key, m packedMember) (rows.Key, bool) { return m.On.Key, m.On.IsSet }
	sides := [...]tables.Table[rows.Key, packedMember]{p.members(0), p.members(1)}
	if p.Where == nil || p.Kind == operators.Inner {
		return tables.JoinBy(sides[0], sides[1], p.Stage, p.Kind, on, on)
	}
	inner := *p
	inner.Kind = operators.Inner
	matches := tables.Filter(tables.JoinBy(sides[0], sides[1], p.Stage, operators.Inner, on, on), p.Stage+" (pairs that hold)", func(pair bothMembers) (bool, error) {
		_, holds, err := inner.row(&pair.Left.Row, &pair.Right.Row)
		return holds, err
	})
	alone := []pairedTable{unmatched(sides[0], matches, p.sideStage(0), true)}
	if p.Kind == operators.Full {
		alone = append(alone, unmatched(sides[1], matches, p.sideStage(1), false))
	}
	return tables.MapKeys(tables.Union(p.Stage+" (all)", matches, alone...), p.Stage+" (untagged)", func(key tables.Tagged[bothKeys]) bothKeys { return key.Key })
}

func unmatched(side tables.Table[rows.Key, packedMember], matches pairedTable, stage string, isLeft bool) pairedTable {
	type marked = tables.Pair[packedMember, rows.Key]
	keys := tables.Map(matches, stage+" (keys of matches)", func(both bothKeys, _ bothMembers) (rows.Key, error) {
		if isLeft {
			return both.Left, nil
		}
		return both.Right, nil
	})
	matched := tables.Distinct(keys, stage+" (matched)", func(key rows.Key) rows.Key { return key })
	alone := tables.Filter(tables.Join(side, matched, stage+" (marked)", operators.Left), stage+" (alone)", func(m marked) (bool, error) { return !m.HasRight, nil })
	pairs := tables.Map(alone, stage+" (pairs)", func(_ rows.Key, m marked) (bothMembers, error) { return oneSided(m.Left, isLeft), nil })
	return tables.MapKeys(pairs, stage+" (keys of pairs)", func(key rows.Key) bothKeys { return oneSided(key, isLeft) })
}

func oneSided[T any](value T, isLeft bool) tables.Pair[T, T] {
	if isLeft {
		return tables.Pair[T, T]{Left: value, HasLeft: true}
	}
	return tables.Pair[T, T]{Right: value, HasRight: true}
}
