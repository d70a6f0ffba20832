package http

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/sink"
)

const (
	// pieces is how many a batch is cut into. Four find one bad record in as few requests as two do,
	// and take a third fewer when all are bad.
	pieces = 4
	// firstRefusals is how many are gathered before the job hears of them. The number then doubles,
	// so a job that stops at bad records stops soon, and one that goes on saves few lists of them.
	firstRefusals = 16
)

// A commit is one try at sending a task's output.
type commit struct {
	*writer
	name    string
	records [][]byte
	// stopped lets the requests in flight finish, so that their answers are not lost.
	stopped atomic.Bool

	outcome  sync.Mutex
	wanted   int
	refusals sink.Refusals
	err      error
}

func (c *commit) run(ctx context.Context) error {
	c.wanted = firstRefusals
	for _, record := range c.records {
		if record == nil {
			c.wanted++
		}
	}
	// Only a gap shows that the job goes on past bad records. One that stops will send the refused record
	// again, so no later one may overtake it.
	if !c.Unordered && c.wanted == firstRefusals {
		c.wanted = 1
	}
	var taken atomic.Int64
	work := func() {
		for !c.stopped.Load() {
			from := int(taken.Add(1)-1) * c.BatchSize
			if from >= len(c.records) {
				return
			}
			c.deliver(ctx, from, from+min(c.BatchSize, len(c.records)-from))
		}
	}
	var others sync.WaitGroup
	for i := 1; c.Unordered && i < c.Concurrency && i*c.BatchSize < len(c.records); i++ {
		others.Go(work)
	}
	work()
	others.Wait()
	if len(c.refusals) > 0 {
		return c.refusals // any other fault shows again when the commit is repeated
	}
	return c.err
}

// deliver sends a range of records whole, or else in pieces. Cuts go by place alone, and a range with
// a gap is cut as it was when the gap's record was singled out. So the next owner of the task makes
// the same requests with the same keys, although it cannot see what was refused.
func (c *commit) deliver(ctx context.Context, from, to int) {
	records := c.records[from:to]
	if c.stopped.Load() {
		return
	}
	hasGap := slices.ContainsFunc(records, func(record []byte) bool { return record == nil })
	if !hasGap && (len(records) == 1 || sizeOf(records) <= c.BatchBytes) {
		rejected, err := c.ask(ctx, records, keyOf(c.name, from, records))
		switch {
		case err != nil:
			c.fail(err)
			return
		case rejected == nil:
			return
		case len(records) == 1:
			c.refuse(from, rejected)
		}
	}
	for step := (len(records) + pieces - 1) / pieces; len(records) > 1 && from < to; from += step {
		c.deliver(ctx, from, min(from+step, to))
	}
}

func (c *commit) fail(err error) {
	c.outcome.Lock()
	defer c.outcome.Unlock()
	c.stopped.Store(true)
	if c.err == nil || errors.Is(err, sink.ErrPermanent) {
		c.err = err
	}
}

func (c *commit) refuse(index int, why error) {
	_, body, _ := decode(c.records[index]) // which worked for the request
	c.outcome.Lock()
	defer c.outcome.Unlock()
	c.refusals = append(c.refusals, sink.Refusal{Index: index, Err: why, Record: string(body)})
	if len(c.refusals) >= c.wanted {
		c.stopped.Store(true)
	}
}
