//go:build integration && !race

package interop

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	sdk "github.com/apache/rocketmq-clients/golang/v5"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

// An occupant is a consumer that has been started in the rig's group.
type occupant struct {
	read func() int64
	// These two are set only for Sluice's own.
	*testkit.Run
	*pipelines.Pipeline
}

func (r *rig) job(store checkpoint.Store, from source.Source[string]) occupant {
	var log testkit.Log
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(log.String())
		}
	})
	p := pipelines.New(pipelines.Config{Name: "guarded", Store: store, Logger: log.Logger()})
	pipelines.To(pipelines.From(p, "in", from), "out", new(fakes.Table[string]).Via(nil))
	return occupant{func() int64 { return p.Health().Read }, testkit.Start(r.T, p.Run), p}
}

func (r *rig) pullWith(store checkpoint.Store) occupant {
	return r.job(store, pull.New(pull.Config{
		NameServers: []string{r.cluster.NameServer}, Topic: r.queue.Topic, Group: r.group, Start: pull.GroupOffsets("", pull.Earliest()),
		LeaveRetries: true, // which an earlier occupant may have left
	}, codec.String()))
}

func (r *rig) ourPull() occupant { return r.pullWith(memory.New()) }

func (r *rig) ourPush() occupant {
	return r.job(nil, push.New(push.Config{
		Endpoint: r.cluster.ProxyGRPC, NameServers: []string{r.cluster.NameServer}, Topic: r.queue.Topic, Group: r.group,
	}, codec.String()))
}

func (r *rig) simpleWith(guard rocketmq.GuardMode) occupant {
	return r.job(nil, simple.New(simple.Config{
		Endpoint: r.cluster.ProxyGRPC, NameServers: []string{r.cluster.NameServer}, Topic: r.queue.Topic, Group: r.group, Guard: guard,
	}, codec.String()))
}

func (r *rig) ourSimple() occupant { return r.simpleWith("") }

func (r *rig) everything() map[string]*sdk.FilterExpression {
	return map[string]*sdk.FilterExpression{r.queue.Topic: sdk.SUB_ALL}
}

func (r *rig) sdkPush() occupant {
	var read atomic.Int64
	consumer, err := sdk.NewPushConsumer(r.sdkConfig(), sdk.WithPushSubscriptionExpressions(r.everything()),
		sdk.WithPushMessageListener(&sdk.FuncMessageListener{Consume: func(*sdk.MessageView) sdk.ConsumerResult {
			read.Add(1)
			return sdk.SUCCESS
		}}))
	r.must(err)
	r.must(consumer.Start())
	r.Cleanup(func() {
		go func() { _ = consumer.GracefulStop() }() // which takes 24 s
	})
	return occupant{read: read.Load}
}

func (r *rig) sdkSimple() occupant {
	var read atomic.Int64
	consumer, err := sdk.NewSimpleConsumer(r.sdkConfig(), sdk.WithSimpleAwaitDuration(10*time.Second), sdk.WithSimpleSubscriptionExpressions(r.everything()))
	r.must(err)
	r.must(consumer.Start())
	testkit.Start(r.T, func(ctx context.Context) error {
		for ctx.Err() == nil {
			views, _ := consumer.Receive(ctx, 32, patience) // An empty poll is an error too.
			read.Add(int64(len(views)))
		}
		return consumer.GracefulStop()
	})
	return occupant{read: read.Load}
}

func (r *rig) javaPush() occupant { return r.javaMember("testdata/Pusher.java") }
func (r *rig) javaPull() occupant { return r.javaMember("testdata/Member.java") }

func (r *rig) javaMember(program string) occupant {
	file := filepath.Join(r.TempDir(), "read")
	r.must(os.WriteFile(file, nil, 0o600))
	java := testkit.Start(r.T, func(ctx context.Context) error {
		_, err := r.cluster.Java(ctx, program, "", r.queue.Topic, r.group, file)
		return err
	})
	return occupant{read: func() int64 {
		if java.Ended() {
			r.Fatal(java.Wait())
		}
		text, err := os.ReadFile(file)
		r.must(err)
		return int64(bytes.Count(text, []byte("\n")))
	}}
}

// awaitReading sends messages until each of the consumers has read one more.
func (r *rig) awaitReading(consumers ...occupant) {
	r.Helper()
	producer, err := r.client.NewProducer(rocketmq.ProducerConfig{})
	r.must(err)
	for _, c := range consumers {
		for before := c.read(); c.read() == before; r.tick("the messages read", before) {
			if c.Run != nil && c.Ended() {
				r.Fatal(c.Wait())
			}
			_, err := producer.Send(r.ctx, message{Topic: r.queue.Topic, Body: []byte("x")})
			r.must(err)
		}
	}
}
