package cli

import (
	"context"
	"iter"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/rocketmq"
)

const (
	sampleBatch = 4096
	sampleSpan  = time.Minute
)

// sampleOrders yields n orders, numbered on from the count of messages that the topic has had.
//
// The first sample on a topic spreads over the past minute, so that a job's first windows close at once.
// Later ones have the present time, since any earlier would make them late.
func sampleOrders(n, first int) iter.Seq2[[]rocketmq.Outgoing, error] {
	return func(yield func([]rocketmq.Outgoing, error) bool) {
		began := time.Now()
		for done := 0; done < n; {
			batch := make([]rocketmq.Outgoing, min(sampleBatch, n-done))
			for i := range batch {
				order, placed := orders.Nth(first+done), time.Now()
				done++
				if first == 0 {
					placed = began.Add(-time.Duration(float64(sampleSpan) * float64(n-done) / float64(n)))
				}
				order.TS = placed.UnixMilli()
				body, _ := codec.JSON[orders.Order]().Encode(nil, order) // an order always encodes
				batch[i] = rocketmq.Outgoing{Body: body, Tag: order.Status}
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

func countMessages(ctx context.Context, client *rocketmq.Client, topic string) (count int, _ error) {
	queues, err := indexedQueues(ctx, client, topic)
	if err != nil {
		return 0, err
	}
	for _, queue := range queues {
		held, err := client.Range(ctx, queue)
		if err != nil {
			return 0, err
		}
		count += int(held.Max)
	}
	return count, nil
}
