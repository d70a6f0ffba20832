package flow

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/sink"
)

// A Sink is a sink stage without its record type.
type Sink struct {
	Name   string
	Info   sink.Info
	Target Target
}

// A Target is the part of a sink that deals in bytes.
type Target interface {
	Check(ctx context.Context, job sink.Job) error
	Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error)
}

// AddSink adds a sink stage.
func AddSink[T any](from Stream[T], name string, to sink.Sink[T]) {
	buffers := new(sync.Pool)
	from.attach(name, func(in *Instance) Output[T] {
		in.exits = append(in.exits, name)
		traced, _ := to.(tracing.Sink[T])
		return &encoder[T]{name, to, traced, buffers, in}
	})
	listSink(from.Graph(), name, to)
}

func listSink[T any](g *Graph, name string, to sink.Sink[T]) {
	g.addName(name)
	if to == nil {
		g.Fail(name, errors.New("the sink is nil"))
		return
	}
	var info sink.Info
	g.Fail(name, g.Guard(name, func() (err error) {
		info, err = to.Describe()
		return err
	}))
	g.Sinks = append(g.Sinks, &Sink{Name: name, Info: info, Target: to})
}

// An encoder works in the lane's goroutine, so only finished bytes pass through a sink's lock.
type encoder[T any] struct {
	name    string
	sink    sink.Sink[T]
	traced  tracing.Sink[T] // the sink again, if it is one
	buffers *sync.Pool
	in      *Instance
}

type encoded struct {
	data    []byte
	ends    []int
	records [][]byte
	rows    []int
}

func (e *encoder[T]) Process(batch Batch[T]) error {
	b := fromPool[encoded](e.buffers)
	defer e.buffers.Put(b)
	b.data, b.ends, b.records, b.rows = b.data[:0], b.ends[:0], b.records[:0], b.rows[:0]
	err := Each(e.in, e.name, batch, func(row int) error {
		data, err := e.encode(b.data, batch.Values[row], batch.Meta[row].Message)
		if err == nil {
			b.data, b.ends, b.rows = data, append(b.ends, len(data)), append(b.rows, row)
		}
		return err
	})
	if err != nil || len(b.ends) == 0 {
		return err
	}
	start := 0
	for _, end := range b.ends {
		b.records, start = append(b.records, b.data[start:end:end]), end
	}
	meta := batch.Meta
	if len(b.rows) < len(meta) {
		meta = make([]Meta, len(b.rows))
		for i, row := range b.rows {
			meta[i] = batch.Meta[row]
		}
	}
	return e.in.Write(e.name, b.records, meta)
}

func (e *encoder[T]) encode(dst []byte, value T, from *Message) ([]byte, error) {
	if from != nil && from.Trace.Parent != "" && e.traced != nil {
		return e.traced.EncodeTraced(dst, value, from.Trace)
	}
	return e.sink.Encode(dst, value)
}

func (*encoder[T]) Advance(Progress) error { return nil }
