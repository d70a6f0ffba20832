package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/source"
)

// HasRedriven says whether a message has been fed in again since the split was last read.
func (p Position) HasRedriven(offset int64) bool {
	_, found := slices.BinarySearch(p.Redriven, offset)
	return found
}

// redriveLane is a lane that feeds in earlier messages again, all between two checkpoints, and stays where it is.
type redriveLane[T any] struct {
	*sourceLane[T]
	ready bool
}

func (*redriveLane[T]) Pending() bool { return false }

func (l *redriveLane[T]) Fetch(ctx context.Context) (err error) {
	if l.position.HasRedriven(l.spec.Redrive[0]) {
		<-ctx.Done()
		return ctx.Err()
	}
	b := resetBatch(&l.fetched, l.position.Offset)
	for offsets := l.spec.Redrive; len(offsets) > 0; {
		if offsets, err = l.reread(ctx, offsets); err != nil {
			return err
		}
	}
	if !l.in.graph.SurvivesBadRecords() && len(b.Bad) > 0 {
		return l.stopAt(b.Bad[0])
	}
	err = l.assignTimes()
	l.ready = err == nil
	return err
}

// readThrough is the widest gap between two messages that is quicker to read than to seek over.
const readThrough = 1000

// reread fetches the first few of the messages, and returns the offsets that are left.
func (l *redriveLane[T]) reread(ctx context.Context, offsets []int64) (_ []int64, err error) {
	reader, err := l.conn.read(ctx, l.spec.Split, offsets[0])
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reader.Close(ctx)) }()
	var read source.Batch[T]
	for read.Next = offsets[0]; len(offsets) > 0 && offsets[0]-read.Next <= readThrough; {
		if err := reader.Next(ctx, resetBatch(&read, read.Next)); err != nil {
			return nil, err
		}
		passed, _ := slices.BinarySearch(offsets, read.Next)
		for _, offset := range offsets[:passed] {
			copyMessage(&l.fetched, &read, offset)
		}
		offsets = offsets[passed:]
	}
	return offsets, nil
}

// copyMessage does nothing for a message that the source's filter now leaves out.
func copyMessage[T any](to, from *source.Batch[T], offset int64) {
	if row, found := slices.BinarySearch(from.Offsets, offset); found {
		to.Values, to.Offsets, to.Stored = append(to.Values, from.Values[row]), append(to.Offsets, offset), append(to.Stored, from.Stored[row])
		if row < len(from.Bodies) {
			to.Bodies = append(to.Bodies, from.Bodies[row])
		}
	} else if i := slices.IndexFunc(from.Bad, func(bad source.BadMessage) bool { return bad.Offset == offset }); i >= 0 {
		to.Bad = append(to.Bad, from.Bad[i])
	}
}

func (l *redriveLane[T]) Feed() (int, error) {
	if !l.ready {
		return 0, nil
	}
	l.ready = false
	for from := 0; from < len(l.meta); from += BatchSize {
		if err := l.out.Process(l.stamp(from, min(from+BatchSize, len(l.meta)))); err != nil {
			return 0, err
		}
	}
	position := l.position
	position.Redriven = slices.Sorted(slices.Values(slices.Concat(position.Redriven, l.spec.Redrive)))
	return len(l.meta), l.advanceTo(position)
}
