package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// shuffleLane is the lane that reads one queue of a shuffle topic, and the keyed stage behind it.
type shuffleLane[K comparable, T any] struct {
	source.Reader[[]byte]
	spec     LaneSpec
	wire     wire[K, T]
	groupOf  func(*K) state.Group
	operator Partition[K, T]
	reader   Reader // the operator again, if it is one
	state    state.Stage
	// feeding keeps a feed apart from the resumption of a burst, which another goroutine may run.
	feeding sync.Mutex

	inputs map[string]*producer
	offset int64

	mu       sync.Mutex // for Wait, since only the lane changes the frontier
	frontier frontier

	fetched source.Batch[[]byte]
	fed     int
	buffer  []byte
	batch   KeyedBatch[K, T]
}

type producer struct {
	shuffle.Input
	// index is its input in the frontier. A producer of an earlier version has none: all its chunks come
	// before the first of the present version, which the frontier waits for.
	index int
}

const noInput = -1

func newShuffleLane[K comparable, T any](in *Instance, stage string, wire wire[K, T], open opener[K, T], reader source.Reader[[]byte], spec LaneSpec) *shuffleLane[K, T] {
	u := &shuffleLane[K, T]{
		Reader: reader, spec: spec, wire: wire, groupOf: state.NewGrouper(wire.keys),
		state: state.Stage{Name: stage}, inputs: map[string]*producer{}, frontier: newFrontier(), offset: spec.From.Offset,
	}
	operator, backend := open(in, u.resume)
	u.operator = timed(in, stage, operator)
	u.reader, _ = operator.(Reader)
	addSettlers(in, stage, operator)
	for group := range state.Groups {
		if shuffle.PartitionOf(state.Group(group), spec.Partitions) == spec.Partition {
			u.state.Backends[group] = backend
		}
	}
	for name, saved := range spec.From.Inputs {
		p := u.input(name)
		p.Input = saved
		if p.index != noInput {
			u.frontier.set(p.index, p.progress())
		}
	}
	return u
}

func (u *shuffleLane[K, T]) input(name string) *producer {
	if u.inputs[name] == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.inputs[name] = &producer{shuffle.Input{Progress: shuffle.NoProgress}, noInput}
		if shuffle.VersionOf(name) == u.spec.Version {
			u.inputs[name].index = u.frontier.addInput("task " + name)
		}
	}
	return u.inputs[name]
}

func (p *producer) progress() Progress {
	progress := Progress{Watermark: p.Watermark, Reached: time.UnixMilli(p.Reached)}
	if p.IdleAt != 0 {
		progress.IdleAt = time.UnixMilli(p.IdleAt)
	}
	return progress
}

func (u *shuffleLane[K, T]) Expect(producer, label string) {
	index := u.input(producer).index
	u.mu.Lock()
	defer u.mu.Unlock()
	u.frontier.labels[index] = label
}

func (u *shuffleLane[K, T]) Wait(now time.Time) (int64, string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.frontier.wait(now)
}

func (*shuffleLane[K, T]) SourceWatermark() (int64, bool) { return MinWatermark, false }

func (u *shuffleLane[K, T]) State() *state.Stage { return &u.state }
func (u *shuffleLane[K, T]) Watermark() int64    { return u.frontier.watermark }
func (u *shuffleLane[K, T]) Offset() int64       { return u.offset }
func (u *shuffleLane[K, T]) Ended() bool         { return u.Watermark() == MaxWatermark }
func (*shuffleLane[K, T]) IsLoading() bool       { return false }
func (u *shuffleLane[K, T]) Pending() bool       { return u.fed < len(u.fetched.Values) }

func (u *shuffleLane[K, T]) Resume(watermark int64) error {
	u.operator.Resume(watermark)
	return u.Raise(watermark)
}

func (u *shuffleLane[K, T]) Raise(watermark int64) error {
	u.frontier.watermark = max(u.frontier.watermark, watermark)
	return u.operator.Advance(Progress{Watermark: u.frontier.watermark})
}

func (u *shuffleLane[K, T]) Read(key string, group state.Group) (row string, found bool, _ error) {
	u.feeding.Lock()
	defer u.feeding.Unlock()
	return u.reader.Read(key, group)
}

func (u *shuffleLane[K, T]) resume() error {
	u.feeding.Lock()
	defer u.feeding.Unlock()
	return u.operator.Advance(u.frontier.progress())
}

func (u *shuffleLane[K, T]) Position() Position {
	position := Position{Offset: u.offset, Moves: u.spec.Moves, Inputs: map[string]shuffle.Input{}}
	for name, p := range u.inputs {
		position.Inputs[name] = p.Input
	}
	return position
}

func (u *shuffleLane[K, T]) Fetch(ctx context.Context) error {
	u.fed = 0
	b := resetBatch(&u.fetched, u.offset)
	if err := u.Next(ctx, b); len(b.Bad) == 0 {
		return err
	}
	// A chunk holds many records, so no policy skips it.
	n, _ := slices.BinarySearch(b.Offsets, b.Bad[0].Offset)
	b.Values, b.Next = b.Values[:n], b.Bad[0].Offset
	return u.badChunk(b.Next, b.Bad[0].Err)
}

func (u *shuffleLane[K, T]) badChunk(offset int64, err error) error {
	return &source.RecordError{Stage: u.state.Name, Split: u.spec.Split.Label, Offset: offset, Err: err}
}

// Feed takes one chunk. Its records were counted when they were first read.
func (u *shuffleLane[K, T]) Feed() (int, error) {
	u.feeding.Lock()
	defer u.feeding.Unlock()
	if b := &u.fetched; u.Pending() {
		if err := u.unpack(b.Values[u.fed], b.Offsets[u.fed]); err != nil {
			return 0, err
		}
		b.Values[u.fed], u.offset = nil, b.Offsets[u.fed]+1
		u.fed++
	}
	if !u.Pending() {
		u.offset = u.fetched.Next
	}
	return 0, nil
}

func (u *shuffleLane[K, T]) unpack(message []byte, offset int64) error {
	bad := func(err error) error { return u.badChunk(offset, err) }
	chunk, err := shuffle.Parse(message, u.buffer)
	if err != nil {
		return bad(err)
	}
	u.buffer = chunk.Records
	if chunk.Job != u.spec.Job {
		return nil // from an earlier job of the same group
	}
	var reading state.Migration
	if version := shuffle.VersionOf(chunk.Producer); version > u.spec.Version {
		return bad(errors.New("it comes from a later version of the job than the checkpoint store knows; restore the store's latest data"))
	} else if version < u.spec.Version {
		reading = u.spec.Earlier[version]
	}
	from := u.input(chunk.Producer)
	if isNew, err := from.Admit(chunk, message, u.spec.Moves); err != nil {
		return bad(err)
	} else if !isNew || reading.Dropped {
		return nil
	}
	for r := (state.Reader{Data: chunk.Records, Layouts: reading.Layouts}); r.More(); {
		if err := panics.Call(func() error { return u.readBatch(&r) }); err != nil {
			return bad(err)
		}
		if err := u.operator.Process(&u.batch); err != nil {
			return err
		}
	}
	u.emptyBatch()
	if from.index == noInput {
		return nil
	}
	u.mu.Lock()
	changed := u.frontier.advance(from.index, from.progress())
	u.mu.Unlock()
	if changed {
		return u.operator.Advance(u.frontier.progress())
	}
	return nil
}

func (u *shuffleLane[K, T]) emptyBatch() {
	b := &u.batch
	b.Truncate(0)
	clear(b.Keys)
	b.Keys, b.Groups, b.Rows = b.Keys[:0], b.Groups[:0], b.Rows[:0]
}

func (u *shuffleLane[K, T]) readBatch(r *state.Reader) error {
	var (
		key   K
		value T
	)
	u.emptyBatch()
	for b, row := &u.batch, 0; r.More() && row < BatchSize; row++ {
		b.Keys, b.Values = append(b.Keys, key), append(b.Values, value)
		b.Meta = append(b.Meta, u.wire.read(r, &b.Keys[row], &b.Values[row]))
		b.Groups, b.Rows = append(b.Groups, u.groupOf(&b.Keys[row])), append(b.Rows, int32(row))
		if r.Err == nil && u.state.Backends[b.Groups[row]] == nil {
			return fmt.Errorf("the chunk holds key group %d, which belongs to another queue", b.Groups[row])
		}
	}
	return r.Err
}
