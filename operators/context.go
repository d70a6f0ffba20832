package operators

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
)

// A Context is one call of a [Handler] for one key. It must not be used after the call.
type Context[K comparable, U any] struct {
	handle
	scope   *state.Scope
	key     *K
	in      *flow.Instance
	results *flow.Batch[U]

	meta flow.Meta
	// turn is the call's time, or the watermark that its record met if that is later.
	turn int64
	// deadline is what the call has told reportLate, if anything.
	deadline int64
	// emitted counts the results of this call.
	emitted int
	// watermark is what later stages have been told, so no computed result may be earlier.
	watermark int64
	// earliest is the first time for which a timer can still be set.
	earliest           int64
	hasTimer, hasClock bool
	// ticked is the wall-clock time up to which timers have fired, or state.AtEnd once the input has ended.
	ticked int64
}

type handle = state.Handle

// Key returns the key.
func (c *Context[K, U]) Key() K { return *c.key }

// Time returns the event time of the record or timer. For a wall-clock timer it is that of the call
// which set it, or the stage's watermark if that is later.
func (c *Context[K, U]) Time() time.Time { return time.UnixMilli(c.meta.Time).UTC() }

// Now reads the wall clock, which a test can move.
func (c *Context[K, U]) Now() time.Time { return c.in.Now() }

// Emit passes a result on, with the call's event time.
func (c *Context[K, U]) Emit(result U) {
	c.results.Add(result, c.meta.Child(c.emitted))
	c.emitted++
}

// pass emits the only result of a call, which takes its record's place in the order.
func (c *Context[K, U]) pass(result U) { c.results.Add(result, c.meta) }

// reportLate says that the call's record is late. It would have counted up to a watermark that is before its turn.
func (c *Context[K, U]) reportLate(deadline int64) { c.deadline = deadline }

// SetTimer asks for a call of OnTimer once every queue has passed an event time. A key has one timer
// for each millisecond. A time that has gone by is taken as the earliest that has not.
func (c *Context[K, U]) SetTimer(at time.Time) {
	if !c.hasTimer {
		panic(panics.Misuse("SetTimer needs a handler with OnTimer"))
	}
	c.scope.SetTimer(max(at.UnixMilli(), c.earliest))
}

// DeleteTimer cancels the event-time timer at a time, if there is one.
func (c *Context[K, U]) DeleteTimer(at time.Time) { c.scope.DeleteTimer(at.UnixMilli()) }

// SetClockTimer asks for a call of OnClock once the wall clock reaches a time, give or take 50 ms.
func (c *Context[K, U]) SetClockTimer(at time.Time) {
	if !c.hasClock {
		panic(panics.Misuse("SetClockTimer needs a handler with OnClock"))
	}
	if c.ticked != state.AtEnd {
		c.scope.SetClockTimer(max(at.UnixMilli(), c.ticked+1))
		c.in.WakeAt(at.UnixMilli())
	}
}

// DeleteClockTimer cancels the wall-clock timer at a time, if there is one.
func (c *Context[K, U]) DeleteClockTimer(at time.Time) { c.scope.DeleteClockTimer(at.UnixMilli()) }

// emitMade emits a result that fill completes. If that fails it is the result's fault alone, and the call goes on.
func emitMade[K comparable, U any](c *Context[K, U], stage string, result *U, meta flow.Meta, fill func() error) error {
	return flow.Downstream(flow.Try(c.in, stage, result, meta, func() error {
		err := fill()
		if err == nil {
			c.results.Add(*result, meta)
		}
		return err
	}))
}
