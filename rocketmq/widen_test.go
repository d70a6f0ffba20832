package rocketmq_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestWideningTakesNoQueueAwayAndOpensNoClosedTopic(t *testing.T) {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{Brokers: 2})
	testkit.Must(t, err)
	defer cluster.Close()
	cluster.CreateTopic("narrow", 2)
	cluster.Broker("broker-b").SetAccess("narrow", true, false)
	client := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: cluster.NameServers()})
	testkit.Must(t, client.WidenTopicIn(t.Context(), "", "narrow", 8))
	testkit.Must(t, client.WidenTopicIn(t.Context(), "", "narrow", 4))
	testkit.Must(t, client.WidenTopicIn(t.Context(), "another", "narrow", 16))
	queues, err := client.Queues(t.Context(), "narrow")
	testkit.Must(t, err)
	got := map[string]int{}
	for _, q := range queues {
		got[q.Broker]++
	}
	if want := map[string]int{"broker-a": 8, "broker-b": 2}; !maps.Equal(got, want) {
		t.Errorf("got queues %v, want %v", got, want)
	}
	if err := client.WidenTopicIn(t.Context(), "", "absent", 8); !errors.Is(err, rocketmq.ErrTopicNotFound) {
		t.Errorf("got %v for a topic that does not exist", err)
	}
}
