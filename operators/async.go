package operators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/pipelines"
)

// Calls says how a stage calls another system. The zero value is ready to use.
type Calls struct {
	// Concurrency bounds the calls under way on one worker, 32 by default.
	Concurrency int
	// Timeout ends the context of each try, by default after 10 s, or after a longer Timeout of a push or simple source.
	Timeout time.Duration
	// Retries is how many more tries a call gets before its record is a bad one. It is at least the
	// pipeline's. The pauses grow from 50 ms to 2 s.
	Retries int
	// Unordered lets each result leave as soon as it is there, ahead of earlier records of its queue.
	Unordered bool
}

// ErrUnavailable is for a call to wrap when the other system is at fault, and not the record.
// The call is then repeated for as long as it takes, and the outage shows in [pipelines.Health].
var ErrUnavailable = errors.New("unavailable")

// AsyncMap is [Map] for a function that waits, with many calls under way at once. A checkpoint waits
// for them, so no result is lost or doubled, but after a crash the calls since then are made again.
func AsyncMap[T, U any](in pipelines.Stream[T], name string, calls Calls, call func(context.Context, T) (U, error)) pipelines.Stream[U] {
	if call == nil {
		flow.Stream[T](in).Graph().Fail(name, aggregate.ErrNilFunction)
	}
	return addCaller(in, name, calls, func(*flow.Instance) remote[T, U] { return remote[T, U]{call: call} })
}

type remote[T, U any] struct {
	call func(context.Context, T) (U, error)
	// known, if set, may give the result with no call.
	known func(T) (U, bool)
}

func addCaller[T, U any](in pipelines.Stream[T], name string, calls Calls, open func(*flow.Instance) remote[T, U]) pipelines.Stream[U] {
	graph := flow.Stream[T](in).Graph()
	if calls.Concurrency < 0 || calls.Timeout < 0 || calls.Retries < 0 {
		graph.Fail(name, errors.New("the concurrency, timeout and retries of its calls cannot be negative"))
	}
	calls.Retries = max(calls.Retries, graph.Policy.Retries)
	graph.CallTime += calls.Timeout * time.Duration(1+calls.Retries)
	// A default that only equalled the source's timeout could end first, and be named as the cause.
	calls.Timeout = cmp.Or(calls.Timeout, max(10*time.Second, graph.SourceTimeout+time.Second))
	slots := make(chan struct{}, cmp.Or(max(calls.Concurrency, 0), 32))
	return pipelines.Stream[U](flow.AddBuffer(flow.Stream[T](in), name, func(instance *flow.Instance, out flow.Output[U]) flow.Buffer[T] {
		c := &caller[T, U]{Calls: calls, remote: open(instance), stage: name, slots: slots, in: instance, out: out, finished: make(chan struct{}, 1)}
		instance.OnTick(func(int64) error { return c.passOn() })
		return c
	}))
}

// A caller is one goroutine's line of calls.
type caller[T, U any] struct {
	Calls
	remote[T, U]
	stage string
	slots chan struct{}
	in    *flow.Instance
	out   flow.Output[U]

	line     []*pending[T, U]
	finished chan struct{}
	results  flow.Batch[U]
}

// A pending is a call, or progress that must not overtake the calls before it.
type pending[T, U any] struct {
	progress *flow.Progress
	value    T
	meta     flow.Meta

	done   atomic.Bool
	result U
	err    error
}

func (c *caller[T, U]) Process(batch flow.Batch[T]) error {
	for row, value := range batch.Values {
		// Results that wait behind a slow call are bounded too.
		if err := c.shorten(max(2*cap(c.slots), flow.BatchSize)); err != nil {
			return err
		}
		p := &pending[T, U]{value: value, meta: batch.Meta[row]}
		c.line = append(c.line, p)
		if c.answers(p) {
			continue
		}
		select {
		case c.slots <- struct{}{}:
			go c.run(p)
		case <-c.in.Context.Done():
			return context.Cause(c.in.Context)
		}
	}
	return c.passOn()
}

// answers leaves a panic for the call to meet again.
func (c *caller[T, U]) answers(p *pending[T, U]) (known bool) {
	if c.known != nil {
		_ = panics.Call(func() error {
			p.result, known = c.known(p.value)
			return nil
		})
		p.done.Store(known)
	}
	return known
}

func (c *caller[T, U]) run(p *pending[T, U]) {
	try := func(parent context.Context) error {
		ctx, cancel := context.WithTimeout(parent, c.Timeout)
		defer cancel()
		err := panics.Call(func() (err error) {
			p.result, err = c.call(ctx, p.value)
			return err
		})
		if deadline, _ := ctx.Deadline(); err != nil && parent.Err() == nil && !time.Now().Before(deadline) {
			err = fmt.Errorf("%w (the call ran into this stage's timeout of %v, which is Calls.Timeout in Go)", err, c.Timeout)
		}
		return err
	}
	isRecordsFault := func(err error) bool { return !errors.Is(err, ErrUnavailable) }
	for failures := 0; ; failures++ {
		if p.err = try(c.in.Context); !isRecordsFault(p.err) {
			p.err = c.in.Retry(c.in.Context, fmt.Sprintf("stage %q", c.stage), isRecordsFault, try)
		}
		if p.err == nil || failures == c.Retries || c.in.Sleep(backoff.Pause(failures)) != nil {
			break
		}
		c.in.Graph().NoteRetry(c.stage)
	}
	p.done.Store(true)
	<-c.slots
	c.in.WakeAt(flow.MinWatermark)
	select {
	case c.finished <- struct{}{}:
	default:
	}
}

func (c *caller[T, U]) Advance(progress flow.Progress) error {
	if n := len(c.line); n > 0 && c.line[n-1].progress != nil {
		c.line = c.line[:n-1]
	}
	c.line = append(c.line, &pending[T, U]{progress: &progress})
	return c.passOn()
}

func (c *caller[T, U]) Flush() error { return c.shorten(0) }

// shorten waits until the line is no longer than n.
func (c *caller[T, U]) shorten(n int) error {
	for len(c.line) > n {
		if err := c.passOn(); err != nil || len(c.line) <= n {
			return err
		}
		select {
		case <-c.finished:
		case <-c.in.Context.Done():
			return context.Cause(c.in.Context)
		}
	}
	return nil
}

// passOn sends all that may leave.
func (c *caller[T, U]) passOn() error {
	var progress *flow.Progress
	staying := c.line[:0]
	for _, p := range c.line {
		switch isFirst := len(staying) == 0; {
		case p.progress != nil && isFirst:
			progress = p.progress
		case p.progress != nil && staying[len(staying)-1].progress != nil:
			staying[len(staying)-1] = p
		case !isFirst && !c.Unordered || !p.done.Load():
			staying = append(staying, p)
		case p.err == nil:
			c.results.Add(p.result, p.meta)
		default:
			if err := flow.Reject(c.in, c.stage, p.value, p.meta, p.err); err != nil {
				return err
			}
		}
	}
	clear(c.line[len(staying):])
	c.line = staying
	if err := c.results.Send(c.out); err != nil || progress == nil {
		return err
	}
	return c.out.Advance(*progress)
}
