package observe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Wait is how far a stage has come in event time, and what keeps it there.
type Wait struct {
	Stage string
	Gauge *Gauge
	// Watermark is zero until every input has been heard from.
	Watermark time.Time
	// For labels the input that is furthest behind. It is empty if all are idle.
	For string
	// Due is the event time at which the next window closes or timer fires, or zero. Runs says that time moves on with no records.
	Due  time.Time
	Runs bool
}

func (w Wait) name() string {
	if w.Gauge != nil {
		return w.Gauge.Name
	}
	return w.Stage
}

// closes is zero unless the clock says when the stage is due.
func (w Wait) closes(now time.Time) time.Time {
	if !w.Runs || w.Due.IsZero() || w.Watermark.IsZero() {
		return time.Time{}
	}
	return now.Add(max(w.Due.Sub(w.Watermark), 0))
}

// A StageWatch gives the waits of one task's stages.
type StageWatch func(now time.Time) []Wait

// WatchStages shows a task's waits until the result is called.
func (m *Monitor) WatchStages(watch StageWatch) (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stages[&watch] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.stages, &watch)
	}
}

// Waits gives, for each stage, the wait of its task that is furthest behind.
func (m *Monitor) Waits() []Wait {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waits()
}

func (m *Monitor) waits() []Wait {
	lowest, now := map[string]Wait{}, time.Now()
	for watch := range m.stages {
		for _, wait := range (*watch)(now) {
			other, found := lowest[wait.Stage]
			if !found || cmp.Or(wait.Watermark.Compare(other.Watermark), cmp.Compare(other.For, wait.For)) < 0 {
				wait, other = other, wait
			}
			if !wait.Due.IsZero() && (other.Due.IsZero() || wait.Due.Before(other.Due)) {
				other.Due = wait.Due
			}
			lowest[other.Stage] = other
		}
	}
	return slices.SortedFunc(maps.Values(lowest), func(a, b Wait) int { return cmp.Compare(a.Stage, b.Stage) })
}

// NoteRestored shows in health and the log if a task has restored a watermark that is ahead of the clock.
func (m *Monitor) NoteRestored(task string, watermark time.Time) {
	if err := aheadOfClock(watermark); err != nil {
		m.mu.Lock()
		m.restored = watermark
		m.mu.Unlock()
		m.log.Error("event time is ahead of the clock", "task", task, "error", err)
	}
}

// AheadOfClock returns an error for as long as such a watermark makes records late as soon as they are sent.
func (m *Monitor) AheadOfClock() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return aheadOfClock(m.restored)
}

// NoteFuture is told of a record that is dated after it was stored.
func (m *Monitor) NoteFuture(ahead time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.future, m.futureSeen = ahead, time.Now()
}

// ahead counts a record from the future for as long as the history reaches.
func (m *Monitor) ahead(now time.Time, waits []Wait) Seconds {
	var most time.Duration
	if now.Sub(m.futureSeen) < keptPoints*sampleEvery {
		most = m.future
	}
	for _, wait := range waits {
		most = max(most, wait.Watermark.Sub(now))
	}
	if most <= clockSlack || len(waits) == 0 {
		return 0
	}
	return In(most)
}

// clockSlack allows for a worker whose clock is a little behind the broker's.
const clockSlack = 10 * time.Second

func aheadOfClock(watermark time.Time) error {
	if time.Until(watermark) <= clockSlack {
		return nil
	}
	return fmt.Errorf("the saved watermark, %s, is %v ahead of this worker's clock, so records are late until then; "+
		"unless that clock is wrong, a record from the future has moved it: stop the job and run sluice reset FILE --to TIME --state drop, "+
		"with a time before that record was sent", watermark.UTC().Format(time.RFC3339), time.Until(watermark).Round(time.Second))
}
