package tables

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
)

// Aggregate gives one row for each group that has rows, and deletes it when the group empties. It takes Count, Sum, Avg,
// Min, Max, CountDistinct, TopN, a Fold with WithRemove, and Several of those. Sums of floats are exact, and rounded once.
func Aggregate[K, G comparable, V, R any](in Table[K, V], name string, group func(V) G, aggregator operators.Aggregator[V, R]) Table[G, R] {
	changes, f := totals(in, name, group, aggregate.Spec[V, R](aggregator))
	return Table[G, R]{updates: f.updates(changes, name+" (output)"), isNetted: true, holder: name, meaning: name}
}

func totals[K, G comparable, V, R any](in Table[K, V], name string, group func(V) G, spec aggregate.Spec[V, R]) (flow.Stream[table.Change], form[G, R]) {
	g, retraction := in.graph(), spec.Retraction()
	in.need(name, group != nil)
	g.Fail(name, cmp.Or(spec.Err(), retraction.Err))
	rows, f := form[K, R]{keys: keysOf[K](g, name)}, formOf[G, R](g, name)
	signature := fmt.Sprint(spec.Schema(), " ", retraction.Schema, " as ", f.schema())
	terms := latest(in, table.Latest{Name: name + " (rows)", Signature: rows.keys.Schema() + " " + signature, KeepsAll: true}, rows,
		func(u *update[K, V]) (image table.Image, failure error) {
			key, err := f.keys.Encode(new(group(u.Row)))
			image.Kept, failure = state.Encode(func(w *state.Writer) {
				w.Text(key)
				err = errors.Join(err, retraction.Term(w, &u.Row))
			})
			return image, cmp.Or(err, failure)
		})
	return table.Aggregate[R]{
		Name: name, Signature: signature, Results: f.rows,
		NewTally: func() aggregate.Tally[R] { return retraction.New(new(int)) },
		Describe: func(saved string) string {
			var key G
			_ = f.keys.Decode(saved, &key) // It is only for an error.
			return fmt.Sprint(key)
		},
	}.Add(terms), f
}

// Distinct gives a row for each different value that the rows have, which is its key too.
func Distinct[K, D comparable, V any](in Table[K, V], name string, of func(V) D) Table[D, D] {
	nothing := aggregate.Converted(aggregate.Counting[V](), func(int64) (struct{}, error) { return struct{}{}, nil })
	spec := aggregate.Fold(func(struct{}, V) (struct{}, error) { return struct{}{}, nil }).Retracting(nothing)
	groups := Aggregate(in, name, of, operators.Aggregator[V, struct{}](spec))
	return Map(groups, name+" (values)", func(value D, _ struct{}) (D, error) { return value, nil })
}

// Ranked is a place in a group, from 1.
type Ranked[G comparable] struct {
	Group G   `json:"group"`
	Rank  int `json:"rank"`
}

// TopN gives the n rows with the highest scores in each group, by their places. When one leaves, the next takes its
// place. Ties are broken in a way that is arbitrary, but the same in every run.
func TopN[K, G comparable, V any, S cmp.Ordered](in Table[K, V], name string, group func(V) G, n int, score func(V) S) Table[Ranked[G], V] {
	changes, f := totals(in, name, group, aggregate.Spec[V, []V](operators.TopN(n, score)))
	rows, _ := state.NewCodec[V]() // the aggregator reports its error
	places := convertAll(changes, name+" (output)", func(c *table.Change, emit func(update[Ranked[G], V])) error {
		var (
			key           G
			before, after []V
		)
		err := f.keys.Decode(c.Key, &key)
		if c.Before.Exists {
			err = errors.Join(err, f.rows.Decode(c.Before.Kept, &before))
		}
		if c.After.Exists {
			err = errors.Join(err, f.rows.Decode(c.After.Kept, &after))
		}
		for i := len(after); i < len(before); i++ {
			emit(update[Ranked[G], V]{Key: Ranked[G]{key, i + 1}, Stamp: table.Stamp{Deletes: true}})
		}
		for i, row := range after {
			if i >= len(before) || rows.Compare(before[i], row) != 0 {
				emit(update[Ranked[G], V]{Key: Ranked[G]{key, i + 1}, Row: row})
			}
		}
		return err
	})
	return Table[Ranked[G], V]{updates: places, isNetted: true, meaning: name}
}
