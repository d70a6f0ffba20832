package main

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/pipelines"
)

// A meteredStore notes the bytes and the pause of each checkpoint of a job with one task.
type meteredStore struct {
	checkpoint.Store
	session checkpoint.Session
	job     *pipelines.Pipeline

	mu      sync.Mutex
	task    string
	pending int
	writes  []float64
	pauses  []time.Duration
}

func (s *meteredStore) Open(ctx context.Context, job checkpoint.Job) (_ checkpoint.Session, err error) {
	s.session, err = s.Store.Open(ctx, job)
	return meteredSession{s.session, s}, err
}

type meteredSession struct {
	checkpoint.Session
	meter *meteredStore
}

func (s meteredSession) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	s.meter.pending += len(data)
	return s.Session.PutBlob(ctx, lease, name, data)
}

func (s meteredSession) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	m := s.meter
	m.mu.Lock()
	m.task, m.writes, m.pending = lease.Task, append(m.writes, float64(m.pending+len(next.Data))), 0
	m.pauses = append(m.pauses, m.job.Health().Paused)
	m.mu.Unlock()
	return s.Session.Commit(ctx, lease, next)
}

func (s *meteredStore) take() (writes []float64, pauses []time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, pauses, s.writes, s.pauses = s.writes, s.pauses, nil, nil
	return writes, pauses
}

// size reads back all that the store holds for the task.
func (s *meteredStore) size(ctx context.Context) (int, error) {
	s.mu.Lock()
	task := s.task
	s.mu.Unlock()
	saved, err := s.session.Load(ctx, task)
	if err != nil {
		return 0, err
	}
	names, err := s.session.Blobs(ctx, task)
	size := len(saved.Data)
	for i := 0; i < len(names) && err == nil; i++ {
		var data []byte
		data, err = s.session.Blob(ctx, task, names[i])
		size += len(data)
	}
	return size, err
}
