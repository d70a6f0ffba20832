package tables

import (
	"errors"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// JoinStream pairs each record with the row that its key has at that moment. It waits for no event time, and a later
// change of the row changes no result, so a replay may pair them otherwise. The stream's sources wait until
// the table's have been read as far as they reached at the start, unless the two share one.
func JoinStream[K comparable, T, V any](in pipelines.Stream[T], with Table[K, V], name string, kind operators.JoinKind, key func(T) K) pipelines.Stream[operators.Joined[T, V]] {
	g, records := with.graph(), flow.Stream[T](in)
	with.need(name, key != nil)
	if kind != operators.Inner && kind != operators.Left {
		g.Fail(name, errors.New("the kind of join is neither Inner nor Left"))
	}
	f := formOf[K, V](g, name)
	rows := convertAll(inOrder(with, f, name+" (table)"), name+" (rows)", func(u *table.Update, emit func(table.Probe[T])) error {
		emit(table.Probe[T]{Key: u.Key, Row: table.Image{Exists: !u.Stamp.Deletes, Kept: u.Passed}})
		return nil
	})
	probes := operators.Map(in, name+" (input)", func(record T) (table.Probe[T], error) {
		saved, err := f.keys.Encode(new(key(record)))
		return table.Probe[T]{Key: saved, Record: &record}, err
	})
	both := operators.Union(name+" (both)", probes, pipelines.Stream[table.Probe[T]](flow.Timeless(rows, name+" (timeless)")))
	flow.LoadFirst(name, records, rows)
	found := table.AddLookup(flow.Stream[table.Probe[T]](both), name, f.schema()+" of "+with.meaning)
	return pipelines.Stream[operators.Joined[T, V]](flow.AddStateless(found, name+" (output)",
		func(in *flow.Instance, batch flow.Batch[table.Probe[T]], result *flow.Batch[operators.Joined[T, V]], _ flow.Output[operators.Joined[T, V]]) error {
			for i, probe := range batch.Values {
				joined := operators.Joined[T, V]{Left: *probe.Record, Matched: probe.Row.Exists}
				if !joined.Matched {
					in.Monitor.Unmatched.Add(1)
				} else if err := f.rows.Decode(probe.Row.Kept, &joined.Right); err != nil {
					return flow.InStage(name, err)
				}
				if joined.Matched || kind == operators.Left {
					result.Add(joined, batch.Meta[i])
				}
			}
			return nil
		}))
}
