// Package store is one job's part of a checkpoint store: its record, its members and its tasks'
// checkpoints, decoded and checked.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/observe"
)

// Timeout bounds one call to the store, so that a dead connection shows as an outage. A store may ask for longer.
const Timeout = 10 * time.Second

// A Store is open for one job, and keeps a copy of its record.
type Store struct {
	// Session holds the tasks of every job that has been stored under this one's key. See [Store.Tasks].
	Session checkpoint.Session
	// Declared is the record that this process's pipeline would save, without splits.
	Declared *format.Job
	label    string
	timeout  time.Duration

	mu     sync.Mutex
	record *format.Job // never changed in place
}

// Label names a job's store in errors and in health.
func Label(spec job.Spec) string { return "checkpoint store " + spec.Store.String() }

func (s *Store) String() string { return s.label }

// Keys are the names that a job may have in its store. Going by the group makes two jobs in one group meet there.
func Keys(spec job.Spec) (keys []string) {
	for _, stage := range spec.Graph.Sources {
		if group := stage.Info.Group; group != "" && !slices.Contains(keys, group) {
			keys = append(keys, group)
		}
	}
	if len(keys) == 0 {
		return []string{spec.Name}
	}
	return keys
}

// Open gives up on a store that stays away, since the likely cause is then a wrong setting.
func Open(ctx context.Context, spec job.Spec) (*Store, error) {
	s := &Store{Declared: format.NewJob(spec.Name, spec.Graph), label: Label(spec), timeout: Timeout}
	if patient, ok := spec.Store.(interface{ CallTimeout() time.Duration }); ok {
		s.timeout = max(Timeout, patient.CallTimeout())
	}
	err := s.Try(ctx, func(ctx context.Context) (err error) {
		s.Session, err = OpenSession(ctx, spec, spec.Log)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// OpenSession looks for the job under each of its keys, since sources may be added or change places. A new job takes the first.
func OpenSession(ctx context.Context, spec job.Spec, log *slog.Logger) (checkpoint.Session, error) {
	keys := Keys(spec)
	if len(keys) > 1 {
		for _, key := range keys {
			if found, err := holdsJob(ctx, spec.Store, key); err != nil {
				return nil, err
			} else if found {
				return spec.Store.Open(ctx, checkpoint.Job{Key: key, Logger: log})
			}
		}
	}
	return spec.Store.Open(ctx, checkpoint.Job{Key: keys[0], Logger: log})
}

func holdsJob(ctx context.Context, store checkpoint.Store, key string) (bool, error) {
	session, err := store.Open(ctx, checkpoint.Job{Key: key, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return false, err
	}
	record, err := session.Job(ctx)
	return record.Number > 0, errors.Join(err, session.Close())
}

// Fork returns a store on the same session that has yet to read the job record.
func (s *Store) Fork() *Store {
	return &Store{Session: s.Session, Declared: s.Declared, label: s.label, timeout: s.timeout}
}

// Close logs its error, since nothing is lost by one.
func (s *Store) Close(log *slog.Logger) {
	if err := s.Session.Close(); err != nil {
		log.Warn("cannot close the checkpoint store", "error", err)
	}
}

// ErrRunning is the refusal of whatever needs the job to stand still.
var ErrRunning = errors.New("the job has running workers")

// IsAnswer says whether an error from the store is its answer, and not an outage.
func IsAnswer(err error) bool {
	answers := []error{checkpoint.ErrConflict, checkpoint.ErrFenced, checkpoint.ErrBehind, checkpoint.ErrDamaged, checkpoint.ErrUnusable, ErrRunning}
	return slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) })
}

// Try repeats a call for a few seconds, for a job that is starting or for a command. Its error names the store.
func (s *Store) Try(ctx context.Context, call func(context.Context) error) error {
	if err := backoff.BrieflyFor(ctx, s.timeout-backoff.Patience, IsAnswer, call); err != nil {
		return fmt.Errorf("%v: %w", s, err)
	}
	return nil
}

// retry repeats a call until it is answered, for a job that is running.
func (s *Store) retry(ctx context.Context, monitor *observe.Monitor, call func(context.Context) error) error {
	return monitor.Retry(ctx, s.label, IsAnswer, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, max(s.timeout, Timeout))
		defer cancel()
		return call(ctx)
	})
}

// WentBack is the error for a store that has lost something which it had acknowledged.
func WentBack(what string) error {
	return fmt.Errorf("%w: %s is missing or older than this worker has seen; restore the store's latest data before you start the job again",
		checkpoint.ErrBehind, what)
}
