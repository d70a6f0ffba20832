package pubsub_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/pubsub"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func connect(t *testing.T, cluster rocketmq.Config, group string, queues int) (*pubsub.Publisher, *pubsub.Subscriber) {
	publisher, err := pubsub.NewPublisher(pubsub.PublisherConfig{Cluster: cluster})
	testkit.Must(t, err)
	subscriber, err := pubsub.NewSubscriber(pubsub.SubscriberConfig{Cluster: cluster, Group: group, Queues: queues})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, errors.Join(publisher.Close(), subscriber.Close())) })
	return publisher, subscriber
}

func embedded(t *testing.T) (*rocketmqtest.Broker, rocketmq.Config) {
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	cluster.CreateTopic("news", 1)
	return cluster.Brokers()[0], rocketmq.Config{NameServers: cluster.NameServers()}
}

func TestAMessageArrivesAsItWasSent(t *testing.T) {
	broker, cluster := embedded(t)
	publisher, subscriber := connect(t, cluster, "g", 1)
	empty, full := message.NewMessage("一", nil), message.NewMessage("2", []byte(" "))
	full.Metadata = message.Metadata{"city": "Zürich", pubsub.TagKey: "paid", pubsub.KeysKey: "a b", pubsub.GroupKey: "shop-7"}
	testkit.Must(t, publisher.Publish("news", empty, full))
	broker.Append("news", 0, rocketmqtest.Message{Body: []byte("foreign")})
	messages, err := subscriber.Subscribe(t.Context(), "news")
	testkit.Must(t, err)
	for _, want := range []*message.Message{empty, full} {
		got := <-messages
		got.Ack()
		if got.UUID != want.UUID || string(got.Payload) != string(want.Payload) || !maps.Equal(got.Metadata, want.Metadata) {
			t.Errorf("got %q %q %v, want %q %q %v", got.UUID, got.Payload, got.Metadata, want.UUID, want.Payload, want.Metadata)
		}
	}
	if got := <-messages; got.UUID == "" || string(got.Payload) != "foreign" {
		t.Errorf("got %q with the UUID %q", got.Payload, got.UUID)
	}
}

func TestOnlyAckedMessagesAreCommitted(t *testing.T) {
	broker, cluster := embedded(t)
	publisher, subscriber := connect(t, cluster, "g", 1)
	testkit.Must(t, publisher.Publish("news", message.NewMessage("1", nil), message.NewMessage("2", nil)))
	messages, err := subscriber.Subscribe(t.Context(), "news")
	testkit.Must(t, err)
	(<-messages).Ack()
	(<-messages).Nack()
	held := <-messages
	testkit.Must(t, subscriber.Close())
	if offset, _ := broker.GroupOffset("g-news", "news", 0); offset != 1 || held.UUID != "2" || held.Context().Err() == nil {
		t.Errorf("the offset is %d, and message %s has the context %v", offset, held.UUID, held.Context())
	}
	if _, err := subscriber.Subscribe(t.Context(), "news"); !errors.Is(err, rocketmq.ErrClosed) {
		t.Errorf("got %v after Close", err)
	}
}

func TestExpiredMessagesEndASubscriptionUnlessItMaySkipThem(t *testing.T) {
	broker, cluster := embedded(t)
	for _, body := range []string{"0", "1", "2", "3"} {
		broker.Append("news", 0, rocketmqtest.Message{Body: []byte(body)})
	}
	broker.SetGroupOffset("g-news", "news", 0, 1)
	broker.Trim("news", 0, 3)
	subscribe := func(config pubsub.SubscriberConfig) (first *message.Message, closing error) {
		config.Cluster, config.Group = cluster, "g"
		subscriber, err := pubsub.NewSubscriber(config)
		testkit.Must(t, err)
		messages, err := subscriber.Subscribe(t.Context(), "news")
		testkit.Must(t, err)
		return <-messages, subscriber.Close()
	}
	first, err := subscribe(pubsub.SubscriberConfig{})
	if first != nil {
		t.Fatalf("got message %s, after two that are lost", first.Payload)
	}
	testkit.WantError(t, err, "offset 1 is outside the range 3 to 4", "ResetToEarliest")
	_, err = pubsub.NewSubscriber(pubsub.SubscriberConfig{Group: "g", OutOfRange: "latest"})
	testkit.WantError(t, err, `"latest"; use stop or earliest`)
	first, err = subscribe(pubsub.SubscriberConfig{OutOfRange: pubsub.ResetToEarliest})
	testkit.Must(t, err)
	if first == nil || string(first.Payload) != "3" {
		t.Errorf("got %v, want message 3", first)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	_, cluster := embedded(t)
	_, err := pubsub.NewSubscriber(pubsub.SubscriberConfig{Cluster: cluster})
	testkit.WantError(t, err, "Group or GroupOf")
	publisher, subscriber := connect(t, cluster, "g", 1)
	_, err = subscriber.Subscribe(t.Context(), "missing")
	testkit.WantError(t, err, "mqadmin updateTopic")
	reserved := message.NewMessage("1", nil)
	reserved.Metadata.Set("DELAY", "3")
	testkit.WantError(t, publisher.Publish("news", reserved), `"DELAY"`)
}
