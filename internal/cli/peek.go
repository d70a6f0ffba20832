package cli

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/stamp"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// A peek is a source that reads a topic without joining a group, and so leaves nothing on the cluster.
type peek struct {
	client                  *rocketmq.Client
	topic, group, namespace string
	// start is zero for the earliest message.
	start   time.Time
	follows bool
	bodies  codec.Codec[rows.Row]
	// queues has each by the id of its split.
	queues *sync.Map
}

func (p peek) Describe() (source.Info, error) {
	return source.Info{Input: "topic " + p.topic, Bounded: !p.follows}, nil
}

func (p peek) Open(context.Context, source.Job) (source.Conn[rows.Row], error) { return p, nil }

func (peek) Err() error   { return nil }
func (peek) Close() error { return nil }

func (p peek) Plan(ctx context.Context, _ bool) ([]source.Split, error) {
	queues, err := indexedQueues(ctx, p.client, p.topic)
	b := &browser{client: p.client}
	if err == nil {
		err = b.extend(ctx, queues)
	}
	if err == nil && !p.start.IsZero() {
		err = b.skipToTime(ctx, p.start)
	}
	splits := make([]source.Split, len(b.cursors))
	for i, c := range b.cursors {
		if splits[i] = p.splitOf(c.queue); !p.follows {
			splits[i].Stop = c.end
		}
		splits[i].Start = min(c.next, c.end)
	}
	return splits, err
}

func (p peek) splitOf(q rocketmq.Queue) source.Split {
	p.queues.Store(q.String(), q)
	return source.Split{ID: q.String(), Label: q.String(), Broker: q.Broker}
}

func (p peek) Discover(ctx context.Context, known func(id string) bool) (splits []source.Split, _ error) {
	queues, err := p.client.Queues(ctx, p.topic)
	for _, q := range queues {
		if !known(q.String()) {
			splits = append(splits, p.splitOf(q))
		}
	}
	return splits, err
}

func (p peek) Read(_ context.Context, split source.Split, _ int64) (source.Reader[rows.Row], error) {
	known, _ := p.queues.Load(split.ID)
	q := known.(rocketmq.Queue)
	return peekReader{p, q, split.Stop, stamp.PlaceOf(p.namespace, q.Topic, q.Broker, q.ID)}, nil
}

type peekReader struct {
	peek  peek
	queue rocketmq.Queue
	stop  int64
	place stamp.Place
}

// peekMessages is so many that few are pulled twice, at the end of one batch and the start of the next.
const peekMessages = 4096

// Next gives up at an outage unless it follows, since somebody is waiting for the answer.
func (r peekReader) Next(ctx context.Context, batch *source.Batch[rows.Row]) error {
	p, began, from, size := r.peek, time.Now(), batch.Next, 0
	next, err := p.client.Scan(ctx, p.group, r.queue, from, func(m *rocketmq.Message) bool {
		if !p.follows && m.Offset >= r.stop {
			return false
		}
		r.add(batch, m)
		size += len(m.Body)
		return m.Offset-from < peekMessages-1 && size < 4*pageBytes
	})
	switch batch.Next = max(next, from); {
	case !p.follows:
		batch.Next = min(batch.Next, r.stop)
		return err
	case batch.Next > from:
		return nil
	case err == nil:
		batch.Drained = began
	}
	return backoff.Sleep(ctx, followEvery)
}

func (r peekReader) add(batch *source.Batch[rows.Row], m *rocketmq.Message) {
	// The job drops what an exactly-once sink has had to send again.
	if sender, number, ok := r.place.Parse(m.ID()); ok {
		batch.Stamps = append(batch.Stamps, source.Stamp{Offset: m.Offset, Sender: sender, Number: number})
	}
	var row rows.Row
	var err error
	if bodies, wantsAll := r.peek.bodies.(codec.MetadataDecoder[rows.Row]); wantsAll {
		err = bodies.DecodeWith(m.Body, codec.Metadata{
			ID: m.ID(), Topic: r.queue.Topic, Broker: r.queue.Broker, Queue: r.queue.ID, Offset: m.Offset,
			Tag: m.Tag(), Keys: m.Keys(), Group: m.Group(), Properties: m.Properties(), Born: m.Born(), Stored: m.Stored(),
		}, &row)
	} else {
		err = r.peek.bodies.Decode(m.Body, &row)
		row.Metadata = &codec.Metadata{Stored: m.Stored()} // which FIRST_VALUE and LAST_VALUE go by
	}
	if err != nil {
		batch.Bad = append(batch.Bad, source.BadMessage{Offset: m.Offset, Body: bytes.Clone(m.Body), Err: err})
		return
	}
	batch.Values, batch.Offsets, batch.Stored = append(batch.Values, row), append(batch.Offsets, m.Offset), append(batch.Stored, m.Stored().UnixMilli())
}

func (r peekReader) Status() source.Status     { return source.Status{End: r.stop} }
func (peekReader) Commit(int64)                {}
func (peekReader) Close(context.Context) error { return nil }
