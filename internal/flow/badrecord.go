package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A BadRecord is a record that a stage could not process.
type BadRecord struct {
	Stage string
	Meta  Meta
	Err   error
	// Record is the value as JSON, for a dead letter.
	Record []byte
}

func (f *BadRecord) Error() string { return fmt.Sprintf("stage %q: %v", f.Stage, f.Err) }
func (f *BadRecord) Unwrap() error { return f.Err }

// A Policy says what becomes of bad and late records, apart from dead letters. The zero Policy stops at the first.
type Policy struct {
	Retries  int
	Skip     bool
	DropLate bool
}

// A Letter is a bad record on its way to the dead-letter sink.
type Letter struct {
	*BadRecord
	Source string
	Split  source.Split
}

type deadLetters struct {
	sink   string
	encode func(Letter) ([]byte, error)
}

// AddDeadLetters adds the sink for bad records, which every instance writes to.
func AddDeadLetters[T any](g *Graph, name string, to sink.Sink[T], convert func(Letter) T) {
	if g.deadLetters != nil || g.Policy.Skip {
		g.Fail(name, errors.New("the pipeline already skips bad records or has a sink for them; choose one"))
	}
	listSink(g, name, to)
	g.deadLetters = &deadLetters{name, func(letter Letter) ([]byte, error) { return to.Encode(nil, convert(letter)) }}
}

// SurvivesBadRecords says whether the job outlives a bad record.
func (g *Graph) SurvivesBadRecords() bool { return g.Policy.Skip || g.deadLetters != nil }

// DeadLetterSink returns that stage's name, or "".
func (g *Graph) DeadLetterSink() string {
	if g.deadLetters == nil {
		return ""
	}
	return g.deadLetters.sink
}

// NeedsUndo says that an instance lives on after a call has failed, so a failed call must leave no trace.
func (g *Graph) NeedsUndo() bool { return g.SurvivesBadRecords() || g.Policy.Retries > 0 }

type downstreamError struct{ error }

// Downstream marks an error that comes from a later stage, and so says nothing of the record at hand.
func Downstream(err error) error {
	if err == nil {
		return nil
	}
	return downstreamError{err}
}

// Fatal makes a call for a value that stands for many records. Its failure stops the job whatever
// the policy, since they could be neither told apart nor made dead letters.
func Fatal(stage string, do func() error) error {
	if err := panics.Call(do); err != nil {
		return downstreamError{&BadRecord{Stage: stage, Meta: Meta{Split: Computed}, Err: err}}
	}
	return nil
}

// Each runs user code on every record of a batch, and handles each error or panic by the policy.
func Each[T any](in *Instance, stage string, batch Batch[T], do func(row int) error) error {
	row := 0
	return EachRange(in, stage, batch, &row, func(end int) error {
		for ; row < end; row++ {
			if err := do(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// EachRange is [Each] for the hottest stages, which spare a call for each record by having the loop. Run
// moves row on up to an end, and leaves it at a record that fails.
func EachRange[T any](in *Instance, stage string, batch Batch[T], row *int, run func(end int) error) error {
	return eachRange(in, stage, batch, len(batch.Values), func(i int) int { return i }, row, run)
}

func eachRange[T any](in *Instance, stage string, batch Batch[T], n int, rowAt func(int) int, i *int, run func(end int) error) error {
	for ; *i < n; *i++ {
		err := panics.Call(func() error { return run(n) })
		if err == nil {
			return nil
		}
		if later, ok := errors.AsType[downstreamError](err); ok {
			return later.error // which may come after the last row
		}
		failed, row := *i, rowAt(*i)
		if err := retryOrReject(in, stage, batch.Values[row], batch.Meta[row], err, func() error { return run(failed + 1) }); err != nil {
			return err
		}
		*i = failed
	}
	return nil
}

// Try is [Each] for one call that is not in a batch.
func Try[T any](in *Instance, stage string, value *T, meta Meta, do func() error) error {
	if err := panics.Call(do); err != nil {
		return retryOrReject(in, stage, *value, meta, err, do)
	}
	return nil
}

func retryOrReject[T any](in *Instance, stage string, value T, meta Meta, err error, again func() error) error {
	for failures := 0; err != nil; failures++ {
		if later, ok := errors.AsType[downstreamError](err); ok {
			return later.error
		}
		if _, misused := errors.AsType[panics.Misuse](err); misused {
			return &BadRecord{Stage: stage, Meta: meta, Err: err} // going on would make every record bad
		}
		if failures == in.graph.Policy.Retries {
			return Reject(in, stage, value, meta, err)
		}
		if err := in.Sleep(backoff.Pause(failures)); err != nil {
			return err
		}
		in.graph.NoteRetry(stage)
		err = panics.Call(again)
	}
	return nil
}

// Reject gives up on a record. It returns nil if the job goes on without it.
func Reject[T any](in *Instance, stage string, value T, meta Meta, err error) error {
	bad := &BadRecord{Stage: stage, Meta: meta, Err: err}
	if in.graph.deadLetters != nil {
		// The letter is worth having even without it.
		_ = panics.Call(func() (err error) {
			bad.Record, err = json.Marshal(value)
			return err
		})
	}
	return in.Reject(bad)
}

// Reject is the function [Reject] for a bad record that is complete.
func (in *Instance) Reject(bad *BadRecord) error {
	switch {
	case in.Context.Err() != nil:
		return context.Cause(in.Context) // which may be why the call failed
	case !in.graph.SurvivesBadRecords():
		return bad
	}
	if dead := in.graph.deadLetters; dead != nil {
		letter := Letter{BadRecord: bad}
		if bad.Meta.Split != Computed {
			letter.Source, letter.Split = in.Origin(bad.Meta.Split)
		}
		var record []byte
		err := panics.Call(func() (err error) {
			record, err = dead.encode(letter)
			return err
		})
		if err != nil {
			bad.Err = fmt.Errorf("%w; and stage %q cannot take it as a dead letter: %w", bad.Err, dead.sink, err)
			return bad
		}
		if err := in.Write(dead.sink, [][]byte{record}, []Meta{{Split: bad.Meta.Split, Offset: bad.Meta.Offset}}); err != nil {
			return err
		}
	}
	in.noteBad(bad)
	return nil
}
