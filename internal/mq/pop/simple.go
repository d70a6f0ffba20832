package pop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/rocketmq"
)

// A Simple hands messages to its user, who says what becomes of each.
type Simple[T any] struct {
	*service
	consumer *consumer
	bodies   codec.Codec[T]
	batches  chan *batch[T]
	stop     context.CancelFunc
	// err may be read once ended is closed.
	ended chan struct{}
	err   error
}

// Received is a message with the lease on it.
type Received[T any] struct {
	codec.Message[T]
	Lease *Lease
}

// A batch is what one receive has brought.
type batch[T any] struct {
	messages []Received[T]
	// decided is closed once Receive has taken the batch, and has set handedOut or given it back.
	decided   chan struct{}
	handedOut bool
}

// NewSimple returns once the consumer has joined its group. The context bounds only this call.
func NewSimple[T any](ctx context.Context, config Config, bodies codec.Codec[T]) (*Simple[T], error) {
	if err := validate(config, bodies); err != nil {
		return nil, err
	}
	s := &Simple[T]{service: newService(config), bodies: bodies, batches: make(chan *batch[T]), ended: make(chan struct{})}
	s.consumer = newConsumer(config, s.service)
	s.consumer.deliver, s.consumer.process = s.offer, s.decodeAgain
	started := make(chan struct{})
	s.onStart = func() { close(started) }
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	go func() {
		defer close(s.ended)
		s.err = cmp.Or(s.run(life, s.consumer), rocketmq.ErrClosed)
	}()
	select {
	case <-started:
		return s, nil
	case <-s.ended:
		s.Close()
		return nil, s.err
	case <-ctx.Done():
		s.Close()
		return nil, context.Cause(ctx)
	}
}

// Close gives back the messages that wait to be received, and leaves the group.
func (s *Simple[T]) Close() {
	s.stop()
	<-s.ended
}

// offer keeps the runs of one receive in one batch, since a part of a run could overtake another that has failed.
func (s *Simple[T]) offer(l *link, runs [][]*delivery) {
	c, b := s.consumer, &batch[T]{decided: make(chan struct{})}
	var ordered []orderedRun
	for _, run := range runs {
		good := s.decodeWhileGood(run)
		b.messages = append(b.messages, good...)
		rest := run[len(good):]
		for _, d := range rest {
			c.begin(d)
		}
		switch {
		case len(good) > 0 && run[0].fifo:
			ordered = append(ordered, orderedRun{leasesOf(good), rest})
		case len(rest) > 0:
			l.use(&c.handlers, func() { s.failHead(l, rest) })
		}
	}
	if len(b.messages) == 0 {
		return
	}
	l.use(&c.handlers, func() {
		select {
		case s.batches <- b:
			<-b.decided
		case <-c.receiving.Done():
		}
		if !b.handedOut {
			c.giveBack(deliveriesOf(leasesOf(b.messages)))
		}
		for _, run := range ordered {
			if b.handedOut {
				l.use(&c.handlers, func() { s.offer(l, [][]*delivery{c.supervise(run)}) })
			} else {
				c.giveBack(run.undecoded)
			}
		}
	})
}

func (s *Simple[T]) decodeWhileGood(run []*delivery) (good []Received[T]) {
	for _, d := range run {
		m := codec.Message[T]{Metadata: metadataOf(d.message, d.topic.name, d.attempt())}
		body, err := bodyOf(d.message)
		if err == nil {
			m.Value, err = acked.Decode(s.bodies, body, m.Metadata)
		}
		if err != nil {
			break
		}
		good = append(good, Received[T]{m, newLease(s.consumer, d, tracing.Of(m.Properties))})
	}
	return good
}

// failHead takes a message that cannot be decoded through the group's retries, as a source would.
func (s *Simple[T]) failHead(l *link, run []*delivery) {
	if !s.consumer.handle(run[0]) {
		s.consumer.giveBack(run)
		return
	}
	s.consumer.release(run[0])
	s.offer(l, [][]*delivery{run[1:]})
}

// decodeAgain never succeeds, since that would acknowledge a message which the user has not seen.
func (s *Simple[T]) decodeAgain(_ context.Context, body []byte, metadata codec.Metadata) (acked.Output, error) {
	_, err := acked.Decode(s.bodies, body, metadata)
	return nil, cmp.Or(err, errors.New("decoding failed at the first try"))
}

func leasesOf[T any](messages []Received[T]) (all []*Lease) {
	for _, m := range messages {
		all = append(all, m.Lease)
	}
	return all
}

// Receive waits for a batch, whose invisible time starts now.
func (s *Simple[T]) Receive(ctx context.Context) ([]Received[T], error) {
	for began := time.Now(); ctx.Err() == nil; {
		select {
		case b := <-s.batches:
			leases := leasesOf(b.messages)
			b.handedOut = s.consumer.handOut(leases)
			close(b.decided)
			if b.handedOut {
				s.gauges[b.messages[0].Topic].Out.Add(int64(len(leases)))
				s.traceCall(ctx, "receive", "receive", began, leases, nil)
				return b.messages, nil
			}
		case <-s.ended:
			return nil, s.err
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// Ack returns the error of each message that is not known to be acknowledged.
func (s *Simple[T]) Ack(ctx context.Context, leases []*Lease) error {
	began := time.Now()
	err := s.consumer.callAbout(ctx, leases, (*Lease).acknowledge)
	s.traceCall(ctx, "ack", "settle", began, leases, err)
	return err
}

// ChangeInvisibleDuration makes a lease end after a span from now.
func (s *Simple[T]) ChangeInvisibleDuration(ctx context.Context, l *Lease, span time.Duration) error {
	if err := Within("the invisible time", span, 0, MaxInvisible); err != nil {
		return err
	}
	return s.consumer.callAbout(ctx, []*Lease{l}, func(l *Lease, ctx context.Context) error { return l.change(ctx, span) })
}

// traceCall makes a span with a link to each message's own trace. It is made afterwards, so that an empty wait leaves none.
func (s *Simple[T]) traceCall(ctx context.Context, name, kind string, began time.Time, leases []*Lease, err error) {
	if s.tracer == nil || len(leases) == 0 || slices.Contains(leases, nil) {
		return
	}
	var links []trace.Link
	for _, l := range leases {
		if link := trace.LinkFromContext(l.trace.Continue(context.Background())); link.SpanContext.IsValid() {
			links = append(links, link)
		}
	}
	topic := leases[0].topic.name
	attributes := append(tracing.Operation(name, kind, topic, s.config.Group), attribute.Int("messaging.batch.message_count", len(leases)))
	_, span := s.tracer.Start(ctx, name+" "+topic,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(began), trace.WithLinks(links...), trace.WithAttributes(attributes...))
	endSpan(span, err)
}
