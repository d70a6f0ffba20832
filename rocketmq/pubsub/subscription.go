package pubsub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/rocketmq"
)

const (
	commitInterval = time.Second
	// handOverGrace is how long a queue that moves waits for the answer to its last message, which would otherwise come twice.
	handOverGrace = 5 * time.Second
)

// A subscription is one member of a group.
type subscription struct {
	SubscriberConfig
	owner    *Subscriber
	ctx      context.Context
	end      context.CancelFunc
	out      chan *message.Message
	client   *rocketmq.Client
	consumer *rocketmq.PullConsumer

	// mu is held through a commit, so that an older offset never overtakes a newer one.
	mu      sync.Mutex
	readers map[rocketmq.Queue]*reader
	failing bool
}

func (s *subscription) open(topic string) (err error) {
	if s.client, err = rocketmq.NewClient(s.Cluster); err != nil {
		return err
	}
	s.consumer, err = s.client.NewPullConsumer(s.ctx, rocketmq.PullConfig{
		Group: s.GroupOf(topic), Topics: map[string]rocketmq.Filter{topic: s.Filter}, Start: s.Start, Guard: s.Guard,
	})
	if err == nil {
		err = s.consumer.Subscribe(s.ctx, rocketmq.SubscribeConfig{OnAssigned: s.assign, OnRevoked: s.revoke})
	}
	if err != nil {
		return errors.Join(err, s.client.Close())
	}
	return nil
}

func (s *subscription) run() {
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	for s.ctx.Err() == nil {
		select {
		case <-s.ctx.Done():
		case <-ticker.C:
			if s.Guard == rocketmq.GuardStop && s.consumer.Intrusion() != nil {
				s.end()
			}
			s.commit(s.ctx)
		}
	}
	_ = s.client.Close() // It never fails, and revokes every queue.
	close(s.out)
}

// fail ends the subscription, since Watermill gives it no other way to tell its reader.
func (s *subscription) fail(err error) {
	s.owner.alarms.Error("a subscription has ended", "error", err)
	s.owner.failure.CompareAndSwap(nil, &err)
	s.end()
}

func (s *subscription) assign(_ context.Context, starts map[rocketmq.Queue]int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for queue, offset := range starts {
		s.readers[queue] = s.startReader(queue, offset)
	}
}

func (s *subscription) revoke(ctx context.Context, queues map[rocketmq.Queue]int64) {
	// Only the callbacks change the map, and they take turns.
	var stopping sync.WaitGroup
	for queue := range queues {
		stopping.Go(s.readers[queue].stop)
	}
	stopping.Wait()
	s.commit(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	for queue := range queues {
		delete(s.readers, queue)
	}
}

func (s *subscription) commit(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offsets := map[rocketmq.Queue]int64{}
	for queue, r := range s.readers {
		if next := r.next.Load(); next != r.committed {
			offsets[queue] = next
		}
	}
	err := s.consumer.Commit(ctx, offsets)
	if err == nil {
		for queue, next := range offsets {
			s.readers[queue].committed = next
		}
	} else if !s.failing && ctx.Err() == nil {
		s.Cluster.Logger.Warn("cannot commit, so acknowledged messages may come again", "error", err)
	}
	s.failing = err != nil
}
