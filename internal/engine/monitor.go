package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/flow"
)

// A Phase is where a worker is in its life.
type Phase string

// The phases of a worker.
const (
	Starting Phase = "starting"
	Running  Phase = "running"
	Standby  Phase = "standby"
	Stopping Phase = "stopping"
	Stopped  Phase = "stopped"
	Finished Phase = "finished"
)

// Health is a worker at one instant.
type Health struct {
	Phase        Phase
	Err          error
	Read, Late   int64
	Failed       int64
	Unmatched    int64
	Written      int64
	Checkpointed time.Time
	Paused       time.Duration
	Splits       []SplitHealth
	Waits        []Wait
	Brokers      []string
}

// SplitHealth is one split that the worker reads.
type SplitHealth struct {
	Source, Queue string
	Offset, Lag   int64
}

// A Monitor gathers a worker's health. Its zero value is that of a worker which has not started.
type Monitor struct {
	read, late, failed atomic.Int64
	written, unmatched atomic.Int64
	paused             atomic.Int64 // nanoseconds
	// savedWatermark is the last that a task has restored and found to be ahead of the clock.
	savedWatermark atomic.Int64

	mu        sync.Mutex
	log       *slog.Logger
	phase     Phase
	err       error
	saved     map[string]time.Time // when each running task last had all its work saved
	busySince map[*holdup]time.Time
	lanes     map[*lane]int // to the index of the split
	sources   map[string]func() error
	outages   map[string]*outage
	stages    map[*flow.Instance][]flow.KeyedStage
	warned    map[string]time.Time // by message
	tally     tally
}

func (m *Monitor) begin(log *slog.Logger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log, m.phase, m.err = log, Starting, nil
	m.lanes, m.outages = map[*lane]int{}, map[string]*outage{}
	m.saved, m.busySince = map[string]time.Time{}, map[*holdup]time.Time{}
	m.sources, m.stages, m.warned = map[string]func() error{}, map[*flow.Instance][]flow.KeyedStage{}, map[string]time.Time{}
	m.tally.begin()
	m.read.Store(0)
	m.late.Store(0)
	m.failed.Store(0)
	m.written.Store(0)
	m.unmatched.Store(0)
	m.savedWatermark.Store(flow.MinWatermark)
}

func (m *Monitor) end(finished bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.phase, m.err = Stopped, err; finished {
		m.phase = Finished
	}
	if err != nil {
		m.tally.noteError("the job", err)
	}
	clear(m.tally.tasks)
	clear(m.lanes)
	clear(m.stages)
	clear(m.outages)
	clear(m.sources)
	clear(m.busySince)
}

func (m *Monitor) setPhase(phase Phase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phase = phase
}

// shift changes the phase if it is one of those given.
func (m *Monitor) shift(to Phase, from ...Phase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(from, m.phase) {
		m.phase = to
	}
}

func (m *Monitor) checkpointed(task string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.saved[task] = time.Now()
}

func (m *Monitor) forgetTask(task string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.saved, task)
	delete(m.tally.tasks, task)
}

// stuckAfter is how long a checkpoint may take before it counts as trouble. It waits for the stages
// and the sinks, so this also catches one that blocks without failing.
const stuckAfter = 15 * time.Second

// A holdup is a wait that could get stuck.
type holdup struct {
	complaint string
	// inevitable says that a restart would only begin it again.
	inevitable bool
}

// busy notes that a task is restoring or checkpointing, until the result is called.
func (m *Monitor) busy(task string) (done func()) {
	return m.waitingOn("task " + task + ": a stage or sink has held up its checkpoint")
}

// loading notes that a task is reading its state, which takes as long as the state is large.
func (m *Monitor) loading(task string) (done func()) {
	return m.note(&holdup{complaint: "task " + task + " has been loading its state", inevitable: true})
}

// waitingOn shows a complaint in health if the result is not called in time.
func (m *Monitor) waitingOn(complaint string) (done func()) {
	return m.note(&holdup{complaint: complaint})
}

func (m *Monitor) note(h *holdup) (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busySince[h] = time.Now()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.busySince, h)
	}
}

func (m *Monitor) watchSource(stage string, trouble func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources[stage] = trouble
}

func (m *Monitor) watch(l *lane, index int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lanes[l] = index
}

func (m *Monitor) unwatch(l *lane) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if index, watched := m.lanes[l]; watched {
		m.tally.closed[index] = m.tally.sight(l)
	}
	delete(m.lanes, l)
}

// Health does no I/O and never waits for the data path.
func (m *Monitor) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	health := Health{Phase: cmp.Or(m.phase, Stopped), Read: m.read.Load(), Late: m.late.Load(), Failed: m.failed.Load(), Unmatched: m.unmatched.Load(), Written: m.written.Load(), Paused: time.Duration(m.paused.Load()), Waits: m.waits()}
	if len(m.saved) > 0 {
		health.Checkpointed = slices.MinFunc(slices.Collect(maps.Values(m.saved)), time.Time.Compare)
	}
	if record := m.tally.record; record != nil {
		health.Brokers = record.brokers()
	}
	troubles := []error{m.err}
	if health.Phase == Running {
		troubles = append(troubles, aheadOfClock(m.savedWatermark.Load()))
	}
	for _, stage := range slices.Sorted(maps.Keys(m.sources)) {
		troubles = append(troubles, inStage(stage, m.sources[stage]()))
	}
	for _, subject := range slices.Sorted(maps.Keys(m.outages)) {
		troubles = append(troubles, fmt.Errorf("%s: %w", subject, m.outages[subject].err))
	}
	for h, since := range m.busySince {
		if took := time.Since(since); took >= stuckAfter && len(m.outages) == 0 {
			troubles = append(troubles, fmt.Errorf("%s for %v", h.complaint, took.Round(time.Second)))
		}
	}
	for _, l := range slices.SortedFunc(maps.Keys(m.lanes), func(a, b *lane) int { return cmp.Compare(m.lanes[a], m.lanes[b]) }) {
		status, offset := l.Status(), l.offset.Load()
		health.Splits = append(health.Splits, SplitHealth{l.split.Stage, l.split.Label, offset, max(status.End-offset, 0)})
		if status.Err != nil {
			troubles = append(troubles, l.named(status.Err))
		}
	}
	health.Err = errors.Join(troubles...)
	return health
}
