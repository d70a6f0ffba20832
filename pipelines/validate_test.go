package pipelines_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
)

func TestRunReportsEveryFaultInTheWiring(t *testing.T) {
	type hidden struct{ n int }
	p := pipelines.New(pipelines.Config{Name: "../up", Interval: 5, Lease: time.Millisecond, Delivery: pipelines.ExactlyOnce})
	events := pipelines.From(p, "in", fakes.NewTopic[event](1), pipelines.EventTime(timeOf, -time.Second))
	operators.Map[event, event](events, "in", nil)
	operators.Aggregate(operators.KeyBy(events, func(e event) float64 { return float64(e.N) }), "sum", operators.Tumbling(0),
		operators.Fold(func(h hidden, _ event) (hidden, error) { return hidden{h.n + 1}, nil }))
	pipelines.To(events, "", stdout.NewWriter(io.Discard, codec.JSON[event]()))
	testkit.WantError(t, p.Run(t.Context()),
		`name is "../up"`, "interval is 5ns", "lease is 1ms", "cannot be negative", "another stage has this name", "the function is nil",
		"a key cannot hold a float64", "window's size is 0s", "MarshalBinary", `"sum": its output goes nowhere`, "needs a name", "cannot be exactly_once")
	testkit.WantError(t, pipelines.New(pipelines.Config{Name: "empty"}).Validate(), "no source")
}

func TestAJobsNameHasUpTo80Letters(t *testing.T) {
	validate := func(letters int) error {
		p := pipelines.New(pipelines.Config{Name: strings.Repeat("店", letters)})
		pipelines.To(pipelines.From(p, "in", fakes.NewTopic[event](1)), "out", stdout.NewWriter(io.Discard, codec.JSON[event]()))
		return p.Validate()
	}
	testkit.Must(t, validate(80))
	testkit.WantError(t, validate(81), "up to 80 letters")
}
