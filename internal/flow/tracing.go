package flow

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/observe/tracing"
)

// startSpans gives a span to each of the records that came with a trace.
func (l *sourceLane[T]) startSpans(meta []Meta) (spans []trace.Span) {
	if l.traced == nil {
		return nil
	}
	arrivals := l.traced.Arrivals()
	for i := 0; i < len(meta) && len(arrivals) > 0; i++ {
		at, found := slices.BinarySearchFunc(arrivals, meta[i].Offset, func(a tracing.Arrival, offset int64) int { return cmp.Compare(a.Offset, offset) })
		arrivals = arrivals[at:]
		if found {
			spans = append(spans, l.conn.stage.startSpan(l.in.graph.Tracer, arrivals[0], &meta[i]))
		}
	}
	return spans
}

func (s *Source) startSpan(tracer trace.Tracer, arrival tracing.Arrival, meta *Meta) trace.Span {
	onward, span := arrival.Process(tracer, s.Name, s.Info.Group)
	meta.Message = &Message{Body: meta.Body(), Trace: onward}
	return span
}

// endSpans does not quote the error, which may be that of another message.
func endSpans(err error, spans ...trace.Span) {
	for _, span := range spans {
		if err != nil {
			span.SetStatus(codes.Error, "a stage failed")
		}
		span.End()
	}
}
