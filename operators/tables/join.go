package tables

import (
	"errors"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
)

// A Pair has something of each side of a join. An outer join leaves a side that is missing at its zero value.
type Pair[L, R any] struct {
	Left     L    `json:"left"`
	Right    R    `json:"right"`
	HasLeft  bool `json:"has_left"`
	HasRight bool `json:"has_right"`
}

// Join pairs the rows that have the same key.
func Join[K comparable, L, R any](left Table[K, L], right Table[K, R], name string, kind operators.JoinKind) Table[K, Pair[L, R]] {
	j := newJoining(left, right, name, kind, [2]bool{})
	j.add(byKey(left, j.left, name, table.Left))
	j.add(byKey(right, j.right, name, table.Right))
	return pairs(j, table.ByArrival, func(m *table.Match, key *K) error { return j.left.keys.Decode(m.On[len(keyMark):], key) })
}

// JoinOn pairs each left row with the right one that its foreign key names. The function returns false for a row that names
// none. The result has the left table's keys, so a full join, whose rows may have no left one, takes [JoinBy].
func JoinOn[K, F comparable, L, R any](left Table[K, L], right Table[F, R], name string, kind operators.JoinKind, foreignKey func(L) (F, bool)) Table[K, Pair[L, R]] {
	left.need(name, foreignKey != nil)
	if kind == operators.Full {
		left.graph().Fail(name, errors.New("a full join has rows with no left key; use JoinBy"))
	}
	j := newJoining(left, right, name, kind, [2]bool{table.Left: true})
	j.addBy(byValue(left, j.left, name, table.Left, j.right.keys, func(_ K, row L) (F, bool) { return foreignKey(row) }), table.Left)
	j.add(byKey(right, j.right, name, table.Right))
	return pairs(j, table.ByOrigin, func(m *table.Match, key *K) error { return j.left.keys.Decode(m.Sides[table.Left].Key, key) })
}

// JoinBy pairs each left row with each right one for which the functions give the same value. A row for which
// its function returns false matches none. The result has the keys of both.
func JoinBy[KL, KR, J comparable, L, R any](
	left Table[KL, L], right Table[KR, R], name string, kind operators.JoinKind, ofLeft func(KL, L) (J, bool), ofRight func(KR, R) (J, bool),
) Table[Pair[KL, KR], Pair[L, R]] {
	left.need(name, ofLeft != nil && ofRight != nil)
	j, values := newJoining(left, right, name, kind, [2]bool{true, true}), keysOf[J](left.graph(), name)
	j.addBy(byValue(left, j.left, name, table.Left, values, ofLeft), table.Left)
	j.addBy(byValue(right, j.right, name, table.Right, values, ofRight), table.Right)
	return pairs(j, table.ByOrigin, func(m *table.Match, key *Pair[KL, KR]) error {
		return decodePair(m, func(side table.Matched) string { return side.Key }, j.left.keys, j.right.keys, key)
	})
}

// A joining is a join that is being put together.
type joining[KL, KR comparable, L, R any] struct {
	table.Join
	left    form[KL, L]
	right   form[KR, R]
	members flow.Stream[table.Member]
	matches flow.Stream[table.Match]
}

func newJoining[KL, KR comparable, L, R any](left Table[KL, L], right Table[KR, R], name string, kind operators.JoinKind, keyed [2]bool) *joining[KL, KR, L, R] {
	g := left.graph()
	if kind < operators.Inner || kind > operators.Full {
		g.Fail(name, errors.New("the kind of join is not Inner, Left or Full"))
	}
	j := &joining[KL, KR, L, R]{left: formOf[KL, L](g, name), right: formOf[KR, R](g, name)}
	j.Join = table.Join{
		Name: name, Outer: [2]bool{kind != operators.Inner, kind == operators.Full}, Keyed: keyed,
		Signature: j.left.schema() + " of " + left.meaning + " with " + j.right.schema() + " of " + right.meaning,
	}
	j.members, j.matches = flow.AddJunction[table.Member](g, name+" (both)"), flow.AddJunction[table.Match](g, name+" (matches)")
	return j
}

func (j *joining[KL, KR, L, R]) add(members flow.Stream[table.Member]) { j.members.Feed(members) }

// addBy takes the rows that can match nothing past the join, where they would all meet under one key.
func (j *joining[KL, KR, L, R]) addBy(members flow.Stream[table.Member], side table.Side) {
	j.add(convertAll(members, sideName(j.Name, side)+" (keyed)", func(m *table.Member, emit func(table.Member)) error {
		if m.On != "" {
			emit(*m)
		}
		return nil
	}))
	if !j.Outer[side] {
		return
	}
	j.matches.Feed(convertAll(members, sideName(j.Name, side)+" (alone)", func(m *table.Member, emit func(table.Match)) error {
		if m.On == "" {
			match := table.Match{Deletes: m.Deletes}
			match.Sides[side] = table.Matched{Exists: true, Key: m.Key, Row: m.Row}
			emit(match)
		}
		return nil
	}))
}

// keyMark begins each key of a join, since a saved key may be empty.
const keyMark = "k"

func sideName(join string, side table.Side) string {
	return join + [...]string{" (left)", " (right)"}[side]
}

// inOrder returns a table's updates, each of which comes after the one before it. It keeps no row.
func inOrder[K comparable, V any](from Table[K, V], f form[K, V], name string) flow.Stream[table.Update] {
	if from.ordering == table.ByArrival {
		return saved(from, name, f.keys, f.passing)
	}
	return convertAll(latest(from, table.Latest{Name: name, Signature: f.keys.Schema()}, f, f.passing), name+" (in order)",
		func(c *table.Change, emit func(table.Update)) error {
			emit(table.Update{Key: c.Key, Passed: c.After.Passed, Stamp: table.Stamp{Deletes: !c.After.Exists}})
			return nil
		})
}

// byKey is for a side whose own key is the join's.
func byKey[K comparable, V any](from Table[K, V], f form[K, V], join string, side table.Side) flow.Stream[table.Member] {
	name := sideName(join, side)
	return convertAll(inOrder(from, f, name), name+" (members)", func(u *table.Update, emit func(table.Member)) error {
		emit(table.Member{On: keyMark + u.Key, Row: u.Passed, Side: side, Deletes: u.Stamp.Deletes})
		return nil
	})
}

// byValue remembers under which key of the join each row is, to take it from there when it moves.
func byValue[K, J comparable, V any](from Table[K, V], f form[K, V], join string, side table.Side, values state.Codec[J], of func(K, V) (J, bool)) flow.Stream[table.Member] {
	name := sideName(join, side)
	changes := latest(from, table.Latest{Name: name, Signature: f.keys.Schema() + " by " + values.Schema()}, f, func(u *update[K, V]) (table.Image, error) {
		image, err := f.passing(u)
		if value, exists := of(u.Key, u.Row); exists && err == nil {
			image.Kept, err = values.Encode(&value)
			image.Kept = keyMark + image.Kept
		}
		return image, err
	})
	return convertAll(changes, name+" (members)", func(c *table.Change, emit func(table.Member)) error {
		if c.Before.Exists && (!c.After.Exists || c.Before.Kept != c.After.Kept) {
			emit(table.Member{On: c.Before.Kept, Key: c.Key, Side: side, Deletes: true})
		}
		if c.After.Exists {
			emit(table.Member{On: c.After.Kept, Key: c.Key, Row: c.After.Passed, Side: side})
		}
		return nil
	})
}

func pairs[K, KL, KR comparable, L, R any](j *joining[KL, KR, L, R], ordering table.Ordering, keyOf func(*table.Match, *K) error) Table[K, Pair[L, R]] {
	j.matches.Feed(j.Add(j.members))
	updates := convertAll(j.matches, j.Name+" (output)", func(m *table.Match, emit func(update[K, Pair[L, R]])) (err error) {
		u := update[K, Pair[L, R]]{Stamp: table.Stamp{Deletes: m.Deletes, Origin: m.On}}
		if !m.Deletes {
			err = decodePair(m, func(side table.Matched) string { return side.Row }, j.left.rows, j.right.rows, &u.Row)
		}
		err = errors.Join(err, keyOf(m, &u.Key))
		emit(u)
		return err
	})
	return Table[K, Pair[L, R]]{updates: updates, ordering: ordering, meaning: j.Name}
}

func decodePair[L, R any](m *table.Match, part func(table.Matched) string, lefts state.Codec[L], rights state.Codec[R], into *Pair[L, R]) (err error) {
	left, right := m.Sides[table.Left], m.Sides[table.Right]
	if into.HasLeft = left.Exists; left.Exists {
		err = lefts.Decode(part(left), &into.Left)
	}
	if into.HasRight = right.Exists; right.Exists && err == nil {
		err = rights.Decode(part(right), &into.Right)
	}
	return err
}
