package rocketmq

import (
	"context"
	"sync"
)

// An offsetTable is where a broker keeps a group's offsets in one topic.
type offsetTable struct{ group, topic, broker string }

// firstWrites works around a race in brokers. Writes that find no offset table
// each make their own, and all are acknowledged although only one table is kept.
type firstWrites struct {
	begun sync.Map // from offsetTable to *firstWrite
}

type firstWrite struct {
	ended     chan struct{}
	succeeded bool
}

// alone runs write, but not during the first write to the table. One that fails does not count as the first.
func (w *firstWrites) alone(ctx context.Context, table offsetTable, write func() error) error {
	mine := &firstWrite{ended: make(chan struct{})}
	for {
		stored, begun := w.begun.LoadOrStore(table, mine)
		if !begun {
			break
		}
		select {
		case <-stored.(*firstWrite).ended:
		case <-ctx.Done():
			return ctx.Err()
		}
		if stored.(*firstWrite).succeeded {
			return write()
		}
	}
	defer close(mine.ended)
	err := write()
	mine.succeeded = err == nil
	if err != nil {
		w.begun.Delete(table)
	}
	return err
}
