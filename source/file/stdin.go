package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

const (
	// maxHeld bounds the records since the last checkpoint, each with heldOverhead beside its text.
	maxHeld, heldOverhead = 64 << 20, 128
	// idleEvery is how often a silent pipe is reported as drained, so that time can go on.
	idleEvery = time.Second
	// shareRecords is how many records are worth a goroutine.
	shareRecords = 128
)

// A stdinConn scans in a goroutine, since a read cannot be cancelled. It holds each record until a
// checkpoint is past it, because a task goes back to its checkpoint after trouble with a sink or a bad record.
type stdinConn[T any] struct {
	static
	*fileSource[T]
	job source.Job
	// stop is set once the scanning has started.
	stop          context.CancelFunc
	arrived, room chan struct{}

	mu     sync.Mutex
	decode decoder[T]
	held   []heldEntry
	size   int
	// err is why there will be no more, [io.EOF] at best.
	err error
}

type heldEntry struct {
	entry
	next, stored int64
}

func (e entry) size() int { return len(e.text) + heldOverhead }

func (*stdinConn[T]) Plan(context.Context, bool) ([]source.Split, error) {
	return planOf(stdinName, stdinName), nil
}

func (c *stdinConn[T]) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil {
		if c.taken.Swap(true) {
			return nil, errors.New("an earlier run of this pipeline has taken lines from standard input, which cannot be read again")
		}
		c.job.Logger.Info("reading standard input; this job cannot resume after a stop or a crash, and each run is a new job")
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		c.arrived, c.room = make(chan struct{}, 1), make(chan struct{}, 1)
		go func() {
			err := panics.Call(func() error { return c.scanAll(ctx) })
			c.change(c.arrived, func() { c.err = fmt.Errorf("%s, %w", stdinName, err) })
		}()
	}
	return &stdinReader[T]{stdinConn: c, next: offset, end: split.Stop}, nil
}

func (c *stdinConn[T]) change(wake chan<- struct{}, do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (c *stdinConn[T]) scanAll(ctx context.Context) error {
	in, decode, err := c.format(&stoppable{ctx, c.Stdin})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		e, err := in.scan()
		if err != nil {
			return err
		}
		e.text = bytes.Clone(e.text)
		var full bool
		c.change(c.arrived, func() {
			c.decode, c.size = decode, c.size+e.size()
			c.held, full = append(c.held, heldEntry{e, in.place().line, time.Now().UnixMilli()}), c.size >= maxHeld
		})
		for full {
			select {
			case <-c.room:
				c.change(nil, func() { full = c.size >= maxHeld })
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// from returns the held records at or after a line.
func (c *stdinConn[T]) from(line int64) []heldEntry {
	return c.held[sort.Search(len(c.held), func(i int) bool { return c.held[i].start.line >= line }):]
}

// Close reports the lines that were taken from the pipe and never saved.
func (c *stdinConn[T]) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil {
		return nil
	}
	c.stop()
	if len(c.held) > 0 {
		return fmt.Errorf("its output lacks the lines from %d on", c.held[0].start.line)
	}
	return nil
}

type stdinReader[T any] struct {
	*stdinConn[T]
	next, end int64
	// shares holds what each core has decoded of a batch.
	shares [batchRecords / shareRecords]source.Batch[T]
}

// decodeAll shares a batch among the cores.
func (r *stdinReader[T]) decodeAll(batch *source.Batch[T], decode decoder[T], entries []heldEntry) {
	add := func(to *source.Batch[T], share []heldEntry) {
		for _, e := range share {
			decode.addTo(to, e.entry, e.start.line, e.stored, r.job.KeepBodies)
		}
	}
	if r.serial || len(entries) <= shareRecords {
		add(batch, entries)
		return
	}
	var decoding sync.WaitGroup
	for i, share := range slices.Collect(slices.Chunk(entries, shareRecords)) {
		decoding.Go(func() { add(&r.shares[i], share) })
	}
	decoding.Wait()
	for i := range r.shares {
		move(batch, &r.shares[i])
	}
}

func (r *stdinReader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	for idle, overdue := time.After(idleEvery), false; ; {
		r.mu.Lock()
		waiting, decode, err, full, now := r.from(r.next), r.decode, r.err, r.size >= maxHeld, time.Now()
		r.mu.Unlock()
		switch {
		case len(waiting) > 0:
			n := 0
			for size := 0; n < min(len(waiting), batchRecords) && size < batchBytes; n++ {
				size += len(waiting[n].text)
			}
			r.decodeAll(batch, decode, waiting[:n])
			r.next = waiting[n-1].next
			batch.Next = r.next
			return nil
		case errors.Is(err, io.EOF):
			batch.Next = r.end
			return nil
		case err != nil:
			return err
		case overdue && !full:
			batch.Drained = now
			return nil
		}
		select {
		case <-r.arrived:
		case <-idle:
			idle, overdue = time.After(idleEvery), true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *stdinReader[T]) Status() (status source.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.held) > 0 {
		status.End = r.held[len(r.held)-1].next
	}
	return status
}

func (r *stdinReader[T]) Commit(offset int64) {
	r.change(r.room, func() {
		done := r.held[:len(r.held)-len(r.from(offset))]
		for _, e := range done {
			r.size -= e.size()
		}
		clear(done)
		r.held = r.held[len(done):]
	})
}

func (*stdinReader[T]) Close(context.Context) error { return nil }
