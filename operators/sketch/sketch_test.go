package sketch_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

// total aggregates values in one session, which is made of two that meet only at the last record.
func total[R any](t *testing.T, aggregator operators.Aggregator[float64, R], values []float64) (result R, _ error) {
	type record struct {
		Value float64
		At    int64
	}
	kit := pipelinetest.New(t)
	in, out := pipelinetest.NewTopic[record](kit, 1), pipelinetest.NewSink[operators.Windowed[int, R]](kit)
	p := pipelines.New(pipelines.Config{Name: "test"})
	records := pipelines.From(p, "in", in, pipelines.EventTime(func(r record) (time.Time, error) { return time.Unix(r.At, 0), nil }, time.Hour))
	numbers := operators.Map(records, "values", func(r record) (float64, error) { return r.Value, nil })
	pipelines.To(operators.Aggregate(operators.KeyBy(numbers, func(float64) int { return 0 }), "total", operators.Sessions(2*time.Second), aggregator), "out", out)
	kit.Start(p)
	for i, value := range values[1:] {
		in.Push(0, record{value, int64(i % 2 * 2)})
	}
	kit.Checkpoint()
	kit.Crash()
	in.Push(0, record{values[0], 1})
	kit.End()
	if kit.Err() != nil {
		return result, kit.Err()
	}
	return out.Records()[0].Value, nil
}

func shuffled(n int, seed uint64) []float64 {
	values := make([]float64, n)
	for i, v := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
		values[i] = float64(v + 1)
	}
	return values
}

func TestCountDistinctIsCloseAndIgnoresOrder(t *testing.T) {
	distinct := sketch.CountDistinct(func(v float64) int { return int(v+1) / 2 })
	for _, n := range []int{4, 1000, 15_000, 16_400, 60_000} {
		first, err := total(t, distinct, shuffled(n, 1))
		testkit.Must(t, err)
		second, err := total(t, distinct, shuffled(n, 2))
		testkit.Must(t, err)
		if first != second || math.Abs(float64(first)/float64(n/2)-1) > 0.025 {
			t.Errorf("got %d and %d, want both near %d", first, second, n/2)
		}
	}
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	got, err := total(t, sketch.Quantiles(func(v float64) float64 { return v - 101 }, 0, 0.01, 0.5, 0.99, 1), shuffled(10_001, 1))
	testkit.Must(t, err)
	if want := []float64{-100, 0, 4900, 9800, 9900}; !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= math.Abs(b)/100 }) {
		t.Errorf("got %v, want about %v", got, want)
	}
	_, err = total(t, sketch.Quantiles(func(v float64) float64 { return v }, 0.5), []float64{1, math.Inf(-1)})
	testkit.WantError(t, err, "-Inf has no place among quantiles")
}
