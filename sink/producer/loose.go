package producer

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/outgoing"
)

// sendLoosely sends at least once, to whichever queues take the messages. Without indexes it sends all the records.
func (w *writer) sendLoosely(ctx context.Context, records [][]byte, indexes []int, idOf func(index int) string) error {
	if indexes == nil {
		indexes = make([]int, len(records))
		for i := range indexes {
			indexes[i] = i
		}
	}
	var topics outgoing.Topics
	var messages []rocketmq.Outgoing
	waiting := make([]int, 0, len(indexes))
	for _, index := range indexes {
		if records[index] != nil && !w.sent[index] {
			m, err := outgoing.Decode(records[index], &topics)
			if err != nil {
				return err
			}
			m.ID = idOf(index)
			messages, waiting = append(messages, m), append(waiting, index)
		}
	}
	batchRefused := false
	if !w.noBatches.Load() {
		receipts, err := w.retrying.Send(ctx, messages...)
		if err == nil {
			clear(w.sent)
			return nil
		}
		for i, receipt := range receipts {
			w.sent[waiting[i]] = receipt.ID != ""
		}
		if batchRefused = isRefusal(err); !batchRefused {
			return err
		}
	}
	err := w.sendEach(ctx, messages, waiting)
	if err == nil {
		if clear(w.sent); batchRefused {
			w.giveUpBatches()
		}
	}
	return err
}

func (w *writer) sendEach(ctx context.Context, messages []rocketmq.Outgoing, indexes []int) error {
	var refusals sink.Refusals
	for i, m := range messages {
		if w.sent[indexes[i]] {
			continue
		}
		switch _, err := w.retrying.Send(ctx, m); {
		case err == nil:
			w.sent[indexes[i]] = true
		case errors.Is(err, rocketmq.ErrInvalid):
			refusals = append(refusals, outgoing.Refusal(indexes[i], m, err))
		case errors.Is(err, rocketmq.ErrUnsupported):
			return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
		default:
			return worst([]error{err, refusals})
		}
	}
	if len(refusals) > 0 {
		return refusals
	}
	return nil
}
