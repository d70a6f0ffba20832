package flow

import (
	"sort"
	"time"
)

// maxHistory bounds a frontier's history. Leaving milestones out only delays windows.
const maxHistory = 128

// A frontier merges the progress of a stage's inputs into the stage's watermark, which never falls.
//
// Idleness is a dated claim: an input that was drained at some time lets the stage go as far as the
// others had come by then, and no further. So an outage, backpressure, a dead worker or a slow
// shuffle delays windows and never closes one early.
type frontier struct {
	inputs    []Progress
	labels    []string
	watermark int64
	// idleAt is set when every input that has not ended is idle.
	idleAt time.Time

	highest int64     // the highest watermark short of the end
	newest  time.Time // the latest time at which any input moved on
	// history says how far the stage could have gone without its idle inputs, and since when.
	history []milestone
}

type milestone struct {
	watermark int64
	at        time.Time
}

func newFrontier() frontier { return frontier{watermark: MinWatermark, highest: MinWatermark} }

func (f *frontier) addInput(label string) int {
	f.inputs, f.labels = append(f.inputs, Progress{Watermark: MinWatermark}), append(f.labels, label)
	return len(f.inputs) - 1
}

func (f *frontier) progress() Progress {
	return Progress{Watermark: f.watermark, Reached: f.newest, IdleAt: f.idleAt}
}

func (f *frontier) set(input int, progress Progress) {
	f.inputs[input] = progress
	if progress.Watermark != MaxWatermark {
		f.highest = max(f.highest, progress.Watermark)
	}
	if progress.Reached.After(f.newest) {
		f.newest = progress.Reached
	}
}

// advance notes an input's progress and says whether the stage's has changed.
func (f *frontier) advance(input int, progress Progress) bool {
	f.set(input, progress)
	before, idleBefore := f.watermark, f.idleAt
	f.watermark = max(before, f.merge())
	return f.watermark > before || !f.idleAt.Equal(idleBefore)
}

// merge follows the lowest active input, or the highest watermark seen if all that remain are idle.
func (f *frontier) merge() int64 {
	lowest, active, drained := MaxWatermark, MaxWatermark, time.Time{}
	for _, input := range f.inputs {
		lowest = min(lowest, input.Watermark)
		switch {
		case input.Watermark == MaxWatermark:
		case input.IdleAt.IsZero():
			active = min(active, input.Watermark)
		case drained.IsZero() || input.IdleAt.Before(drained):
			drained = input.IdleAt
		}
	}
	f.idleAt = (time.Time{})
	if active == MaxWatermark {
		f.idleAt = drained
	}
	if drained.IsZero() {
		return lowest
	}
	active = min(active, f.highest)
	f.remember(active)
	confirmed := sort.Search(len(f.history), func(i int) bool { return !f.history[i].at.Before(drained) })
	if confirmed == 0 {
		return lowest
	}
	f.history = f.history[confirmed-1:]
	return max(lowest, min(active, f.history[0].watermark))
}

func (f *frontier) remember(watermark int64) {
	if n := len(f.history); n > 0 && watermark <= f.history[n-1].watermark {
		return
	}
	if len(f.history) == maxHistory {
		f.history = f.history[:maxHistory-1]
	}
	f.history = append(f.history, milestone{watermark, f.newest})
}

// staleIdleness is the age at which a claim of idleness shows an outage. Those that come through a
// topic are renewed every few seconds.
const staleIdleness = 15 * time.Second

func (f *frontier) wait(now time.Time) (watermark int64, label string) {
	lowest := MaxWatermark
	for i, input := range f.inputs {
		if input.Watermark < lowest && now.Sub(input.IdleAt) > staleIdleness {
			label, lowest = f.labels[i], input.Watermark
		}
	}
	return f.watermark, label
}
