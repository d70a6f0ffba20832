// Package proxies gives tests of pop consumers one view of two sets of servers: the embedded ones, and Apache RocketMQ's.
package proxies

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/rocketmq/rocketmqtest/proxytest"
)

// Servers are a name server, its broker "broker-a" and a proxy in cluster mode.
type Servers struct {
	Endpoint string
	// Config is for a client with every right.
	rocketmq.Config
	// Create makes a topic of one queue, which is FIFO if the group is, and the group.
	Create       func(t *testing.T, topic, group string, policy lab.Retries)
	RestartProxy func() error
}

// Embedded starts servers that demand a login if it is not zero.
func Embedded(t *testing.T, login rocketmq.Credentials) Servers {
	var config rocketmqtest.Config
	if login.AccessKey != "" {
		config.Users = map[string]string{login.AccessKey: login.SecretKey}
	}
	cluster := testkit.Open(t, rocketmqtest.Start, config)
	proxy := testkit.Open(t, func(c proxytest.Config) (*proxytest.Proxy, error) { return proxytest.Start(cluster, c) }, proxytest.Config{})
	create := func(_ *testing.T, topic, group string, policy lab.Retries) {
		if policy.FIFO {
			cluster.CreateFIFOTopic(topic, 1)
		} else {
			cluster.CreateTopic(topic, 1)
		}
		cluster.CreateGroupWith(group, rocketmqtest.Policy{FIFO: policy.FIFO, Retries: policy.Times, Backoff: []time.Duration{policy.Backoff}})
	}
	return Servers{proxy.Endpoint(), rocketmq.Config{NameServers: cluster.NameServers(), Credentials: login}, create, proxy.Restart}
}

// Apache takes a cluster that has a proxy of its own.
func Apache(t *testing.T, cluster *lab.Cluster) Servers {
	create := func(t *testing.T, topic, group string, policy lab.Retries) {
		messageType := "NORMAL"
		if policy.FIFO {
			messageType = "FIFO"
		}
		testkit.Must(t, cluster.Brokers()[0].CreateTopicOfType(t.Context(), topic, messageType, 1))
		testkit.Must(t, cluster.CreateGroupWith(t.Context(), group, policy))
	}
	return Servers{cluster.ProxyGRPC, cluster.Config(), create, func() error { return cluster.RestartProxy(t.Context()) }}
}

// Fresh makes a topic and a group with names of their own.
func (s Servers) Fresh(t *testing.T, policy lab.Retries) (topic, group string) {
	topic, group = "t-"+rand.Text()[:10], "g-"+rand.Text()[:10]
	s.Create(t, topic, group, policy)
	return topic, group
}

// Send returns once the messages can be read.
func (s Servers) Send(t *testing.T, topic string, messages ...rocketmq.Outgoing) {
	t.Helper()
	client := testkit.Open(t, rocketmq.NewClient, s.Config)
	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	queue := rocketmq.Queue{Topic: topic, Broker: "broker-a"}
	receipts, err := producer.SendTo(t.Context(), queue, messages...)
	testkit.Must(t, err)
	testkit.Await(t, "the broker has indexed them", func() bool {
		held, _ := client.Range(t.Context(), queue)
		return held.Max > receipts[len(receipts)-1].Offset
	})
}

// Texts makes a message of each, in a message group if that is not empty.
func Texts(group string, texts ...string) (messages []rocketmq.Outgoing) {
	for _, text := range texts {
		messages = append(messages, rocketmq.Outgoing{Body: []byte(text), Group: group})
	}
	return messages
}

// DeadLetters counts those of a group.
func (s Servers) DeadLetters(t *testing.T, group string) func() int64 {
	client := testkit.Open(t, rocketmq.NewClient, s.Config)
	return func() int64 {
		queues, _ := client.Queues(t.Context(), "%DLQ%"+group)
		if len(queues) == 0 {
			return 0
		}
		held, _ := client.Range(t.Context(), queues[0])
		return held.Max
	}
}
