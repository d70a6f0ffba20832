package flow

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/source"
)

// A Source is a source stage without its record type.
type Source struct {
	Name string
	Info source.Info
	Open func(ctx context.Context, log *slog.Logger) (Conn, error)
}

// A Conn is an open source without its record type.
type Conn interface {
	Plan(ctx context.Context, fresh bool) ([]source.Split, error)
	Discover(ctx context.Context, known func(id string) bool) ([]source.Split, error)
	// OpenLane starts reading a split into an instance.
	OpenLane(ctx context.Context, in *Instance, spec LaneSpec) (Lane, error)
	Close() error
}

// Timing says where event time comes from. With no function it is the time of storing.
type Timing[T any] struct {
	Of       func(T) (time.Time, error)
	MaxDelay time.Duration
}

// AddSource adds a source stage.
func AddSource[T any](g *Graph, name string, from source.Source[T], timing Timing[T]) Stream[T] {
	stream := newStream[T](g, name)
	stage := &Source{Name: name}
	g.Sources = append(g.Sources, stage)
	if from == nil {
		g.Fail(name, errors.New("the source is nil"))
		return stream
	}
	var err error
	stage.Info, err = from.Describe()
	g.Fail(name, err)
	if timing.Of == nil {
		timing.MaxDelay = storeDelay
	}
	stage.Open = func(ctx context.Context, log *slog.Logger) (Conn, error) {
		opened, err := from.Open(ctx, log)
		if err != nil {
			return nil, err
		}
		return &conn[T]{Conn: opened, stage: stage, stream: stream, timing: timing}, nil
	}
	return stream
}

type conn[T any] struct {
	source.Conn[T]
	stage  *Source
	stream Stream[T]
	timing Timing[T]
}

func (c *conn[T]) OpenLane(ctx context.Context, in *Instance, spec LaneSpec) (Lane, error) {
	reader, err := c.Read(ctx, spec.Split, spec.From.Offset)
	if err != nil {
		return nil, err
	}
	return &lane[T]{
		Reader: reader, conn: c, spec: spec, out: c.stream.open(in), position: spec.From,
		clock: newClock(c.timing.MaxDelay, c.timing.Of == nil, spec.From.Latest, time.Now()),
	}, nil
}
