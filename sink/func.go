package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/panics"
)

// Func returns a sink that calls write for each record, at least once: after a crash, the records of the last
// checkpoint come again. Those of one task come in order, and several tasks call it at once. The codec keeps the
// records in the checkpoint meanwhile.
//
// An error is an outage, and the call is repeated until it succeeds. [Refuse] makes the record a bad one instead,
// and [ErrPermanent] stops the job. The context has no deadline, so write must bound its own requests.
func Func[T any](values codec.Codec[T], write func(context.Context, T) error) Sink[T] {
	return funcSink[T]{values, write}
}

// Refuse is the error with which the function of [Func] says that it will never take a record.
func Refuse(reason error) error {
	if reason == nil {
		reason = errors.New("the sink refuses it")
	}
	return refusal{reason}
}

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

type funcSink[T any] struct {
	values codec.Codec[T]
	write  func(context.Context, T) error
}

func (s funcSink[T]) Describe() (Info, error) {
	if s.values == nil || s.write == nil {
		return Info{}, errors.New("the sink needs a codec and a function, and one of them is nil")
	}
	return Info{Kind: "func"}, nil
}

// funcFormat begins each record. It also keeps one whose encoding is empty from looking refused.
const funcFormat = 1

func (s funcSink[T]) Encode(dst []byte, value T) ([]byte, error) {
	out, err := s.values.Encode(append(dst, funcFormat), value)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (funcSink[T]) Check(context.Context, Job) error { return nil }

func (s funcSink[T]) Open(_ context.Context, task Task, _ []byte) (Writer, error) {
	return &funcWriter[T]{funcSink: s, task: task}, nil
}

type funcWriter[T any] struct {
	funcSink[T]
	task Task
	// A commit that has not succeeded is repeated next, and goes on after the records that are done.
	done    int
	refused Refusals
}

func (*funcWriter[T]) Prepare(context.Context, bool) (Prepared, error) { return Prepared{}, nil }
func (*funcWriter[T]) Close() error                                    { return nil }

func (w *funcWriter[T]) Commit(ctx context.Context, output Output) error {
	if len(output.Records) == 0 {
		return nil // Such a commit may run beside another.
	}
	for ; w.done < len(output.Records); w.done++ {
		record := output.Records[w.done]
		if record == nil {
			continue
		}
		err := w.writeOne(ctx, record[1:])
		if _, refused := errors.AsType[refusal](err); refused {
			w.refused = append(w.refused, Refusal{Index: w.done, Err: err, Record: string(record[1:])})
		} else if err != nil {
			return err
		}
	}
	if refused := w.refused; len(refused) > 0 {
		w.refused = nil
		return refused
	}
	w.done = 0
	return nil
}

func (w *funcWriter[T]) writeOne(ctx context.Context, record []byte) error {
	if err := w.task.Held(ctx); err != nil {
		return err
	}
	var value T
	// The function may keep the value, and the record's bytes are reused.
	if err := panics.Call(func() error { return w.values.Decode(bytes.Clone(record), &value) }); err != nil {
		return Refuse(fmt.Errorf("the codec cannot read the record back: %w", err))
	}
	return w.write(ctx, value)
}
