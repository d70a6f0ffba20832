//go:build integration

package pubsub_test

import (
	"context"
	"crypto/rand"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/pubsub"
)

// survivesRestarts stands in for the suite's TestReconnect, which fails if a message arrives before its Publish has returned.
func survivesRestarts(t *testing.T, broker *lab.Broker, publisher message.Publisher, subscriber *pubsub.Subscriber) {
	const topic, count, publishers = "restarts", 10_000, 100
	testkit.Must(t, subscriber.SubscribeInitialize(topic))
	messages, err := subscriber.Subscribe(t.Context(), topic)
	testkit.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for first := range publishers {
		running.Go(func() {
			for n := first; n < count && ctx.Err() == nil; n += publishers {
				if n == count*3/10 || n == count/2 { // one publisher has both, so they take turns
					if err := broker.Restart(ctx); err != nil {
						t.Error(err)
					}
				}
				for failures := 0; publisher.Publish(topic, message.NewMessage(strconv.Itoa(n), []byte("x"))) != nil; failures++ {
					if backoff.Wait(ctx, failures) != nil {
						return
					}
				}
			}
		})
	}
	for seen := map[int]bool{}; len(seen) < count; {
		select {
		case m := <-messages:
			n, err := strconv.Atoi(m.UUID)
			m.Ack()
			if err != nil || n < 0 || n >= count {
				t.Fatalf("got %q, which was not sent", m.UUID)
			}
			seen[n] = true
		case <-ctx.Done():
			t.Fatalf("got %d of %d messages", len(seen), count)
		}
	}
}

// Of the suite's features, RocketMQ lacks only exactly-once delivery and contexts that travel with a message.
func TestWatermillsSuite(t *testing.T) {
	cluster := lab.StartFor(t, lab.Options{Version: os.Getenv("LAB_VERSION")})
	config := rocketmq.Config{NameServers: []string{cluster.NameServer}}
	inGroup := func(queues int) tests.ConsumerGroupPubSubConstructor {
		return func(t *testing.T, group string) (message.Publisher, message.Subscriber) {
			return connect(t, config, group, queues)
		}
	}
	suite := func(name string, queues int, features tests.Features) {
		features.ConsumerGroups, features.Persistent = true, true
		t.Run(name, func(t *testing.T) {
			shared := func(t *testing.T) (message.Publisher, message.Subscriber) { return inGroup(queues)(t, "shared") }
			tests.TestPubSub(t, features, shared, inGroup(queues))
		})
	}
	// The suite gives its messages no key, so they are in order only in one queue.
	suite("one queue", 1, tests.Features{GuaranteedOrder: true})
	// The other tests need the subscribers in one group, and this one needs them in new ones.
	t.Run("new groups", func(t *testing.T) {
		context := tests.TestContext{TestID: tests.NewTestID(), Features: tests.Features{NewSubscriberReceivesOldMessages: true}}
		tests.TestNewSubscriberReceivesOldMessages(t, context, func(t *testing.T) (message.Publisher, message.Subscriber) { return inGroup(4)(t, rand.Text()) })
	})
	suite("four queues", 4, tests.Features{})
	t.Run("restarts", func(t *testing.T) {
		publisher, subscriber := connect(t, config, "shared", 4)
		survivesRestarts(t, cluster.Brokers()[0], publisher, subscriber)
	})
}
