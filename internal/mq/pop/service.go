package pop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/observe"
)

// A service does for a listener or a simple consumer what a pipeline does for a source: health, log and telemetry.
type service struct {
	observe.Trackers
	config  Config
	log     *slog.Logger
	monitor observe.Monitor
	gauges  map[string]*observe.Gauge // by topic
	tracer  trace.Tracer              // nil without a provider
	metrics *observe.Publication      // of the latest run
	running atomic.Bool
	// onStart, if set, is called once the consumer has joined its group.
	onStart func()
}

func newService(config Config) *service {
	s := &service{config: config, log: cmp.Or(config.Logger, slog.Default()), gauges: map[string]*observe.Gauge{}}
	s.Monitor, s.monitor.Job = &s.monitor, config.Group
	setup := observe.Setup{Delivery: "at least once", BadRecords: "redelivered"}
	for topic := range config.filters() {
		s.gauges[topic] = &observe.Gauge{Name: topic, Role: observe.SourceRole, Input: "topic " + topic, Group: config.Group}
		setup.Gauges = append(setup.Gauges, s.gauges[topic])
	}
	s.monitor.Measure(setup)
	if config.TracerProvider != nil {
		s.tracer = config.TracerProvider.Tracer(observe.Scope)
	}
	return s
}

func (s *service) run(ctx context.Context, c *consumer) (err error) {
	if !s.running.CompareAndSwap(false, true) {
		return errors.New("the listener is already running; make another for a second member of the group")
	}
	defer s.running.Store(false)
	s.monitor.Begin(s.log)
	s.Forget()
	defer func() { s.monitor.End(observe.Stopped, err) }()
	if s.config.MeterProvider != nil {
		if s.metrics != nil {
			s.metrics.Withdraw() // or the last run's final collection would count everything twice
		}
		if s.metrics, err = observe.Publish(s.config.MeterProvider, s.monitor.Snapshot); err != nil {
			return err
		}
		defer s.metrics.End()
	}
	defer context.AfterFunc(ctx, func() { s.monitor.SetPhase(observe.Stopping, observe.Starting, observe.Running) })()
	return c.run(ctx)
}

// Health is nil while the consumer is running and all is well. It does no I/O.
func (s *service) Health() error {
	health := s.monitor.Health()
	if health.Err == nil && health.Phase != observe.Running {
		return fmt.Errorf("the consumer is %s", health.Phase)
	}
	return health.Err
}

func (s *service) Log() *slog.Logger { return s.log }

func (s *service) Started() {
	s.monitor.SetPhase(observe.Running, observe.Starting)
	s.log.Info("consuming", "group", s.config.Group, "topics", s.config.topicNames())
	if s.onStart != nil {
		s.onStart()
	}
}

func (s *service) Failed(err error, message ...slog.Attr) {
	for _, attr := range message {
		if attr.Key == "topic" {
			s.monitor.NoteFailed(s.gauges[attr.Value.String()], err)
		}
	}
	s.log.LogAttrs(context.Background(), slog.LevelWarn, "a message failed", append([]slog.Attr{slog.Any("error", err)}, message...)...)
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, observe.Redact(err.Error()))
	}
	span.End()
}
