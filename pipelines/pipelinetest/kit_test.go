package pipelinetest_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A spy notes what a kit would fail a test with.
type spy struct {
	testing.TB
	failures []string
	cleanup  func()
}

func (s *spy) Cleanup(do func())                 { s.cleanup = do }
func (s *spy) Errorf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }
func (s *spy) Fatal(args ...any)                 { s.failures = append(s.failures, fmt.Sprint(args...)) }

func dividing(from source.Source[int], to sink.Sink[int], calls *int) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "divide", Shuffle: pipelines.ViaTopic})
	shares := operators.Map(pipelines.From(p, "in", from), "divide", func(n int) (int, error) { *calls++; return 12 / n, nil })
	sums := operators.Aggregate(operators.KeyBy(shares, func(int) bool { return true }), "sum", operators.Tumbling(time.Minute), operators.Sum(func(n int) int { return n }))
	pipelines.To(operators.Map(sums, "value", func(w operators.Windowed[bool, int]) (int, error) { return w.Value, nil }), "out", to)
	return p
}

func TestACrashReplaysRecordsAndTimeButDoublesNoOutput(t *testing.T) {
	kit, calls := pipelinetest.New(t), 0
	in, out := pipelinetest.NewTopic[int](kit, 2), pipelinetest.NewSink[int](kit)
	kit.Start(dividing(in, out, &calls))
	in.Push(0, 1)
	kit.Checkpoint()
	in.Push(0, 2)
	kit.AdvanceClock(65 * time.Second) // store time runs on, and the other queue goes idle
	in.Push(1, 3)
	now := kit.Now()
	kit.Crash()
	if !slices.Equal(out.Records(), []int{18}) || calls != 5 || !kit.Now().Equal(now) {
		t.Fatalf("got %v after %d calls at %v, want [18] after 5 at %v", out.Records(), calls, kit.Now(), now)
	}
	kit.End()
	if !slices.Equal(out.Records(), []int{18, 4}) {
		t.Errorf("got %v, want [18 4]", out.Records())
	}
}

func TestAStopFailsATestThatDoesNotAskForIt(t *testing.T) {
	for asks, want := range map[bool]int{false: 1, true: 0} {
		s := &spy{TB: t}
		kit := pipelinetest.New(s)
		in := pipelinetest.NewTopic[int](kit, 1)
		kit.Start(dividing(in, pipelinetest.NewSink[int](kit), new(int)))
		in.Push(0, 1, 0)
		if asks {
			testkit.WantError(t, kit.Err(), `stage "divide": in, queue 0, offset 1`, "divide by zero")
		}
		s.cleanup()
		if len(s.failures) != want {
			t.Errorf("got the failures %q, want %d", s.failures, want)
		}
	}
}
