// Package tracing carries a message's W3C trace context from a source to a sink.
package tracing

import (
	"context"
	"maps"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The properties that hold a [Context].
const (
	ParentProperty = "traceparent"
	StateProperty  = "tracestate"
)

// A Context is a place in a trace. The zero Context is none.
type Context struct{ Parent, State string }

// Of returns the context in a message's properties.
func Of(properties map[string]string) Context {
	return Context{properties[ParentProperty], properties[StateProperty]}
}

// Into returns a copy of properties that has this context in place of any other.
func (c Context) Into(properties map[string]string) map[string]string {
	made := map[string]string{}
	maps.Copy(made, properties)
	made[ParentProperty], made[StateProperty] = c.Parent, c.State
	if c.State == "" {
		delete(made, StateProperty)
	}
	return made
}

// An Arrival is a message that came with a context.
type Arrival struct {
	Context
	Topic, ID string
	Offset    int64
}

// A Reader is a source's reader whose messages may have contexts.
type Reader interface {
	// KeepTraces is called before the first batch, and only if the job has a tracer.
	KeepTraces()
	// Arrivals are those of the last batch, in order.
	Arrivals() []Arrival
}

// A Sink is one whose records can carry a context.
type Sink[T any] interface {
	EncodeTraced(dst []byte, value T, in Context) ([]byte, error)
}

// Process starts the span in which a stage works on a message, and returns the context for its
// output. A malformed context gives none, and no span.
func (a Arrival) Process(tracer trace.Tracer, stage, group string) (Context, trace.Span) {
	var format propagation.TraceContext
	ctx := format.Extract(context.Background(), propagation.MapCarrier{ParentProperty: a.Parent, StateProperty: a.State})
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Context{}, trace.SpanFromContext(ctx)
	}
	attributes := []attribute.KeyValue{
		attribute.String("messaging.operation.name", "process"), attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", a.Topic), attribute.String("messaging.message.id", a.ID), attribute.String("sluice.stage", stage),
	}
	if group != "" {
		attributes = append(attributes, attribute.String("messaging.system", "rocketmq"), attribute.String("messaging.consumer.group.name", group))
	}
	ctx, span := tracer.Start(ctx, "process "+a.Topic, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes...))
	onward := propagation.MapCarrier{}
	format.Inject(ctx, onward)
	return Of(onward), span
}
