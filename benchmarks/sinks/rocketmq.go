package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/proxy"
)

// sendBareBatch is how many messages send-bare puts in a request.
const sendBareBatch = 100

type broker struct {
	cluster *lab.Cluster
	client  *rocketmq.Client
}

func newBroker(ctx context.Context, proxy lab.Proxy) (broker, error) {
	cluster, err := lab.Start(ctx, lab.Options{Stock: true, Proxy: proxy})
	if err != nil {
		return broker{}, err
	}
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{cluster.NameServer}, Timeout: time.Minute})
	if err != nil {
		return broker{}, errors.Join(err, cluster.Close())
	}
	return broker{cluster, client}, nil
}

func startBroker(ctx context.Context, _ string) (target, error) { return newBroker(ctx, lab.NoProxy) }

func (b broker) prepare(ctx context.Context, topic string) error {
	return b.cluster.CreateTopic(ctx, topic, lanes)
}

func (b broker) plain(ctx context.Context, topic string, count int) (time.Duration, error) {
	peer := exec.CommandContext(ctx, filepath.Join(*programs, "peers"), "send-bare", "-namesrv", b.cluster.NameServer, "-topic", topic, "-n", strconv.Itoa(count))
	peer.Stderr = os.Stderr
	output, err := peer.Output()
	var sent, rate float64
	if err == nil {
		_, err = fmt.Sscanf(string(output), "n=%g msgs_per_s=%g", &sent, &rate)
	}
	return time.Duration(sent / rate * float64(time.Second)), err
}

func tagged(o orders.Order) (rocketmq.Outgoing, error) { return rocketmq.Outgoing{Tag: o.Status}, nil }

func (b broker) ours(ctx context.Context, topic string, count int) (time.Duration, error) {
	config := producer.Config{NameServers: []string{b.cluster.NameServer}, Topic: topic, BatchSize: sendBareBatch}
	return runJob(ctx, count, producer.New(config, codec.JSON[orders.Order](), tagged))
}

func (b broker) collect(ctx context.Context, topic string) (count int, _ error) {
	queues, err := b.client.Queues(ctx, topic)
	for _, q := range queues {
		if err := b.client.AwaitIndex(ctx, q); err != nil {
			return 0, err
		}
		held, err := b.client.Range(ctx, q)
		if err != nil {
			return 0, err
		}
		count += int(held.Max)
	}
	return count, err
}

func (b broker) close() { _, _ = b.client.Close(), b.cluster.Close() }

// proxyRequests is the sink's default bound.
const proxyRequests = 64

type proxied struct{ broker }

func startProxy(ctx context.Context, _ string) (target, error) {
	b, err := newBroker(ctx, lab.LocalProxy)
	return proxied{b}, err
}

func (p proxied) plain(ctx context.Context, topic string, count int) (time.Duration, error) {
	caller := proxywire.Caller{ID: "plain"}
	conn, err := caller.Dial(p.cluster.ProxyGRPC)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	client, bodies := v2.NewMessagingServiceClient(conn), codec.JSON[orders.Order]()
	return runLoop(ctx, count, count, func(ctx context.Context, _ int, batch []orders.Order, _ bool) error {
		var sending errgroup.Group
		sending.SetLimit(proxyRequests / lanes)
		for _, order := range batch {
			sending.Go(func() error {
				body, _ := bodies.Encode(nil, order) // an order always encodes
				system := &v2.SystemProperties{MessageId: rand.Text(), Tag: &order.Status, MessageType: v2.MessageType_NORMAL, BornTimestamp: timestamppb.Now()}
				message := &v2.Message{Topic: &v2.Resource{Name: topic}, SystemProperties: system, Body: body}
				return proxywire.Outcome(client.SendMessage(caller.Signed(ctx), &v2.SendMessageRequest{Messages: []*v2.Message{message}}))
			})
		}
		return sending.Wait()
	})
}

func (p proxied) ours(ctx context.Context, topic string, count int) (time.Duration, error) {
	return runJob(ctx, count, proxy.New(proxy.Config{Endpoint: p.cluster.ProxyGRPC, Topic: topic}, codec.JSON[orders.Order](), tagged))
}
