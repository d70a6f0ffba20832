package flow

import (
	"context"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// A Position is how far a split has been fed in.
type Position struct {
	Offset int64 `json:"offset"`
	// MaxEventTime is the highest event time so far in a source's split, or MinWatermark.
	MaxEventTime int64 `json:"latest"`
	// FutureSince is the store time from which the split has had only records that are dated later than that, or 0.
	FutureSince int64 `json:"future_since,omitempty"`
	// Senders holds the last stamp of each that has been heard in a source's split.
	Senders map[uint64]LastStamp `json:"senders,omitempty"`
	// Digest is that of a [source.Verifier].
	Digest uint64 `json:"digest,omitempty"`
	// Redriven holds the offsets that have been fed in again since the split was last read, in order.
	Redriven []int64 `json:"redriven,omitempty"`
	// Inputs and Moves belong to the queue of a shuffle.
	Inputs map[string]shuffle.Input `json:"inputs,omitempty"`
	Moves  int                      `json:"moves,omitempty"`
}

// A LaneSpec says what a lane reads.
type LaneSpec struct {
	Job string
	// Started is when the job first ran, in Unix milliseconds, or 0 if that is not known.
	Started int64
	Index   int
	Split   source.Split
	From    Position
	// Retired says that a source's split is gone for good, and ends where it stands.
	Retired bool
	// Redrive, if set, holds earlier offsets in order, which are fed in place of what follows the position.
	Redrive []int64
	// Halt, if set, is a record that is known to fail. The lane stops just before it.
	Halt *source.RecordError
	// The queue of a shuffle is one of several partitions, and may have replaced others.
	Partition, Partitions, Moves int
	// Version counts the job's upgrades. Earlier says how to take the chunks of each version before it.
	Version int
	Earlier []state.Migration
}

// A Lane carries one split into an instance. Only Feed changes what a checkpoint saves, so a
// checkpoint need not wait for the server.
type Lane interface {
	// Fetch waits for more to feed. After an error there is still something to feed, the last.
	Fetch(ctx context.Context) error
	// Feed runs some of what was fetched through the stages, and returns how many records that was.
	// After an error the instance's state is that of no offset, and must not be saved.
	Feed() (int, error)
	// Pending says that Feed must be called again before Fetch.
	Pending() bool
	// Ended says that the split's end has been fed in.
	Ended() bool
	// IsLoading says that other sources wait for this one, and that it has yet to reach the end which it first saw.
	IsLoading() bool
	Offset() int64
	// StoredUpTo is a time in Unix milliseconds, before which nothing that is still to be fed was stored. It is 0 if there is no news.
	StoredUpTo() int64
	Position() Position
	// SourceWatermark returns the watermark of a source's lane, and whether it may have more to read.
	SourceWatermark() (watermark int64, behind bool)
	// Expect names a task whose progress a shuffle's lane must wait for.
	Expect(producer, label string)

	Status() source.Status
	Commit(offset int64)
	Close(ctx context.Context) error
}

// A SteeredLane is the lane of a source as a test kit drives it, between feeds.
type SteeredLane interface {
	Lane
	// MoveTo raises the watermark.
	MoveTo(watermark int64) error
	// Stop makes the split end where it stands.
	Stop()
}

func resetBatch[T any](b *source.Batch[T], next int64) *source.Batch[T] {
	clear(b.Values)
	*b = source.Batch[T]{Values: b.Values[:0], Offsets: b.Offsets[:0], Stored: b.Stored[:0], Stamps: b.Stamps[:0], Next: next}
	return b
}

func (l *sourceLane[T]) StoredUpTo() int64     { return storedUpTo(&l.fetched, l.fed) }
func (u *shuffleLane[K, T]) StoredUpTo() int64 { return storedUpTo(&u.fetched, u.fed) }

func storedUpTo[T any](b *source.Batch[T], fed int) int64 {
	switch {
	case fed < min(len(b.Values), len(b.Stored)):
		return b.Stored[fed]
	case !b.Drained.IsZero():
		return b.Drained.UnixMilli()
	case len(b.Stored) > 0:
		return b.Stored[len(b.Stored)-1]
	}
	return 0
}
