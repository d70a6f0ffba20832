package operators_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func TestBadSettingsAreNamed(t *testing.T) {
	type hidden struct{ _ int }
	fold := operators.Fold(func(n int, _ event) (int, error) { return n, nil })
	minute := operators.Tumbling(time.Minute)
	process := func(states ...operators.State) func(events, keyed) {
		return func(_ events, in keyed) {
			operators.Process(in, "x", handler{State: states, OnRecord: timing.OnRecord})
		}
	}
	windowed := func(w operators.Windows, a operators.Aggregator[event, int]) func(events, keyed) {
		return func(_ events, in keyed) { operators.Aggregate(in, "x", w, a) }
	}
	for want, wire := range map[string]func(events, keyed){
		"the windows are the zero value":   windowed(operators.Windows{}, sum),
		"longer than the window":           windowed(operators.Sliding(time.Second, time.Minute), sum),
		"the slide is 0s":                  windowed(operators.Sliding(time.Second, 0), sum),
		"the gap is 1µs":                   windowed(operators.Sessions(time.Microsecond), sum),
		"holds 0 records":                  windowed(operators.Counted(0), sum),
		"name one with time.LoadLocation":  windowed(minute.In(time.Local), sum),
		"only to tumbling and sliding":     windowed(operators.Counted(1).Offset(time.Second), sum),
		"early results is 0s":              windowed(minute.Early(0), sum),
		"give each Fold a WithMerge":       windowed(operators.Sessions(time.Second), fold),
		"WithMerge is for a Fold":          windowed(minute, sum.WithMerge(func(a, _ int) (int, error) { return a, nil })),
		"the aggregator is the zero value": windowed(minute, operators.Aggregator[event, int]{}),
		"the function is nil":              windowed(minute, operators.Max[event, int](nil)),
		"one or more fields":               windowed(minute, operators.Several[event, int]()),
		"has no name":                      process(operators.ValueState[int]{}),
		"two pieces of state are named":    process(last, last),
		"because it is unexported":         process(operators.NewList[hidden]("list")),
		"a key cannot hold a float64":      process(operators.NewMap[float64, int]("map")),
		"its expiry is -1s":                process(last.Expiring(-time.Second)),
		"InTimeOrder does not apply":       func(_ events, in keyed) { operators.Aggregate(in.InTimeOrder(), "x", minute, sum) },
		"asked for 0 records":              func(_ events, in keyed) { operators.Running(in, "x", operators.TopN(0, nOf)) },
		"the batch size is 0":              func(_ events, in keyed) { operators.Batch(in, "x", 0, time.Second) },
		"the earlier first":                func(_ events, in keyed) { operators.IntervalJoin(in, in, "x", operators.Inner, time.Second, 0) },
		"nothing feeds it":                 func(_ events, in keyed) { in.WithLate("x") },
		"the rate is 0":                    func(in events, _ keyed) { operators.RateLimit(in, "x", 0) },
		"cannot be negative": func(in events, _ keyed) {
			operators.AsyncMap[event, int](in, "x", operators.Calls{Concurrency: -1}, nil)
		},
		"leads back to its input": func(_ events, in keyed) {
			in, late := in.WithLate("late")
			operators.LatestJoin(in, operators.KeyBy(late, keyOf), "x", operators.Inner)
		},
		"different pipelines": func(in events, _ keyed) {
			operators.Union("x", in, pipelines.From(pipelines.New(pipelines.Config{}), "other", fakes.NewTopic[event](1)))
		},
	} {
		p := pipelines.New(pipelines.Config{Name: "test"})
		in := pipelines.From(p, "in", fakes.NewTopic[event](1))
		wire(in, operators.KeyBy(in, keyOf))
		testkit.WantError(t, p.Validate(), `stage "x"`, want)
	}
}
