package flow

import (
	"errors"
	"fmt"
	"slices"
)

// A Graph is the stages of a pipeline. Building it runs nothing.
type Graph struct {
	// ViaTopics says that keyed stages are fed through topics. It is set before any stage is added.
	ViaTopics bool

	Sources  []*Source
	Shuffles []*Shuffle
	Keyed    []Signature
	Sinks    []*Sink

	names   []string
	streams []*outlet
	faults  []error
}

// A Signature says what a keyed stage's saved state means. State is refused under another one.
type Signature struct {
	Stage string `json:"stage"`
	Text  string `json:"text"`
}

type outlet struct {
	stage string
	used  bool
}

// Fail notes a fault in a stage's settings, for [Graph.Validate] to report.
func (g *Graph) Fail(stage string, err error) {
	if err != nil {
		g.faults = append(g.faults, fmt.Errorf("stage %q: %w", stage, err))
	}
}

func (g *Graph) claim(name string) {
	switch {
	case name == "":
		g.Fail(name, errors.New("a stage needs a name, which identifies it in errors and checkpoints"))
	case slices.Contains(g.names, name):
		g.Fail(name, errors.New("another stage has this name; give each its own"))
	}
	g.names = append(g.names, name)
}

// Validate reports every fault in the graph.
func (g *Graph) Validate() error {
	faults := slices.Clone(g.faults)
	if len(g.Sources) == 0 {
		faults = append(faults, errors.New("the pipeline has no source; add one with pipelines.From"))
	}
	if g.Acked() {
		faults = append(faults, g.validateAcked())
	} else if len(g.Shuffles) > 0 && g.Carrier() == nil {
		faults = append(faults, errors.New("a shuffle through a topic needs a RocketMQ source, whose cluster carries it"))
	}
	for _, stream := range g.streams {
		if !stream.used {
			faults = append(faults, fmt.Errorf("stage %q: its output goes nowhere; pass it to an operator or to pipelines.To", stream.stage))
		}
	}
	return errors.Join(faults...)
}

// Carrier returns the source whose servers carry the shuffles, or nil.
func (g *Graph) Carrier() *Source {
	for _, stage := range g.Sources {
		if stage.canCarry && len(g.Shuffles) > 0 {
			return stage
		}
	}
	return nil
}

// A Stream is the output of one stage.
type Stream[T any] struct{ node *node[T] }

type node[T any] struct {
	outlet
	graph *Graph
	// origin is the source or keyed stage at which the stream's chain of operators begins.
	origin    string
	consumers []func(*Instance) Output[T]
}

func newStream[T any](g *Graph, stage, origin string) Stream[T] {
	g.claim(stage)
	n := &node[T]{outlet: outlet{stage: stage}, graph: g, origin: origin}
	g.streams = append(g.streams, &n.outlet)
	return Stream[T]{n}
}

// Graph returns the graph that the stream belongs to.
func (s Stream[T]) Graph() *Graph {
	if s.node == nil {
		panic("sluice: a zero Stream was used; streams come from pipelines.From and from operators")
	}
	return s.node.graph
}

func (s Stream[T]) attach(consumer func(*Instance) Output[T]) {
	s.node.used = true
	s.node.consumers = append(s.node.consumers, consumer)
}

// open builds all that follows the stream, for one goroutine.
func (s Stream[T]) open(in *Instance) Output[T] {
	outputs := make(fanOut[T], len(s.node.consumers))
	for i, consumer := range s.node.consumers {
		outputs[i] = consumer(in)
	}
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
