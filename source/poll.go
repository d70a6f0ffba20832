package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

// PollConfig describes the source that [Poll] makes. Only Input is required.
type PollConfig struct {
	// Input says what is read, such as "table orders". Saved offsets are refused for another input.
	Input string
	// Every is the wait after a poll that finds nothing. The default is 1 s.
	Every time.Duration
	// Bounded ends the source at the first such poll.
	Bounded bool
}

// A Record is a value with its place in the input, such as a row with its id.
type Record[T any] struct {
	Offset int64
	Value  T
}

// ErrPermanent is for the function of [Poll] to wrap when trying again will not help. It stops the job.
var ErrPermanent = errors.New("the source cannot go on")

// Poll returns a source with one split, which it reads by calling fetch. That returns the next records whose offsets are
// at least from, in rising order, or none if there are no more for now. The first call is from 0.
//
// The job saves the offset, and goes back to it after a crash. So it is exactly once as long as fetch gives the same
// records again, and none ever appears below an offset that it has passed. An error is an outage, and the call is repeated.
// Records have no time of their own, so windows need EventTime to give the same results after a crash.
func Poll[T any](config PollConfig, fetch func(ctx context.Context, from int64) ([]Record[T], error)) Source[T] {
	config.Every = cmp.Or(config.Every, time.Second)
	return poller[T]{PollConfig: config, fetch: fetch}
}

type poller[T any] struct {
	PollConfig
	fetch func(context.Context, int64) ([]Record[T], error)
	log   *slog.Logger
}

func (p poller[T]) Describe() (Info, error) {
	if p.Input == "" || p.fetch == nil || p.Every < 0 {
		return Info{}, errors.New(`a polling source needs a function and an Input, such as "table orders", and its wait cannot be negative`)
	}
	return Info{Input: p.Input, Bounded: p.Bounded, Undated: p.Bounded}, nil
}

func (p poller[T]) Open(_ context.Context, job Job) (Conn[T], error) {
	p.log = cmp.Or(job.Logger, slog.Default())
	return p, nil
}

func (poller[T]) Err() error   { return nil }
func (poller[T]) Close() error { return nil }

func (p poller[T]) Plan(context.Context, bool) ([]Split, error) {
	return []Split{{ID: "0", Label: p.Input, Stop: math.MaxInt64}}, nil
}

func (poller[T]) Discover(context.Context, func(string) bool) ([]Split, error) { return nil, nil }

func (p poller[T]) Read(_ context.Context, _ Split, offset int64) (Reader[T], error) {
	return &pollReader[T]{poller: p, next: offset, status: Status{End: offset}}, nil
}

type pollReader[T any] struct {
	poller[T]
	next     int64
	wasEmpty bool

	mu     sync.Mutex
	status Status
}

func (r *pollReader[T]) Next(ctx context.Context, batch *Batch[T]) error {
	if r.wasEmpty {
		if err := backoff.Sleep(ctx, r.Every); err != nil {
			return err
		}
	}
	records, asked, err := r.fetchThroughOutages(ctx)
	if err != nil {
		return err
	}
	for _, record := range records {
		batch.Values, batch.Offsets, batch.Stored = append(batch.Values, record.Value), append(batch.Offsets, record.Offset), append(batch.Stored, time.Now().UnixMilli())
		r.next = record.Offset + 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.End, r.status.Err, batch.Next, r.wasEmpty = r.next, nil, r.next, len(records) == 0
	if r.wasEmpty && r.Bounded {
		batch.Next = math.MaxInt64
	} else if r.wasEmpty {
		batch.Drained = asked
	}
	return nil
}

func (r *pollReader[T]) fetchThroughOutages(ctx context.Context) (_ []Record[T], asked time.Time, _ error) {
	for failures := 0; ; failures++ {
		asked = time.Now()
		records, err := r.fetch(ctx, r.next)
		switch {
		case err == nil:
			return records, asked, nil
		case ctx.Err() != nil:
			return nil, asked, ctx.Err()
		case errors.Is(err, ErrPermanent):
			return nil, asked, fmt.Errorf("%s: %w", r.Input, err)
		}
		r.noteOutage(err)
		if err := backoff.Wait(ctx, failures); err != nil {
			return nil, asked, err
		}
	}
}

func (r *pollReader[T]) noteOutage(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.Err == nil {
		r.status.Since = time.Now()
		r.log.Warn(r.Input+" is failing; retrying", "error", err)
	}
	r.status.Err = err
	r.status.Retries++
}

func (r *pollReader[T]) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (*pollReader[T]) Commit(int64)                {}
func (*pollReader[T]) Close(context.Context) error { return nil }
