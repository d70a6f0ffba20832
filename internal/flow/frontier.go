package flow

import "time"

// A frontier merges the progress of a stage's inputs into the stage's own, which never falls.
type frontier struct {
	inputs  []Progress
	highest int64 // the highest watermark short of the end
	current Progress
}

func newFrontier() frontier { return frontier{highest: Dawn, current: Progress{Watermark: Dawn}} }

func (f *frontier) addInput() int {
	f.inputs = append(f.inputs, Progress{Watermark: Dawn})
	return len(f.inputs) - 1
}

// advance notes an input's progress and says whether the stage's has changed.
func (f *frontier) advance(input int, progress Progress, now time.Time) bool {
	f.set(input, progress)
	return f.settle(now)
}

func (f *frontier) set(input int, progress Progress) {
	f.inputs[input] = progress
	if progress.Watermark != Dusk {
		f.highest = max(f.highest, progress.Watermark)
	}
}

func (f *frontier) settle(now time.Time) bool {
	next := f.merge(now)
	next.Watermark = max(next.Watermark, f.current.Watermark)
	changed := next.Watermark != f.current.Watermark || !next.IdleUntil.Equal(f.current.IdleUntil)
	f.current = next
	return changed
}

// merge follows the lowest active input, or the highest watermark seen once all that remain are idle.
func (f *frontier) merge(now time.Time) Progress {
	lowest, idleUntil := Dusk, time.Time{}
	for _, input := range f.inputs {
		switch {
		case input.Watermark == Dusk:
		case !input.IdleUntil.After(now):
			lowest = min(lowest, input.Watermark)
		case idleUntil.IsZero() || input.IdleUntil.Before(idleUntil):
			idleUntil = input.IdleUntil
		}
	}
	if lowest == Dusk && !idleUntil.IsZero() {
		return Progress{Watermark: f.highest, IdleUntil: idleUntil}
	}
	return Progress{Watermark: lowest}
}

// wake ends an input's idleness, so that time does not pass the records that it is about to deliver.
func (f *frontier) wake(input int) { f.inputs[input].IdleUntil = time.Time{} }
