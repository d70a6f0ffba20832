//go:build integration && !race

package interop

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/apache/rocketmq-clients/golang/v5"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/sinktest"
)

// The target is a cluster of its own, which is reached through relays that can lose the reply to a send.
func TestJavaAndTheSDKReadEachMessageOfTheSinkOnce(t *testing.T) {
	t.Parallel()
	const queues, repliesToLose = 3, 2
	cluster := lab.StartFor(t, v5Lab)
	r := &rig{T: t, ctx: t.Context(), cluster: cluster, queue: rocketmq.Queue{Topic: sinkTopic}, group: "sdk"}
	r.must(cluster.CreateTopic(r.ctx, sinkTopic, queues))
	broker := cluster.Brokers()[0]
	var toLose atomic.Int64
	toBroker := relay(t, broker.Addr, func(reply []byte) []byte {
		if bytes.Contains(reply, []byte(`"msgId"`)) && bytes.Contains(reply, []byte(`"code":0`)) && toLose.Add(-1) >= 0 {
			return nil
		}
		return reply
	})
	toNameServer := relay(t, cluster.NameServer, func(reply []byte) []byte {
		return bytes.ReplaceAll(reply, []byte(broker.Addr), []byte(toBroker))
	})
	direct := rocketmq.Config{NameServers: []string{cluster.NameServer}, Timeout: patience}
	crashes.Run(t, crashes.Target{Address: toNameServer, Visible: readers.Records(t, direct, sinkTopic), Restart: func() {
		broker.Kill()
		toLose.Store(repliesToLose)
		r.must(broker.Restart(r.ctx))
	}})
	if toLose.Load() > 0 {
		t.Errorf("%d replies were never lost", toLose.Load())
	}

	var records []sinktest.Record
	keep := func(body []byte) {
		records = append(records, sinktest.Record{})
		r.must(json.Unmarshal(body, &records[len(records)-1]))
	}
	for _, m := range r.java(nil, "queues", "0", "1", "2") {
		keep(m.Body)
	}
	r.must(crashes.Verify(records))

	records = nil
	client := testkit.Open(r.T, rocketmq.NewClient, direct)
	r.must(cluster.CreateGroup(r.ctx, r.group))
	for id := range queues {
		r.must(client.SetGroupOffset(r.ctx, r.group, rocketmq.Queue{Topic: sinkTopic, Broker: broker.Name, ID: id}, 0))
	}
	consumer, err := sdk.NewSimpleConsumer(r.sdkConfig(), sdk.WithSimpleAwaitDuration(10*time.Second),
		sdk.WithSimpleSubscriptionExpressions(map[string]*sdk.FilterExpression{sinkTopic: sdk.SUB_ALL}))
	r.must(err)
	r.must(consumer.Start())
	defer func() { r.must(consumer.GracefulStop()) }()
	for len(records) < crashes.Messages() {
		views, err := consumer.Receive(r.ctx, 32, time.Hour)
		r.must(err)
		for _, view := range views {
			keep(view.GetBody())
		}
	}
	// A group that is not FIFO is promised no order.
	slices.SortFunc(records, func(a, b sinktest.Record) int { return cmp.Compare(a.Number, b.Number) })
	r.must(crashes.Verify(records))
}

// relay passes requests on as they are, and each reply as change leaves it. Nil loses it.
func relay(t *testing.T, server string, change func(reply []byte) []byte) (address string) {
	return testkit.Relay(t, "127.0.0.1:0", server, func(client, upstream net.Conn) {
		go testkit.Pipe(upstream, client)
		for size := uint32(0); binary.Read(upstream, binary.BigEndian, &size) == nil; {
			reply := make([]byte, size)
			if _, err := io.ReadFull(upstream, reply); err != nil {
				return
			}
			reply = change(reply)
			if reply != nil {
				_, _ = client.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
			}
		}
	})
}
