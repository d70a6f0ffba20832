package rocketmqtest_test

import (
	"testing"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func spoilSends(cluster *rocketmqtest.Cluster, fault rocketmqtest.Fault) (remove func()) {
	return cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Kind == rocketmqtest.Send {
			return fault
		}
		return rocketmqtest.Fault{}
	})
}

func TestFaults(t *testing.T) {
	const silence = -100
	never := make(chan struct{})
	for name, test := range map[string]struct {
		fault  rocketmqtest.Fault
		stored string
		code   int
	}{
		"none":         {rocketmqtest.Fault{}, "1", remoting.Success},
		"fail":         {rocketmqtest.Fail(remoting.SystemBusy, "busy"), "0", remoting.SystemBusy},
		"fail after":   {rocketmqtest.FailAfter(remoting.FlushDiskTimeout, "slow disk"), "1", remoting.FlushDiskTimeout},
		"drop":         {rocketmqtest.Drop(), "0", silence},
		"lose reply":   {rocketmqtest.LoseReply(), "1", silence},
		"hold request": {rocketmqtest.HoldRequest(never), "0", silence},
		"hold reply":   {rocketmqtest.HoldReply(never), "1", silence},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, _, c := embedded(t, rocketmqtest.Config{})
			remove := spoilSends(cluster, test.fault)
			sent := c.begin(c.sendRequest([]byte("order")))
			// A connection's requests are taken in order, so any reply to the send comes before this one.
			c.ok(c.ask(remoting.GetMaxOffset), "offset", test.stored)
			code := silence
			if len(sent) > 0 {
				code = (<-sent).Code
			}
			equal(c, "code", code, test.code)
			remove()
			c.ok(c.send("order"), "queueOffset", test.stored)
		})
	}
}

func TestHeldReplyIsStale(t *testing.T) {
	cluster, broker, c := embedded(t, rocketmqtest.Config{})
	release := make(chan struct{})
	remove := spoilSends(cluster, rocketmqtest.HoldReply(release))
	sent := c.begin(c.sendRequest([]byte("order")))
	c.awaitMax(1)
	remove()
	broker.Append(c.topic, 0, orders(1)...)
	close(release)
	c.ok(<-sent, "queueOffset", "0")
}

func TestHeldRequestOutlivesItsSender(t *testing.T) {
	cluster, _, c := embedded(t, rocketmqtest.Config{})
	release := make(chan struct{})
	spoilSends(cluster, rocketmqtest.HoldRequest(release))
	c.begin(c.sendRequest([]byte("order")))
	c.ok(c.ask(remoting.GetMaxOffset), "offset", "0")
	c.conn.Close()
	close(release)
	c.as("", "").awaitMax(1)
}

func TestDisconnect(t *testing.T) {
	cluster, broker, c := embedded(t, rocketmqtest.Config{})
	spoilSends(cluster, rocketmqtest.Disconnect())
	c.begin(c.sendRequest([]byte("order")))
	<-c.conn.Done()
	equal(c, "stored", len(broker.Messages(c.topic, 0)), 0)
}

func TestHookMayStopItsBroker(t *testing.T) {
	cluster, broker, c := embedded(t, rocketmqtest.Config{})
	cluster.Intercept(func(rocketmqtest.Request) rocketmqtest.Fault {
		broker.Stop()
		return rocketmqtest.Fault{}
	})
	c.begin(c.sendRequest([]byte("order")))
	<-c.conn.Done()
	c.must(cluster.Close())
	equal(c, "stored", len(broker.Messages(c.topic, 0)), 0)
}

func TestHookSeesTheRequest(t *testing.T) {
	cluster, _, c := embedded(t, rocketmqtest.Config{})
	seen := make(chan rocketmqtest.Request, 1)
	cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		seen <- r
		return rocketmqtest.Fault{}
	})
	check := func(conn *remoting.Conn, command *remoting.Command, want rocketmqtest.Request) {
		t.Helper()
		c.callOn(conn, command)
		want.Code, want.Fields, want.Body = command.Code, command.Fields.Map(), command.Body
		equal(c, "request", <-seen, want)
	}
	check(c.conn, c.sendRequest([]byte("order"), "e", "1"), rocketmqtest.Request{Server: "broker-a", Kind: rocketmqtest.Send, Topic: c.topic, Queue: 1})
	check(c.conn, c.pullRequest(0), rocketmqtest.Request{Server: "broker-a", Kind: rocketmqtest.Pull, Topic: c.topic, Group: c.group})
	check(c.names, request(remoting.GetClusterInfo, nil, nil), rocketmqtest.Request{Server: "namesrv-0", Kind: rocketmqtest.Other, Queue: -1})
}
