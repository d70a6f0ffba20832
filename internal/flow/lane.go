package flow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// A Position is how far a split has been fed in.
type Position struct {
	Offset int64 `json:"offset"`
	// Latest is the highest event time so far, or Dawn.
	Latest int64 `json:"latest"`
}

// A LaneSpec says what a lane reads.
type LaneSpec struct {
	Index int
	Split source.Split
	From  Position
	// Halt, if set, is a record that is known to fail. The lane stops just before it.
	Halt *source.RecordError
}

// A Lane carries one split into an instance. Fetch and Feed alternate, and only Feed changes what a
// checkpoint saves, so a checkpoint need not wait for the server.
type Lane interface {
	// Fetch waits for the next batch. After an error there is still a batch to feed, the last.
	Fetch(ctx context.Context) error
	// Feed runs the batch through the stages and returns its size. After an error the instance's
	// state is that of no offset, and must not be saved.
	Feed() (int, error)
	Position() Position
	// Ended says that the split's end has been fed in.
	Ended() bool

	Status() source.Status
	Commit(offset int64)
	Close(ctx context.Context) error
}

type lane[T any] struct {
	source.Reader[T]
	conn *conn[T]
	spec LaneSpec
	out  Output[T]

	fetched  source.Batch[T]
	meta     []Meta
	clock    clock
	position Position
	ended    bool
}

func (l *lane[T]) Position() Position { return l.position }
func (l *lane[T]) Ended() bool        { return l.ended }

func (l *lane[T]) atEnd(offset int64) bool {
	return l.conn.stage.Info.Bounded && offset >= l.spec.Split.Stop
}

func (l *lane[T]) Fetch(ctx context.Context) error {
	b := &l.fetched
	*b = source.Batch[T]{Values: b.Values[:0], Offsets: b.Offsets[:0], Stored: b.Stored[:0], Next: l.position.Offset}
	if l.atEnd(b.Next) {
		return nil
	}
	err := l.Next(ctx, b)
	if bad, ok := errors.AsType[*source.RecordError](err); ok {
		err = l.badRecord(bad.Offset, bad.Err)
	}
	if l.atEnd(b.Next) {
		l.cut(l.spec.Split.Stop)
		err = nil
	}
	if halt := l.spec.Halt; halt != nil && b.Next > halt.Offset {
		l.cut(halt.Offset)
		err = halt
	}
	if row, timeErr := l.stamp(); timeErr != nil {
		err = l.badRecord(b.Offsets[row], timeErr)
		l.cut(b.Offsets[row])
	}
	l.clock.endBatch(len(b.Values) > 0, b.Drained, time.Now())
	return err
}

func (l *lane[T]) badRecord(offset int64, err error) error {
	return &source.RecordError{Stage: l.conn.stage.Name, Split: l.spec.Split.Label, Offset: offset, Err: err}
}

// cut drops the fetched records from an offset on.
func (l *lane[T]) cut(offset int64) {
	b := &l.fetched
	n, _ := slices.BinarySearch(b.Offsets, offset)
	clear(b.Values[n:])
	b.Values, b.Offsets, b.Next, b.Drained = b.Values[:n], b.Offsets[:n], offset, time.Time{}
}

// stamp gives each fetched record its time and watermark, up to the first that has no good time.
func (l *lane[T]) stamp() (int, error) {
	b, timeOf := &l.fetched, l.conn.timing.Of
	l.meta = l.meta[:0]
	return panics.Loop(len(b.Values), func(row int) error {
		at := b.Stored[row]
		if timeOf != nil {
			event, err := timeOf(b.Values[row])
			if err == nil {
				err = checkEventTime(event, at)
			}
			if err != nil {
				return err
			}
			at = event.UnixMilli()
		}
		l.meta = append(l.meta, Meta{Time: at, Watermark: l.clock.observe(at), Offset: b.Offsets[row], Split: l.spec.Index})
		return nil
	})
}

func (l *lane[T]) Feed() (int, error) {
	batch := Batch[T]{Values: l.fetched.Values, Meta: l.meta}
	n := len(batch.Values)
	if err := batch.Send(l.out); err != nil {
		return 0, err
	}
	l.position = Position{Offset: l.fetched.Next, Latest: l.clock.latest}
	if l.ended = l.atEnd(l.position.Offset); l.ended {
		return n, l.out.Advance(Progress{Watermark: Dusk})
	}
	return n, l.out.Advance(l.clock.progress())
}
