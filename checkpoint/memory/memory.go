// Package memory keeps checkpoints in the process, for tests and for jobs that need not survive it.
//
// Sessions opened on one store share its data, so several workers in one process can share a job.
// Presence lapses by the process's clock. The store starts no goroutine and no timer, and works
// inside a testing/synctest bubble.
package memory

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/internal/ledger"
)

// New returns an empty store.
func New() checkpoint.Store {
	return &store{jobs: map[string]*ledger.Ledger{}}
}

type store struct {
	mu   sync.Mutex
	jobs map[string]*ledger.Ledger
}

func (*store) String() string { return "memory" }

func (s *store) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[job.Key] == nil {
		s.jobs[job.Key] = ledger.New(&storage{
			checkpoints: map[string]checkpoint.Checkpoint{},
			blobs:       map[string]map[string][]byte{},
		})
	}
	return s.jobs[job.Key].Session(func() error { return nil }), nil
}

// storage is a [ledger.Storage] made of maps.
type storage struct {
	mu          sync.Mutex
	job         checkpoint.Record
	checkpoints map[string]checkpoint.Checkpoint
	blobs       map[string]map[string][]byte
}

func (s *storage) ReadJob() (checkpoint.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return checkpoint.Record{Number: s.job.Number, Data: bytes.Clone(s.job.Data)}, nil
}

func (s *storage) WriteJob(record checkpoint.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.job = checkpoint.Record{Number: record.Number, Data: bytes.Clone(record.Data)}
	return nil
}

// WriteLease has nothing to do: the ledger holds the leases, and lives as long as the data.
func (*storage) WriteLease(checkpoint.Lease) error { return nil }

func (s *storage) ReadCheckpoint(task string) (checkpoint.Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := s.checkpoints[task]
	saved.Data = bytes.Clone(saved.Data)
	return saved, nil
}

func (s *storage) WriteCheckpoint(task string, saved checkpoint.Checkpoint) error {
	saved.Data = bytes.Clone(saved.Data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoints[task] = saved
	return nil
}

func (s *storage) ReadBlob(task, name string) ([]byte, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, found := s.blobs[task][name]
	return bytes.Clone(data), found, nil
}

func (s *storage) WriteBlob(task, name string, data []byte) error {
	data = bytes.Clone(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blobs[task] == nil {
		s.blobs[task] = map[string][]byte{}
	}
	s.blobs[task][name] = data
	return nil
}

func (s *storage) ListBlobs(task string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.blobs[task])), nil
}

func (s *storage) DeleteBlobs(task string, names []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		delete(s.blobs[task], name)
	}
	return nil
}
