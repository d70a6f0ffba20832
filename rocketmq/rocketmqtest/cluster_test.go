package rocketmqtest_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// embedded starts a cluster in which the client's topic has two queues on each broker.
func embedded(t *testing.T, config rocketmqtest.Config) (*rocketmqtest.Cluster, *rocketmqtest.Broker, *client) {
	cluster, on := start(t, config)
	c := connect(t, on)
	cluster.CreateTopic(c.topic, 2)
	return cluster, cluster.Broker("broker-a"), c
}

func orders(count int) []rocketmqtest.Message {
	messages := make([]rocketmqtest.Message, count)
	for i := range messages {
		messages[i].Body = fmt.Append(nil, "order ", i)
	}
	return messages
}

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *client) masters() map[string]string {
	c.Helper()
	masters := map[string]string{}
	for _, b := range bodyOf[route](c, c.route()).BrokerDatas {
		masters[b.BrokerName] = b.BrokerAddrs["0"]
	}
	return masters
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, config := range map[string]rocketmqtest.Config{
		"negative":     {Brokers: -1},
		"at most 26":   {Brokers: 27},
		"not loopback": {Host: "0.0.0.0"},
	} {
		if _, err := rocketmqtest.Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestStopRestartAndFailover(t *testing.T) {
	cluster, a, c := embedded(t, rocketmqtest.Config{Brokers: 2})
	b, first := cluster.Broker("broker-b"), a.Addr()
	a.Append(c.topic, 0, orders(3)...)
	a.SetGroupOffset(c.group, c.topic, 0, 2)
	c.ok(c.heartbeat("one", ""))
	equal(c, "members", a.Members(c.group), []string{"one"})
	held := c.heldPull(3)

	a.Stop()
	equal(c, "the held pull fails", strings.Contains((<-held).Remark, remoting.ErrConnLost.Error()), true)
	equal(c, "masters", c.masters(), map[string]string{"broker-b": b.Addr()})
	equal(c, "members", a.Members(c.group), nil)

	c.must(a.Restart())
	equal(c, "masters", c.masters(), map[string]string{"broker-a": first, "broker-b": b.Addr()})
	c = c.as("", "")
	c.wantOffsets(c.pull(0), 3, 0, 1, 2)

	c.must(a.Failover())
	a.Truncate(c.topic, 0, 1)
	<-c.conn.Done()
	c.broker = c.masters()["broker-a"]
	equal(c, "a new address", c.broker == a.Addr() && c.broker != first, true)
	c = c.as("", "")
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "2")
	c.want(c.pull(2), remoting.PullOffsetMoved, "nextBeginOffset", "1")

	added, err := cluster.AddBroker()
	c.must(err)
	added.CreateTopic(c.topic, 1)
	equal(c, "the third master", c.masters()["broker-c"], added.Addr())

	c.must(cluster.Close())
	equal(c, "a restart after Close fails", a.Restart() != nil, true)
}

func TestNameServersStopAlone(t *testing.T) {
	cluster, _, c := embedded(t, rocketmqtest.Config{NameServers: 2})
	cluster.StopNameServer(0)
	<-c.names.Done()
	c.names = dial(t, cluster.NameServers()[1], remoting.Options{})
	c.ok(c.route())
	c.must(cluster.RestartNameServer(0))
	c.ok(c.as("", "").route())
}

func TestIPv6(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this system has no IPv6 loopback:", err)
	}
	probe.Close()
	for format, bare := range map[string]bool{"[::1]:%s": false, "::1:%s": true} {
		_, broker, c := embedded(t, rocketmqtest.Config{Host: "::1", BareIPv6: bare})
		_, port, err := net.SplitHostPort(broker.Addr())
		c.must(err)
		equal(c, "address", c.masters()["broker-a"], fmt.Sprintf(format, port))
		c.ok(c.send("order"))
		r := c.records(c.pull(0))[0]
		equal(c, "flags", r.SysFlag, stored.FlagBornHostV6|stored.FlagStoreHostV6)
		equal(c, "store host", r.StoreHost.String(), broker.Addr())
	}
}

func TestTLS(t *testing.T) {
	certificates, err := lab.NewCertificates()
	if err != nil {
		t.Fatal(err)
	}
	server := certificates.ServerTLS()
	server.ClientAuth = tls.RequireAndVerifyClientCert
	_, _, c := embedded(t, rocketmqtest.Config{TLS: server})
	if _, err := c.conn.Call(t.Context(), c.pullRequest(0), patience); !errors.Is(err, remoting.ErrConnLost) {
		t.Errorf("plaintext: got %v, want a lost connection", err)
	}
	secure := remoting.Options{TLS: certificates.ClientTLS()}
	c.names, c.conn = dial(t, c.nameServer, secure), dial(t, c.broker, secure)
	c.ok(c.route())
	c.ok(c.send("order"))
}

func TestMaxHold(t *testing.T) {
	_, _, c := embedded(t, rocketmqtest.Config{MaxHold: time.Millisecond})
	c.want(<-c.heldPull(0), remoting.PullNotFound)
}

func TestOperatorActions(t *testing.T) {
	_, broker, c := embedded(t, rocketmqtest.Config{})
	broker.Append(c.topic, 0, orders(10)...)
	broker.Trim(c.topic, 0, 4)
	c.want(c.pull(3), remoting.PullOffsetMoved, "remark", "OFFSET_TOO_SMALL", "nextBeginOffset", "4")
	equal(c, "first body", string(c.records(c.pull(4))[0].Body), "order 4")
	c.ok(c.ask(remoting.SearchOffset, "timestamp", "1"), "offset", "4")
	c.want(c.ask(remoting.QueryConsumerOffset), remoting.QueryNotFound)

	held := c.heldPull(10)
	c.ok(c.ask(remoting.GetMinOffset), "offset", "4")
	broker.ResetOffset(c.group, c.topic, 0, 5)
	c.want(<-held, remoting.PullOffsetMoved, "remark", "OFFSET_RESET", "nextBeginOffset", "5")
	offset, found := broker.GroupOffset(c.group, c.topic, 0)
	equal(c, "group offset", fmt.Sprint(offset, found), "5 true")

	broker.Trim(c.topic, 0, 99)
	equal(c, "range", fmt.Sprint(broker.Range(c.topic, 0)), "10 10")
	broker.SetAccess(c.topic, false, true)
	c.awaitRoute(2, 2, remoting.PermWrite)
	c.want(c.pull(10), remoting.NoPermission)
}

func TestPostponedMessagesAreRefused(t *testing.T) {
	_, _, c := embedded(t, rocketmqtest.Config{})
	c.want(c.send("order", "i", properties("DELAY", "3")), remoting.MessageIllegal)
}

func TestUnknownQueuePanics(t *testing.T) {
	_, broker, c := embedded(t, rocketmqtest.Config{})
	defer func() { equal(c, "names the way out", strings.Contains(fmt.Sprint(recover()), "CreateTopic"), true) }()
	broker.Append(c.topic, 2, orders(1)...)
}

func TestAppendedMessagesReadBack(t *testing.T) {
	_, broker, c := embedded(t, rocketmqtest.Config{})
	body := []byte(strings.Repeat("订单 ", 1000))
	var messages []rocketmqtest.Message
	for i, compression := range []rocketmqtest.Compression{rocketmqtest.Uncompressed, rocketmqtest.Zlib, rocketmqtest.LZ4, rocketmqtest.Zstd, rocketmqtest.Gzip} {
		messages = append(messages, rocketmqtest.Message{
			Body: body, ID: "an-id", Tag: "paid", Keys: []string{"k1", "k2"}, Group: "shop-1", Properties: map[string]string{"city": "Zürich"},
			Born: time.UnixMilli(500), Stored: time.UnixMilli(int64(1000 + i)), Compression: compression,
		})
	}
	broker.Append(c.topic, 0, messages...)
	equal(c, "messages", broker.Messages(c.topic, 0), messages)
	c.ok(c.ask(remoting.SearchOffset, "timestamp", "1003"), "offset", "3")
	for i, r := range c.records(c.pull(1)) {
		expanded, err := stored.NewDecompressor(len(body)).Expand(r.Body, r.SysFlag)
		if err != nil || string(expanded) != string(body) || len(r.Body) > len(body)/10 || r.CRC != stored.Checksum(r.Body) {
			t.Errorf("message %d: %d bytes expand to %d, %v", i+1, len(r.Body), len(expanded), err)
		}
	}
}

func TestDamagedMessages(t *testing.T) {
	_, broker, c := embedded(t, rocketmqtest.Config{})
	broker.Append(c.topic, 0,
		rocketmqtest.Message{Body: []byte("not zlib"), Compression: rocketmqtest.Zlib, Raw: true},
		rocketmqtest.Message{Body: []byte("order"), Damage: rocketmqtest.BadChecksum},
		rocketmqtest.Message{Body: []byte("order"), Tag: "paid", Damage: rocketmqtest.BadLength},
	)
	records := c.records(c.pull(0, "maxMsgNums", "2"))
	equal(c, "raw body", string(records[0].Body), "not zlib")
	equal(c, "raw flags", records[0].SysFlag, stored.FlagCompressed|stored.FlagZlib)
	equal(c, "read back as raw", broker.Messages(c.topic, 0)[0].Raw, true)
	equal(c, "checksum holds", records[1].CRC == stored.Checksum(records[1].Body), false)
	if _, _, err := stored.DecodeRecord(c.ok(c.pull(2)).Body); err == nil || !strings.Contains(err.Error(), "body runs past") {
		t.Errorf("a bad length: got %v", err)
	}
}

func BenchmarkAppendAndPull(b *testing.B) {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		b.Fatal(err)
	}
	defer cluster.Close()
	broker, batch := cluster.Broker("broker-a"), orders(32)
	broker.CreateTopic("orders", 1)
	conn, err := remoting.Dial(b.Context(), broker.Addr(), remoting.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	c := client{topic: "orders", group: "readers"}
	offset := 0
	for ; b.Loop(); offset += len(batch) {
		broker.Append("orders", 0, batch...)
		if reply, err := conn.Call(b.Context(), c.pullRequest(offset), patience); err != nil || reply.Code != remoting.Success {
			b.Fatal(reply, err)
		}
	}
	b.ReportMetric(float64(offset)/b.Elapsed().Seconds(), "messages/s")
}
