//go:build integration

package rocketmq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// A proxy keeps heartbeats from the brokers, so no retry topic leads mqadmin to the group, and it needs the topic too.
func (s *site) testProgress(t *testing.T, nameTopic bool) {
	q, group := s.fresh(t, 1)
	s.fill(t, q, outgoing(q.Topic, 0, 100))
	client := connect(t, s.config)
	consumer := consume(t, client, reading(q, group, rocketmq.Filter{}))
	args := []string{"consumerProgress", "-g", group}
	if nameTopic {
		args = append(args, "-t", q.Topic)
	}
	wantLag := func(lag int) {
		t.Helper()
		if output := s.mqadmin(t, args...); !strings.Contains(output, fmt.Sprintf("Diff Total: %d\n", lag)) {
			t.Fatalf("want a lag of %d in:\n%s", lag, output)
		}
	}
	testkit.Must(t, consumer.Commit(testContext(t), map[rocketmq.Queue]int64{q: 30}))
	wantLag(70)
	testkit.Must(t, consumer.Commit(testContext(t), map[rocketmq.Queue]int64{q: 45}))
	testkit.Must(t, client.Close())
	wantLag(55)
}

func (s *site) testConsumerStatus(t *testing.T) {
	q, group := s.fresh(t, 1)
	config := s.config
	config.ClientID = "shown"
	consume(t, connect(t, config), reading(q, group, rocketmq.Filter{Tags: "paid"}))
	output := s.mqadmin(t, "consumerStatus", "-g", group, "-i", "shown")
	for _, want := range []string{"CONSUME_ACTIVELY", q.Topic, "paid"} {
		if !strings.Contains(output, want) {
			t.Fatalf("want %s in:\n%s", want, output)
		}
	}
}

func (s *site) testReset(t *testing.T) {
	q, group := s.fresh(t, 1)
	s.fill(t, q, outgoing(q.Topic, 0, 50))
	resets := make(chan string, 8)
	config := reading(q, group, rocketmq.Filter{})
	config.OnOffsetReset = func(q rocketmq.Queue, offset int64) { resets <- fmt.Sprint(q, " to ", offset) }
	consumer := consume(t, s.client, config)
	wantNumbered(t, consumer, q, 0, 50)
	testkit.Must(t, consumer.Commit(testContext(t), map[rocketmq.Queue]int64{q: 50}))
	s.mqadmin(t, "resetOffsetByTime", "-g", group, "-t", q.Topic, "-s", "1000")
	if got := await(t, resets); !strings.HasPrefix(got, q.String()+" to ") || strings.HasSuffix(got, " 50") {
		t.Fatal("the reset was reported as " + got)
	}
	s.fill(t, q, outgoing(q.Topic, 50, 10))
	wantNumbered(t, consumer, q, 50, 60)
}

func (s *site) testTLS(t *testing.T) {
	q, group := s.fresh(t, 1)
	config := s.config
	config.TLS = s.cluster.Certificates.ClientTLS()
	runPullJob(t, connect(t, config), q, group)

	config.TLS = s.cluster.Certificates.ClientTLS()
	config.TLS.Certificates = nil
	_, err := connect(t, config).Queues(testContext(t), q.Topic)
	wantError(t, err, nil, "TLS")

	strangers, err := lab.NewCertificates()
	testkit.Must(t, err)
	config.TLS = strangers.ClientTLS()
	_, err = connect(t, config).Queues(testContext(t), q.Topic)
	wantError(t, err, nil, "unknown authority")
}

func (s *site) testJava(t *testing.T) {
	plain, group := s.fresh(t, 1)
	ours, _ := s.fresh(t, 1)
	batched := rocketmq.Queue{Topic: "batched", Broker: "broker-a"}
	s.mqadmin(t, "updateTopic", "-c", lab.ClusterName, "-t", batched.Topic, "-r", "1", "-w", "1", "-a", "+queue.type=BatchCQ")
	var want []string
	for _, numbers := range [][]string{{"0"}, {"1", "2"}} {
		var messages []rocketmq.Outgoing
		for _, n := range numbers {
			messages = append(messages, rocketmq.Outgoing{
				Body: []byte("body" + n), ID: "id" + n, Tag: "tag" + n, Keys: []string{"k", n}, Group: "g" + n, Properties: map[string]string{"n": n},
			})
			want = append(want, strings.ReplaceAll("read|body#|id#|tag#|k #|#|g#\n", "#", n))
		}
		s.fill(t, ours, messages)
	}
	output, err := s.cluster.Java(testContext(t), "testdata/Peer.java", "", plain.Topic, batched.Topic, ours.Topic, "3")
	testkit.Must(t, err)
	if !strings.Contains(output, strings.Join(want, "")) {
		t.Fatalf("Java read:\n%s", output)
	}

	wantJava := func(q rocketmq.Queue, first, end int64, repeats int) {
		t.Helper()
		consumer := consume(t, s.client, reading(q, group, rocketmq.Filter{}))
		defer consumer.Close()
		testkit.Must(t, consumer.Seek(testContext(t), q, rocketmq.AtOffset(first)))
		messages := readTo(t, consumer, q, end)
		equal(t, "messages", int64(len(messages)), end-first)
		for i, m := range messages {
			n := fmt.Sprint(first + int64(i))
			equal(t, "message", fmt.Sprintln(m.Offset, m.Tag(), m.Keys(), m.Properties()), strings.ReplaceAll("# tag# [k #] map[n:é#]\n", "#", n))
			equal(t, "body "+n+" matches", string(m.Body) == strings.Repeat("body"+n, repeats), true)
		}
	}
	wantJava(plain, 0, 3, 13_000)
	wantJava(batched, 0, 100, 1)
	wantJava(batched, 14, 100, 1)

	t.Run("our batches on BatchCQ", func(t *testing.T) {
		s.fill(t, batched, outgoing(batched.Topic, 100, 10))
		s.fill(t, batched, outgoing(batched.Topic, 110, 10))
		consumer := consume(t, s.client, reading(batched, group, rocketmq.Filter{}))
		testkit.Must(t, consumer.Seek(testContext(t), batched, rocketmq.AtOffset(103)))
		wantNumbered(t, consumer, batched, 103, 120)
	})
}

func (s *site) testRestart(t *testing.T) {
	q, group := s.fresh(t, 1)
	s.fill(t, q, outgoing(q.Topic, 0, 100))
	client := connect(t, rocketmq.Config{NameServers: s.config.NameServers})
	consumer := consume(t, client, reading(q, group, rocketmq.Filter{}))
	wantNumbered(t, consumer, q, 0, 100)
	testkit.Must(t, s.client.Close())
	broker := s.cluster.Broker(q.Broker)
	testkit.Must(t, broker.Stop(testContext(t)))
	testkit.Await(t, "the outage shows", func() bool { return consumer.Status(q).Err != nil })
	testkit.Must(t, broker.Restart(testContext(t)))
	_, err := newProducer(t, client, rocketmq.ProducerConfig{}).Send(testContext(t), outgoing(q.Topic, 100, 100)...)
	testkit.Must(t, err)
	wantNumbered(t, consumer, q, 100, 200)
}
