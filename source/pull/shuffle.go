package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

var _ shuffle.Carrier[string] = (*topic[string])(nil)

func (t *topic[T]) OpenCarrying(ctx context.Context, job source.Job, stages []string) (source.Conn[T], map[string]shuffle.Channel, error) {
	topics := make([]string, len(stages))
	for i, stage := range stages {
		topics[i] = shuffleTopic(t.config.Group, stage)
	}
	c, err := connect(ctx, t.config, job, topics)
	if err != nil {
		return nil, nil, err
	}
	// The second attempt looks the route up again. After that the job retries, and shows the outage.
	producer, err := c.client.NewProducer(rocketmq.ProducerConfig{Attempts: 2})
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	channels := map[string]shuffle.Channel{}
	for i, stage := range stages {
		view := *c
		view.Topic, view.StopAtEnd, view.OutOfRange = topics[i], false, neverReset
		channels[stage] = &channel{typedConn[[]byte]{conn: &view, bodies: codec.Bytes()}, producer, c}
	}
	return &typedConn[T]{c, t.bodies, job.KeepBodies}, channels, nil
}

type channel struct {
	typedConn[[]byte]
	producer *rocketmq.Producer
	// source is the connection for the topic whose clusters the shuffle stays in.
	source *conn
}

func (c *channel) Queues(ctx context.Context, inUse func(id string) bool) ([]source.Split, error) {
	queues, err := ask(ctx, func(ctx context.Context) ([]rocketmq.Queue, error) { return c.source.usableQueues(ctx, c.Topic, inUse) })
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(queues, func(a, b rocketmq.Queue) int { return cmp.Compare(a.ID, b.ID) })
	splits := make([]source.Split, len(queues))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for i, queue := range queues {
		group.Go(func() error {
			extent, err := ask(ctx, func(ctx context.Context) (rocketmq.Range, error) { return c.client.Range(ctx, queue) })
			splits[i] = splitOf(queue)
			splits[i].Start = extent.Max
			return err
		})
	}
	return splits, group.Wait()
}

func (c *channel) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[[]byte], error) {
	r, err := c.typedConn.Read(ctx, split, offset)
	if err != nil {
		return nil, err
	}
	return chunkReader{r.(*reader[[]byte]), split.Start}, nil
}

// rereadChunks is far more than a queue has unconfirmed, since each task waits after one request.
const rereadChunks = 4096

// A chunkReader goes back if its queue loses its end. A master shows chunks before it has confirmed them, and after
// a failover they are sent again at other offsets. The job drops those that it has seen, and stops at a gap.
type chunkReader struct {
	*reader[[]byte]
	start int64
}

func (r chunkReader) Next(ctx context.Context, batch *source.Batch[[]byte]) error {
	err := r.reader.Next(ctx, batch)
	lost, ok := errors.AsType[*rocketmq.OffsetError](err)
	if !ok || lost.Offset < lost.Range.Min {
		return err
	}
	end := min(lost.Offset, lost.Range.Max)
	batch.Next = max(end-rereadChunks, lost.Range.Min, min(r.start, end))
	r.next = batch.Next
	r.proofs.begin(rocketmq.Proof{})
	return r.seek(ctx, batch.Next)
}

func (c *channel) Send(ctx context.Context, split source.Split, chunks [][]byte) error {
	queue, err := c.queueOf(split)
	if err != nil {
		return err
	}
	messages := make([]rocketmq.Outgoing, len(chunks))
	for i, chunk := range chunks {
		messages[i].Body = chunk
	}
	_, err = c.producer.SendTo(ctx, queue, messages...)
	return c.outcome(err, queue.Broker)
}

func (c *channel) outcome(err error, broker string) error {
	if unconfirmed, ok := errors.AsType[*rocketmq.UnconfirmedError](err); ok {
		return &shuffle.Unconfirmed{Err: err, Resume: func(ctx context.Context) error {
			_, err := unconfirmed.Resume(ctx)
			return c.outcome(err, broker)
		}}
	}
	if errors.Is(err, rocketmq.ErrInvalid) {
		return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
	}
	return c.withWayOut(err, broker)
}
