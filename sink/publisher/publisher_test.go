package publisher_test

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/publisher"
	"github.com/sluice/sluice/sink/sinktest"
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

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Target {
		bus := new(kept)
		return sinktest.Target{Sink: publisher.New(publisher.Config{Publisher: bus, Topic: "copies"}, codec.JSON[sinktest.Record]()), Visible: bus.visible}
	})
}

type kept struct {
	mu      sync.Mutex
	records []sinktest.Record
}

func (*kept) Close() error { return nil }

func (k *kept) Publish(_ string, messages ...*message.Message) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range messages {
		var record sinktest.Record
		if err := json.Unmarshal(m.Payload, &record); err != nil {
			return err
		}
		k.records = append(k.records, record)
	}
	return nil
}

func (k *kept) visible() []sinktest.Record {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.records)
}
