package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// Keyed is a stream with a way to find each record's key.
type Keyed[K comparable, T any] struct {
	Stream Stream[T]
	Key    func(T) K
	// Version labels what the key means.
	Version string
	// Late, unless it is zero, is a junction that gets the records which a stage leaves out.
	Late Stream[T]
	// LateTakes, if set, says which of them it gets. The others follow the job's policy.
	LateTakes func(T) bool
	// Totals, if set, says that each value stands for many records, and how it is saved.
	Totals *state.Codec[T]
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

// EachRange is the function [EachRange] for the selected rows. It counts places in Rows.
func (b *KeyedBatch[K, T]) EachRange(in *Instance, stage string, place *int, run func(end int) error) error {
	return eachRange(in, stage, b.Batch, len(b.Rows), func(i int) int { return int(b.Rows[i]) }, place, run)
}

// A Partition is a keyed operator for some of the key groups. One goroutine at a time calls it.
type Partition[K comparable, T any] interface {
	Process(*KeyedBatch[K, T]) error
	// Advance is never given a lower watermark than before. It ends with [Outlet.Advance] or [Outlet.Pause].
	Advance(Progress) error
	// Resume gives the watermark that the restored state had reached.
	Resume(watermark int64)
}

// A KeyedSpec describes a stage with state.
type KeyedSpec[K comparable, T, U any] struct {
	Name string
	// Signature describes all that gives the state its meaning, apart from the key.
	Signature string
	// AwaitsTime says that state piles up until event time passes it.
	AwaitsTime bool
	// IsTable says that its state is right only if it has had all of its input since the job began.
	IsTable bool
	// IsBroadcast says that it has one key, and that every worker needs a copy of its state.
	IsBroadcast bool
	Recall      Recall
	// Open starts the operator for some of the key groups.
	Open func(in *Instance, backend *state.Backend, keys state.Codec[K], out *Outlet[T, U]) Partition[K, T]
}

// An opener starts a stage's operator. Resume advances that again after a pause, as its one caller.
type opener[K comparable, T any] func(in *Instance, resume func() error) (Partition[K, T], *state.Backend)

// WatchKeys has a stage that is yet to be added show each key that it reads from a checkpoint or a shuffle.
func WatchKeys[K comparable](g *Graph, stage string, watch func(K)) {
	if g.keyWatchers == nil {
		g.keyWatchers = map[string]any{}
	}
	g.keyWatchers[stage] = watch
}

// AddKeyed adds a stage with state.
func AddKeyed[K comparable, T, U any](from Keyed[K, T], spec KeyedSpec[K, T, U]) Stream[U] {
	graph, name := from.Graph(), spec.Name
	stream := follow[U](from.Stream, name, map[bool]kind{false: keyedKind, true: eventTimeKind}[spec.AwaitsTime])
	keys, err := state.NewKeyCodec[K]()
	graph.Fail(name, err)
	if watch, ok := graph.keyWatchers[name].(func(K)); ok && err == nil {
		keys = keys.Watched(watch)
	}
	if from.Key == nil {
		graph.Fail(name, errors.New("the key function is nil"))
	}
	if !from.Late.IsZero() {
		from.Late.node.inputs = append(from.Late.node.inputs, &stream.node.vertex)
	}
	open := func(in *Instance, resume func() error) (Partition[K, T], *state.Backend) {
		defer func(before string) { in.opening = before }(in.opening)
		in.opening = fmt.Sprintf("stage %q", name)
		out := &Outlet[T, U]{in: in, stage: name, out: stream.open(in), slicer: slicer{slice: 1}, resume: resumption{run: resume}}
		out.due.Store(MaxWatermark)
		in.dues[name] = append(in.dues[name], &out.due)
		if !from.Late.IsZero() {
			out.lateOut, out.lateTakes = from.Late.open(in), from.LateTakes
		}
		backend := state.NewBackend(in.State, name)
		in.backends = append(in.backends, backend)
		return spec.Open(in, backend, keys, out), backend
	}
	signature := Signature{Stage: name, Key: keys.Schema(), State: spec.Signature}
	if from.Version != "" {
		signature.Key += fmt.Sprintf(" %q", from.Version)
	}
	if spec.IsTable {
		sources, _ := json.Marshal(slices.Sorted(slices.Values(stream.node.sources()))) // Strings always encode.
		signature.History = string(sources)
	}
	exchange := func(in *Instance) *exchange[K, T] {
		partitions := in.Partitions
		if spec.IsBroadcast {
			partitions = 1
		}
		return openExchange(in, name, partitions, from.Key, keys, open)
	}
	if spec.IsBroadcast {
		graph.Broadcasts = append(graph.Broadcasts, &Broadcast{Stage: name, open: func(in *Instance) { exchange(in) }, into: &stream.node.vertex})
	}
	var form wire[K, T]
	if graph.ViaTopics {
		form = addShuffle(from, &stream.node.vertex, keys, open)
		signature.Sent = form.values.Schema()
	}
	from.Stream.attach(name, func(in *Instance) Output[T] {
		if graph.ViaTopics {
			return openShuffleWriter(in, name, from, form)
		}
		return exchange(in).addInput()
	})
	if graph.recalls == nil {
		graph.recalls = map[string]Recall{}
	}
	graph.Keyed, graph.recalls[name] = append(graph.Keyed, signature), spec.Recall
	return stream
}

func openExchange[K comparable, T any](in *Instance, name string, partitions int, key func(T) K, keys state.Codec[K], open opener[K, T]) *exchange[K, T] {
	for _, stage := range in.keyed {
		if stage.State().Name == name {
			return stage.(*exchange[K, T])
		}
	}
	stage := newExchange(in, name, partitions, key, keys, open)
	in.keyed = append(in.keyed, stage)
	return stage
}

func openShuffleWriter[K comparable, T any](in *Instance, name string, from Keyed[K, T], form wire[K, T]) Output[T] {
	p := &shuffleWriter[K, T]{stage: name, keyOf: from.Key, totals: from.Totals != nil, groupOf: state.NewGrouper(form.keys), wire: form, in: in, path: len(in.paths[name])}
	in.exits, in.flushers, in.paths[name] = append(in.exits, name), append(in.flushers, flusher{flush: p.flush}), append(in.paths[name], shuffle.NoProgress)
	return p
}

// A Shuffle is the way into a keyed stage through a topic.
type Shuffle struct {
	Stage    string
	OpenLane func(in *Instance, reader source.Reader[[]byte], spec LaneSpec) Lane

	into *vertex
}

// Origins names the sources and keyed stages whose tasks produce for the shuffle.
func (s *Shuffle) Origins() []string { return s.into.origins(nil) }

func addShuffle[K comparable, T any](from Keyed[K, T], into *vertex, keys state.Codec[K], open opener[K, T]) wire[K, T] {
	graph := from.Graph()
	values, err := state.NewCodec[T]()
	if from.Totals != nil {
		values = *from.Totals
	} else if err != nil {
		graph.Fail(into.stage, fmt.Errorf("its records cannot be sent through a topic: %w", err))
	}
	form := wire[K, T]{keys, values}
	openLane := func(in *Instance, reader source.Reader[[]byte], spec LaneSpec) Lane {
		u := newShuffleLane(in, into.stage, form, open, reader, spec)
		in.keyed = append(in.keyed, u)
		return u
	}
	graph.Shuffles = append(graph.Shuffles, &Shuffle{Stage: into.stage, OpenLane: openLane, into: into})
	return form
}
