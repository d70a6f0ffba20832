package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

type offsets = map[rocketmq.Queue]int64

// A team is members of one group. They commit only when a queue is revoked, and
// fail the test if two own a queue at once or a message is skipped.
type team struct {
	*testing.T
	config rocketmq.PullConfig

	mu      sync.Mutex
	owners  map[rocketmq.Queue]*member
	read    offsets
	repeats int
	moves   int
}

type member struct {
	*rocketmq.PullConsumer
	readers map[rocketmq.Queue]chan struct{} // closed when each has ended
}

func newTeam(t *testing.T, config rocketmq.PullConfig) *team {
	return &team{T: t, config: config, owners: map[rocketmq.Queue]*member{}, read: offsets{}}
}

func subscribe(t *testing.T, client *rocketmq.Client, config rocketmq.PullConfig, sharing rocketmq.SubscribeConfig) *rocketmq.PullConsumer {
	t.Helper()
	consumer, err := client.NewPullConsumer(testContext(t), config)
	testkit.Must(t, err)
	testkit.Must(t, consumer.Subscribe(testContext(t), sharing))
	return consumer
}

func (tm *team) join(client *rocketmq.Client) *member { return tm.joinWith(client, nil) }

func (tm *team) joinWith(client *rocketmq.Client, allocate func(string, []string, []rocketmq.Queue) []rocketmq.Queue) *member {
	tm.Helper()
	consumer, err := client.NewPullConsumer(testContext(tm.T), tm.config)
	testkit.Must(tm.T, err)
	m := &member{PullConsumer: consumer, readers: map[rocketmq.Queue]chan struct{}{}}
	testkit.Must(tm.T, m.Subscribe(testContext(tm.T), rocketmq.SubscribeConfig{
		Allocate: allocate,
		OnAssigned: func(ctx context.Context, starts offsets) {
			tm.mu.Lock()
			defer tm.mu.Unlock()
			for q := range starts {
				if tm.owners[q] != nil {
					tm.Errorf("%v has two owners", q)
				}
				tm.owners[q], m.readers[q] = m, make(chan struct{})
				tm.moves++
				go tm.readQueue(ctx, m, q, m.readers[q])
			}
		},
		OnRevoked: func(ctx context.Context, polled offsets) {
			for q := range polled {
				<-m.readers[q]
			}
			if err := m.Commit(ctx, polled); err != nil {
				tm.Log("the last commit:", err)
			}
			tm.mu.Lock()
			defer tm.mu.Unlock()
			for q := range polled {
				delete(tm.owners, q)
			}
		},
	}))
	return m
}

func (tm *team) readQueue(ctx context.Context, m *member, q rocketmq.Queue, ended chan struct{}) {
	defer close(ended)
	for {
		batch, err := m.PollQueue(ctx, q)
		if err != nil {
			if !errors.Is(err, rocketmq.ErrRevoked) {
				tm.Error(err)
			}
			return
		}
		tm.mu.Lock()
		for _, message := range batch.Messages {
			switch next := tm.read[q]; {
			case message.Offset < next:
				tm.repeats++
			case message.Offset > next:
				tm.Errorf("%v: got offset %d, want %d", q, message.Offset, next)
			}
			tm.read[q] = max(tm.read[q], message.Offset+1)
		}
		tm.mu.Unlock()
	}
}

// queuesOf returns a member's queues as "a0", for queue 0 of broker-a.
func (tm *team) queuesOf(m *member) (names []string) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	for q, owner := range tm.owners {
		if owner == m {
			names = append(names, fmt.Sprint(q.Broker[len("broker-"):], q.ID))
		}
	}
	slices.Sort(names)
	return names
}

// wantShares waits until the members have these numbers of queues, in any order.
func (tm *team) wantShares(want ...int) {
	tm.Helper()
	testkit.Await(tm.T, fmt.Sprint("the shares are ", want), func() bool {
		tm.mu.Lock()
		defer tm.mu.Unlock()
		shares := map[*member]int{}
		for _, owner := range tm.owners {
			shares[owner]++
		}
		return slices.Equal(slices.Sorted(maps.Values(shares)), slices.Sorted(slices.Values(want)))
	})
}

func (tm *team) wantRead(total int64) {
	tm.Helper()
	testkit.Await(tm.T, fmt.Sprint(total, " messages are read"), func() bool {
		tm.mu.Lock()
		defer tm.mu.Unlock()
		var read int64
		for _, next := range tm.read {
			read += next
		}
		return read == total
	})
}

func (tm *team) counts() (repeats, moves int) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.repeats, tm.moves
}

func (tm *team) wantNoRepeats() {
	tm.Helper()
	repeats, _ := tm.counts()
	equal(tm.T, "repeats", repeats, 0)
}

// runHandOvers has members come and go on a topic of six queues, while messages flow.
func runHandOvers(t *testing.T, config rocketmq.PullConfig, topic string, newClient func() *rocketmq.Client) {
	tm, producer := newTeam(t, config), newProducer(t, newClient(), rocketmq.ProducerConfig{})
	ctx, stop, total := testContext(t), make(chan struct{}), make(chan int64, 1)
	go func() {
		var sent int64
		defer func() { total <- sent }()
		for ; ; sent += 12 {
			select {
			case <-stop:
				return
			default:
			}
			if _, err := producer.Send(ctx, outgoing(topic, 0, 12)...); err != nil {
				t.Error(err)
				return
			}
		}
	}()
	finish := sync.OnceValue(func() int64 { close(stop); return <-total })
	defer finish()
	settle := func(shares ...int) {
		t.Helper()
		tm.wantShares(shares...)
		tm.mu.Lock()
		before := maps.Clone(tm.read)
		tm.mu.Unlock()
		testkit.Await(t, "every queue moves on", func() bool {
			tm.mu.Lock()
			defer tm.mu.Unlock()
			return !slices.ContainsFunc(slices.Collect(maps.Keys(tm.owners)), func(q rocketmq.Queue) bool { return tm.read[q] == before[q] })
		})
	}
	first := tm.join(newClient())
	settle(6)
	secondClient := newClient()
	tm.join(secondClient)
	settle(3, 3)
	tm.join(newClient())
	settle(2, 2, 2)
	testkit.Must(t, first.Close())
	settle(3, 3)
	testkit.Must(t, secondClient.Close())
	settle(6)
	tm.wantRead(finish())
	tm.wantNoRepeats()
}
