package pipelines_test

import (
	"cmp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// The tests run in synctest bubbles, where waiting takes no real time.

type event struct {
	Key string
	At  int64 // milliseconds
	N   int
}

type total = operators.Windowed[string, int]

func timeOf(e event) (time.Time, error)      { return time.UnixMilli(e.At), nil }
func keyOf(e event) string                   { return e.Key }
func addEvent(sum int, e event) (int, error) { return sum + e.N, nil }

// A fixture is the servers of one job.
type fixture struct {
	t      *testing.T
	config pipelines.Config
	topic  *fakes.Topic[event]
	events fakes.Table[event]
	totals fakes.Table[total]
	log    testkit.Log
	// building is the pipeline that a wiring is called for.
	building *pipelines.Pipeline
}

func inBubble(t *testing.T, queues int, test func(*testing.T, *fixture)) {
	t.Helper()
	bubble.Test(t, func(t *testing.T) {
		f := &fixture{t: t, topic: fakes.NewTopic[event](queues)}
		f.config = pipelines.Config{Name: "test", Store: memory.New(), Logger: f.log.Logger()}
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(f.log.String())
			}
		})
		test(t, f)
	})
}

func withEachShuffle(t *testing.T, queues int, test func(*testing.T, *fixture)) {
	for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
		t.Run(string(shuffle), func(t *testing.T) {
			inBubble(t, queues, func(t *testing.T, f *fixture) {
				f.config.Shuffle = shuffle
				test(t, f)
			})
		})
	}
}

// A worker is one process of the job.
type worker struct {
	*pipelines.Pipeline
	wire *fakes.Wire
	run  *testkit.Run
}

type wiring func(events pipelines.Stream[event], wire *fakes.Wire)

func (f *fixture) build(stages wiring) *worker {
	config, w := f.config, &worker{wire: new(fakes.Wire)}
	config.Store = w.wire.Store(config.Store)
	w.Pipeline = pipelines.New(config)
	f.building = w.Pipeline
	stages(pipelines.From(w.Pipeline, "in", f.topic.Via(w.wire), pipelines.EventTime(timeOf, time.Second)), w.wire)
	return w
}

func (f *fixture) start(stages wiring) *worker {
	w := f.build(stages)
	w.run = testkit.Start(f.t, w.Run)
	f.t.Cleanup(w.wire.Mend)
	return w
}

// runFor runs one worker, and stops it cleanly.
func (f *fixture) runFor(d time.Duration, stages wiring) {
	f.t.Helper()
	w := f.start(stages)
	elapse(d)
	testkit.Must(f.t, w.run.Stop())
}

// runLeavingUnread fills the shuffle into a stage and stops. The stage is held back, since it could
// otherwise read what the source sends as they both stop.
func (f *fixture) runLeavingUnread(stage string, stages wiring) {
	f.t.Helper()
	chunks := f.topic.Shuffle(stage)
	chunks.Pace = func(int) time.Duration { return time.Hour }
	f.runFor(time.Millisecond, stages)
	chunks.Pace = nil
}

func (w *worker) crash() {
	w.wire.Cut()
	w.run.Cancel()
}

func (f *fixture) copying(events pipelines.Stream[event], wire *fakes.Wire) {
	pipelines.To(events, "out", f.events.Via(wire))
}

func sumsBy(events pipelines.Stream[event], add operators.Aggregator[event, int]) pipelines.Stream[total] {
	return operators.Aggregate(operators.KeyBy(events, keyOf), "sum", operators.Tumbling(10*time.Second), add)
}

var mergingSum = operators.Fold(addEvent).WithMerge(func(a, b int) (int, error) { return a + b, nil })

func sums(events pipelines.Stream[event]) pipelines.Stream[total] { return sumsBy(events, mergingSum) }

func (f *fixture) summing(events pipelines.Stream[event], wire *fakes.Wire) {
	pipelines.To(sums(events), "out", f.totals.Via(wire))
}

func (f *fixture) session() checkpoint.Session {
	session, err := f.config.Store.Open(f.t.Context(), checkpoint.Job{Key: f.config.Name, Logger: f.config.Logger})
	testkit.Must(f.t, err)
	return session
}

func (f *fixture) tasks() map[string]checkpoint.Task {
	view, err := f.session().Renew(f.t.Context(), checkpoint.Member{ID: "test", Token: "test", TTL: time.Millisecond})
	testkit.Must(f.t, err)
	return view.Tasks
}

// elapse moves the bubble's clock.
func elapse(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func numbered(from, to int) []event {
	var events []event
	for n := from; n < to; n++ {
		events = append(events, event{Key: "k", At: int64(n), N: n})
	}
	return events
}

// A row is a total in a form that is easy to write and compare.
type row struct {
	key   string
	start int64
	sum   int
}

func rowsOf(totals []total) []row {
	var rows []row
	for _, t := range totals {
		rows = append(rows, row{t.Key, t.Start.UnixMilli(), t.Value})
	}
	return sortRows(rows)
}

func sortRows(rows []row) []row {
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.key, b.key)) })
	return rows
}

func (f *fixture) wantTotals(want ...row) {
	f.t.Helper()
	if got := rowsOf(f.totals.Rows()); !slices.Equal(got, want) {
		f.t.Fatalf("got totals %v, want %v", got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}

// wantNumbers checks that the events 0 to n-1 have each come out once.
func (f *fixture) wantNumbers(n int) {
	f.t.Helper()
	got := f.events.Rows()
	slices.SortFunc(got, func(a, b event) int { return cmp.Compare(a.N, b.N) })
	if !slices.Equal(got, numbered(0, n)) {
		f.t.Fatalf("got %d events, want 0 to %d once each", len(got), n-1)
	}
}
