// Package readers shows tests what a RocketMQ sink has written.
package readers

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/sinktest"
)

// Messages returns a function that gives all of a topic's messages so far, those of each queue in order.
func Messages(t *testing.T, config rocketmq.Config, topic string) func() []rocketmq.Outgoing {
	return follow(t, config, topic, func(m *rocketmq.Message) rocketmq.Outgoing {
		return rocketmq.Outgoing{ID: m.ID(), Body: m.Body, Tag: m.Tag(), Keys: m.Keys(), Group: m.Group(), Properties: m.Properties()}
	})
}

// Records is [Messages] for the records of the conformance suite.
func Records(t *testing.T, config rocketmq.Config, topic string) func() []sinktest.Record {
	return follow(t, config, topic, func(m *rocketmq.Message) (record sinktest.Record) {
		testkit.Must(t, json.Unmarshal(m.Body, &record))
		return record
	})
}

// Group is the consumer group that is used.
const Group = "readers"

func follow[T any](t *testing.T, config rocketmq.Config, topic string, convert func(*rocketmq.Message) T) func() []T {
	client := testkit.Open(t, rocketmq.NewClient, config)
	queues, err := client.Queues(t.Context(), topic)
	testkit.Must(t, err)
	var all []T
	next := make([]int64, len(queues))
	return func() []T {
		for i, q := range queues {
			if q.ID == 0 {
				testkit.Must(t, client.AwaitIndex(t.Context(), q))
			}
			next[i], err = client.Scan(t.Context(), Group, q, next[i], func(m *rocketmq.Message) bool {
				all = append(all, convert(m))
				return true
			})
			testkit.Must(t, err)
		}
		return slices.Clone(all)
	}
}

// ByTask is the envelope that keeps the order of each task's records.
func ByTask(r sinktest.Record) (rocketmq.Outgoing, error) {
	return rocketmq.Outgoing{Group: r.Task}, nil
}
