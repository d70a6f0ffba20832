package bench

import (
	"context"
	"sort"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/rocketmq"
)

const (
	batchMessages = 1024
	batchBytes    = 1 << 20
	// allBatchesBytes bounds memory when there are many queues.
	allBatchesBytes = 32 << 20
	// A broker refuses a send that has waited 200 ms, so more would only be retried.
	sendsPerBroker = 8
)

// A pace says when each message of a series is due. With no rate, all are due at once.
type pace struct {
	start    time.Time
	rate     int
	attempts int // zero for the producer's default
}

func (p pace) due(n int64) time.Time {
	if p.rate == 0 {
		return p.start
	}
	return p.start.Add(time.Duration(float64(n) / float64(p.rate) * float64(time.Second)))
}

func (r *run) fill(ctx context.Context, s series) (Step, error) {
	step, sent := Step{Name: "send"}, newTally(s.count)
	return r.measure(ctx, step, sent, func(ctx context.Context) error {
		sent.begin()
		return r.send(ctx, s, pace{}, sent)
	})
}

// send deals a series out to the queues, and adds what the brokers confirm to a tally if there is one.
// A queue that falls behind its pace catches up in batches.
func (r *run) send(ctx context.Context, s series, p pace, sent *tally) error {
	senders, ctx := errgroup.WithContext(ctx)
	// A request is never abandoned: if it landed after the topic's removal, the broker would create the topic again.
	producer, err := r.client.NewProducer(rocketmq.ProducerConfig{Attempts: p.attempts, Permit: func(context.Context) error { return ctx.Err() }})
	if err != nil {
		return err
	}
	stride := int64(len(r.queues))
	most := min(max(min(batchBytes, allBatchesBytes/len(r.queues))/s.size, 1), batchMessages)
	turns := map[string]chan struct{}{}
	var mu sync.Mutex
	for i, q := range r.queues {
		if turns[q.Broker] == nil {
			turns[q.Broker] = make(chan struct{}, sendsPerBroker)
		}
		turn := turns[q.Broker]
		senders.Go(func() error {
			var batch []rocketmq.Outgoing
			for next := int64(i); next < s.count; {
				if wait := time.Until(p.due(next)); wait > 0 {
					if err := backoff.Sleep(ctx, wait); err != nil {
						return err
					}
				}
				turn <- struct{}{}
				first, count := next, 0
				for now := time.Now(); count == 0 || count < most && next < s.count && !p.due(next).After(now); count, next = count+1, next+stride {
					if count == len(batch) {
						batch = append(batch, rocketmq.Outgoing{Body: s.blank()})
					}
					s.stamp(batch[count].Body, next)
				}
				receipts, err := producer.SendTo(context.WithoutCancel(ctx), q, batch[:count]...)
				<-turn
				// A send that failed may have stored its first part.
				confirmed := sort.Search(len(receipts), func(i int) bool { return receipts[i].ID == "" })
				if confirmed > 0 {
					mu.Lock()
					r.ends[q], r.made.messages = receipts[confirmed-1].Offset+1, r.made.messages+int64(confirmed)
					mu.Unlock()
				}
				if err != nil {
					return err
				}
				for n := first; sent != nil && n < next; n += stride {
					sent.add(n, s.size)
				}
			}
			return nil
		})
	}
	return senders.Wait()
}
