package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
)

// Job returns the latest copy of the job record, which matches the pipeline. It is nil until there is one.
func (s *Store) Job() *format.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *Store) adopt(record *format.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record == nil || record.Revision > s.record.Revision {
		s.record = record
	}
}

// ReadJob returns the stored record, whatever the pipeline is, or nil.
func ReadJob(ctx context.Context, session checkpoint.Session) (*format.Job, error) {
	stored, err := session.Job(ctx)
	if err != nil {
		return nil, err
	}
	return format.DecodeJob(stored)
}

// Refresh reads the record, if there is one, and checks it against the pipeline and the last copy.
func (s *Store) Refresh(ctx context.Context) error {
	known := s.Job()
	record, err := ReadJob(ctx, s.Session)
	switch {
	case err != nil || record == nil && known == nil:
		return err
	case known == nil:
	case record == nil || record.Revision < known.Revision || record.ID != known.ID && record.Scope == "":
		return WentBack("the job record")
	case record.ID != known.ID || record.Version() != known.Version():
		return fmt.Errorf("%w: the job was reset, restored or upgraded without this worker; start it again", checkpoint.ErrUnusable)
	}
	if changes := record.ChangesTo(s.Declared); len(changes) > 0 {
		return fmt.Errorf("%w: it holds %w: %v", checkpoint.ErrUnusable, format.ErrOtherJob, changes)
	}
	s.adopt(record)
	return nil
}

// Create saves the first record, or takes that of a worker which was quicker.
func (s *Store) Create(ctx context.Context, record *format.Job) error {
	err := s.Session.SaveJob(ctx, checkpoint.Record{Number: 1, Data: format.Encode(record)})
	if err != nil && !errors.Is(err, checkpoint.ErrConflict) {
		return err
	}
	if err = s.Refresh(ctx); err == nil && s.Job() == nil {
		return WentBack("the job record")
	}
	return err
}

// Amend saves a change to the record's splits, sinks or failure, starting again if another worker saves first.
func (s *Store) Amend(ctx context.Context, change func(*format.Job)) error {
	for {
		if err := s.Refresh(ctx); err != nil {
			return err
		}
		known := s.Job()
		next := known.Clone()
		change(next)
		if slices.Equal(next.Splits, known.Splits) && slices.Equal(next.Sinks, known.Sinks) && next.Failure == known.Failure {
			return nil
		}
		next.Revision++
		err := s.Session.SaveJob(ctx, checkpoint.Record{Number: next.Revision, Data: format.Encode(next)})
		if err == nil {
			s.adopt(next)
		}
		if !errors.Is(err, checkpoint.ErrConflict) {
			return err
		}
	}
}
