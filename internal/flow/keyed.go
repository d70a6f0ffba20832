package flow

import (
	"errors"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
)

// Keyed is a stream with a way to find each record's key.
type Keyed[K comparable, T any] struct {
	stream Stream[T]
	key    func(T) K
}

// KeyBy pairs a stream with its key.
func KeyBy[K comparable, T any](stream Stream[T], key func(T) K) Keyed[K, T] {
	return Keyed[K, T]{stream, key}
}

// Graph returns the graph that the stream belongs to.
func (k Keyed[K, T]) Graph() *Graph { return k.stream.Graph() }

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

// AddKeyed adds a stage with state. The signature describes all that gives the state its meaning,
// apart from the key.
func AddKeyed[K comparable, T, U any](from Keyed[K, T], name, signature string,
	open func(in *Instance, keys state.Codec[K], out Output[U]) Partition[K, T],
) Stream[U] {
	graph := from.Graph()
	stream := newStream[U](graph, name)
	keys, err := state.NewKeyCodec[K]()
	graph.Fail(name, err)
	if from.key == nil {
		graph.Fail(name, errors.New("the key function is nil"))
	}
	graph.Keyed = append(graph.Keyed, Signature{Stage: name, Text: "key " + keys.Schema() + ", " + signature})

	from.stream.attach(func(in *Instance) Output[T] {
		for _, stage := range in.keyed {
			if stage.State().Name == name {
				return stage.(*exchange[K, T]).addInput()
			}
		}
		stage := newExchange(name, from.key, keys, in.Partitions, func() Partition[K, T] { return open(in, keys, stream.open(in)) })
		in.keyed = append(in.keyed, stage)
		return stage.addInput()
	})
	return stream
}
