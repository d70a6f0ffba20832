package operators

import (
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Resume takes the context's watermark from the marks, if the stage had paused.
func (p *process[K, T, U]) Resume(watermark int64) {
	p.watermark, p.c.watermark = watermark, watermark
	if _, lowest := p.backend.Marks(state.AppendOrdered(nil, watermark)); lowest != nil {
		p.c.watermark = (&state.Reader{Data: lowest}).Ordered()
	}
}

func (p *process[K, T, U]) Advance(progress flow.Progress) error {
	p.watermark = progress.Watermark
	ended := p.watermark == flow.MaxWatermark
	if ended && p.onlyExpires && !p.slots.HasPending() {
		p.slots.Clear() // which spares each key its turn
	}
	pause, err := p.runDue()
	if !pause && err == nil {
		if ended {
			p.c.ticked = state.AtEnd
		}
		pause, err = p.runClockTimers()
	}
	if !pause && err == nil && ended {
		pause, err = p.runDue()
	}
	if pause || err != nil {
		return p.pause(err)
	}
	p.backend.Unmark()
	p.c.watermark = progress.Watermark
	due := flow.MaxWatermark
	if p.slots.HasPending() {
		due = p.slots.Earliest(state.EventTime)
	}
	p.out.ShowDue(due)
	return p.out.Advance(progress, p.slots.HasPending() || p.held != nil && p.held.Len() > 0)
}

func (p *process[K, T, U]) pause(err error) error {
	if err != nil {
		return err
	}
	p.backend.Mark(state.AppendOrdered(nil, p.c.watermark))
	return p.out.Pause()
}

// runDue does what is due before the watermark. Held records go before the timers of their time.
func (p *process[K, T, U]) runDue() (pause bool, err error) {
	for !pause && err == nil {
		before := p.watermark
		if p.held != nil {
			before = min(before, p.held.First())
		}
		found := p.last.isPaused
		if found {
			err = p.slots.Enter(p.last.key, p.last.group)
		} else {
			found, err = p.slots.EnterDue(state.EventTime, before)
		}
		switch {
		case err != nil:
		case found:
			pause, err = p.runKey(before)
		case before < p.watermark:
			pause, err = p.release()
		default:
			return false, nil
		}
		if err == nil {
			err = p.slots.Leave()
		}
	}
	return pause, err
}

// lastTimers counts those of one key once the input has ended, to tell if they would set each other for ever.
type lastTimers[K comparable] struct {
	key      K
	group    state.Group
	left     int
	isPaused bool
}

const maxLastTimers = 1 << 20

// runKey does all that is due for the key that has been entered.
func (p *process[K, T, U]) runKey(before int64) (pause bool, err error) {
	ended := before == flow.MaxWatermark
	if ended && !p.last.isPaused {
		p.last = lastTimers[K]{key: p.slots.Key, group: p.slots.Group, left: maxLastTimers + p.slots.Timers()}
	}
	for !pause && err == nil {
		switch timer, expiry := p.slots.Due(); {
		case min(timer, expiry) >= before:
			p.last.isPaused = false
			return false, nil
		case expiry < timer:
			p.slots.Expire()
		case ended && p.last.left < 0:
			return false, fmt.Errorf("stage %q: the input has ended, but the timers of key %v keep setting new ones; stop setting them once the key has nothing left to do", p.stage, p.slots.Key)
		default:
			p.slots.DeleteTimer(timer)
			p.last.left, err = p.last.left-1, p.fire(p.OnTimer, timer, timer+1)
		}
		if err == nil {
			pause, err = p.out.Pace()
		}
	}
	p.last.isPaused = ended
	return pause, err
}

func (p *process[K, T, U]) release() (pause bool, _ error) {
	defer func() { p.released = keyedRecord[K, T]{} }()
	r := &p.released.Held
	group, err := p.held.Pop(&p.released)
	if err == nil {
		err = p.slots.Enter(p.released.Key, group)
	}
	if err == nil {
		err = flow.Try(p.c.in, p.stage, &r.Value, r.Meta, func() error { return p.callOnRecord(&r.Value, &r.Meta, r.turn()) })
	}
	if err != nil {
		return false, err
	}
	return p.out.Pace()
}

func (p *process[K, T, U]) fire(function func(*Context[K, U]) error, at, earliestTimer int64) error {
	meta := flow.ComputedAt(at)
	if function == nil {
		return fmt.Errorf("stage %q: its checkpoint holds a timer for which the handler no longer has a function; put it back", p.stage)
	}
	return flow.Try(p.c.in, p.stage, &p.slots.Key, meta, func() error {
		return p.call(&meta, at, earliestTimer, func() error { return function(&p.c) })
	})
}

func (p *process[K, T, U]) tick(now int64) error {
	p.c.ticked = max(p.c.ticked, now)
	if pause, err := p.runClockTimers(); pause || err != nil {
		return p.pause(err)
	}
	return p.out.Send()
}

// runClockTimers fires those that were due at the last tick, and then asks for the next.
func (p *process[K, T, U]) runClockTimers() (pause bool, _ error) {
	for !pause {
		found, err := p.slots.EnterDue(state.WallClock, p.c.ticked+1)
		if !found {
			p.c.in.WakeAt(p.slots.Earliest(state.WallClock))
			return false, err
		}
		timer := p.slots.NextClockTimer()
		p.slots.DeleteClockTimer(timer.At)
		at := max(timer.Time, p.c.watermark)
		if err = p.fire(p.OnClock, at, at); err == nil {
			err = p.slots.Leave()
		}
		if err == nil {
			pause, err = p.out.Pace()
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
