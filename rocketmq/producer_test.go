package rocketmq_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestSendBatchesAndSpreadsEvenly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	requests := w.spoil(rocketmqtest.Send, 0, rocketmqtest.Fault{})
	messages := outgoing(topic, 0, 6000)
	receipts, err := newProducer(t, w.client, rocketmq.ProducerConfig{}).Send(w.ctx, messages...)
	testkit.Must(t, err)
	// A queue's first message goes alone, unless another queue has already shown that the topic needs no keys.
	if got := requests.Load(); got < 9 || got > 12 {
		t.Errorf("got %d requests, want 2 batches for each of 4 queues, and 1 to 4 single messages", got)
	}
	queues, ids := map[rocketmq.Queue][]rocketmqtest.Message{}, map[string]bool{}
	for i, r := range receipts {
		if queues[r.Queue] == nil {
			queues[r.Queue] = w.cluster.Broker(r.Queue.Broker).Messages(topic, r.Queue.ID)
			equal(t, "messages in a queue", len(queues[r.Queue]), 1500)
		}
		m := queues[r.Queue][r.Offset]
		equal(t, "message", string(m.Body)+" "+m.ID, string(messages[i].Body)+" "+r.ID)
		ids[r.ID] = true
	}
	equal(t, "distinct ids", len(ids), 6000)
}

// wantOwnAttributes sends batches of 10 and one message alone, and resumes inside a batch.
func wantOwnAttributes(t *testing.T, client *rocketmq.Client, q rocketmq.Queue, group string) {
	t.Helper()
	messages := outgoing(q.Topic, 0, 31)
	for i := range messages {
		n := strconv.Itoa(i)
		m := &messages[i]
		m.ID, m.Tag, m.Keys, m.Group, m.Properties = "id"+n, "tag"+n, []string{"k", n}, "g"+n, map[string]string{"n": "é" + n}
	}
	_, err := newProducer(t, client, rocketmq.ProducerConfig{BatchSize: 10}).SendTo(testContext(t), q, messages...)
	testkit.Must(t, err)
	config := rocketmq.PullConfig{Group: group, Topics: map[string]rocketmq.Filter{q.Topic: {}}}
	for _, first := range []int64{0, 14} {
		consumer := consume(t, client, config)
		got := readTo(t, consumer, q, 31)
		equal(t, "messages", len(got), 31-int(first))
		for i, m := range got {
			want := messages[int(first)+i]
			equal(t, "message", fmt.Sprintln(string(m.Body), m.ID(), m.Tag(), m.Keys(), m.Group(), m.Properties()),
				fmt.Sprintln(string(want.Body), want.ID, want.Tag, want.Keys, want.Group, want.Properties))
		}
		testkit.Must(t, consumer.Commit(testContext(t), map[rocketmq.Queue]int64{q: 14}))
		testkit.Must(t, consumer.Close())
	}
}

func TestBatches(t *testing.T) {
	t.Parallel()
	wantOwnAttributes(t, plainWorld(t, 1).client, queue0, group)
}

// wantLargeBodies sends more than one request may hold.
func wantLargeBodies(t *testing.T, client *rocketmq.Client, q rocketmq.Queue, group string) {
	t.Helper()
	var messages []rocketmq.Outgoing
	for _, size := range []int{10, 900_000, 900_000, 4 << 20, 10, 400_000, 400_000, 400_000, 2 << 20} {
		messages = append(messages, rocketmq.Outgoing{Body: make([]byte, size)})
	}
	_, err := newProducer(t, client, rocketmq.ProducerConfig{}).SendTo(testContext(t), q, messages...)
	testkit.Must(t, err)
	consumer := consume(t, client, rocketmq.PullConfig{Group: group, Topics: map[string]rocketmq.Filter{q.Topic: {}}})
	got := readTo(t, consumer, q, int64(len(messages)))
	for i, m := range messages {
		equal(t, "size", len(got[i].Body), len(m.Body))
	}
}

func TestLargeBodies(t *testing.T) {
	t.Parallel()
	wantLargeBodies(t, plainWorld(t, 1).client, queue0, group)
}

func TestPausesGrowWhileABrokerIsBusy(t *testing.T) {
	t.Parallel()
	const refusals = 3
	w, sends := plainWorld(t, 1), make(chan time.Time, 100)
	w.cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Send {
			sends <- time.Now()
			if len(sends) <= refusals {
				fault = rocketmqtest.Fail(2, "busy")
			}
		}
		return fault
	})
	unhurried := connect(t, rocketmq.Config{NameServers: w.cluster.NameServers()})
	_, err := newProducer(t, unhurried, rocketmq.ProducerConfig{}).Send(w.ctx, outgoing(topic, 0, 1)...)
	testkit.Must(t, err)
	last := <-sends
	for i := range refusals {
		next := <-sends
		if least := 25 * time.Millisecond << i; next.Sub(last) < least {
			t.Errorf("pause %d took %v, want at least %v", i+1, next.Sub(last), least)
		}
		last = next
	}
}

func TestBusyBroker(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 4)
	var sends atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Send && sends.Add(1)%3 == 0 {
			return rocketmqtest.Fail(2, "busy")
		}
		return none
	})
	const keys, perKey = 20, 50
	producer := newProducer(t, w.client, rocketmq.ProducerConfig{BatchSize: 7, Attempts: 100})
	var messages []rocketmq.Outgoing
	for i := range keys * perKey {
		messages = append(messages, rocketmq.Outgoing{Topic: topic, Group: fmt.Sprint("key", i%keys), Body: fmt.Append(nil, i/keys)})
	}
	for _, half := range [][]rocketmq.Outgoing{messages[:333], messages[333:]} {
		_, err := producer.Send(w.ctx, half...)
		testkit.Must(t, err)
	}
	for id, total := 0, 0; total < len(messages); id++ {
		next := map[string]int{}
		for _, m := range w.broker.Messages(topic, id) {
			equal(t, "next of "+m.Group, string(m.Body), strconv.Itoa(next[m.Group]))
			next[m.Group]++
			total++
		}
		for key, count := range next {
			equal(t, "messages of "+key, count, perKey)
		}
	}
}

func TestOnlyUngroupedMessagesLeaveALostBroker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	producer := newProducer(t, w.client, rocketmq.ProducerConfig{})
	grouped := rocketmq.Outgoing{Topic: topic, Group: "shop", Body: []byte("x")}
	receipts, err := producer.Send(w.ctx, grouped)
	testkit.Must(t, err)
	home := receipts[0].Queue
	w.cluster.Broker(home.Broker).Stop()

	receipts, err = producer.Send(w.ctx, outgoing(topic, 0, 8)...)
	testkit.Must(t, err)
	for _, r := range receipts {
		equal(t, "sent to the lost broker", r.Queue.Broker == home.Broker, false)
	}
	receipts, err = producer.Send(w.ctx, grouped, outgoing(topic, 0, 1)[0])
	wantError(t, err, nil, home.String())
	equal(t, "receipts", fmt.Sprint(receipts[0] == rocketmq.Receipt{}, receipts[1].ID != ""), "true true")

	testkit.Must(t, w.cluster.Broker(home.Broker).Restart())
	receipts, err = producer.Send(w.ctx, grouped)
	testkit.Must(t, err)
	equal(t, "queue", receipts[0].Queue, home)
}

func TestSendOutcomes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault    rocketmqtest.Fault
		attempts int
		stored   int
		fails    bool
	}{
		"not replicated in time":   {fault: rocketmqtest.FailAfter(12, ""), stored: 1},
		"not replicated, no retry": {fault: rocketmqtest.FailAfter(12, ""), attempts: 1, stored: 1, fails: true},
		"reply lost":               {fault: rocketmqtest.LoseReply(), stored: 2},
		"reply lost, one attempt":  {fault: rocketmqtest.LoseReply(), attempts: 1, stored: 1, fails: true},
		"refused, and not retried": {fault: rocketmqtest.Fail(13, "illegal"), fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{Timeout: shortTimeout})
			w.spoil(rocketmqtest.Send, 1, c.fault)
			_, err := newProducer(t, w.client, rocketmq.ProducerConfig{Attempts: c.attempts}).Send(w.ctx, outgoing(topic, 0, 1)...)
			equal(t, fmt.Sprint("failed, with ", err), err != nil, c.fails)
			stored := w.broker.Messages(topic, 0)
			equal(t, "stored", len(stored), c.stored)
			for _, m := range stored {
				equal(t, "id", m.ID, stored[0].ID)
			}
		})
	}
}

func TestSendHonoursTheRoute(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	producer := newProducer(t, w.client, rocketmq.ProducerConfig{})
	_, err := producer.Send(w.ctx, outgoing("odrers", 0, 1)...)
	wantError(t, err, rocketmq.ErrTopicNotFound, "odrers")
	w.broker.SetAccess(topic, true, false)
	_, err = producer.Send(w.ctx, outgoing(topic, 0, 1)...)
	wantError(t, err, nil, "no writable queue")
	_, err = producer.SendTo(w.ctx, rocketmq.Queue{Topic: topic, Broker: queue0.Broker, ID: 1}, outgoing(topic, 0, 1)...)
	wantError(t, err, nil, "writable")
	equal(t, "stored", len(w.broker.Messages(topic, 0)), 0)
	_, _ = producer.SendTo(w.ctx, queue0, outgoing(topic, 0, 1)...)
	equal(t, "stored in a named queue", len(w.broker.Messages(topic, 0)), 1)
}

func TestInvalidMessageStopsTheWholeSend(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	producer, body := newProducer(t, w.client, rocketmq.ProducerConfig{}), []byte("x")
	for phrase, bad := range map[string]rocketmq.Outgoing{
		"body is empty":         {Topic: topic},
		"the limit is 4194304":  {Topic: topic, Body: make([]byte, 4<<20+1)},
		"topic has no name":     {Body: body},
		"tag must be":           {Topic: topic, Body: body, Tag: "a\x02DELAY\x013"},
		"value must be":         {Topic: topic, Body: body, Properties: map[string]string{"a": "\xff"}},
		"has a space":           {Topic: topic, Body: body, Keys: []string{"a b"}},
		`be named "DELAY"`:      {Topic: topic, Body: body, Properties: map[string]string{"DELAY": "3"}},
		"properties have 40003": {Topic: topic, Body: body, Properties: map[string]string{"a": strings.Repeat("v", 40_000)}},
	} {
		_, err := producer.Send(w.ctx, rocketmq.Outgoing{Topic: topic, Body: body}, bad)
		wantError(t, err, rocketmq.ErrInvalid, "message 2 of 2", phrase)
	}
	equal(t, "stored", len(w.broker.Messages(topic, 0)), 0)
}
