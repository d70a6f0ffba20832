package operators_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
	"github.com/sluice/sluice/sink"
)

func TestProtobufMessagesWorkInStateAndJoins(t *testing.T) {
	// This one has maps, a oneof and itself inside it.
	type message = *structpb.Struct
	type wrapped struct {
		*structpb.Struct
		Seen int
	}
	newMessage := func(n int) message {
		m, err := structpb.NewStruct(map[string]any{"id": "a", "n": n, "items": []any{map[string]any{"sku": nil}}})
		testkit.Must(t, err)
		return m
	}
	id := func(m message) string { return m.Fields["id"].GetStringValue() }
	kit, p := pipelinetest.New(t), pipelines.New(pipelines.Config{Name: "protobuf"})
	left, right := pipelinetest.NewTopic[message](kit, 1), pipelinetest.NewTopic[message](kit, 1)
	pairs, earlier := pipelinetest.NewSink[operators.Joined[message, message]](kit), pipelinetest.NewSink[wrapped](kit)
	lefts, last := operators.KeyBy(pipelines.From(p, "left", left), id), operators.NewValue[wrapped]("last")
	pipelines.To(operators.IntervalJoin(lefts, operators.KeyBy(pipelines.From(p, "right", right), id), "join", operators.Inner, -time.Hour, time.Hour), "pairs", pairs)
	pipelines.To(operators.Process(lefts, "remember", operators.Handler[string, message, wrapped]{
		State: []operators.State{last},
		OnRecord: func(c *operators.Context[string, wrapped], m message) error {
			before, _ := last.Get(c)
			c.Emit(before)
			last.Set(c, wrapped{m, before.Seen + 1})
			return nil
		},
	}), "earlier", earlier)
	kit.Start(p)
	left.Push(0, newMessage(1))
	kit.Checkpoint()
	kit.Crash()
	right.Push(0, newMessage(2))
	left.Push(0, newMessage(3))
	kit.End()
	if got := pairs.Records(); len(got) != 2 || !proto.Equal(got[0].Left, newMessage(1)) || !proto.Equal(got[0].Right, newMessage(2)) {
		t.Errorf("got the pairs %v", got)
	}
	if got := earlier.Records(); len(got) != 2 || !proto.Equal(got[1].Struct, newMessage(1)) || got[1].Seen != 1 {
		t.Errorf("got the state %v", got)
	}
}

type (
	unfitOrder struct{ Customer unfitName }
	unfitName  struct{ first string }
)

func TestAnErrorAboutATypeNamesTheUsersFieldOnce(t *testing.T) {
	type keyed = operators.Keyed[string, unfitOrder]
	window := operators.Tumbling(time.Second)
	for name, add := range map[string]func(keyed){
		"interval join": func(k keyed) { discard(operators.IntervalJoin(k, k, "it", operators.Inner, 0, time.Second)) },
		"window join":   func(k keyed) { discard(operators.WindowJoin(k, k, "it", operators.Inner, window)) },
		"latest join":   func(k keyed) { discard(operators.LatestJoin(k, k, "it", operators.Inner)) },
		"first": func(k keyed) {
			discard(operators.Aggregate(k, "it", window, operators.First(func(o unfitOrder) unfitOrder { return o })))
		},
		"batch": func(k keyed) { discard(operators.Batch(k, "it", 2, time.Second)) },
	} {
		for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
			p := pipelines.New(pipelines.Config{Name: "unfit", Shuffle: shuffle})
			add(operators.KeyBy(pipelines.From(p, "in", fakes.NewTopic[unfitOrder](1).Via(nil)), func(o unfitOrder) string { return o.Customer.first }))
			err := p.Validate()
			testkit.WantError(t, err, `stage "it": operators_test.unfitOrder.Customer.first cannot be saved`)
			if text := err.Error(); strings.Count(text, "unfitOrder") != 1 || strings.Contains(text, "operators.") || strings.Contains(text, "\n") {
				t.Errorf("%s, shuffle %s: %s", name, shuffle, text)
			}
		}
	}
}

func discard[T any](in pipelines.Stream[T]) { pipelines.To(in, "out", sink.Discard[T]()) }
