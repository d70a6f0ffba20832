package pubsub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/rocketmq"
)

// SubscriberConfig describes a [Subscriber]. The cluster's name servers, and Group or GroupOf, are required.
type SubscriberConfig struct {
	// Cluster should have a Logger, which is told of outages. Without one, only what stops a queue or
	// loses messages is logged, to the default logger.
	Cluster rocketmq.Config
	// Group is shared by the subscribers that split a topic's messages. All members of a RocketMQ group
	// must read the same topics, so each topic gets a group of its own, named Group-TOPIC.
	Group string
	// GroupOf chooses those names instead, such as to take over an existing group.
	GroupOf func(topic string) string
	Filter  rocketmq.Filter
	// Start is where a new group begins. The default is the oldest message.
	Start rocketmq.Position
	// OutOfRange says what to do when a queue no longer holds the next message.
	OutOfRange OutOfRange
	// Guard is that of [rocketmq.PullConfig]. With [rocketmq.GuardStop] an intruder closes the subscription.
	Guard rocketmq.GuardMode
	// NackDelay is the wait before a message that was nacked comes again. The default is 100 ms.
	// The rest of its queue waits, for as long as it takes.
	NackDelay time.Duration
	// Queues is how many queues SubscribeInitialize gives a new topic on each broker. The default is 8.
	Queues int
}

// OutOfRange is a policy for messages that expired unread, and for a topic that was made anew.
type OutOfRange string

const (
	// Stop ends the subscription, and [Subscriber.Close] returns the reason. It is the default.
	Stop OutOfRange = "stop"
	// ResetToEarliest goes on from the queue's oldest message, and logs the loss.
	ResetToEarliest OutOfRange = "earliest"
)

// A Subscriber hands out one message at a time from each queue that its group gives it.
type Subscriber struct {
	config   SubscriberConfig
	lifetime context.Context
	end      context.CancelFunc

	mu      sync.Mutex // keeps a subscription from starting while Close waits
	running sync.WaitGroup

	alarms *slog.Logger
	// failure is why the first subscription that ended by itself did so.
	failure atomic.Pointer[error]
}

var (
	_ message.Subscriber           = (*Subscriber)(nil)
	_ message.SubscribeInitializer = (*Subscriber)(nil)
)

// NewSubscriber checks the configuration. It connects only when first used.
func NewSubscriber(config SubscriberConfig) (*Subscriber, error) {
	switch {
	case (config.Group == "") == (config.GroupOf == nil):
		return nil, fmt.Errorf("%w: a subscriber needs either Group or GroupOf", rocketmq.ErrInvalid)
	case config.NackDelay < 0 || config.Queues < 0:
		return nil, fmt.Errorf("%w: NackDelay and Queues cannot be negative", rocketmq.ErrInvalid)
	case cmp.Or(config.OutOfRange, Stop) != Stop && config.OutOfRange != ResetToEarliest:
		return nil, fmt.Errorf("%w: the out-of-range policy is %q; use %s or %s", rocketmq.ErrInvalid, config.OutOfRange, Stop, ResetToEarliest)
	case config.GroupOf == nil:
		config.GroupOf = func(topic string) string { return config.Group + "-" + topic }
	}
	client, err := rocketmq.NewClient(config.Cluster)
	if err != nil {
		return nil, err
	}
	config.NackDelay, config.Queues = cmp.Or(config.NackDelay, 100*time.Millisecond), cmp.Or(config.Queues, 8)
	alarms := cmp.Or(config.Cluster.Logger, slog.Default())
	config.Cluster.Logger = cmp.Or(config.Cluster.Logger, slog.New(slog.DiscardHandler))
	s := &Subscriber{config: config, alarms: alarms}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s, client.Close()
}

// SubscribeInitialize creates the topic and its group, unless they exist. It needs the right to administer the cluster.
func (s *Subscriber) SubscribeInitialize(topic string) error {
	client, err := rocketmq.NewClient(s.config.Cluster)
	if err != nil {
		return err
	}
	if err = client.CreateTopic(s.lifetime, topic, s.config.Queues); err == nil {
		err = client.CreateGroup(s.lifetime, s.config.GroupOf(topic))
	}
	return errors.Join(err, client.Close())
}

// Subscribe joins the topic's group. The channel closes when the context ends, the subscriber closes or
// messages turn out to be lost.
func (s *Subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	s.mu.Lock()
	if s.lifetime.Err() != nil {
		s.mu.Unlock()
		return nil, rocketmq.ErrClosed
	}
	s.running.Add(1)
	s.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(s.lifetime, cancel)
	done := func() {
		unlink()
		cancel()
		s.running.Done()
	}
	sub := &subscription{SubscriberConfig: s.config, owner: s, ctx: ctx, end: cancel, out: make(chan *message.Message), readers: map[rocketmq.Queue]*reader{}}
	if err := sub.open(topic); err != nil {
		done()
		return nil, err
	}
	go func() {
		defer done()
		sub.run()
	}()
	return sub.out, nil
}

// Close ends every subscription, and commits what was acknowledged. It fails if one had ended for lost messages.
func (s *Subscriber) Close() error {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
