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
	ended sync.Map // from offsetTable to a chan struct{}, closed when the first write has ended
}

// alone runs write, but not during the first write to the table. One that fails does not count as the first.
func (w *firstWrites) alone(ctx context.Context, table offsetTable, write func() error) error {
	ended := make(chan struct{})
	if first, begun := w.ended.LoadOrStore(table, ended); begun {
		select {
		case <-first.(chan struct{}):
			return write()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer close(ended)
	err := write()
	if err != nil {
		w.ended.Delete(table)
	}
	return err
}
