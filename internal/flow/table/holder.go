package table

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A holder is what the stages that settle have in common. It has an entry of type E for each key, and holds
// event time back for as long as any entry holds a result.
type holder[E, T, U any] struct {
	in      *flow.Instance
	backend *state.Backend
	entries *state.DueMap[string, E]
	out     *flow.Outlet[T, U]

	// held counts the entries that have begun to hold something since the last cut, and weight their bytes since the last batch.
	held, weight int
	isHolding    bool
	// progress is the stage's own, and announced the watermark that later stages have been told.
	progress  *flow.Progress
	announced int64
	steps     int
}

// entryWeight stands for a decoded entry, apart from its strings.
const entryWeight = 256

func newHolder[E, T, U any](in *flow.Instance, backend *state.Backend, keys state.Codec[string], out *flow.Outlet[T, U], form state.Form[E], due func(*E) state.Times) holder[E, T, U] {
	return holder[E, T, U]{in: in, backend: backend, entries: state.NewDueMap(backend, keys, form, due), out: out, announced: flow.MinWatermark}
}

// enter returns the index of a key's entry, which it adds if need be.
func (h *holder[E, T, U]) enter(key string, group state.Group) (i int32, isNew bool, err error) {
	if i, err = h.entries.Find(key, group); i != state.None || err != nil {
		return i, false, err
	}
	return h.entries.Add(key, group), true, nil
}

// hold notes that an entry begins to hold a result.
func (h *holder[E, T, U]) hold(size int) {
	const mostReserved = 1 << 15
	h.held, h.weight, h.isHolding = h.held+1, h.weight+entryWeight+size, true
	h.entries.Grew(size)
	h.entries.Reserve(min(h.held, mostReserved))
}

// timeOf gives a result a time at which it is not late.
func (h *holder[E, T, U]) timeOf(at int64) int64 {
	if h.announced == flow.MaxWatermark {
		return at
	}
	return max(at, h.announced)
}

func (h *holder[E, T, U]) endBatch() error {
	if h.weight > 0 {
		h.in.Held(h.weight)
		h.weight = 0
	}
	return h.out.Send()
}

func (h *holder[E, T, U]) Resume(watermark int64) { h.announced = watermark }

func (h *holder[E, T, U]) Restored() (isSettled bool, _ error) {
	h.isHolding = h.entries.Earliest(state.WallClock) != state.Never
	return !h.isHolding, nil
}

func (h *holder[E, T, U]) Advance(progress flow.Progress) error {
	if h.isHolding {
		h.progress = &progress
		return nil
	}
	h.progress, h.announced = nil, progress.Watermark
	return h.out.Advance(progress, false)
}

// step follows each piece of the work of settling, and says whether to stop for now. Entries may move.
func (h *holder[E, T, U]) step() (yield bool, err error) {
	if err = h.backend.Trim(); err == nil {
		yield, err = h.spill()
	}
	return yield, err
}

// spill is step for the middle of an entry's work.
func (h *holder[E, T, U]) spill() (yield bool, _ error) {
	const checkEvery = 16
	h.steps++
	if h.steps >= checkEvery && h.in.MustYield != nil {
		h.steps, yield = 0, h.in.MustYield()
	}
	return yield, h.out.Spill()
}

// eachDue gives the entries that are due before some time their turns. One that is still due has another.
func (h *holder[E, T, U]) eachDue(by state.Clock, before int64, turn func(i int32) (yield bool, _ error)) (yield bool, _ error) {
	for !yield {
		i, err := h.entries.NextDue(by, before)
		if i == state.None {
			return false, err
		}
		if yield, err = turn(i); err == nil && !yield {
			yield, err = h.step()
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// endSettling lets event time go on, if all was done.
func (h *holder[E, T, U]) endSettling(yield bool, err error) (done bool, _ error) {
	if err == nil {
		err = h.out.Send()
	}
	if yield || err != nil {
		return false, err
	}
	h.held, h.weight, h.isHolding = 0, 0, false
	h.entries.Reserve(0)
	if h.progress != nil {
		err = h.Advance(*h.progress)
	}
	return true, err
}
