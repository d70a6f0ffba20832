package rocketmqtest_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

func singleSend(c *client) {
	c.createTopic()
	before := time.Now().UnixMilli()
	sent := properties("UNIQ_KEY", "first", "TAGS", "已付", "KEYS", "k1 k2", "shop", "Zürich", "WAIT", "true")
	reply := c.ok(c.send("订单", "i", sent, "h", "42", "f", "769"), "queueId", "0", "queueOffset", "0")
	after := time.Now().UnixMilli()
	c.ok(c.call(request(remoting.SendMessage, []byte("long names"), []string{
		"producerGroup", "producers", "topic", c.topic, "defaultTopic", "TBW102", "defaultTopicQueueNums", "4", "queueId", "0",
		"sysFlag", "0", "bornTimestamp", "5", "flag", "0", "properties", properties("UNIQ_KEY", "second"),
	})), "queueOffset", "1")
	c.awaitMax(2)

	records := c.records(c.pull(0))
	r := records[0]
	equal(c, "record", r, stored.Record{
		Topic: c.topic, Flag: 42, SysFlag: 769, BornTime: 1700000000123, Body: []byte("订单"), CRC: stored.Checksum([]byte("订单")),
		LogOffset: r.LogOffset, BornHost: r.BornHost, StoreTime: r.StoreTime, StoreHost: r.StoreHost, Properties: r.Properties,
	})
	equal(c, "store host", r.StoreHost.String(), c.broker)
	equal(c, "born on loopback", r.BornHost.Addr().IsLoopback(), true)
	equal(c, "stored during the send", before <= r.StoreTime && r.StoreTime <= after, true)
	equal(c, "id", reply.Fields.Get("msgId"), stored.OffsetID(r.StoreHost, r.LogOffset))
	equal(c, "second body", string(records[1].Body), "long names")

	got := propertiesOf(r)
	want := map[string]string{"UNIQ_KEY": "first", "TAGS": "已付", "KEYS": "k1 k2", "shop": "Zürich", "CLUSTER": got["CLUSTER"]}
	if !c.v4 {
		maps.Copy(want, map[string]string{"MSG_REGION": "DefaultRegion", "TRACE_ON": "true", "WAIT": "true"})
		c.ok(reply, "transactionId", "first")
	}
	equal(c, "properties", got, want)
}

func batchSend(c *client) {
	c.createTopic()
	c.fill("before", "")
	reply := c.ok(c.sendBatch([]stored.Entry{
		{Flag: 7, Body: []byte("one"), Properties: []byte(properties("UNIQ_KEY", "1", "TAGS", "a"))},
		{Properties: []byte(properties("UNIQ_KEY", "2"))},
		{Body: []byte("three"), Properties: []byte(properties("UNIQ_KEY", "3"))},
	}, "i", properties("header", "shared")), "queueId", "0", "queueOffset", "1")
	c.awaitMax(4)

	var bodies, ids []string
	records := c.records(c.pull(1))
	for _, r := range records {
		bodies, ids = append(bodies, string(r.Body)), append(ids, stored.OffsetID(r.StoreHost, r.LogOffset))
		equal(c, "checksum", r.CRC, stored.Checksum(r.Body))
		equal(c, "born time", r.BornTime, 1700000000123)
	}
	equal(c, "bodies", bodies, []string{"one", "", "three"})
	equal(c, "ids", reply.Fields.Get("msgId"), strings.Join(ids, ","))
	equal(c, "flag", records[0].Flag, 7)
	got, want := propertiesOf(records[0]), map[string]string{"UNIQ_KEY": "1", "TAGS": "a"}
	if c.v4 || c.v53 {
		want["header"], want["CLUSTER"] = "shared", got["CLUSTER"]
	}
	if c.v53 {
		want["MSG_REGION"], want["TRACE_ON"] = "DefaultRegion", "true"
	}
	equal(c, "properties", got, want)
}

func sendLimits(c *client) {
	const limit = 4 << 20
	c.createTopic()
	invalid := c.differs(remoting.InvalidParameter, remoting.SystemError)
	c.want(c.send("order", "e", "2"), invalid)
	c.want(c.send("order", "b", "no spaces"), invalid)
	c.want(c.send(strings.Repeat("x", limit+1)), remoting.MessageIllegal)
	c.want(c.send("order", "i", properties("long", strings.Repeat("x", stored.MaxPropertiesBytes-10))), remoting.MessageIllegal)
	c.want(c.sendBatch(slices.Repeat([]stored.Entry{{Body: make([]byte, limit/4)}}, 4)), c.differs(remoting.SystemError, remoting.MessageIllegal))
	c.want(c.send("not entries", "m", "true"), remoting.SystemError)
	c.want(c.sendBatch([]stored.Entry{{Body: []byte("order")}}, "b", "%RETRY%"+c.group), c.differs(remoting.MessageIllegal, remoting.Success))
	if !c.v4 { // which stores it
		c.want(c.send(""), remoting.SystemError)
	}
	c.ok(c.send(strings.Repeat("x", limit)), "queueOffset", "0")

	// Only clients honour the write bit, and the lower count of queues.
	c.ok(c.updateTopic("perm", "4", "writeQueueNums", "1"))
	c.ok(c.send("order", "e", "1"), "queueId", "1", "queueOffset", "0")
	c.ok(c.send("order", "e", "-1"), "queueId", "0", "queueOffset", "1")
}

func sendCreatesTopic(c *client) {
	c.want(c.send("order", "c", "no-template"), remoting.TopicNotExist)
	c.ok(c.send("order", "d", "3"))
	c.awaitRoute(3, 3, 6)
	c.topic += "-wide"
	c.ok(c.send("order", "d", "100"))
	c.awaitRoute(8, 8, 6)
}
