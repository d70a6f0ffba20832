package job_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func toRocketMQ(keys string) string {
	return strings.Replace(header, "{stdout: {}}", `{rocketmq: {nameservers: "${NAMESRV}", topic: out, `+keys+`}}`, 1)
}

func TestKeysOfTheRocketMQSinkReplacePartsOfTheMessage(t *testing.T) {
	const body = `{"id": 7, "shop": "店", "to": "other"}`
	type message = rocketmq.Outgoing
	for _, c := range []struct {
		keys, topic string
		want        message
	}{
		{"", "out", message{Tag: "paid", Keys: []string{"k"}, Group: "g", Properties: map[string]string{"a": "1", "b": "2"}}},
		{"metadata: drop", "out", message{Keys: []string{}, Properties: map[string]string{}}},
		{
			`other_topics: other, topic_from: to, tag: '"new"', keys: [id, absent, shop], message_group: shop, properties: {b: "nil", c: id + 1}`, "other",
			message{Tag: "new", Keys: []string{"7", "店"}, Group: "店", Properties: map[string]string{"a": "1", "c": "8"}},
		},
	} {
		cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
		for _, topic := range []string{"orders", "out", "other"} {
			cluster.CreateTopic(topic, 1)
		}
		cluster.Brokers()[0].Append("orders", 0, rocketmqtest.Message{Body: []byte(body), Tag: "paid", Keys: []string{"k"}, Group: "g", Properties: map[string]string{"a": "1", "b": "2"}})
		p, err := load(t, toRocketMQ(c.keys), cluster.NameServers()[0], new(testkit.Log))
		testkit.Must(t, err)
		testkit.Must(t, p.Run(t.Context()))
		got := readers.Messages(t, rocketmq.Config{NameServers: cluster.NameServers()}, c.topic)()
		if len(got) != 1 {
			t.Fatalf("%s: got %v", c.keys, got)
		}
		c.want.ID, c.want.Body = got[0].ID, []byte(body)
		if !reflect.DeepEqual(got[0], c.want) {
			t.Errorf("%s: got %+v, want %+v", c.keys, got[0], c.want)
		}
	}
}

func TestWhatTheRocketMQSinkCannotDoIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"format: bytes has none":          toRocketMQ("tag: status") + "    format: bytes\n",
		"delivery cannot be exactly_once": toRocketMQ("deliver_at: due") + "delivery: exactly_once\n",
		"it may be at most 1024":          toRocketMQ("batch_size: 5000"),
	} {
		_, err := load(t, text, "127.0.0.1:1", new(testkit.Log))
		testkit.WantError(t, err, want)
	}
}
