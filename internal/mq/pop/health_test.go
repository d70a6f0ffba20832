package pop_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/pop"
	"github.com/sluice/sluice/internal/testing/proxies"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

func isStuck(err error) bool { return strings.Contains(fmt.Sprint(err), "has finished none") }

func TestAListenerThatHangsIsStuckUntilItGoesOn(t *testing.T) {
	p, release := startProxy(t), make(chan struct{})
	p.config.StuckAfter, p.config.Logger = time.Millisecond, new(testkit.Log).Logger()
	p.add("hangs")
	l := pop.NewListener(p.config, codec.String(), func(context.Context, message) error { <-release; return nil })
	testkit.Start(t, l.Run)
	testkit.Await(t, "it is stuck", func() bool { return isStuck(l.Health()) })
	close(release)
	testkit.Await(t, "it is well", func() bool { return l.Health() == nil })
}

func newSimple(t *testing.T, p *proxy) *pop.Simple[string] {
	p.config.Logger = new(testkit.Log).Logger()
	s, err := pop.NewSimple(t.Context(), p.config, codec.String())
	testkit.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestAConsumerThatNobodyCallsIsStuckAndGivesBackAtTheEnd(t *testing.T) {
	p := startProxy(t)
	p.config.StuckAfter = time.Millisecond
	p.add("waits")
	s := newSimple(t, p)
	testkit.Await(t, "it is stuck", func() bool { return isStuck(s.Health()) })
	s.Close()
	same(t, p.told("hide"), "hide waits 0s")
}

func TestAMessageThatWaitedGetsItsWholeInvisibleTimeAndNoMore(t *testing.T) {
	p := startProxy(t)
	p.config.Invisible = 3 * time.Second
	p.add("waits")
	s := newSimple(t, p)
	p.await(t, "hide waits 3s", 1)
	renewed := time.Now()
	testkit.Await(t, "some of that time has gone", func() bool { return time.Since(renewed) > p.config.Invisible/10 })
	received := time.Now()
	batch, err := s.Receive(t.Context())
	testkit.Must(t, err)
	testkit.Await(t, "it has expired", func() bool { return time.Since(received) > p.config.Invisible+500*time.Millisecond })
	if err := s.Ack(t.Context(), []*pop.Lease{batch[0].Lease}); !errors.Is(err, pop.ErrExpired) {
		t.Errorf("got %v", err)
	}
	if told := p.told("hide"); len(told) < 2 || strings.HasSuffix(told[len(told)-1], " 3s") {
		t.Errorf("the proxy was told %v, want a last extension for what was left", told)
	}
}

func TestAnAcknowledgementThatTheProxyRefusesIsAnError(t *testing.T) {
	p := startProxy(t)
	p.refuse = func(note string) v2.Code {
		return map[bool]v2.Code{true: v2.Code_FORBIDDEN, false: v2.Code_OK}[note == "ack denied"]
	}
	p.add("denied")
	s := newSimple(t, p)
	batch, err := s.Receive(t.Context())
	testkit.Must(t, err)
	testkit.WantError(t, s.Ack(t.Context(), []*pop.Lease{batch[0].Lease}), "message denied", "FORBIDDEN")
}

func TestTelemetry(t *testing.T) {
	t.Parallel()
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	s, spans, metrics := newService(t, proxies.Embedded(t, rocketmq.Credentials{})), tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	s.config.TracerProvider, s.config.MeterProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))
	send := func() {
		s.create(quickly)
		s.on.Send(t, s.config.Topic, rocketmq.Outgoing{Body: []byte("a"), Properties: map[string]string{"traceparent": "00-" + traceID + "-b7ad6b7169203331-01"}})
	}
	wantTrace := func(ctx context.Context) {
		if got := trace.SpanContextFromContext(ctx).TraceID().String(); got != traceID {
			t.Errorf("the context has the trace %s", got)
		}
	}
	send()
	_, run := s.listen(func(ctx context.Context, m message) error {
		wantTrace(ctx)
		return map[int]error{1: errOnPurpose}[m.Attempt]
	})
	s.awaitAttempt("a#2")
	testkit.Must(t, run.Stop())
	send()
	consumer := s.consumer()
	m := s.receive(consumer, "a#1")[0]
	wantTrace(m.Context(t.Context()))
	testkit.Must(t, consumer.Ack(t.Context(), m))

	var got []string
	for _, span := range spans.Ended() {
		got = append(got, fmt.Sprint(strings.Fields(span.Name())[0], " ", span.Status().Code, " ", len(span.Links())))
	}
	same(t, got, "process Error 0", "process Unset 0", "receive Unset 1", "ack Unset 1")
	var collected metricdata.ResourceMetrics
	testkit.Must(t, metrics.Collect(t.Context(), &collected))
	sums := map[string]float64{}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		if sum, ok := metric.Data.(metricdata.Sum[float64]); ok {
			for _, point := range sum.DataPoints {
				sums[metric.Name] += point.Value
			}
		}
	}
	if sums["messaging.client.consumed.messages"] != 2 || sums["sluice.stage.records.failed"] != 1 {
		t.Errorf("got %v", sums)
	}
}

func TestNoDefaultUndercutsATimeoutThatTheUserSet(t *testing.T) {
	for name, test := range map[string]struct {
		source, call time.Duration
		failure      string
	}{
		"the source's":       {source: time.Hour},
		"the call's":         {call: time.Hour},
		"the source's, met":  {source: time.Millisecond, failure: "consumer's timeout of 1ms"},
		"the call's, met":    {call: time.Millisecond, failure: "stage's timeout of 1ms"},
		"both, shorter wins": {source: time.Hour, call: time.Millisecond, failure: "stage's timeout of 1ms"},
	} {
		t.Run(name, func(t *testing.T) {
			proxy, log, allowed := startProxy(t), new(testkit.Log), make(chan time.Duration, 1)
			proxy.config.Timeout = test.source
			proxy.add("a")
			p := pipelines.New(pipelines.Config{Name: "calls", Logger: log.Logger()})
			called := operators.AsyncMap(pipelines.From(p, "in", pop.New(proxy.config, messages)), "call", operators.Calls{Timeout: test.call}, func(ctx context.Context, _ message) (int, error) {
				deadline, _ := ctx.Deadline()
				allowed <- time.Until(deadline)
				if test.failure != "" {
					<-ctx.Done()
				}
				return 0, ctx.Err()
			})
			pipelines.To(called, "out", sink.Discard[int]())
			testkit.Start(t, p.Run)
			if test.failure != "" {
				testkit.Await(t, "the log names the setting", func() bool { return log.Has(test.failure) })
			} else if got := <-allowed; got < 59*time.Minute {
				t.Errorf("the call has %v", got)
			}
		})
	}
}

func TestSettingsThatDoNotApplyAreRefused(t *testing.T) {
	_, err := push.New(push.Config{Logger: new(testkit.Log).Logger()}, messages).Describe()
	testkit.WantError(t, err, "move them to pipelines.Config")
	_, err = simple.NewConsumer(t.Context(), simple.Config{Timeout: time.Second}, codec.String())
	testkit.WantError(t, err, "leave out RateLimit, Backoff and Timeout")
	testkit.WantError(t, push.Listen(t.Context(), push.Config{Topic: "a", Topics: map[string]rocketmq.Filter{"a": {}}}, codec.String(), nil), "name it once", "needs a function")
	testkit.WantError(t, push.Listen(t.Context(), push.Config{Filter: rocketmq.Filter{Tags: "a"}}, codec.String(), succeed), "applies only to Topic")
}

func TestAckReturnsWithItsContextWhileAnOutageHoldsARenewalUp(t *testing.T) {
	p := startProxy(t)
	p.refuse = func(note string) v2.Code {
		return map[bool]v2.Code{true: v2.Code_INTERNAL_SERVER_ERROR, false: v2.Code_OK}[strings.HasPrefix(note, "hide")]
	}
	p.add("held")
	s := newSimple(t, p)
	batch, err := s.Receive(t.Context())
	testkit.Must(t, err)
	change := testkit.Start(t, func(ctx context.Context) error { return s.ChangeInvisibleDuration(ctx, batch[0].Lease, time.Minute) })
	p.await(t, "hide", 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	testkit.WantError(t, s.Ack(ctx, []*pop.Lease{batch[0].Lease}), "deadline exceeded")
	testkit.WantError(t, change.Stop(), "canceled")
}
