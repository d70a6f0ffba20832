package flow

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// feedTime is how long one Feed should take at most. Checkpoints and hand-overs wait for it, so a
// batch goes through a slow stage in slices.
const feedTime = 50 * time.Millisecond

// reading is the lane of a source's split.
type reading[T any] struct {
	source.Reader[T]
	conn *conn[T]
	spec LaneSpec
	out  Output[T]

	fetched source.Batch[T]
	meta    []Meta
	clock   clock

	fed, slice int
	position   Position
	ended      bool
}

func (l *reading[T]) Offset() int64      { return l.position.Offset }
func (l *reading[T]) Position() Position { return l.position }
func (l *reading[T]) Pending() bool      { return l.fed < len(l.fetched.Values) }
func (l *reading[T]) Ended() bool        { return l.ended }
func (*reading[T]) Expect([]string)      {}

func (l *reading[T]) atEnd(offset int64) bool {
	return l.spec.Retired || l.conn.stage.Info.Bounded && offset >= l.spec.Split.Stop
}

func (l *reading[T]) Fetch(ctx context.Context) error {
	b := emptied(&l.fetched, l.position.Offset)
	if l.fed = 0; l.atEnd(b.Next) {
		return nil
	}
	err := named(l.conn.stage.Name, l.spec.Split, l.Next(ctx, b))
	if l.atEnd(b.Next) {
		l.cut(l.spec.Split.Stop)
		err = nil
	}
	if halt := l.spec.Halt; halt != nil && b.Next > halt.Offset {
		l.cut(halt.Offset)
		err = halt
	}
	if row, timeErr := l.stamp(); timeErr != nil {
		err = named(l.conn.stage.Name, l.spec.Split, &source.RecordError{Offset: b.Offsets[row], Err: timeErr})
		l.cut(b.Offsets[row])
	}
	l.clock.endBatch(len(b.Values) > 0, b.Drained, time.Now())
	return err
}

// cut drops the fetched records from an offset on.
func (l *reading[T]) cut(offset int64) {
	b := &l.fetched
	n, _ := slices.BinarySearch(b.Offsets, offset)
	clear(b.Values[n:])
	b.Values, b.Offsets, b.Next, b.Drained = b.Values[:n], b.Offsets[:n], offset, time.Time{}
}

// stamp gives each fetched record its time and watermark, up to the first that has no good time.
func (l *reading[T]) stamp() (int, error) {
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

func (l *reading[T]) Feed() (int, error) {
	from, began := l.fed, time.Now()
	l.fed = min(from+l.slice, len(l.fetched.Values))
	n := l.fed - from
	if n > 0 {
		if err := l.out.Process(Batch[T]{Values: l.fetched.Values[from:l.fed], Meta: l.meta[from:l.fed]}); err != nil {
			return 0, err
		}
		fits := int64(n) * int64(feedTime) / max(int64(time.Since(began)), 1)
		l.slice = int(max(min(fits, 4*int64(l.slice), 4*BatchSize), 1))
	}
	if l.Pending() {
		next := l.meta[l.fed]
		l.position = Position{Offset: next.Offset, Latest: l.clock.latestAt(next.Watermark)}
		return n, l.out.Advance(Progress{Watermark: next.Watermark, Reached: l.clock.reached})
	}
	l.position = Position{Offset: l.fetched.Next, Latest: l.clock.latest}
	if l.ended = l.atEnd(l.position.Offset); l.ended {
		return n, l.out.Advance(Progress{Watermark: Dusk, Reached: l.clock.reached})
	}
	return n, l.out.Advance(l.clock.progress())
}

// gone stands in for the reader of a retired split.
type gone[T any] struct{ source.Reader[T] }

func (gone[T]) Status() source.Status       { return source.Status{} }
func (gone[T]) Commit(int64)                {}
func (gone[T]) Close(context.Context) error { return nil }
