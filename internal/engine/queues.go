package engine

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/observe"
)

// A sighting is how far a lane had come when the monitor looked.
type sighting struct {
	offset, end int64
	storedUpTo  time.Time
	// blind says that the queue's end is out of date, so anything since may be unread.
	blind bool
}

func (s sighting) progress(now time.Time) *observe.Progress {
	progress := &observe.Progress{Offset: s.offset, Lag: max(s.end-s.offset, 0)}
	if progress.Lag > 0 || s.blind {
		progress.Behind = observe.In(max(now.Sub(s.storedUpTo), 0))
	}
	return progress
}

// sight also tallies the reader's troubles, which show nowhere else since it retries by itself.
func (t *tally) sight(l *lane) sighting {
	status, subject := l.Status(), "reading "+l.split.Stage
	if status.Err != nil && (l.seen.Err == nil || !status.Since.Equal(l.seen.Since)) {
		t.noteError(subject, l.named(status.Err))
	}
	if status.Retries > l.seen.Retries {
		t.retries[subject] += status.Retries - l.seen.Retries
	}
	l.seen = status
	return sighting{l.offset.Load(), status.End, time.UnixMilli(l.storedUpTo.Load()), status.Err != nil}
}

func (m *Monitor) queues(now time.Time) []observe.Queue {
	t := &m.tally
	if t.record == nil {
		return []observe.Queue{}
	}
	queues := make([]observe.Queue, len(t.record.Splits))
	for i, split := range t.record.Splits {
		name := t.record.taskOf(i)
		task := t.view.Tasks[name]
		queues[i] = observe.Queue{Stage: split.Stage, ID: split.ID, Label: split.Label, Owner: task.Owner, Done: task.Done || split.Retired}
		// A task that keeps failing has no lanes between its attempts, and is no less behind for that.
		if last, found := t.closed[i]; found && !queues[i].Done && m.outages[taskSubject(name)] != nil {
			last.blind = true
			queues[i].Progress = last.progress(now)
		}
	}
	for l, i := range m.lanes {
		if i < len(queues) { // or else it is newer than the last view
			queues[i].Progress, queues[i].Owner = t.sight(l).progress(now), t.worker
		}
	}
	for i, split := range slices.Backward(t.record.Splits) {
		if split.Dropped {
			queues = slices.Delete(queues, i, i+1)
		}
	}
	return queues
}
