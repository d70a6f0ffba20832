package status_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/status"
	"github.com/sluice/sluice/sink"
)

// A rig is the servers of one job, whose records are numbers.
type rig struct {
	t      *testing.T
	config pipelines.Config
	topic  *fakes.Topic[int]
	table  fakes.Table[int]
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, topic: fakes.NewTopic[int](2), config: pipelines.Config{Name: "test", Store: memory.New(), Logger: slog.New(slog.DiscardHandler)}}
}

// inBubble runs a test in which waiting takes no real time.
func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	bubble.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}

// elapse moves the bubble's clock.
func elapse(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

type worker struct {
	t       *testing.T
	handler http.Handler
	run     *testkit.Run
}

func startWatched(t *testing.T, p *pipelines.Pipeline) *worker {
	handler, err := status.Handler(p)
	testkit.Must(t, err)
	return &worker{t, handler, testkit.Start(t, p.Run)}
}

func (r *rig) build(stages func(pipelines.Stream[int])) *pipelines.Pipeline {
	p := pipelines.New(r.config)
	stages(pipelines.From(p, "in", r.topic.Via(nil)))
	return p
}

func (r *rig) start(stages func(pipelines.Stream[int])) *worker {
	return startWatched(r.t, r.build(stages))
}

func (r *rig) copying(in pipelines.Stream[int]) { pipelines.To(in, "out", r.table.Via(nil)) }

// flow adds 100 numbers a second to each queue, until the test ends.
func (r *rig) flow() {
	testkit.Start(r.t, func(ctx context.Context) error {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for n := 0; ; n += 20 {
			r.topic.Append(0, numbers(n, n+10)...)
			r.topic.Append(1, numbers(n+10, n+20)...)
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return nil
			}
		}
	})
}

func numbers(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

func evens(in pipelines.Stream[int]) pipelines.Stream[int] {
	return operators.Filter(in, "even", func(n int) (bool, error) { return n%2 == 0, nil })
}

func (w *worker) get(path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	w.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func (w *worker) status() (s observe.Status) {
	w.t.Helper()
	testkit.Must(w.t, json.Unmarshal(w.get("/status").Body.Bytes(), &s))
	return s
}

func (w *worker) stage(name string) observe.Stage {
	w.t.Helper()
	stages := w.status().Stages
	i := slices.IndexFunc(stages, func(stage observe.Stage) bool { return stage.Name == name })
	if i < 0 {
		w.t.Fatalf("no stage is called %q: %+v", name, stages)
	}
	return stages[i]
}

// A slowSink takes its time over each commit.
type slowSink struct {
	sink.Sink[int]
	delay func() time.Duration
}

func (s slowSink) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	writer, err := s.Sink.Open(ctx, task, saved)
	return slowWriter{writer, s.delay}, err
}

type slowWriter struct {
	sink.Writer
	delay func() time.Duration
}

func (w slowWriter) Commit(ctx context.Context, output sink.Output) error {
	<-time.After(w.delay())
	return w.Writer.Commit(ctx, output)
}

func always(delay time.Duration) func() time.Duration { return func() time.Duration { return delay } }
