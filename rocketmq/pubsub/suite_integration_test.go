//go:build integration

package pubsub_test

import (
	"crypto/rand"
	"net"
	"os"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"

	"github.com/sluice/sluice/internal/lab"
	"github.com/sluice/sluice/internal/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// restartCommand returns a command that has this process restart the broker.
func restartCommand(t *testing.T, broker *lab.Broker) []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
			if err := broker.Restart(t.Context()); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		<-done
	})
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return []string{"bash", "-c", ": </dev/tcp/127.0.0.1/" + port}
}

// Of the suite's features, RocketMQ lacks only exactly-once delivery and contexts that travel with a message.
func TestWatermillsSuite(t *testing.T) {
	t.Setenv("JAVA_TOOL_OPTIONS", lab.QuickStart)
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
		context := tests.TestContext{TestID: tests.NewTestID(), Features: tests.Features{RestartServiceCommand: restartCommand(t, cluster.Brokers()[0])}}
		tests.TestReconnect(t, context, func(t *testing.T) (message.Publisher, message.Subscriber) { return inGroup(4)(t, "shared") })
	})
}
