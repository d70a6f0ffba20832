package subscriber_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/subscriber"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type feed chan *message.Message

func (f feed) Subscribe(context.Context, string) (<-chan *message.Message, error) { return f, nil }
func (feed) Close() error                                                         { return nil }

func (f feed) send(payload string) *message.Message {
	m := message.NewMessage("id-"+payload, []byte(payload))
	f <- m
	return m
}

func isAcked(m *message.Message) bool {
	select {
	case <-m.Acked():
		return true
	case <-m.Nacked():
		return false
	}
}

func newPipeline(f feed) (*pipelines.Pipeline, pipelines.Stream[int]) {
	p := pipelines.New(pipelines.Config{Name: "copy", Logger: new(testkit.Log).Logger()})
	return p, pipelines.From(p, "in", subscriber.New(subscriber.Config{Subscriber: f, Topic: "numbers"}, codec.JSON[int]()))
}

func TestAFailedMessageIsNackedAndWritesNothing(t *testing.T) {
	f := make(feed)
	p, numbers := newPipeline(f)
	var out fakes.Table[int]
	pipelines.To(operators.FlatMap(numbers, "check", func(n int, emit func(int)) error {
		if n != 0 {
			emit(n)
		}
		if n == 2 {
			panic("on purpose")
		}
		return map[int]error{3: errors.New("on purpose")}[n]
	}), "out", out.Via(nil))
	run := testkit.Start(t, p.Run)
	for payload, want := range map[string]bool{"0": true, "1": true, "2": false, "3": false, "{": false} {
		if isAcked(f.send(payload)) != want {
			t.Errorf("%s got the wrong answer", payload)
		}
	}
	close(f)
	testkit.Must(t, run.Wait())
	if rows, health := out.Rows(), p.Health(); len(rows) != 1 || rows[0] != 1 || health.Failed != 3 || health.Written != 1 || health.Phase != pipelines.Finished {
		t.Errorf("got %v and %+v", rows, health)
	}
}

func TestAMessageIsAckedOnlyOnceEverySinkShowsIt(t *testing.T) {
	f, folder := make(feed), t.TempDir()
	p, numbers := newPipeline(f)
	var out fakes.Table[int]
	var wire fakes.Wire
	wire.Cut()
	pipelines.To(numbers, "table", out.Via(&wire))
	pipelines.To(numbers, "files", file.JSONLines[int](file.Config{Path: folder}))
	run := testkit.Start(t, p.Run)
	m := f.send("7")
	var answered atomic.Bool
	go func() { answered.Store(isAcked(m)) }()
	testkit.Await(t, "the file is published and the table fails", func() bool {
		names, _ := filepath.Glob(filepath.Join(folder, "*.jsonl"))
		if len(names) == 0 {
			return false
		}
		text, _ := os.ReadFile(names[0])
		return string(text) == "7\n" && p.Health().Err != nil
	})
	if answered.Load() {
		t.Fatal("it was acked during the outage")
	}
	run.Cancel() // A stop still finishes what is in hand.
	wire.Mend()
	testkit.Must(t, run.Wait())
	if !isAcked(m) || len(out.Rows()) != 1 {
		t.Errorf("it was nacked, or the rows are %v", out.Rows())
	}
}

func TestAMessageWaitsForItsOwnCall(t *testing.T) {
	f := make(feed)
	p, numbers := newPipeline(f)
	var out fakes.Table[int]
	pipelines.To(operators.AsyncMap(numbers, "divide", operators.Calls{}, func(_ context.Context, n int) (int, error) { return 6 / n, nil }), "out", out.Via(nil))
	testkit.Start(t, p.Run)
	if isAcked(f.send("0")) || !isAcked(f.send("2")) || len(out.Rows()) != 1 || out.Rows()[0] != 3 {
		t.Errorf("a message got the wrong answer, or the rows are %v", out.Rows())
	}
}

func TestWhatNeedsCheckpointsIsRefused(t *testing.T) {
	p, numbers := newPipeline(make(feed))
	sums := operators.Aggregate(operators.KeyBy(numbers, func(n int) int { return n }), "sums", operators.Tumbling(time.Second),
		operators.Fold(func(sum, n int) (int, error) { return sum + n, nil }))
	pipelines.To(sums, "out", new(fakes.Table[operators.Windowed[int, int]]).Via(nil))
	pipelines.To(pipelines.From(p, "pulled", fakes.NewTopic[int](1)), "out 2", new(fakes.Table[int]).Via(nil))
	pipelines.DeadLetters(p, "dead", new(fakes.Table[pipelines.DeadLetter]).Via(nil))
	testkit.WantError(t, p.Validate(), "dead letters do not apply", `"sums": a keyed or windowed stage`, `"pulled": a pull source cannot share`)
}
