package gostreams

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/reugn/go-streams"
	streamsflow "github.com/reugn/go-streams/flow"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
)

// A Source gives the records of any Sluice source to go-streams, each as an [Element].
type Source struct {
	out   chan any
	ended chan struct{}
	err   error
	// sending is held for reading by each send, so that the channel is closed after the last.
	sending sync.RWMutex
}

var _ streams.Source = (*Source)(nil)

// NewSource reads until the input ends, the job fails or the context is cancelled, and then closes its channel.
// A checkpoint or an acknowledgement waits until the elements before it are acked, so delivery is at least once.
// After a cancel, go on reading and acking until the channel closes, or the stop fails after 20 s.
func NewSource[T any](ctx context.Context, config pipelines.Config, from source.Source[T]) *Source {
	s := &Source{out: make(chan any), ended: make(chan struct{})}
	p := pipelines.New(config)
	nothing := flow.AddBuffer(flow.Stream[T](pipelines.From(p, "source", from)), outletStage, func(*flow.Instance, flow.Output[string]) flow.Buffer[T] {
		return &outlet[T]{source: s}
	})
	pipelines.To(pipelines.Stream[string](nothing), "end", stdout.NewWriter(io.Discard, codec.String()))
	go func() {
		s.err = p.Run(ctx)
		close(s.ended)
		s.sending.Lock()
		defer s.sending.Unlock()
		close(s.out)
	}()
	return s
}

// Out implements [streams.Outlet].
func (s *Source) Out() <-chan any { return s.out }

// Via implements [streams.Source].
func (s *Source) Via(next streams.Flow) streams.Flow {
	streamsflow.DoStream(s, next)
	return next
}

// Err waits for the source to end, and returns what [pipelines.Pipeline.Run] would.
func (s *Source) Err() error {
	<-s.ended
	return s.err
}

const (
	outletStage = "go-streams"
	// maxUnanswered bounds the elements of one queue that are in the flows.
	maxUnanswered = 1 << 14
)

var errEnded = errors.New("the source has ended")

// An outlet sends one goroutine's records, and waits for their answers when it is flushed.
type outlet[T any] struct {
	source     *Source
	unanswered []question
}

type question struct {
	meta   flow.Meta
	answer chan error
}

func (o *outlet[T]) Process(batch flow.Batch[T]) error {
	for i, value := range batch.Values {
		if err := o.awaitAllBut(maxUnanswered); err != nil {
			return err
		}
		q := question{batch.Meta[i], make(chan error, 1)}
		o.unanswered = append(o.unanswered, q)
		if !o.source.send(Element[T]{value, q.settle}) {
			return errEnded
		}
	}
	return nil
}

func (q question) settle(err error) {
	select {
	case q.answer <- err:
	default:
	}
}

func (s *Source) send(element any) bool {
	s.sending.RLock()
	defer s.sending.RUnlock()
	select {
	case <-s.ended:
		return false
	default:
	}
	select {
	case s.out <- element:
		return true
	case <-s.ended:
		return false
	}
}

func (*outlet[T]) Advance(flow.Progress) error { return nil }

func (o *outlet[T]) Flush() error { return o.awaitAllBut(0) }

func (o *outlet[T]) awaitAllBut(newest int) error {
	for ; len(o.unanswered) > newest; o.unanswered = o.unanswered[1:] {
		select {
		case err := <-o.unanswered[0].answer:
			if err != nil {
				return &flow.BadRecord{Stage: outletStage, Meta: o.unanswered[0].meta, Err: err}
			}
		case <-o.source.ended:
			return errEnded
		}
	}
	return nil
}
