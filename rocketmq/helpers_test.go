package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestMain(m *testing.M) {
	testkit.RunAtOnce(10)
	m.Run()
}

const (
	topic = "orders"
	group = "billing"
	// patience is only there to turn a hang into a failure.
	patience = time.Minute
)

var queue0 = rocketmq.Queue{Topic: topic, Broker: "broker-a"}

// A world is an embedded cluster with the topic, and a client of it.
type world struct {
	*testing.T
	ctx     context.Context
	cluster *rocketmqtest.Cluster
	broker  *rocketmqtest.Broker
	client  *rocketmq.Client
}

func newWorld(t *testing.T, queues int, servers rocketmqtest.Config, config rocketmq.Config) *world {
	t.Helper()
	cluster := testkit.Open(t, rocketmqtest.Start, servers)
	cluster.CreateTopic(topic, queues)
	w := &world{T: t, ctx: testContext(t), cluster: cluster, broker: cluster.Broker("broker-a")}
	w.client = w.newClient(config)
	return w
}

func plainWorld(t *testing.T, queues int) *world {
	t.Helper()
	return newWorld(t, queues, rocketmqtest.Config{}, rocketmq.Config{})
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func (w *world) newClient(config rocketmq.Config) *rocketmq.Client {
	w.Helper()
	if config.NameServers == nil {
		config.NameServers = w.cluster.NameServers()
	}
	client := connect(w.T, config)
	client.Hurry()
	return client
}

func connect(t *testing.T, config rocketmq.Config) *rocketmq.Client {
	t.Helper()
	client := testkit.Open(t, rocketmq.NewClient, config)
	return client
}

func pullConfig(filter rocketmq.Filter) rocketmq.PullConfig {
	return rocketmq.PullConfig{Group: group, Topics: map[string]rocketmq.Filter{topic: filter}}
}

// consume returns a consumer that has been assigned every queue of its topics.
func consume(t *testing.T, client *rocketmq.Client, config rocketmq.PullConfig) *rocketmq.PullConsumer {
	t.Helper()
	ctx := testContext(t)
	consumer, err := client.NewPullConsumer(ctx, config)
	testkit.Must(t, err)
	for name := range config.Topics {
		queues, err := client.Queues(ctx, name)
		testkit.Must(t, err)
		testkit.Must(t, consumer.Assign(ctx, queues...))
	}
	return consumer
}

func (w *world) consumeAll() *rocketmq.PullConsumer {
	w.Helper()
	return consume(w.T, w.client, pullConfig(rocketmq.Filter{}))
}

func (w *world) idleConsumer() *rocketmq.PullConsumer {
	w.Helper()
	consumer, err := w.client.NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{}))
	testkit.Must(w.T, err)
	return consumer
}

func newProducer(t *testing.T, client *rocketmq.Client, config rocketmq.ProducerConfig) *rocketmq.Producer {
	t.Helper()
	producer, err := client.NewProducer(config)
	testkit.Must(t, err)
	return producer
}

// numbered returns messages whose bodies are the numbers from first on.
func numbered(first, count int) []rocketmqtest.Message {
	messages := make([]rocketmqtest.Message, count)
	for i := range messages {
		messages[i].Body = fmt.Append(nil, first+i)
	}
	return messages
}

func outgoing(topic string, first, count int) []rocketmq.Outgoing {
	messages := make([]rocketmq.Outgoing, count)
	for i := range messages {
		messages[i] = rocketmq.Outgoing{Topic: topic, Body: fmt.Append(nil, first+i)}
	}
	return messages
}

// readTo polls a queue until it has come to end.
func readTo(t *testing.T, consumer *rocketmq.PullConsumer, q rocketmq.Queue, end int64) (messages []rocketmq.Message) {
	t.Helper()
	ctx := testContext(t)
	for consumer.Status(q).Next < end {
		batch, err := consumer.PollQueue(ctx, q)
		if err != nil {
			t.Fatalf("%v, with the status %+v", err, consumer.Status(q))
		}
		messages = append(messages, batch.Messages...)
	}
	return messages
}

// readToError polls a queue until that fails.
func readToError(t *testing.T, consumer *rocketmq.PullConsumer, q rocketmq.Queue) (messages []rocketmq.Message, err error) {
	ctx := testContext(t)
	for {
		batch, err := consumer.PollQueue(ctx, q)
		if err != nil {
			return messages, err
		}
		messages = append(messages, batch.Messages...)
	}
}

// wantNumbered reads a queue of numbered messages, which must come once each and in order.
func wantNumbered(t *testing.T, consumer *rocketmq.PullConsumer, q rocketmq.Queue, first, end int64) {
	t.Helper()
	messages := readTo(t, consumer, q, end)
	for i, m := range messages {
		if want := first + int64(i); m.Offset != want || string(m.Body) != fmt.Sprint(want) {
			t.Fatalf("%v: got %.20q at offset %d, want message %d", q, m.Body, m.Offset, want)
		}
	}
	equal(t, "number of messages", int64(len(messages)), end-first)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantError wants an error of that kind, or any error if kind is nil, that says all the phrases.
func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error %q does not say %q", err, phrase)
		}
	}
}

func await[T any](t *testing.T, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-testContext(t).Done():
		t.Fatal("timed out")
	}
	return value
}
