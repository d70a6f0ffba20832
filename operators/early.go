package operators

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
)

// earlyRounds times a window's early results, by the wall clock in Unix milliseconds.
type earlyRounds struct {
	in            *flow.Instance
	interval, due int64
	// began is when the last round did, and previous the one before. They are 0 until there are any.
	began, previous int64
	isUnderWay      bool
}

// start has a round begun at each interval, if there is one, while no record is being processed.
func (e *earlyRounds) start(in *flow.Instance, interval time.Duration, begin func() error) {
	if interval == 0 {
		return
	}
	*e = earlyRounds{in: in, interval: interval.Milliseconds(), due: in.Now().Add(interval).UnixMilli()}
	in.OnTick(func(now int64) error {
		switch {
		case e.isUnderWay:
			return nil
		case now < e.due:
			in.WakeAt(e.due)
			return nil
		}
		e.isUnderWay, e.previous, e.began = true, e.began, now
		return begin()
	})
}

// end leaves the records at least as much time as the round took.
func (e *earlyRounds) end() {
	e.isUnderWay, e.due = false, e.began+max(e.interval, 2*(e.in.Now().UnixMilli()-e.began))
	e.in.WakeAt(e.due)
}

// endBurst returns what takes the outcome of some work, and sends its results.
func endBurst[T, U any](out *flow.Outlet[T, U]) func(pause bool, err error) error {
	return func(pause bool, err error) error {
		switch {
		case err != nil:
			return err
		case pause:
			return out.Pause()
		}
		return out.Send()
	}
}
