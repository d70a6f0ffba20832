package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A joinKey is the key by which a row is joined. A row with a null there matches none.
type joinKey struct {
	Key   rows.Key
	IsSet bool
}

func (k *key) toJoinBy(r rows.Row) (joinKey, error) {
	for _, part := range k.parts {
		if v, err := part.Eval(r); err != nil || v.IsNull() {
			return joinKey{}, err
		}
	}
	of, err := k.of(r)
	return joinKey{of, true}, err
}

// A joinMember is a row of one side of a join of tables. It is part of the stored format.
type joinMember[V any] struct {
	On  joinKey
	Row V
}

// keyOrder says which part of the other table's key each part of the join's key is. It is nil unless the two are the same fields.
func (j Join) keyOrder() (order []int) {
	for _, part := range j.OtherKey {
		i := slices.IndexFunc(j.Other.table.key, func(own keyPart) bool { return own.path != nil && slices.Equal(own.path, part.Path) })
		if i < 0 || slices.Contains(order, i) {
			return nil
		}
		order = append(order, i)
	}
	if len(order) != len(j.Other.table.key) {
		return nil
	}
	return append([]int{}, order...)
}

// CheckCurrent fails unless a record has at most one row of the other table.
func (j Join) CheckCurrent() error {
	if j.keyOrder() != nil {
		return nil
	}
	names := make([]string, len(j.Other.table.key))
	for i, part := range j.Other.table.key {
		names[i] = part.name
	}
	if len(names) == 0 {
		return errors.New("the other table has one row and no key; leave key out, and set broadcast: {}")
	}
	return fmt.Errorf("a record is paired with one row, so other_key must be the other table's own key, %s", strings.Join(names, " and "))
}

// objects gives the other table's rows as values.
func (j Join) objects(stage string) tables.Table[rows.Key, rows.Value] {
	return tables.Map(j.Other.table.lowered(), stage+" (objects)", func(_ rows.Key, r rows.Row) (rows.Value, error) { return r.Object(), nil })
}

// byJoinKey gives them their keys in the form in which the join compares those.
func (j Join) byJoinKey(stage string, otherKey *key) tables.Table[rows.Key, rows.Value] {
	order, likes := j.keyOrder(), make([]rows.Converter, len(j.OtherKey))
	for i, part := range otherKey.parts {
		likes[i] = j.Other.plan.keyType(rows.TypeOf(part.Type.Kind)).Converter(j.Other.plan.Zone)
	}
	return tables.MapKeys(j.objects(stage), stage+" (by key)", func(own rows.Key) rows.Key {
		parts, values := partsOf(own, len(order)), make([]rows.Value, len(order))
		for i, part := range order {
			values[i] = parts[part]
			if like, err := likes[i](values[i]); err == nil {
				values[i] = like
			}
			values[i] = asText(values[i])
		}
		return keyOfValues(values)
	}).WithVersion(otherKey.meaning())
}

// JoinTables gives a table that follows both. Its key is that of the first, and that of the other too unless the join is by just that.
func (in Relation) JoinTables(stage string, j Join) Relation {
	in.plan.note(stage, unbounded, bothTables)
	k, otherKey, schema, slots := in.prepareJoin(j)
	key := slices.Clone(in.table.key)
	for i := range key {
		if key[i].path != nil && key[i].path[0] == j.As {
			key[i].path = nil
		}
	}
	if j.keyOrder() == nil {
		for _, part := range j.Other.table.key {
			if part.name = j.As + "." + part.name; part.path != nil {
				part.path = append([]string{j.As}, part.path...)
			}
			key = append(key, part)
		}
	}
	return in.plan.tableOf(schema, key, func() Table {
		packer := in.Schema.Packer()
		left := tables.Map(in.table.lowered(), stage+" (own rows)", func(_ rows.Key, r rows.Row) (m joinMember[string], err error) {
			m.On, err = k.toJoinBy(r)
			m.Row = packer.Pack(r)
			return m, err
		}).WithVersion(k.meaning() + packer.String())
		merge := func(own string, other rows.Value, isMatched bool) (rows.Row, error) {
			r, err := packer.Unpack(own)
			if r.Schema, r.Values[slots[0]] = schema, other; !isMatched {
				r.Values[slots[0]] = rows.Nil()
			}
			return r, err
		}
		if j.keyOrder() == nil {
			return j.manyToMany(stage, left, len(in.table.key), otherKey, merge)
		}
		pairs := tables.JoinOn(left, j.byJoinKey(stage, otherKey), stage, j.Kind, func(m joinMember[string]) (rows.Key, bool) { return m.On.Key, m.On.IsSet })
		return tables.Map(pairs, stage+" (fields)", func(_ rows.Key, p tables.Pair[joinMember[string], rows.Value]) (rows.Row, error) {
			return merge(p.Left.Row, p.Right, p.HasRight)
		})
	})
}

func (j Join) manyToMany(stage string, left tables.Table[rows.Key, joinMember[string]], leftParts int, otherKey *key, merge func(string, rows.Value, bool) (rows.Row, error)) Table {
	type keys = tables.Pair[rows.Key, rows.Key]
	right := tables.Map(j.Other.table.lowered(), stage+" (other rows)", func(_ rows.Key, r rows.Row) (m joinMember[rows.Value], err error) {
		m.On, err = otherKey.toJoinBy(r)
		m.Row = r.Object()
		return m, err
	}).WithVersion(otherKey.meaning())
	pairs := tables.JoinBy(left, right, stage, j.Kind,
		func(_ rows.Key, m joinMember[string]) (rows.Key, bool) { return m.On.Key, m.On.IsSet },
		func(_ rows.Key, m joinMember[rows.Value]) (rows.Key, bool) { return m.On.Key, m.On.IsSet })
	merged := tables.Map(pairs, stage+" (fields)", func(_ keys, p tables.Pair[joinMember[string], joinMember[rows.Value]]) (rows.Row, error) {
		return merge(p.Left.Row, p.Right.Row, p.HasRight)
	})
	return tables.MapKeys(merged, stage+" (both keys)", func(both keys) rows.Key {
		others := make([]rows.Value, len(j.Other.table.key))
		if both.HasRight {
			others = partsOf(both.Right, len(others))
		}
		return keyOfValues(slices.Concat(partsOf(both.Left, leftParts), others))
	})
}

// JoinCurrent pairs each record with the row that the other table has at that moment.
func (in Relation) JoinCurrent(stage string, j Join) Relation {
	in.plan.note(stage, unbounded, rightTable)
	in.Schema.KeepBody() // A later version of the job may use any field of a row that is in a shuffle.
	k, otherKey, schema, slots := in.prepareJoin(j)
	return in.Then(schema, func(s Stream) Stream {
		records := operators.Map(s, stage+" (records)", func(r rows.Row) (m joinMember[rows.Record], err error) {
			m.On, err = k.toJoinBy(r)
			m.Row = r.Passing()
			return m, err
		})
		pairs := tables.JoinStream(records, j.byJoinKey(stage, otherKey), stage, j.Kind, func(m joinMember[rows.Record]) rows.Key {
			if !m.On.IsSet {
				return rows.KeyOf(rows.Nil()) // No row has it, since theirs are text.
			}
			return m.On.Key
		})
		return operators.Map(pairs, stage+" (fields)", func(p operators.Joined[joinMember[rows.Record], rows.Value]) (rows.Row, error) {
			r, err := in.Schema.FromRecord(p.Left.Row)
			if err != nil {
				return r, err
			}
			return withField(schema, r, slots[0], p.Right), nil
		})
	})
}

func withField(schema *rows.Schema, r rows.Row, slot int, v rows.Value) rows.Row {
	r = schema.Copy(r)
	if r.Values[slot] = v; v.IsNull() {
		r.Values[slot] = rows.Nil()
	}
	return r
}

// maxListed bounds a broadcast table that each record gets whole.
const maxListed = 10_000

// JoinBroadcast is [Relation.JoinCurrent] with a table that every worker holds. With no key, each record gets a list of all its rows.
func (in Relation) JoinBroadcast(stage string, j Join) Relation {
	in.plan.note(stage, unbounded, rightTable+", on each worker")
	if len(j.Key) == 0 {
		return in.withAllRows(stage, j)
	}
	k, otherKey, schema, slots := in.prepareJoin(j)
	return in.Then(schema, func(s Stream) Stream {
		shared := tables.Broadcast(j.byJoinKey(stage, otherKey), stage)
		return pipelines.Stream[rows.Row](flow.AddStateless(flow.Stream[rows.Row](s), stage+" (records)",
			func(instance *flow.Instance, batch flow.Batch[rows.Row], result *flow.Batch[rows.Row], _ flow.Output[rows.Row]) error {
				return flow.Each(instance, stage, batch, func(i int) error {
					on, err := k.toJoinBy(batch.Values[i])
					if err != nil {
						return err
					}
					var other rows.Value
					if on.IsSet {
						other, _ = shared.Get(on.Key)
					}
					if other.IsNull() {
						instance.Monitor.Unmatched.Add(1)
					}
					if !other.IsNull() || j.Kind == operators.Left {
						result.Add(withField(schema, batch.Values[i], slots[0], other), batch.Meta[i])
					}
					return nil
				})
			}))
	})
}

// A listed row has its key, which gives the list its order. It is part of the stored format.
type listed struct {
	Key string
	Row rows.Value
}

func (in Relation) withAllRows(stage string, j Join) Relation {
	j.Other.Schema.KeepBody()
	schema, slots := in.Schema.With(rows.Column{Name: j.As, Type: rows.ArrayOf(j.Other.objectType())})
	return in.Then(schema, func(s Stream) Stream {
		keyed := tables.Map(j.objects(stage), stage+" (listed)", func(key rows.Key, row rows.Value) (listed, error) { return listed{key.Text, row}, nil })
		lists := tables.Aggregate(keyed, stage+" (list)", func(listed) bool { return true }, operators.TopN(maxListed+1, func(l listed) string { return l.Key }))
		shared := tables.Broadcast(tables.Map(lists, stage+" (items)", func(_ bool, list []listed) (rows.Value, error) {
			items := make([]rows.Value, len(list))
			for i, l := range list {
				items[len(list)-1-i] = l.Row
			}
			if len(list) > maxListed {
				return rows.Nil(), flow.Fatal(stage, func() error {
					return fmt.Errorf("the table has over %d rows, and each record would get them all; give the join a key", maxListed)
				})
			}
			return rows.OfList(items), nil
		}), stage)
		return operators.Map(s, stage+" (records)", func(r rows.Row) (rows.Row, error) {
			list, _ := shared.Get(true)
			return withField(schema, r, slots[0], rows.OfList(list.Items())), nil
		})
	})
}
