package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/outgoing"
)

// A looseSend is a commit that is at least once, and goes to whichever queues take it.
type looseSend struct {
	*writer
	// waiting holds the indexes of the records that are not known to be stored.
	waiting  []int
	failures int
}

// sendLoosely sends the records at the indexes, or all of them if there are none.
func (w *writer) sendLoosely(ctx context.Context, records [][]byte, indexes []int, idOf func(index int) string) error {
	if w.loose == nil {
		w.loose = &looseSend{writer: w, waiting: slices.Clone(indexes)}
		for i := 0; indexes == nil && i < len(records); i++ {
			w.loose.waiting = append(w.loose.waiting, i)
		}
	}
	l := w.loose
	l.waiting = slices.DeleteFunc(l.waiting, func(index int) bool { return records[index] == nil })
	var topics outgoing.Topics
	messages := make([]rocketmq.Outgoing, len(l.waiting))
	for i, index := range l.waiting {
		var err error
		if messages[i], err = outgoing.Decode(records[index], &topics); err != nil {
			return err
		}
		messages[i].ID = idOf(index)
	}
	err := l.send(ctx, messages)
	if err == nil {
		w.loose = nil
	}
	return err
}

func (l *looseSend) send(ctx context.Context, messages []rocketmq.Outgoing) error {
	singly, batchRefused := l.noBatches.Load() || l.failures%3 == 2, false
	for {
		receipts, err := l.retrying.pick(singly).Send(ctx, messages...)
		messages = l.dropSent(messages, receipts)
		switch {
		case err == nil:
			l.noteSuccess(singly, batchRefused)
			return nil
		case !isRefusal(err):
			l.failures++
			return err
		case singly:
			return l.findRefused(ctx, messages)
		}
		singly, batchRefused = true, true
	}
}

func (l *looseSend) dropSent(messages []rocketmq.Outgoing, receipts []rocketmq.Receipt) []rocketmq.Outgoing {
	kept := 0
	for i := range messages {
		if i >= len(receipts) || receipts[i].ID == "" {
			messages[kept], l.waiting[kept] = messages[i], l.waiting[i]
			kept++
		}
	}
	l.waiting = l.waiting[:kept]
	return messages[:kept]
}

// findRefused sends one message after another, up to the first that is refused.
func (l *looseSend) findRefused(ctx context.Context, messages []rocketmq.Outgoing) error {
	for _, m := range messages {
		switch _, err := l.retrying.singles.Send(ctx, m); {
		case err == nil:
			l.waiting = l.waiting[1:]
		case errors.Is(err, rocketmq.ErrInvalid):
			return sink.Refusals{outgoing.Refusal(l.waiting[0], m, err)}
		case errors.Is(err, rocketmq.ErrUnsupported):
			return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
		default:
			return err
		}
	}
	return nil
}
