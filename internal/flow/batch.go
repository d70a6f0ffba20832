// Package flow is the typed data path: the graph of a pipeline, and the running copy of it that a task holds.
//
// Each split has a lane, driven by one goroutine, with its own chain of operators that call each
// other directly. Lanes meet only at keyed stages and sinks, and pay for that once a batch. No
// goroutine outlives a call into the package, and it knows nothing of checkpoint stores.
package flow

import (
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/observe/tracing"
)

// Times are Unix milliseconds. These two lie outside the range of event times.
const (
	MinWatermark int64 = math.MinInt64 // the watermark of an input that has not been heard from
	MaxWatermark int64 = math.MaxInt64 // the watermark of an input that has ended
)

// TimeOf returns an event time or a watermark in UTC. It is zero for [MinWatermark].
func TimeOf(at int64) time.Time {
	if at == MinWatermark {
		return time.Time{}
	}
	return time.UnixMilli(at).UTC()
}

// BatchSize is the size at which an operator that makes records passes them on.
const BatchSize = 1024

// Computed is the split of a record that a stage made from many.
const Computed = -1

// Meta travels with each record.
type Meta struct {
	Time int64
	// Watermark is that of the record's own split just before it, so lateness is never a race.
	Watermark int64
	Offset    int64
	// Split is an index in the job's list of splits, or Computed.
	Split int
	// Lineage orders the records that come from one message.
	Lineage Lineage
	// Message is nil unless the job has dead letters or the record has a trace.
	Message *Message
}

// A Message is what a record keeps of the one that it came from.
type Message struct {
	Body  []byte
	Trace tracing.Context
}

// Body is that of the record's message, if it was kept.
func (m Meta) Body() []byte {
	if m.Message == nil {
		return nil
	}
	return m.Message.Body
}

// ComputedAt returns the meta of a record that a stage made from many. Only the watermark of a later stage can make it late.
func ComputedAt(at int64) Meta { return Meta{Time: at, Watermark: MinWatermark, Split: Computed} }

// A Batch is records as two columns of equal length.
type Batch[T any] struct {
	Values []T
	Meta   []Meta
}

// Add appends a record.
func (b *Batch[T]) Add(value T, meta Meta) {
	b.Values, b.Meta = append(b.Values, value), append(b.Meta, meta)
}

// AddAll appends the records of another batch.
func (b *Batch[T]) AddAll(other Batch[T]) {
	b.Values, b.Meta = append(b.Values, other.Values...), append(b.Meta, other.Meta...)
}

// Slice shares some of the records.
func (b Batch[T]) Slice(from, to int) Batch[T] { return Batch[T]{b.Values[from:to], b.Meta[from:to]} }

// Send passes the records on, if there are any, and empties the batch.
func (b *Batch[T]) Send(out Output[T]) error {
	if len(b.Values) == 0 {
		return nil
	}
	defer b.Truncate(0)
	return out.Process(*b)
}

// Truncate drops all but the first records.
func (b *Batch[T]) Truncate(n int) {
	clear(b.Values[n:])
	clear(b.Meta[n:])
	b.Values, b.Meta = b.Values[:n], b.Meta[:n]
}

// Progress is how far event time has come on one input.
type Progress struct {
	Watermark int64
	// Reached is when the records that brought a split this far had been read.
	Reached time.Time
	// IdleAt, if not zero, says that the input is idle, and when a server last confirmed that.
	IdleAt time.Time
}

// An Output takes what one goroutine produces, in order.
type Output[T any] interface {
	// Process borrows the batch's columns for the call, and does not change them.
	Process(Batch[T]) error
	Advance(Progress) error
}

// A Pool shares batches among the lanes of a stage, so memory follows cores and not queues.
type Pool[T any] struct{ batches sync.Pool }

// Get returns an empty batch.
func (p *Pool[T]) Get() *Batch[T] { return fromPool[Batch[T]](&p.batches) }

// Put takes a batch back.
func (p *Pool[T]) Put(b *Batch[T]) {
	b.Truncate(0)
	p.batches.Put(b)
}

func fromPool[T any](pool *sync.Pool) *T {
	if value, ok := pool.Get().(*T); ok {
		return value
	}
	return new(T)
}
