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

// Continue returns ctx with this place as its remote span, if it is well formed.
func (c Context) Continue(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentProperty: c.Parent, StateProperty: c.State})
}

// Process starts the span in which a stage works on a message, and returns the context for its
// output. A malformed context gives none, and no span.
func (a Arrival) Process(tracer trace.Tracer, stage, group string) (Context, trace.Span) {
	ctx := a.Continue(context.Background())
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Context{}, trace.SpanFromContext(ctx)
	}
	ctx, span := a.Start(ctx, tracer, group, attribute.String("sluice.stage", stage))
	onward := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, onward)
	return Of(onward), span
}

// Start starts the span in which a message is processed, as a child of the one in ctx.
func (a Arrival) Start(ctx context.Context, tracer trace.Tracer, group string, more ...attribute.KeyValue) (context.Context, trace.Span) {
	attributes := append(Operation("process", "process", a.Topic, group), attribute.String("messaging.message.id", a.ID))
	return tracer.Start(ctx, "process "+a.Topic, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(append(attributes, more...)...))
}

// Operation gives the attributes of OpenTelemetry's conventions for messaging. Only RocketMQ has a group.
func Operation(name, kind, topic, group string) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.String("messaging.operation.name", name), attribute.String("messaging.operation.type", kind), attribute.String("messaging.destination.name", topic),
	}
	if group != "" {
		attributes = append(attributes, attribute.String("messaging.system", "rocketmq"), attribute.String("messaging.consumer.group.name", group))
	}
	return attributes
}
