package tables

import (
	"errors"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// To keeps a target in step with a table. The sink gets at most one upsert for a key in each checkpoint, and all those of one
// key from one task, in order. It may be told to delete a key that it does not have. No row is kept for it.
func To[K comparable, V any](in Table[K, V], name string, to sink.Sink[codec.Upsert[K, V]]) {
	updates := in.updates
	if !in.isNetted {
		f := formOf[K, V](in.graph(), name)
		updates = f.updates(latest(in, table.Latest{Name: name + " (rows)", Signature: f.schema(), Nets: true, Mirrors: true}, f, f.passing), name+" (netted)")
	}
	flow.AddSink(convertAll(updates, name+" (upserts)", func(u *update[K, V], emit func(codec.Upsert[K, V])) error {
		emit(codec.Upsert[K, V]{Key: u.Key, Row: u.Row, Deletes: u.Deletes})
		return nil
	}), name, to)
}

// Changes returns the net change of each key in each checkpoint, with its row before and after. It keeps every row for that.
// A change's event time is that of its last update, or the watermark if that is later.
func Changes[K comparable, V any](in Table[K, V], name string) pipelines.Stream[codec.Change[K, V]] {
	f := formOf[K, V](in.graph(), name)
	changes := latest(in, table.Latest{Name: name, Signature: "changes " + f.schema(), Nets: true, KeepsAll: true, Numbers: true}, f, f.keeping)
	return pipelines.Stream[codec.Change[K, V]](convertAll(changes, name+" (output)", func(c *table.Change, emit func(codec.Change[K, V])) error {
		before, beforeErr := f.row(c.Before)
		after, afterErr := f.row(c.After)
		change := codec.Change[K, V]{Before: before, After: after, Sequence: c.Sequence}
		err := errors.Join(beforeErr, afterErr, f.keys.Decode(c.Key, &change.Key))
		emit(change)
		return err
	}))
}
