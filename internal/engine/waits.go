package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/flow"
)

// A Wait is how far a stage has come in event time, and what keeps it there.
type Wait struct {
	Stage string
	flow.Wait
}

// watchStages shows the waits of an instance's stages until the result is called.
func (m *Monitor) watchStages(in *flow.Instance) (done func()) {
	stages := slices.DeleteFunc(slices.Clone(in.Keyed()), func(s flow.KeyedStage) bool { return !in.Graph().AwaitsTime(s.State().Name) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stages[in] = stages
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.stages, in)
	}
}

// waits gives, for each stage, the wait of its task that is furthest behind. The caller holds the lock.
func (m *Monitor) waits() []Wait {
	lowest, now := map[string]Wait{}, time.Now()
	for _, stages := range m.stages {
		for _, stage := range stages {
			wait := Wait{stage.State().Name, stage.Wait(now)}
			other, found := lowest[wait.Stage]
			if wait.Watermark != flow.MaxWatermark && (!found || cmp.Or(cmp.Compare(wait.Watermark, other.Watermark), cmp.Compare(other.For, wait.For)) < 0) {
				lowest[wait.Stage] = wait
			}
		}
	}
	return slices.SortedFunc(maps.Values(lowest), func(a, b Wait) int { return cmp.Compare(a.Stage, b.Stage) })
}

// stallAfter is how long a stage's event time may stand still before the log says why.
const stallAfter = time.Minute

type stall struct {
	Wait
	since  time.Time
	logged bool
}

func (w *worker) logStalls() {
	w.monitor.mu.Lock()
	waits := w.monitor.waits()
	w.monitor.mu.Unlock()
	for _, wait := range waits {
		if wait.Watermark == flow.MinWatermark && w.graph.WaitsForEnd() {
			continue
		}
		s := w.stalls[wait.Stage]
		if s.Wait != wait {
			s = stall{Wait: wait, since: time.Now()}
		}
		if !s.logged && time.Since(s.since) >= stallAfter {
			s.logged = true
			log := w.Log.With("stage", wait.Stage)
			if wait.Watermark != flow.MinWatermark {
				log = log.With("event_time", time.UnixMilli(wait.Watermark).UTC())
			}
			log.Info("event time stands still, so no window closes and no timer fires", "waiting_for", cmp.Or(wait.For, "a newer record on any queue"))
		}
		w.stalls[wait.Stage] = s
	}
}
