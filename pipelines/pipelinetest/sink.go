package pipelinetest

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/sink"
)

// A Sink keeps a pipeline's output for a test to read. It is exactly once.
type Sink[T any] struct {
	records   []T
	committed int
}

type rewinder interface {
	commit()
	rewind()
}

// NewSink returns an empty sink.
func NewSink[T any](kit *Kit) *Sink[T] {
	s := new(Sink[T])
	kit.sinks = append(kit.sinks, s)
	return s
}

// Records returns all output so far, in order, without waiting for a checkpoint.
func (s *Sink[T]) Records() []T { return slices.Clone(s.records) }

func (s *Sink[T]) commit() { s.committed = len(s.records) }
func (s *Sink[T]) rewind() { s.records = s.records[:s.committed] }

// Describe implements [sink.Sink].
func (*Sink[T]) Describe() (sink.Info, error) { return sink.Info{Kind: "test", ExactlyOnce: true}, nil }

// Encode implements [sink.Sink].
func (s *Sink[T]) Encode(dst []byte, value T) ([]byte, error) {
	s.records = append(s.records, clone(value))
	return dst, nil
}

var errNoKit = fmt.Errorf("%w: a test sink works only under a kit's Start", sink.ErrPermanent)

// Check implements [sink.Sink]. A kit does not call it, and it fails for a real job.
func (*Sink[T]) Check(context.Context, sink.Job) error { return errNoKit }

// Open implements [sink.Sink], as Check does.
func (*Sink[T]) Open(context.Context, sink.Task, []byte) (sink.Writer, error) { return nil, errNoKit }
