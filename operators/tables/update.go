package tables

import (
	"encoding/json"
	"errors"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/state"
)

// An update sets or deletes a key's row.
type update[K comparable, V any] struct {
	Key K
	Row V
	table.Stamp
}

// MarshalJSON serves a dead letter.
func (u update[K, V]) MarshalJSON() ([]byte, error) { return json.Marshal(u.Row) }

func (u *update[K, V]) hasRow() bool { return !u.Deletes && !u.Truncates }

// eachRow gives each row another or none. One that fails is deleted, since it would otherwise stay as it last was.
func eachRow[K comparable, V, W any](from Table[K, V], name string, convert func(*update[K, V]) (_ W, exists bool, _ error)) Table[K, W] {
	step := func(in *flow.Instance, batch flow.Batch[update[K, V]], result *flow.Batch[update[K, W]], _ flow.Output[update[K, W]]) error {
		for i := range batch.Values {
			result.Add(update[K, W]{Key: batch.Values[i].Key, Stamp: batch.Values[i].Stamp}, batch.Meta[i])
			result.Values[i].Deletes = true
		}
		return flow.Each(in, name, batch, func(i int) error {
			if !batch.Values[i].hasRow() {
				return nil
			}
			row, exists, err := convert(&batch.Values[i])
			if exists && err == nil {
				result.Values[i].Row, result.Values[i].Deletes = row, false
			}
			return err
		})
	}
	return Table[K, W]{updates: flow.AddStateless(from.updates, name, step), ordering: from.ordering, isNetted: from.isNetted, meaning: from.meaning}
}

// convertAll adds a stage of Sluice's own, which fails only if what was saved cannot be read or written.
func convertAll[T, U any](from flow.Stream[T], name string, convert func(value *T, emit func(U)) error) flow.Stream[U] {
	return flow.AddStateless(from, name, func(_ *flow.Instance, batch flow.Batch[T], result *flow.Batch[U], out flow.Output[U]) error {
		var meta *flow.Meta
		emit := func(value U) { result.Add(value, *meta) }
		for i := range batch.Values {
			meta = &batch.Meta[i]
			if err := convert(&batch.Values[i], emit); err != nil {
				return flow.InStage(name, err)
			} else if len(result.Values) < flow.BatchSize {
				continue
			}
			if err := result.Send(out); err != nil {
				return err
			}
		}
		return nil
	})
}

// A form is how the keys and rows of a table are saved.
type form[K comparable, V any] struct {
	keys state.Codec[K]
	rows state.Codec[V]
}

func formOf[K comparable, V any](g *flow.Graph, stage string) form[K, V] {
	rows, err := state.NewCodec[V]()
	g.Fail(stage, err)
	return form[K, V]{keysOf[K](g, stage), rows}
}

func keysOf[K comparable](g *flow.Graph, stage string) state.Codec[K] {
	keys, err := state.NewKeyCodec[K]()
	g.Fail(stage, err)
	return keys
}

func (f form[K, V]) schema() string { return f.keys.Schema() + ": " + f.rows.Schema() }

// keeping and passing give a stage a row that it remembers, and one that it only passes on.
func (f form[K, V]) keeping(u *update[K, V]) (image table.Image, err error) {
	image.Kept, err = f.rows.Encode(&u.Row)
	return image, err
}

func (f form[K, V]) passing(u *update[K, V]) (image table.Image, err error) {
	image.Passed, err = f.rows.Encode(&u.Row)
	return image, err
}

// row reads what one of those made. It returns nil if there is no row.
func (f form[K, V]) row(image table.Image) (*V, error) {
	if !image.Exists {
		return nil, nil
	}
	row := new(V)
	return row, f.rows.Decode(image.Kept+image.Passed, row)
}

// updates gives a stage's changes their types again.
func (f form[K, V]) updates(changes flow.Stream[table.Change], name string) flow.Stream[update[K, V]] {
	return convertAll(changes, name, func(c *table.Change, emit func(update[K, V])) error {
		var u update[K, V]
		row, err := f.row(c.After)
		if u.Deletes = row == nil; row != nil {
			u.Row = *row
		}
		err = errors.Join(err, f.keys.Decode(c.Key, &u.Key))
		emit(u)
		return err
	})
}

// saved returns a table's updates in the form that stages take.
func saved[K comparable, V any](from Table[K, V], name string, keys state.Codec[K], imageOf func(*update[K, V]) (table.Image, error)) flow.Stream[table.Update] {
	images := eachRow(from, name+" (input)", func(u *update[K, V]) (table.Image, bool, error) {
		image, err := imageOf(u)
		return image, true, err
	})
	return convertAll(images.updates, name+" (keys)", func(u *update[K, table.Image], emit func(table.Update)) error {
		if u.Truncates {
			for _, key := range table.KeysOfAllGroups() {
				emit(table.Update{Key: key, Stamp: u.Stamp})
			}
			return nil
		}
		key, err := keys.Encode(&u.Key)
		emit(table.Update{Key: key, Kept: u.Row.Kept, Passed: u.Row.Passed, Stamp: u.Stamp})
		return err
	})
}

// latest adds a stage that turns a table's updates into changes.
func latest[K comparable, V, W any](from Table[K, V], spec table.Latest, f form[K, W], imageOf func(*update[K, V]) (table.Image, error)) flow.Stream[table.Change] {
	spec.Ordering, spec.Signature = from.ordering, spec.Signature+" of "+from.meaning
	return spec.Add(saved(from, spec.Name, f.keys, imageOf))
}
