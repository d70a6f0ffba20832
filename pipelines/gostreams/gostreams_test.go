package gostreams_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reugn/go-streams"
	"github.com/reugn/go-streams/flow"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/gostreams"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func numbers(values ...int) *fakes.Topic[int] {
	topic := fakes.NewTopic[int](1)
	topic.Bounded = true
	topic.Append(0, values...)
	return topic
}

func plain() pipelines.Config {
	return pipelines.Config{Name: "test", Logger: new(testkit.Log).Logger()}
}

func stored() pipelines.Config {
	config := plain()
	config.Store, config.Interval = memory.New(), 20*time.Millisecond
	return config
}

func odd() streams.Flow   { return flow.NewFilter(func(n int) bool { return n%2 == 1 }, 1) }
func twice() streams.Flow { return flow.NewFlatMap(func(n int) []int { return []int{n, -n} }, 3) }
func text() streams.Flow  { return flow.NewMap(strconv.Itoa, 1) }

func via(flows ...func() streams.Flow) ([]string, error) {
	var out fakes.Table[string]
	p := pipelines.New(stored())
	pipelines.To(gostreams.Via[string](pipelines.From(p, "in", numbers(1, 2, 3)), "flows", flows...), "out", out.Via(nil))
	err := p.Run(context.Background())
	return out.Rows(), err
}

func TestViaRunsStatelessFlowsAndRefusesTheRest(t *testing.T) {
	if rows, err := via(odd, twice, text); err != nil || !slices.Equal(rows, []string{"1", "-1", "3", "-3"}) {
		t.Errorf("got %v, %v", rows, err)
	}
	_, err := via(odd)
	testkit.WantError(t, err, "offset 0", "gave a int")
	_, err = via()
	testkit.WantError(t, err, "at least one flow")
	for name, stateful := range map[string]func() streams.Flow{
		"TumblingWindow": func() streams.Flow { return flow.NewTumblingWindow[int](time.Second) },
		"Reduce":         func() streams.Flow { return flow.NewReduce(func(a, b int) int { return a + b }) },
		"Batch":          func() streams.Flow { return flow.NewBatch[int](2, time.Second) },
	} {
		_, err = via(odd, stateful)
		testkit.WantError(t, err, name, "keeps state")
	}
}

// consume acks every element but the bad one.
func consume(t *testing.T, config pipelines.Config, topic *fakes.Topic[int], bad int) (seen []int, err error) {
	in := gostreams.NewSource(t.Context(), config, topic)
	for element := range in.Out() {
		e := element.(gostreams.Element[int])
		seen = append(seen, e.Value)
		if e.Value == bad {
			e.Nack(errors.New("on purpose"))
		}
		e.Ack()
	}
	return seen, in.Err()
}

func TestASourceResumesAtTheElementThatWasNotAcked(t *testing.T) {
	config, topic := stored(), numbers(1, 2, 3, 4)
	_, err := consume(t, config, topic, 3)
	testkit.WantError(t, err, "offset 2", "on purpose")
	if seen, err := consume(t, config, topic, 0); err != nil || !slices.Equal(seen, []int{3, 4}) {
		t.Errorf("got %v, %v", seen, err)
	}
}

func TestASinkAcksOnlyWhatItHasWritten(t *testing.T) {
	var out fakes.Table[int]
	var wire fakes.Wire
	wire.Cut()
	config, topic := stored(), numbers(1, 2, 3)
	in, end := gostreams.NewSource(t.Context(), config, topic), gostreams.NewSink(t.Context(), plain(), out.Via(&wire))
	go in.Via(flow.NewPassThrough()).To(end)
	testkit.Await(t, "the sink fails", wire.IsCut)
	wire.Mend()
	// The source ends only when all is acked, so the rows must be there by then.
	if err := in.Err(); err != nil || !slices.Equal(out.Rows(), []int{1, 2, 3}) {
		t.Errorf("got %v, %v", out.Rows(), err)
	}
	testkit.Must(t, end.Err())
}

func TestASinkThatFailsSaysSoAndLetsTheFlowsFinish(t *testing.T) {
	var out fakes.Table[int]
	end := gostreams.NewSink(t.Context(), plain(), out.Via(nil))
	for _, value := range []any{1, "two", 3} {
		end.In() <- value
	}
	close(end.In())
	testkit.WantError(t, end.Err(), "sent a string")
	if !slices.Equal(out.Rows(), []int{1}) {
		t.Errorf("got %v", out.Rows())
	}

	in, wrong := gostreams.NewSource(t.Context(), stored(), numbers(1, 2)), gostreams.NewSink(t.Context(), plain(), new(fakes.Table[string]).Via(nil))
	in.Via(flow.NewPassThrough()).To(wrong)
	testkit.WantError(t, in.Err(), "offset 0", "its type is string")
}
