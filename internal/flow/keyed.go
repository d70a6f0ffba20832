package flow

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// Keyed is a stream with a way to find each record's key.
type Keyed[K comparable, T any] struct {
	Stream Stream[T]
	Key    func(T) K
}

// Graph returns the graph that the stream belongs to.
func (k Keyed[K, T]) Graph() *Graph { return k.Stream.Graph() }

// A KeyedBatch is a batch with its keys, of which Rows selects one partition's share. Nothing is
// copied to divide a batch.
type KeyedBatch[K comparable, T any] struct {
	Batch[T]
	Keys   []K
	Groups []state.Group
	Rows   []int32
}

// Each is the function [Each] for the selected rows.
func (b *KeyedBatch[K, T]) Each(stage string, do func(row int) error) error {
	if i, err := panics.Loop(len(b.Rows), func(i int) error { return do(int(b.Rows[i])) }); err != nil {
		return &Fault{Stage: stage, Meta: b.Meta[b.Rows[i]], Err: err}
	}
	return nil
}

// A Partition is a keyed operator for some of the key groups. One goroutine at a time calls it.
type Partition[K comparable, T any] interface {
	Process(*KeyedBatch[K, T]) error
	// Advance is never given a lower watermark than before.
	Advance(Progress) error
	State() state.Saver
}

// Open starts a keyed operator for some of the key groups.
type Open[K comparable, T, U any] func(in *Instance, keys state.Codec[K], out Output[U]) Partition[K, T]

// AddKeyed adds a stage with state. The signature describes all that gives the state its meaning,
// apart from the key.
func AddKeyed[K comparable, T, U any](from Keyed[K, T], name, signature string, open Open[K, T, U]) Stream[U] {
	graph := from.Graph()
	stream := newStream[U](graph, name, name)
	keys, err := state.NewKeyCodec[K]()
	graph.Fail(name, err)
	if from.Key == nil {
		graph.Fail(name, errors.New("the key function is nil"))
	}
	openPartition := func(in *Instance) Partition[K, T] { return open(in, keys, stream.open(in)) }
	if graph.ViaTopics {
		signature += ", sent as " + shuffleViaTopic(from, name, keys, openPartition)
	} else {
		shuffleInMemory(from, name, keys, openPartition)
	}
	graph.Keyed = append(graph.Keyed, Signature{Stage: name, Text: "key " + keys.Schema() + ", " + signature})
	return stream
}

func shuffleInMemory[K comparable, T any](from Keyed[K, T], name string, keys state.Codec[K], open func(*Instance) Partition[K, T]) {
	from.Stream.attach(func(in *Instance) Output[T] {
		for _, stage := range in.keyed {
			if stage.State().Name == name {
				return stage.(*exchange[K, T]).addInput()
			}
		}
		stage := newExchange(name, from.Key, keys, in.Partitions, func() Partition[K, T] { return open(in) })
		in.keyed = append(in.keyed, stage)
		return stage.addInput()
	})
}

// A Shuffle is the way into a keyed stage through a topic.
type Shuffle struct {
	Stage string
	// Origin is the source or keyed stage whose tasks produce for it.
	Origin   string
	OpenLane func(in *Instance, reader source.Reader[[]byte], spec LaneSpec) Lane
}

// shuffleViaTopic returns the schema of the records that it sends.
func shuffleViaTopic[K comparable, T any](from Keyed[K, T], name string, keys state.Codec[K], open func(*Instance) Partition[K, T]) string {
	graph := from.Graph()
	values, err := state.NewCodec[T]()
	if err != nil {
		graph.Fail(name, fmt.Errorf("its records cannot be sent through a topic: %w", err))
	}
	form := wire[K, T]{keys, values}
	from.Stream.attach(func(in *Instance) Output[T] {
		p := &packing[K, T]{stage: name, keyOf: from.Key, groupOf: state.NewGrouper(keys), wire: form, in: in}
		in.exits, in.flushers = append(in.exits, name), append(in.flushers, p.flush)
		return p
	})
	openLane := func(in *Instance, reader source.Reader[[]byte], spec LaneSpec) Lane {
		u := newUnpacking(name, form, open(in), reader, spec)
		in.keyed = append(in.keyed, u)
		return u
	}
	graph.Shuffles = append(graph.Shuffles, &Shuffle{Stage: name, Origin: from.Stream.node.origin, OpenLane: openLane})
	return values.Schema()
}
