package pop

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/panics"
)

// A Listener calls a function for each message, where a source would run the stages.
type Listener struct {
	*service
	invalid error
	process func(ctx context.Context, body []byte, metadata codec.Metadata) (acked.Output, error)
}

// NewListener does no I/O.
func NewListener[T any](config Config, bodies codec.Codec[T], handle func(context.Context, codec.Message[T]) error) *Listener {
	l := &Listener{service: newService(config), invalid: validate(config, bodies)}
	if handle == nil {
		l.invalid = errors.Join(l.invalid, errors.New("the listener needs a function to call for each message"))
	}
	l.process = func(ctx context.Context, body []byte, metadata codec.Metadata) (_ acked.Output, err error) {
		arrival := acked.ArrivalOf(metadata)
		if arrival.Parent != "" {
			ctx = arrival.Continue(ctx)
		}
		if l.tracer != nil {
			var span trace.Span
			ctx, span = arrival.Start(ctx, l.tracer, config.Group)
			defer func() { endSpan(span, err) }()
		}
		value, err := acked.Decode(bodies, body, metadata)
		if err == nil {
			err = panics.Call(func() error { return handle(ctx, codec.Message[T]{Value: value, Metadata: metadata}) })
		}
		if err == nil && ctx.Err() == nil {
			l.gauges[metadata.Topic].Out.Add(1)
		}
		return acked.NoOutput{}, err
	}
	return l
}

// Run works until the context ends, which is a clean stop.
func (l *Listener) Run(ctx context.Context) error {
	if l.invalid != nil {
		return l.invalid
	}
	c := newConsumer(l.config, l.service)
	c.process = l.process
	return l.run(ctx, c)
}
