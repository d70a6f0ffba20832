package fakes

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink"
)

// A Table keeps rows exactly once, as a database does: with a marker for each task.
type Table[T any] struct {
	// Name is its sink's target.
	Name string
	// Constraint, if set, says why a row is refused.
	Constraint func(T) error

	mu      sync.Mutex
	rows    []T
	commits []int64
	markers map[string]int64
}

// DropConstraint makes the table take every row from now on, also from a writer that is still running.
func (t *Table[T]) DropConstraint() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Constraint = nil
}

// Rows returns all that has been committed, in order.
func (t *Table[T]) Rows() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.rows)
}

// Commits returns the number of the checkpoint that brought each row.
func (t *Table[T]) Commits() []int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.commits)
}

// Via returns the sink that writes to the table over a wire, which may be nil.
func (t *Table[T]) Via(wire *Wire) sink.Sink[T] {
	return tableSink[T]{Codec: codec.JSON[T](), table: t, wire: wire}
}

type tableSink[T any] struct {
	codec.Codec[T]
	table *Table[T]
	wire  *Wire
	task  string
}

func (s tableSink[T]) Describe() (sink.Info, error) {
	return sink.Info{Kind: "table", Target: s.table.Name, ExactlyOnce: true, Atomic: true}, nil
}
func (tableSink[T]) Check(context.Context, sink.Job) error { return nil }
func (tableSink[T]) Close() error                          { return nil }

func (tableSink[T]) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{}, nil
}

func (s tableSink[T]) Open(_ context.Context, task sink.Task, _ []byte) (sink.Writer, error) {
	s.task = task.Job.ID + "/" + task.Job.Sink + "/" + task.Name
	return s, nil
}

func (s tableSink[T]) Commit(ctx context.Context, output sink.Output) error {
	s.table.mu.Lock()
	constraint := s.table.Constraint
	s.table.mu.Unlock()
	var rows []T
	var refusals sink.Refusals
	for i, record := range output.Records {
		if record == nil {
			continue
		}
		var row T
		if err := s.Decode(record, &row); err != nil {
			return err
		}
		// Only the first is found, so that a commit needs several rounds.
		rows = append(rows, row)
		if constraint != nil && refusals == nil {
			if err := constraint(row); err != nil {
				refusals = sink.Refusals{{Index: i, Err: err}}
			}
		}
	}
	return s.wire.Do(ctx, func() error {
		t := s.table
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.markers == nil {
			t.markers = map[string]int64{}
		}
		if output.Checkpoint == 0 || output.Checkpoint > t.markers[s.task] {
			if refusals != nil {
				return refusals
			}
			t.rows, t.markers[s.task] = append(t.rows, rows...), max(output.Checkpoint, t.markers[s.task])
			t.commits = append(t.commits, slices.Repeat([]int64{output.Checkpoint}, len(rows))...)
		}
		return nil
	})
}
