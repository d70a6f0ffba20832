package assign

import (
	"slices"
	"time"
)

// A Machine is one worker's side of assignment.
type Machine struct {
	self  string
	lease time.Duration
	// unowned holds when each task was first seen with no owner.
	unowned map[string]time.Time
	// coveringFor holds the members at the time this worker took a task that another left unowned.
	// It gives nothing up until they change, or the task would only fall unowned again.
	coveringFor []string

	stepped time.Time
	// spared holds the tasks that were unowned when this worker came back from an outage. Their owners
	// most likely sat out the same one, so they get a lease period to come back too.
	spared map[string]bool
}

// NewMachine returns the machine of the member named self.
func NewMachine(self string, lease time.Duration) *Machine {
	return &Machine{self: self, lease: lease}
}

// A View is what a worker knows at one instant.
type View struct {
	Now time.Time
	// Members are those that are present and not leaving.
	Members []string
	Tasks   []Task
	// Running says whether this worker has started a task and, when it asked for the view, had not seen it end.
	Running func(task string) bool
}

// Moves are the tasks that a worker should start, and those that it should hand over.
type Moves struct{ Start, Stop []string }

// Step returns what to do about a view. It may name a task to stop that is already stopping.
func (m *Machine) Step(view View) Moves {
	var moves Moves
	view.Tasks = slices.Clone(view.Tasks)
	for i, task := range view.Tasks {
		if task.Owner == "" && view.Running(task.Name) {
			view.Tasks[i].Owner = m.self // it is being acquired, and counts towards this worker's share
		}
	}
	plan, willing := Plan(view.Members, view.Tasks), slices.Contains(view.Members, m.self)
	unowned, members := map[string]time.Time{}, slices.Sorted(slices.Values(view.Members))
	if !slices.Equal(members, m.coveringFor) {
		m.coveringFor = nil
	}
	returned := !m.stepped.IsZero() && view.Now.Sub(m.stepped) > m.lease/2
	spared := map[string]bool{}
	for _, task := range view.Tasks {
		overdue := false
		if task.Owner == "" {
			since, seen := m.unowned[task.Name]
			if !seen || returned {
				since = view.Now
			}
			unowned[task.Name], overdue = since, view.Now.Sub(since) >= m.lease
			spared[task.Name] = returned || m.spared[task.Name]
		}
		mine := plan[task.Name] == m.self
		switch {
		case view.Running(task.Name):
			if !mine && m.coveringFor == nil {
				moves.Stop = append(moves.Stop, task.Name)
			}
		case willing && (task.Owner == m.self || task.Owner == "" && (mine && !spared[task.Name] || overdue)):
			// A task held but not run, after a lost reply, is started so that it can be handed over.
			moves.Start = append(moves.Start, task.Name)
			if overdue && !mine {
				m.coveringFor = members
			}
		}
	}
	m.unowned, m.spared, m.stepped = unowned, spared, view.Now
	return moves
}
