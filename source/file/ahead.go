package file

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/source"
)

// maxAhead bounds the memory on a machine with many cores. One task could not use more decoders anyway.
const maxAhead = 16

// A chunk is the entries of one batch, with a copy of their text.
type chunk[T any] struct {
	entries []entry
	text    []byte
	// end is the place after the last entry, and err what follows there.
	end mark
	err error

	decoded source.Batch[T]
	ready   chan struct{}
}

func (c *chunk[T]) fill(from scanner) error {
	for len(c.entries) < batchRecords && len(c.text) < batchBytes {
		e, err := from.scan()
		if err != nil {
			return err
		}
		start := len(c.text)
		c.text = append(c.text, e.text...)
		if e.text != nil {
			e.text = slices.Clip(c.text[start:])
		}
		c.entries, c.end = append(c.entries, e), from.place()
		// The job hears of a line that is too long before the rest of it is skipped.
		if e.bad != nil && errors.Is(e.bad, errTooLong) {
			break
		}
	}
	return nil
}

// A readAhead prepares a file's next batches while the job works on the last. Each chunk has a
// goroutine. They scan in turn, and then decode side by side.
type readAhead[T any] struct {
	scanner scanner
	decode  decoder[T]
	// serial leaves decoding to the caller of take.
	serial, keepBodies bool
	// index is the file's.
	index int

	queue []*chunk[T]
	// turn gives the error of the newest chunk, or nil, once it is scanned.
	turn    chan error
	running sync.WaitGroup
}

// start queues a chunk, whose memory is used again.
func (a *readAhead[T]) start(c *chunk[T]) {
	before, turn := a.turn, make(chan error, 1)
	*c = chunk[T]{entries: c.entries[:0], text: c.text[:0], decoded: c.decoded, ready: make(chan struct{})}
	a.queue, a.turn = append(a.queue, c), turn
	a.running.Go(func() {
		if before != nil {
			c.err = <-before
		}
		if c.err == nil {
			c.err = c.fill(a.scanner)
		}
		turn <- c.err
		if !a.serial {
			a.decodeAll(c)
		}
		close(c.ready)
	})
}

func (a *readAhead[T]) decodeAll(c *chunk[T]) {
	now := time.Now().UnixMilli()
	for _, e := range c.entries {
		a.decode.addTo(&c.decoded, e, offsetOf(a.index, e.start.line), now, a.keepBodies)
	}
}

// take moves the next records into a batch, and shows their entries to note. It returns [io.EOF] with the last.
func (a *readAhead[T]) take(ctx context.Context, batch *source.Batch[T], note func(entries []entry, end mark)) error {
	if len(a.queue) == 0 {
		a.start(new(chunk[T]))
	}
	c := a.queue[0]
	select {
	case <-c.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if a.serial {
		a.decodeAll(c)
	}
	move(batch, &c.decoded)
	note(c.entries, c.end)
	a.queue = slices.Delete(a.queue, 0, 1)
	if c.err != nil {
		return c.err
	}
	a.start(c)
	for len(a.queue) < min(2*runtime.GOMAXPROCS(0), maxAhead) {
		a.start(new(chunk[T]))
	}
	return nil
}
