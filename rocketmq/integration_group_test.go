//go:build integration

package rocketmq_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

func (s *site) testGroup(t *testing.T) {
	q, group := s.fresh(t, 6)
	runHandOvers(t, reading(q, group, rocketmq.Filter{}), q.Topic, func() *rocketmq.Client { return connect(t, s.config) })
}

// It leaves the cluster with a second broker.
func (s *site) testGroupTopology(t *testing.T) {
	q, group := s.fresh(t, 2)
	tm := newTeam(t, reading(q, group, rocketmq.Filter{}))
	tm.join(connect(t, s.config))
	leaver := tm.join(connect(t, s.config))
	var sent int64
	send := func() {
		t.Helper()
		client := connect(t, s.config) // It has the present route.
		defer client.Close()
		_, err := newProducer(t, client, rocketmq.ProducerConfig{}).Send(testContext(t), outgoing(q.Topic, 0, 120)...)
		testkit.Must(t, err)
		sent += 120
	}
	settle := func(shares ...int) {
		t.Helper()
		send()
		tm.wantShares(shares...)
		tm.wantRead(sent)
	}
	settle(1, 1)

	second, err := s.cluster.AddBroker(testContext(t), "broker-b")
	testkit.Must(t, err)
	testkit.Must(t, second.CreateTopic(testContext(t), q.Topic, 2))
	settle(2, 2)
	testkit.Must(t, second.CreateTopic(testContext(t), q.Topic, 3))
	settle(3, 2)
	tm.wantNoRepeats()

	testkit.Must(t, second.Stop(testContext(t)))
	settle(1, 1)
	testkit.Must(t, second.Restart(testContext(t)))
	settle(3, 2)

	// The queues of the stopped broker could not be committed, but from here on nothing may repeat.
	before, _ := tm.counts()
	queues, err := connect(t, s.config).Queues(testContext(t), q.Topic)
	testkit.Must(t, err)
	leaver.Pause(queues...)
	send()
	// The sixth queue shows when the members have the read-only route.
	s.mqadmin(t, "updateTopic", "-c", lab.ClusterName, "-t", q.Topic, "-r", "3", "-w", "3", "-p", "4")
	tm.wantShares(3, 3)
	_, err = newProducer(t, connect(t, s.config), rocketmq.ProducerConfig{Attempts: 1}).Send(testContext(t), outgoing(q.Topic, 0, 1)...)
	wantError(t, err, nil, "writable")
	testkit.Must(t, leaver.Close())
	tm.wantShares(6)
	tm.wantRead(sent)
	after, _ := tm.counts()
	equal(t, "repeats", after-before, 0)
}

// A broker can lose all but one of a group's first offsets in a topic, if they arrive together.
func (s *site) testFirstCommits(t *testing.T) {
	const queues = 16
	q, group := s.fresh(t, queues)
	ctx, sevens := testContext(t), offsets{}
	for q.ID = range queues {
		sevens[q] = 7
	}
	for i := range 40 {
		group := fmt.Sprint(group, "-", i)
		testkit.Must(t, s.cluster.CreateGroup(ctx, group))
		consumer, err := s.client.NewPullConsumer(ctx, reading(q, group, rocketmq.Filter{}))
		testkit.Must(t, err)
		testkit.Must(t, consumer.Commit(ctx, sevens))
		for q := range sevens {
			offset, _, err := consumer.Committed(ctx, q)
			testkit.Must(t, err)
			equal(t, fmt.Sprint("the offset of ", group, " in ", q), offset, 7)
		}
		testkit.Must(t, consumer.Close())
	}
}
