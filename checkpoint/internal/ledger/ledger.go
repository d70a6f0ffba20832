// Package ledger applies the rules of presence, ownership and fencing for the stores that live in
// one process. They differ only in the [Storage] under it.
package ledger

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
)

// Storage keeps one job's data. It is safe for concurrent use, a write is durable when it returns,
// and no slice is shared with the caller. The ledger never overlaps two writes for one task.
type Storage interface {
	ReadJob() (checkpoint.Record, error)
	WriteJob(record checkpoint.Record) error
	WriteLease(lease checkpoint.Lease) error
	ReadCheckpoint(task string) (checkpoint.Checkpoint, error)
	WriteCheckpoint(task string, saved checkpoint.Checkpoint) error
	ReadBlob(task, name string) (data []byte, found bool, err error)
	WriteBlob(task, name string, data []byte) error
	ListBlobs(task string) ([]string, error)
	DeleteBlobs(task string, names []string) error
}

// A Ledger is one job's members and tasks.
type Ledger struct {
	storage Storage
	lapses  bool

	// jobTurn orders the calls on the job record.
	jobTurn sync.Mutex

	// mu is never held during I/O, so that a slow disk does not delay a renewal.
	mu      sync.Mutex
	job     int64
	members map[string]presence
	tasks   map[string]*task
}

type presence struct {
	token string
	note  []byte
	until time.Time
}

type task struct {
	// turn orders the task's writes. Changing a field below takes both turn and Ledger.mu, so
	// either is enough to read it.
	turn sync.Mutex

	lease checkpoint.Lease
	// held is false once the lease is released.
	held       bool
	owner      string
	ownerToken string

	number int64
	done   bool
	// writer is the epoch that stored the last checkpoint.
	writer int64
}

// New returns the ledger of a job with nothing stored. Its members lapse by the clock.
func New(storage Storage) *Ledger {
	return &Ledger{storage: storage, lapses: true, members: map[string]presence{}, tasks: map[string]*task{}}
}

// Resume returns the ledger of a job whose storage this process has locked. The lock is the lease:
// members never lapse, and the last leases that the storage holds count as released.
func Resume(storage Storage, leases []checkpoint.Lease) (*Ledger, error) {
	l := New(storage)
	l.lapses = false
	record, err := storage.ReadJob()
	if err != nil {
		return nil, err
	}
	l.job = record.Number
	for _, lease := range leases {
		last, err := storage.ReadCheckpoint(lease.Task)
		if err != nil {
			return nil, err
		}
		l.tasks[lease.Task] = &task{lease: lease, number: last.Number, done: last.Done}
	}
	return l, nil
}

func (l *Ledger) renew(member checkpoint.Member) (checkpoint.View, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropLapsed()
	if other, ok := l.members[member.ID]; ok && other.token != member.Token {
		return checkpoint.View{}, fmt.Errorf("another process is present as member %q: %w", member.ID, checkpoint.ErrConflict)
	}
	l.members[member.ID] = presence{member.Token, bytes.Clone(member.Note), time.Now().Add(member.TTL)}

	view := checkpoint.View{
		Job:     l.job,
		Members: make(map[string][]byte, len(l.members)),
		Tasks:   make(map[string]checkpoint.Task, len(l.tasks)),
	}
	for id, present := range l.members {
		view.Members[id] = bytes.Clone(present.note)
	}
	for name, t := range l.tasks {
		shown := checkpoint.Task{Epoch: t.lease.Epoch, Number: t.number, Done: t.done}
		if l.owned(t) {
			shown.Owner = t.owner
		}
		if shown.Epoch > 0 {
			view.Tasks[name] = shown
		}
	}
	return view, nil
}

func (l *Ledger) leave(member checkpoint.Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.present(member.ID, member.Token) {
		delete(l.members, member.ID)
	}
}

// The methods below need l.mu.

func (l *Ledger) dropLapsed() {
	if !l.lapses {
		return
	}
	now := time.Now()
	for id, present := range l.members {
		if !now.Before(present.until) {
			delete(l.members, id)
		}
	}
}

func (l *Ledger) present(id, token string) bool {
	present, ok := l.members[id]
	return ok && present.token == token
}

func (l *Ledger) owned(t *task) bool {
	return t.held && l.present(t.owner, t.ownerToken)
}
