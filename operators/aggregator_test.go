package operators_test

import (
	"math"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

type stats struct {
	Count, Distinct int64
	Sum, Min, Max   int
	First, Last     int
	Avg             float64
	Top             []event
}

var allStats = operators.Several(
	operators.Into(operators.Count[event](), func(s *stats, n int64) { s.Count = n }),
	operators.Into(operators.CountDistinct(nOf), func(s *stats, n int64) { s.Distinct = n }),
	operators.Into(operators.Min(nOf), func(s *stats, n int) { s.Min = n }),
	operators.Into(operators.Max(nOf), func(s *stats, n int) { s.Max = n }),
	operators.Into(operators.First(nOf), func(s *stats, n int) { s.First = n }),
	operators.Into(operators.Last(nOf), func(s *stats, n int) { s.Last = n }),
	operators.Into(operators.Avg(nOf), func(s *stats, n float64) { s.Avg = n }),
	operators.Into(operators.TopN(2, nOf), func(s *stats, top []event) { s.Top = top }),
	operators.Into(sum, func(s *stats, n int) { s.Sum = n }),
)

func TestARecordThatOneAggregatorRefusesIsInNone(t *testing.T) {
	r := start(t, pipelines.Config{SkipBadRecords: true, Retries: 2}, func(in events) pipelines.Stream[stats] {
		results := operators.Aggregate(operators.KeyBy(in, keyOf), "stats", operators.Tumbling(time.Second), allStats)
		return operators.Map(results, "values", func(w operators.Windowed[string, stats]) (stats, error) { return w.Value, nil })
	})
	r.Push(0, event{"a", 5, 7}, event{"a", 9, -3})
	r.restart()
	r.Push(1, event{"a", 1, 2}, event{"a", 0, math.MaxInt}, event{"a", 6, 2})
	r.End()
	r.want("{4 3 8 -3 7 2 -3 2 [{a 5 7} {a 1 2}]}")
}

func TestASumThatOverflowsStopsTheJob(t *testing.T) {
	r := startSums(t, operators.Tumbling(time.Second))
	r.Push(1, event{"a", 0, math.MinInt}, event{"a", 0, -1})
	testkit.WantError(t, r.Err(), `stage "sum"`, "queue 1, offset 1", "does not fit in int")
}

func TestRunningTotalsTakeOldRecordsToo(t *testing.T) {
	r := startKeyed(t, func(in keyed) pipelines.Stream[operators.Update[string, int]] {
		return operators.Running(in, "sum", sum)
	})
	r.Push(0, event{"a", 60_000, 1}, event{"b", 0, 2})
	r.restart()
	r.Push(0, event{"a", 0, 4})
	r.want("{a 1}", "{b 2}", "{a 5}")
}
