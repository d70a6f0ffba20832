package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/state"
)

type taskStats struct {
	began time.Time
	// saved is when the task last had all its work saved, or zero.
	saved time.Time
	state map[string]StateSize // by stage
}

// StateSize is that of a stage, as of the last checkpoints.
type StateSize = state.Size

func taskSubject(task string) string { return "task " + task }

// TrackTask returns the tracker for the failures that make a task start again.
func (m *Monitor) TrackTask(task string) Tracker { return m.Track(taskSubject(task)) }

// NoteRebalance counts a change in the worker's tasks, and takes those that it has gained.
func (m *Monitor) NoteRebalance(taken []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rebalances++
	for _, task := range taken {
		m.tasks[task] = &taskStats{began: time.Now()}
	}
}

// ForgetTask is called when a task has ended.
func (m *Monitor) ForgetTask(task string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tasks, task)
}

// NoteSaved says that all of a task's work is saved and committed. The checkpoint has no number if there was nothing new.
func (m *Monitor) NoteSaved(c Checkpoint, pause time.Duration, state map[string]StateSize) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paused = pause
	if task := m.tasks[c.Task]; task != nil {
		task.saved, task.state = c.Time, state
	}
	if all := &m.checkpoints; c.Number > 0 {
		all.Count, all.Took = all.Count+1, all.Took+c.Took
		all.Recent = slices.Insert(all.Recent[:min(len(all.Recent), recentItems-1)], 0, c)
	}
}

// HasCheckpointed says whether a task has done so since this worker took it.
func (m *Monitor) HasCheckpointed(task string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tasks[task] != nil && !m.tasks[task].saved.IsZero()
}

// OldestCheckpoint is when the task that is furthest behind last had all its work saved. It is zero until one has.
func (m *Monitor) OldestCheckpoint() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.oldestCheckpoint()
}

func (m *Monitor) oldestCheckpoint() (oldest time.Time) {
	for _, task := range m.tasks {
		if !task.saved.IsZero() && (oldest.IsZero() || task.saved.Before(oldest)) {
			oldest = task.saved
		}
	}
	return oldest
}

// stateOf adds up a stage's in the worker's tasks. It is nil if none has any.
func (m *Monitor) stateOf(gauge *Gauge) (sum *StateSize) {
	for _, task := range m.tasks {
		if size, found := task.state[gauge.Name]; found {
			sum = new(size.Plus(*cmp.Or(sum, new(StateSize))))
		}
	}
	return sum
}

func (m *Monitor) sumUpCheckpoints(now time.Time) *Checkpoints {
	all := m.checkpoints
	all.Recent, all.Tasks = append([]Checkpoint{}, all.Recent...), int64(len(m.tasks))
	for _, task := range m.tasks {
		all.Age = max(all.Age, In(min(now.Sub(task.began), now.Sub(task.saved))))
		for _, size := range task.state {
			all.StateBytes += int64(size.Stored)
		}
	}
	return &all
}
