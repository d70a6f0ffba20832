// Package sqlsink is what the sinks for SQL databases share: markers, checks, and the search for the
// records that a table refuses.
package sqlsink

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/refcount"
	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/table"
)

type tableSink[T any] struct {
	*row.Encoder[T]
	database
	invalid error
}

// New returns a sink. Its Describe reports what is wrong with the arguments.
func New[T any](dialect Dialect, config Config, mapping table.Mapping[T]) sink.Sink[T] {
	s := &tableSink[T]{database: database{Dialect: dialect}}
	s.Settings, s.invalid = dialect.settings(config)
	if s.invalid == nil {
		s.turnstile = make(chan struct{}, s.Connections)
		s.Encoder, s.invalid = NewEncoder(mapping)
	}
	return s
}

func (s *tableSink[T]) Describe() (sink.Info, error) {
	info := sink.Info{Kind: s.Kind, ExactlyOnce: true, Atomic: true, Timeout: s.Timeout}
	if s.URL != nil {
		info.Target = s.URL.Host + s.URL.Path + " " + s.Table.Quoted
	}
	return info, s.invalid
}

func (s *tableSink[T]) Check(ctx context.Context, job sink.Job) error {
	if s.invalid != nil {
		return permanent(s.invalid)
	}
	session, err := s.join()
	if err != nil {
		return err
	}
	defer session.leave()
	return backoff.NameTimeout(session.check(ctx, job, s.Layout, s.Ops), s.Timeout)
}

func (s *tableSink[T]) Open(ctx context.Context, task sink.Task, data []byte) (sink.Writer, error) {
	if s.invalid != nil {
		return nil, permanent(s.invalid)
	}
	saved, err := decodeState(data)
	if err != nil {
		return nil, err
	}
	session, err := s.join()
	if err != nil {
		return nil, err
	}
	w := &writer{session: session, task: task, layout: s.Layout, savedMarkers: saved.Markers}
	if err := w.checkMarker(ctx, saved); err != nil {
		session.leave()
		return nil, err
	}
	return w, nil
}

func permanent(err error) error { return fmt.Errorf("%w: %w", sink.ErrPermanent, err) }

// A database is what the tasks of a process share.
type database struct {
	Dialect
	Settings
	// turnstile has a place for each connection. Tasks wait here, where no request's timeout runs.
	turnstile    chan struct{}
	lastDeadlock atomic.Pointer[time.Time]
	pool         refcount.Value[Pool]
}

// A session keeps the pool open until it leaves.
type session struct {
	*database
	open  Pool
	leave func()
}

func (d *database) join() (session, error) {
	pool, leave, err := d.pool.Acquire(func() (Pool, error) { return d.Connect(d.Settings) }, Pool.Close)
	if err != nil {
		return session{}, permanent(err)
	}
	return session{d, pool, leave}, nil
}

// transact runs work in a transaction, and commits if it says so.
func (s session) transact(ctx context.Context, work func(Tx) (commit bool, err error)) error {
	select {
	case s.turnstile <- struct{}{}:
		defer func() { <-s.turnstile }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	tx, err := s.open.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	commit, err := work(tx)
	if err == nil {
		return tx.End(ctx, commit)
	}
	if cause := s.causeOf(err); cause == BadRecord || cause == Deadlock {
		const rollBack = false
		_ = tx.End(ctx, rollBack) // This only saves the connection, which Close would drop.
	}
	return err
}

// NewEncoder checks a mapping, and turns it into the form that writes rows.
func NewEncoder[T any](mapping table.Mapping[T]) (*row.Encoder[T], error) {
	columns := make([]row.Column[T], len(mapping.Columns))
	for i, column := range mapping.Columns {
		columns[i] = row.Column[T](column)
	}
	var opOf func(T) (row.Op, error)
	if mapping.Op != nil {
		opOf = func(record T) (row.Op, error) {
			op, err := mapping.Op(record)
			return row.Op(op), err
		}
	}
	encoder, err := row.NewEncoder(columns, mapping.Key, opOf)
	if err == nil {
		encoder.Layout.ExactKey = mapping.ExactKey
	}
	return encoder, err
}
