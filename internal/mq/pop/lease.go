package pop

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/proxywire"
)

// A delivery is a message and the lease on it, which is renewed until the message is settled.
type delivery struct {
	message     *v2.Message
	topic       *subscription
	link        *link
	fifo, begun bool
	// retries counts the times that a simple consumer has been handed the message again, in place.
	retries int
	expires atomic.Pointer[time.Time]
	// until, if set, is when the lease should end, because the message has been handed to the user.
	until atomic.Pointer[time.Time]

	// mu is held throughout a renewal, because that replaces the handle.
	mu      sync.Mutex
	handle  string
	renewal *time.Timer
	settled bool
}

func (d *delivery) properties() *v2.SystemProperties { return d.message.GetSystemProperties() }

func (d *delivery) attempt() int { return max(int(d.properties().GetDeliveryAttempt()), 1) + d.retries }

func (d *delivery) lost() bool { return time.Now().After(*d.expires.Load()) }

func (c *consumer) hold(b *broker, m *v2.Message) *delivery {
	c.gate.add(1, 1, len(m.GetBody()))
	d := &delivery{message: m, topic: b.topic, link: b.link, handle: m.GetSystemProperties().GetReceiptHandle()}
	d.expires.Store(new(time.Now().Add(c.Invisible)))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.renewal = time.AfterFunc(c.Invisible/3, func() { c.renew(d) })
	return d
}

// begin notes that a message no longer waits for its turn.
func (c *consumer) begin(d *delivery) {
	if !d.begun {
		d.begun = true
		c.gate.add(-1, 0, 0)
	}
}

// holdAgain undoes release.
func (c *consumer) holdAgain(d *delivery) {
	d.begun = false
	c.gate.add(1, 1, len(d.message.GetBody()))
}

func (c *consumer) release(d *delivery) {
	c.begin(d)
	c.gate.add(0, -1, -len(d.message.GetBody()))
}

func (c *consumer) renew(d *delivery) {
	d.mu.Lock()
	defer d.mu.Unlock()
	span, until := c.Invisible, d.until.Load()
	if until != nil {
		span = time.Until(*until)
	}
	if d.settled || until != nil && until.Sub(*d.expires.Load()) < c.Invisible/100 {
		return
	}
	if c.extend(c.working, d, max(span, 0)) != nil {
		d.expires.Store(new(time.Time))
	} else if until == nil {
		d.renewal.Reset(c.Invisible / 3)
	}
}

// extend makes the lease end after a span from now.
func (c *consumer) extend(ctx context.Context, d *delivery, span time.Duration) error {
	return c.whileLeased(ctx, d, func(ctx context.Context) error {
		sent := time.Now()
		err := c.changeLease(ctx, d, span, afterAttempt)
		if err == nil {
			d.expires.Store(new(sent.Add(span)))
		}
		return err
	})
}

// isRenewed says that the lease holds, and will go on holding.
func (d *delivery) isRenewed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.settled && !d.lost()
}

// settle ends renewals, after which the handle stays as it is.
func (d *delivery) settle() (first bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	first, d.settled = !d.settled, true
	d.renewal.Stop()
	return first
}

// whileLeased repeats a call about a message for as long as it can take effect.
func (c *consumer) whileLeased(ctx context.Context, d *delivery, call func(context.Context) error) error {
	if d.lost() {
		return errLeaseLost
	}
	ctx, cancel := context.WithDeadline(ctx, *d.expires.Load())
	defer cancel()
	for failures := 0; ; failures++ {
		if err := call(ctx); err == nil || proxywire.IsFinal(err) || backoff.Wait(ctx, failures) != nil {
			return err
		}
	}
}

const afterAttempt, withoutAttempt = false, true

// changeLease makes the message visible after a span. If it was not tried, that does not count as an attempt.
func (c *consumer) changeLease(ctx context.Context, d *delivery, span time.Duration, untried bool) error {
	return c.call(ctx, d.link, func(ctx context.Context, s *session) error {
		reply, err := s.ChangeInvisibleDuration(ctx, &v2.ChangeInvisibleDurationRequest{
			Group: c.group, Topic: d.topic.resource, MessageId: d.properties().GetMessageId(), ReceiptHandle: d.handle,
			InvisibleDuration: durationpb.New(span), Suspend: &untried,
		})
		if err = proxywire.Outcome(reply, err); err == nil {
			d.handle = reply.GetReceiptHandle()
		}
		return err
	})
}

// conclude tells the broker a message's outcome.
func (c *consumer) conclude(ctx context.Context, d *delivery, what string, call func(context.Context) error) error {
	d.settle()
	if err := c.whileLeased(ctx, d, call); err != nil {
		return fmt.Errorf("%s failed: %w", what, err)
	}
	return nil
}

func (c *consumer) retryLater(d *delivery, after time.Duration) error {
	return c.conclude(c.working, d, "setting its backoff", func(ctx context.Context) error { return c.changeLease(ctx, d, after, afterAttempt) })
}

func (c *consumer) deadLetter(d *delivery, attempt int) error {
	return c.conclude(c.working, d, "moving it to the dead-letter queue", func(ctx context.Context) error {
		return c.call(ctx, d.link, func(ctx context.Context, s *session) error {
			return proxywire.Outcome(s.ForwardMessageToDeadLetterQueue(ctx, &v2.ForwardMessageToDeadLetterQueueRequest{
				Group: c.group, Topic: d.topic.resource, MessageId: d.properties().GetMessageId(), ReceiptHandle: d.handle,
				DeliveryAttempt: int32(attempt), MaxDeliveryAttempts: c.policy.Load().retries.GetMaxAttempts(),
			}))
		})
	})
}

// giveBack lets another worker have the messages at once. If it fails, their leases run out.
func (c *consumer) giveBack(deliveries []*delivery) {
	var all sync.WaitGroup
	for _, d := range deliveries {
		all.Go(func() {
			if d.settle() && !d.lost() {
				ctx, cancel := context.WithTimeout(c.connected, partingTimeout)
				defer cancel()
				_ = c.changeLease(ctx, d, 0, withoutAttempt)
			}
		})
	}
	all.Wait()
	for _, d := range deliveries {
		c.release(d)
	}
}
