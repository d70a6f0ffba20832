package publisher_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/fakes"
	"github.com/sluice/sluice/internal/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/publisher"
)

// A flaky publisher stores every message, but loses its first reply.
type flaky struct{ payloads, uuids []string }

func (*flaky) Close() error { return nil }

func (f *flaky) Publish(_ string, messages ...*message.Message) error {
	first := len(f.uuids) == 0
	for _, m := range messages {
		if !slices.Contains(f.uuids, m.UUID) {
			f.payloads = append(f.payloads, string(m.Payload))
		}
		f.uuids = append(f.uuids, m.UUID)
	}
	if first {
		return errors.New("the reply was lost")
	}
	return nil
}

func TestARepeatHasTheSameUUID(t *testing.T) {
	topic := fakes.NewTopic[string](1)
	topic.Bounded = true
	topic.Append(0, "a", "", "a")
	var bus flaky
	p := pipelines.New(pipelines.Config{Name: "copy", Store: memory.New(), Logger: new(testkit.Log).Logger()})
	pipelines.To(pipelines.From(p, "in", topic), "out", publisher.New(publisher.Config{Publisher: &bus, Topic: "copies"}, codec.String()))
	testkit.Must(t, p.Run(t.Context()))
	if !slices.Equal(bus.payloads, []string{"a", "", "a"}) || len(bus.uuids) <= 3 {
		t.Errorf("got %q in %d messages", bus.payloads, len(bus.uuids))
	}
}
