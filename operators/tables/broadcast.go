package tables

import (
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/sluice/sluice/internal/flow/table"
)

// Shared is a table that every worker holds whole. The functions of any operator may read it, and must not change what a row points to.
type Shared[K comparable, V any] struct{ rows atomic.Pointer[map[K]V] }

// Broadcast shows a small table, such as rules or a dimension, to every key of every stage. Its sources feed nothing else. They
// are read as far as they reach before any other is, and from then on a change shows after the next checkpoint. It is
// never late, and never holds event time back. The job stops if it grows past 1,000,000 rows.
func Broadcast[K comparable, V any](in Table[K, V], name string) *Shared[K, V] {
	shared, f := new(Shared[K, V]), formOf[K, V](in.graph(), name)
	newCopy := func() table.Copy {
		return &workingCopy[K, V]{form: f, shared: shared, rows: map[K]V{}, hasChanged: true}
	}
	latest(in, table.Latest{Name: name, Signature: "broadcast " + f.schema(), Nets: true, KeepsAll: true, Copy: newCopy}, f, f.keeping).End()
	return shared
}

func (s *Shared[K, V]) current() map[K]V {
	if rows := s.rows.Load(); rows != nil {
		return *rows
	}
	return nil
}

// Get returns a key's row, and whether it has one.
func (s *Shared[K, V]) Get(key K) (V, bool) {
	row, found := s.current()[key]
	return row, found
}

// All yields the rows as they were at one checkpoint, in no fixed order.
func (s *Shared[K, V]) All() iter.Seq2[K, V] { return maps.All(s.current()) }

// A workingCopy takes changes out of the readers' sight, so that they need no lock.
type workingCopy[K comparable, V any] struct {
	form[K, V]
	shared     *Shared[K, V]
	rows       map[K]V
	hasChanged bool
}

const maxBroadcastRows = 1_000_000

func (c *workingCopy[K, V]) Set(saved string, image table.Image) error {
	var key K
	if err := c.keys.Decode(saved, &key); err != nil {
		return err
	}
	if !c.hasChanged {
		c.rows, c.hasChanged = maps.Clone(c.rows), true
	}
	row, err := c.row(image)
	if row == nil {
		delete(c.rows, key)
	} else if c.rows[key] = *row; len(c.rows) > maxBroadcastRows {
		return fmt.Errorf("the broadcast table has over %d rows; join it by its key instead", maxBroadcastRows)
	}
	return err
}

func (c *workingCopy[K, V]) Publish() {
	c.shared.rows.Store(new(c.rows))
	c.hasChanged = false
}
