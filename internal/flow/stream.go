package flow

import (
	"errors"
	"slices"
)

// A Stream is the output of one stage.
type Stream[T any] struct{ node *node[T] }

type node[T any] struct {
	vertex
	graph     *Graph
	consumers []func(*Instance) Output[T]
}

// newStream takes a name that has been claimed.
func newStream[T any](g *Graph, stage string, kind kind, inputs ...*vertex) Stream[T] {
	n := &node[T]{vertex: vertex{stage: stage, kind: kind, inputs: inputs}, graph: g}
	g.streams = append(g.streams, &n.vertex)
	return Stream[T]{n}
}

// AddJunction adds a stream that carries the records of all that are fed into it.
func AddJunction[T any](g *Graph, name string) Stream[T] {
	return newStream[T](g, g.addName(name), statelessKind)
}

// Feed adds an input to a junction. Each input gets its own copy of what follows, so the next keyed
// stage sees the progress of each.
func (s Stream[T]) Feed(from Stream[T]) {
	if from.Graph() != s.Graph() {
		s.Graph().Fail(s.node.stage, errors.New("its inputs belong to different pipelines"))
		return
	}
	s.node.inputs = append(s.node.inputs, &from.node.vertex)
	from.attach(s.node.stage, s.open)
}

// IsZero says that the stream is none.
func (s Stream[T]) IsZero() bool { return s.node == nil }

// Graph returns the graph that the stream belongs to.
func (s Stream[T]) Graph() *Graph {
	if s.node == nil {
		panic("sluice: a zero Stream was used; streams come from pipelines.From and from operators")
	}
	return s.node.graph
}

func (s Stream[T]) attach(stage string, consumer func(*Instance) Output[T]) {
	s.node.used, s.node.readers = true, append(s.node.readers, stage)
	s.node.consumers = append(s.node.consumers, consumer)
}

// open builds all that follows the stream, for one goroutine.
func (s Stream[T]) open(in *Instance) Output[T] {
	outputs := make(fanOut[T], len(s.node.consumers))
	for i, consumer := range s.node.consumers {
		outputs[i] = consumer(in)
		if in.FailedAt == nil {
			continue
		}
		outputs[i] = allFailed[T]{outputs[i], in, s.node.stage, s.node.readers[i]}
		if len(outputs) > 1 {
			outputs[i] = spare(in, s.node.stage, s.node.readers[i], outputs[i])
		}
	}
	measured(s.node, outputs)
	if len(outputs) == 1 {
		return outputs[0]
	}
	return outputs
}

type fanOut[T any] []Output[T]

func (f fanOut[T]) Process(batch Batch[T]) error {
	for _, out := range f {
		if err := out.Process(batch); err != nil {
			return err
		}
	}
	return nil
}

func (f fanOut[T]) Advance(progress Progress) error {
	for _, out := range f {
		if err := out.Advance(progress); err != nil {
			return err
		}
	}
	return nil
}

func follow[U, T any](from Stream[T], name string, kind kind) Stream[U] {
	g := from.Graph()
	return newStream[U](g, g.addName(name), kind, &from.node.vertex)
}

// End says that nothing need read the stream.
func (s Stream[T]) End() { s.node.used = true }

// HasState says whether a keyed stage leads to the stream.
func (s Stream[T]) HasState() bool {
	return slices.ContainsFunc(s.node.ancestors([]*vertex{&s.node.vertex}), func(v *vertex) bool { return v.kind >= keyedKind })
}

// LacksEventTime says whether any of the stream comes from a source that needs event time, and has been given none.
func (s Stream[T]) LacksEventTime() bool {
	return slices.ContainsFunc(s.node.ancestors([]*vertex{&s.node.vertex}), func(v *vertex) bool {
		return v.kind == sourceKind && s.Graph().source(v.stage).undated() && s.Graph().source(v.stage).Info.NeedsEventTime
	})
}

// Undated says whether all of the stream comes from sources whose records have no time.
func (s Stream[T]) Undated() bool {
	return !slices.ContainsFunc(s.node.ancestors([]*vertex{&s.node.vertex}), func(v *vertex) bool {
		return v.kind == sourceKind && !s.Graph().source(v.stage).undated()
	})
}
