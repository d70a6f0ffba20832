package operators

import (
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// maxLastTimers tells a key whose timers would set each other for ever, once the input has ended.
const maxLastTimers = 1 << 20

func (p *process[K, T, U]) Advance(progress flow.Progress) error {
	err := p.runUpTo(progress.Watermark)
	if err == nil && progress.Watermark == flow.MaxWatermark {
		if err = p.tick(state.AtEnd); err == nil {
			err = p.runUpTo(flow.MaxWatermark)
		}
	}
	if err != nil {
		return err
	}
	p.c.watermark = progress.Watermark
	return p.out.Advance(progress, p.slots.HasPending())
}

// runUpTo does all that is due before a watermark, key by key.
func (p *process[K, T, U]) runUpTo(watermark int64) error {
	for p.slots.Earliest(state.EventTime) < watermark {
		p.slots.EnterEarliest(state.EventTime)
		if err := p.runKeyUpTo(watermark); err != nil {
			return err
		}
		p.slots.Leave()
	}
	return nil
}

func (p *process[K, T, U]) runKeyUpTo(watermark int64) (err error) {
	for timers, limit := 0, maxLastTimers+p.slots.Timers(); err == nil; {
		held, timer, expiry := p.slots.Due()
		switch next := min(held, timer, expiry); {
		case next >= watermark:
			return nil
		case next == held:
			timers, err = 0, p.release()
		case next != timer:
			p.slots.Expire()
		case watermark == flow.MaxWatermark && timers > limit:
			return fmt.Errorf("stage %q: the input has ended, but the timers of key %v keep setting new ones; stop setting them once the key has nothing left to do", p.stage, p.slots.Key)
		default:
			p.slots.DeleteTimer(timer)
			timers, err = timers+1, p.fire(p.OnTimer, timer, timer+1)
		}
	}
	return err
}

func (p *process[K, T, U]) release() error {
	for _, item := range p.line.takeEarliest(&p.slots.Scope) {
		r := &item.Value
		err := flow.Try(p.c.in, p.stage, &r.Value, r.Meta, func() error { return p.callOnRecord(&r.Value, &r.Meta, r.turn()) })
		if err != nil {
			return err
		}
	}
	return nil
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

// tick fires the wall-clock timers that are due.
func (p *process[K, T, U]) tick(now int64) error {
	p.c.ticked = max(p.c.ticked, now)
	for p.slots.Earliest(state.WallClock) <= now {
		p.slots.EnterEarliest(state.WallClock)
		timer := p.slots.NextClockTimer()
		p.slots.DeleteClockTimer(timer.At)
		at := max(timer.Time, p.c.watermark)
		if err := p.fire(p.OnClock, at, at); err != nil {
			return err
		}
		p.slots.Leave()
	}
	p.c.in.WakeAt(p.slots.Earliest(state.WallClock))
	return p.out.Send()
}
