//go:build integration

package interop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/rocketmq"
)

var (
	v5Lab = lab.Options{Version: os.Getenv("LAB_VERSION"), Proxy: lab.LocalProxy}
	v4Lab = lab.Options{Version: lab.V4}
)

func TestMain(m *testing.M) {
	crashes.Main(exactSink)
	os.Exit(lab.Run(m))
}

// patience bounds a whole test, once its cluster is up.
const patience = 2 * time.Minute

// A message is what must be the same at both ends. Its Topic stays empty, and so does every empty list or map.
type message = rocketmq.Outgoing

func samples() []message {
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	return []message{
		{Body: []byte("x")},
		{Body: []byte(`{"shop":7}`), Tag: "paid", Keys: []string{"order-1", "shop-7"}, Properties: map[string]string{"region": "eu", "note": "a=b, c"}},
		{Body: []byte("订单 für Zoë 😀"), Tag: "已付😀", Keys: []string{"键", "clé"}, Properties: map[string]string{"城市": "Zürich 😀"}},
		{Body: []byte{0x1f, 0x8b, 0, 1, 2, 0xff}, Tag: "binary"},
		{Body: []byte(strings.Repeat("an order that repeats ", 20_000)), Tag: "paid"},
		{Body: noise, Properties: map[string]string{"long": strings.Repeat("é", 4000)}},
	}
}

// A rig is a topic of one queue and a group, both new and made by our own client.
type rig struct {
	*testing.T
	ctx     context.Context
	cluster *lab.Cluster
	client  *rocketmq.Client
	queue   rocketmq.Queue
	group   string
}

var notInNames = regexp.MustCompile(`\W`)

func newRig(t *testing.T, options lab.Options) *rig {
	cluster := lab.Shared(t, options)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	name := fmt.Sprintf("%s-%d", notInNames.ReplaceAllString(t.Name(), "-"), time.Now().UnixMilli())
	r := &rig{T: t, ctx: ctx, cluster: cluster, queue: rocketmq.Queue{Topic: name, Broker: "broker-a"}, group: "g-" + name}
	var err error
	r.client, err = rocketmq.NewClient(rocketmq.Config{NameServers: []string{cluster.NameServer}, Timeout: patience})
	r.must(err)
	t.Cleanup(func() { r.must(r.client.Close()) })
	r.must(r.client.CreateTopic(ctx, name, 1))
	r.must(r.client.CreateGroup(ctx, r.group))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// produce sends the messages with our Producer, all together and then one by one, and returns them with their ids.
func (r *rig) produce(messages []message) (sent []message) {
	r.Helper()
	for _, size := range []int{0, 1} {
		producer, err := r.client.NewProducer(rocketmq.ProducerConfig{BatchSize: size})
		r.must(err)
		receipts, err := producer.SendTo(r.ctx, r.queue, messages...)
		r.must(err)
		for i, m := range messages {
			if m.ID != "" && m.ID != receipts[i].ID {
				r.Errorf("the receipt has the id %q, want %q", receipts[i].ID, m.ID)
			}
			m.ID = receipts[i].ID
			sent = append(sent, m)
		}
	}
	r.consume(rocketmq.Filter{}, len(sent)) // They are readable only a moment after the receipt.
	return sent
}

// consume reads from the beginning with our PullConsumer, until it has at least count messages.
func (r *rig) consume(filter rocketmq.Filter, count int) (messages []message) {
	r.Helper()
	consumer, err := r.client.NewPullConsumer(r.ctx, rocketmq.PullConfig{Group: "pull-" + r.group, Topics: map[string]rocketmq.Filter{r.queue.Topic: filter}})
	r.must(err)
	defer func() { r.must(consumer.Close()) }()
	r.must(consumer.AssignAt(r.ctx, r.queue, rocketmq.Earliest()))
	for len(messages) < count {
		batch, err := consumer.Poll(r.ctx)
		r.must(err)
		for _, m := range batch.Messages {
			if born, kept := m.Born(), m.Stored(); kept.Before(born) || time.Since(born) > patience {
				r.Errorf("offset %d was born at %v and stored at %v", m.Offset, born, kept)
			}
			messages = append(messages, tidy(message{ID: m.ID(), Body: m.Body, Tag: m.Tag(), Keys: m.Keys(), Group: m.Group(), Properties: m.Properties()}))
		}
	}
	return messages
}

// storedRecord reads a message as the broker keeps it.
func (r *rig) storedRecord(offset int) stored.Record {
	r.Helper()
	conn, err := remoting.Dial(r.ctx, r.cluster.Broker(r.queue.Broker).Addr, remoting.Options{})
	r.must(err)
	defer conn.Close()
	reply, err := conn.Call(r.ctx, &remoting.Command{Code: remoting.PullMessage, Fields: remoting.Pairs(
		"consumerGroup", "raw", "topic", r.queue.Topic, "queueId", "0", "queueOffset", fmt.Sprint(offset), "maxMsgNums", "1",
		"sysFlag", "4", "commitOffset", "0", "suspendTimeoutMillis", "0", "subVersion", "0", "subscription", "*")}, patience)
	r.must(err)
	record, _, err := stored.DecodeRecord(reply.Body)
	r.must(err)
	return record
}

func tidy(m message) message {
	if len(m.Keys) == 0 {
		m.Keys = nil
	}
	if len(m.Properties) == 0 {
		m.Properties = nil
	}
	return m
}

func withTag(messages []message, tag string) (chosen []message) {
	for _, m := range messages {
		if m.Tag == tag {
			chosen = append(chosen, m)
		}
	}
	return chosen
}

func (r *rig) same(got, want []message) {
	r.Helper()
	if len(got) != len(want) || len(want) == 0 {
		r.Fatalf("got %d messages, want %d", len(got), len(want))
	}
	brief := func(m message) string {
		return fmt.Sprintf("id %q, tag %q, keys %q, group %q, properties %.30q, %d bytes %.30q", m.ID, m.Tag, m.Keys, m.Group, m.Properties, len(m.Body), m.Body)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			r.Errorf("message %d:\n got %s\nwant %s", i, brief(got[i]), brief(want[i]))
		}
	}
}
