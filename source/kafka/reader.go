package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

const (
	// fetchWait is how often a quiet partition is confirmed to be drained.
	fetchWait = time.Second
	// fetchBytes is passed only by a first batch that is larger.
	fetchBytes = 512 << 10
	maxBatch   = 1024
)

var _ source.Verifier = (*reader[string])(nil)

// A reader makes its own fetches. The driver's consumer hides empty answers and outages, which event time and health go by.
type reader[T any] struct {
	*conn[T]
	own          *kgo.Client
	decompressor kgo.Decompressor
	split        source.Split
	partition    int32

	// view is nil until the topic is looked up, and after any failure. digest is that of the topic which the offsets are in.
	view   *view
	digest uint64
	// rest has been fetched at a time, and not passed on. Fetching goes on at next.
	rest    []*kgo.Record
	fetched time.Time
	next    int64

	mu     sync.Mutex
	status source.Status
}

func (r *reader[T]) Digest(int64) uint64 { return r.digest }

// Verify leaves the test to the first fetch, which waits out an outage.
func (r *reader[T]) Verify(_ context.Context, digest uint64) error {
	r.digest = digest
	return nil
}

var errMadeAnew = errors.New("the topic was deleted and made anew, so the job's offsets are those of another")

func isOther(saved, found uint64) bool { return saved != 0 && found != 0 && saved != found }

func (r *reader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	if len(r.rest) == 0 {
		if err := r.refill(ctx, batch); err != nil {
			return err
		}
	}
	records := r.rest[:min(len(r.rest), maxBatch)]
	if r.rest, batch.Next = r.rest[len(records):], r.next; len(r.rest) > 0 {
		batch.Next = r.rest[0].Offset
	} else {
		r.rest = nil
	}
	if r.SkipTombstones {
		records = slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Value == nil })
	}
	r.decode(records, batch)
	return nil
}

func (r *reader[T]) refill(ctx context.Context, batch *source.Batch[T]) error {
	for failures := 0; ; failures++ {
		err := r.tryFetch(ctx, batch)
		if isLost := errors.Is(err, errMadeAnew) || errors.Is(err, kerr.OffsetOutOfRange); isLost && r.OutOfRange != ResetToEarliest {
			return fmt.Errorf("%s, offset %d: %w; to go on with what it holds now, run `sluice reset` with --to earliest or a time, and --state keep to keep the job's state, "+
				"or set the source's out-of-range policy to %s", r.split.Label, r.next, err, ResetToEarliest)
		} else if isLost {
			err = r.skipLost(ctx, err)
		}
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		r.note(err)
		if err == nil {
			return nil
		}
		r.view = nil
		if err := backoff.Wait(ctx, failures); err != nil {
			return err
		}
	}
}

func (r *reader[T]) tryFetch(ctx context.Context, batch *source.Batch[T]) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if r.view == nil {
		v, err := r.describe(ctx)
		if err != nil {
			return err
		} else if isOther(r.digest, v.digest()) {
			return errMadeAnew
		}
		r.view, r.digest = &v, v.digest()
	}
	asked := time.Now()
	reply, err := r.fetch(ctx, r.own, *r.view, r.partition, r.next, fetchWait, fetchBytes)
	if err != nil || reply == nil {
		return err
	}
	found, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: r.next, IsolationLevel: kgo.ReadCommitted(), Topic: r.Topic, Partition: r.partition}, reply, r.decompressor, nil)
	if found.Err != nil && next == r.next {
		return found.Err
	}
	r.rest, r.fetched, r.next = found.Records, time.Now(), next
	// An open transaction lies between the stable offset and the high watermark, and its records are still to come.
	if len(r.rest) == 0 && next >= reply.HighWatermark && !r.StopAtEnd {
		batch.Drained = asked
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.StopAtEnd {
		r.status.End = max(reply.LastStableOffset, next)
	}
	return nil
}

func (r *reader[T]) skipLost(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	starts, err := r.offsets(ctx, []int32{r.partition}, earliest)
	if err == nil {
		r.job.Logger.Warn("an offset is out of range and is reset, so the job's output is no longer exact", "queue", r.split.Label, "error", cause, "from", r.next, "to", starts[r.partition])
		r.next, r.digest, r.view = starts[r.partition], 0, nil
	}
	return err
}

func (r *reader[T]) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.Err = r.explain(err); err == nil {
		r.status.Since = time.Time{}
		return
	}
	r.status.Retries++
	r.status.Since = cmp.Or(r.status.Since, time.Now())
}

func (r *reader[T]) decode(records []*kgo.Record, batch *source.Batch[T]) {
	values := slices.Grow(batch.Values, len(records))[:len(records)]
	clear(values)
	withMetadata, _ := r.values.(codec.MetadataDecoder[T])
	// No record was stored after it was fetched, so this keeps one from the future from moving event time on.
	stored := r.fetched.UnixMilli()
	decode := func(i int) (err error) {
		record, value := records[i], &values[len(batch.Offsets)]
		if withMetadata != nil {
			err = withMetadata.DecodeWith(record.Value, metadataOf(record), value)
		} else {
			err = r.values.Decode(record.Value, value)
		}
		if err != nil {
			return err
		}
		batch.Offsets, batch.Stored = append(batch.Offsets, record.Offset), append(batch.Stored, stored)
		if r.job.KeepBodies {
			batch.Bodies = append(batch.Bodies, bytes.Clone(record.Value))
		}
		return nil
	}
	for i, err := panics.Loop(len(records), decode); err != nil; i, err = panics.LoopFrom(i+1, len(records), decode) {
		if records[i].Value == nil {
			err = fmt.Errorf("the record with the key %.60q is a tombstone, and has no value; let the source skip tombstones if they mean nothing to the job", records[i].Key)
		}
		batch.Bad = append(batch.Bad, source.BadMessage{Offset: records[i].Offset, Body: bytes.Clone(records[i].Value), Err: err})
		clear(values[len(batch.Offsets):][:1])
	}
	batch.Values = values[:len(batch.Offsets)]
}

func metadataOf(record *kgo.Record) codec.Metadata {
	m := codec.Metadata{
		ID: record.Topic + "-" + strconv.Itoa(int(record.Partition)) + "-" + strconv.FormatInt(record.Offset, 10), Topic: record.Topic,
		Broker: "kafka", Queue: int(record.Partition), Offset: record.Offset, Attempt: 1,
	}
	if record.Key != nil {
		m.Keys = []string{string(record.Key)}
	}
	if len(record.Headers) > 0 {
		m.Properties = make(map[string]string, len(record.Headers))
	}
	for _, header := range record.Headers {
		m.Properties[header.Key] = string(header.Value)
	}
	if record.Timestamp.UnixMilli() >= 0 { // It is -1 if the producer gave none.
		m.Born = record.Timestamp
	}
	const logAppendTime = 1
	if record.Attrs.TimestampType() == logAppendTime {
		m.Stored = record.Timestamp
	}
	return m
}

func (r *reader[T]) Status() source.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *reader[T]) Commit(offset int64) { r.mirror.set(r.partition, offset) }

func (r *reader[T]) Close(context.Context) error {
	r.own.Close()
	return nil
}
