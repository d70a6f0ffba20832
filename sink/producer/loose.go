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
	// waiting holds the indexes of the records that no broker has confirmed.
	waiting  []int
	failures int
	// unconfirmed is the last send, while it waits for a broker to confirm what it has stored. Sent holds its records' indexes.
	unconfirmed *rocketmq.UnconfirmedError
	sent        []int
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
	if l.unconfirmed != nil {
		// Any other error is met again below, where it can be traced to its message.
		err := l.note(l.unconfirmed.Resume(ctx))
		if l.unconfirmed != nil {
			return err
		}
	}
	l.waiting = slices.DeleteFunc(l.waiting, func(index int) bool { return records[index] == nil })
	err := l.send(ctx, func(indexes []int) ([]rocketmq.Outgoing, error) { return decodeAll(records, indexes, idOf) })
	if err == nil {
		w.loose = nil
	}
	return outgoing.WithAllKeyless(err, records, l.waiting)
}

func decodeAll(records [][]byte, indexes []int, idOf func(index int) string) (messages []rocketmq.Outgoing, err error) {
	var topics outgoing.Topics
	messages = make([]rocketmq.Outgoing, len(indexes))
	for i, index := range indexes {
		if messages[i], err = outgoing.Decode(records[index], &topics); err != nil {
			return nil, err
		}
		messages[i].ID = idOf(index)
	}
	return messages, nil
}

type decoder func(indexes []int) ([]rocketmq.Outgoing, error)

func (l *looseSend) send(ctx context.Context, decode decoder) error {
	singly, batchRefused := l.noBatches.Load() || l.failures%3 == 2, false
	for len(l.waiting) > 0 {
		messages, err := decode(l.waiting)
		if err != nil {
			return err
		}
		l.sent = l.waiting
		switch err := l.note(l.retrying.pick(singly).Send(ctx, messages...)); {
		case err == nil:
			l.noteSuccess(singly, batchRefused)
		case l.unconfirmed != nil:
			return err
		case !isRefusal(err):
			l.failures++
			return err
		case singly:
			return l.findRefused(ctx, decode)
		}
		singly, batchRefused = true, true
	}
	return nil
}

// note takes the outcome of sending the first of the waiting records, or of resuming that, and returns its error.
func (l *looseSend) note(receipts []rocketmq.Receipt, err error) error {
	l.unconfirmed, _ = errors.AsType[*rocketmq.UnconfirmedError](err)
	if l.unconfirmed != nil {
		return err
	}
	var left []int
	for i, index := range l.sent {
		if i >= len(receipts) || receipts[i].ID == "" {
			left = append(left, index)
		}
	}
	l.waiting = l.waiting[len(l.sent):]
	if len(left) > 0 {
		l.waiting = append(left, l.waiting...)
	}
	return err
}

// findRefused sends one message after another, up to the first that is refused.
func (l *looseSend) findRefused(ctx context.Context, decode decoder) error {
	for len(l.waiting) > 0 {
		l.sent = l.waiting[:1]
		messages, err := decode(l.sent)
		if err != nil {
			return err
		}
		switch err := l.note(l.retrying.singles.Send(ctx, messages...)); {
		case errors.Is(err, rocketmq.ErrInvalid):
			return sink.Refusals{outgoing.Refusal(l.waiting[0], messages[0], err)}
		case errors.Is(err, rocketmq.ErrUnsupported):
			return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
		case err != nil:
			return err
		}
	}
	return nil
}
