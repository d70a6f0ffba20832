package observe

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/source"
)

// An Assignment is who runs what, as a worker last saw it.
type Assignment struct {
	Worker           string
	Workers, Brokers []string
	Queues           []AssignedQueue
	// Versions has that of each worker's steps.
	Versions map[string]string
}

// An AssignedQueue is a queue with its task, and its index in the job record.
type AssignedQueue struct {
	Queue
	Index int
	Task  string
}

// SetAssignment keeps the slices.
func (m *Monitor) SetAssignment(assignment Assignment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.assignment = assignment
}

// A Reader shows how far this worker has read a queue.
type Reader struct {
	Index        int
	Stage, Label string
	Status       func() source.Status
	Offset       atomic.Int64
	// StoredUpTo is a time in Unix milliseconds, before which nothing unread was stored.
	StoredUpTo atomic.Int64

	seen source.Status // when the monitor last looked
}

// named makes sure that a reader's error names its queue.
func (r *Reader) named(err error) error {
	if strings.HasPrefix(err.Error(), r.Label+":") {
		return err
	}
	return fmt.Errorf("%s: %w", r.Label, err)
}

// AddReader shows a reader until it is removed.
func (m *Monitor) AddReader(r *Reader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readers[r] = true
}

// RemoveReader comes before the reader is closed.
func (m *Monitor) RemoveReader(r *Reader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readers[r] {
		m.closed[r.Index] = m.lookAt(r)
	}
	delete(m.readers, r)
}

type readerState struct {
	offset, end int64
	storedUpTo  time.Time
	// stale says that the queue's end is out of date, so anything since may be unread.
	stale bool
}

func (s readerState) progress(now time.Time) *Progress {
	progress := &Progress{Offset: s.offset, Lag: max(s.end-s.offset, 0)}
	if progress.Lag > 0 || s.stale {
		progress.Behind = In(max(now.Sub(s.storedUpTo), 0))
	}
	return progress
}

// lookAt also counts the reader's failures, which show nowhere else since it retries by itself.
func (m *Monitor) lookAt(r *Reader) readerState {
	status, subject := r.Status(), "reading "+r.Stage
	if status.Err != nil && (r.seen.Err == nil || !status.Since.Equal(r.seen.Since)) {
		m.noteError(subject, r.named(status.Err))
	}
	if status.Retries > r.seen.Retries {
		m.retries[subject] += status.Retries - r.seen.Retries
	}
	r.seen = status
	return readerState{r.Offset.Load(), status.End, time.UnixMilli(r.StoredUpTo.Load()), status.Err != nil}
}

func (m *Monitor) queues(now time.Time) []Queue {
	readers := map[int]*Reader{}
	for r := range m.readers {
		readers[r.Index] = r
	}
	queues := []Queue{}
	for _, q := range m.assignment.Queues {
		last, wasRead := m.closed[q.Index]
		if r := readers[q.Index]; r != nil {
			q.Progress, q.Owner = m.lookAt(r).progress(now), m.assignment.Worker
		} else if wasRead && !q.Done && m.outages[taskSubject(q.Task)] != nil {
			// A task that keeps failing has no reader between its attempts, and is no less behind for that.
			last.stale = true
			q.Progress = last.progress(now)
		}
		queues = append(queues, q.Queue)
	}
	return queues
}
