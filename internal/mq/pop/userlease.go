package pop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/rocketmq"
)

// ErrExpired is the refusal of a message whose invisible time has ended.
var ErrExpired = errors.New("its invisible time has ended, so it will be delivered again")

// A Lease is the hold that a simple consumer's user has on a message.
//
// In a FIFO group the user's time is kept here, and the broker's lease is renewed meanwhile. A broker would count an
// attempt for every message behind one that fails, until all of them were dead letters.
type Lease struct {
	*delivery
	owner *consumer
	trace tracing.Context
	// deadline is the end of the user's time in a FIFO group. news signals a change to it, or an acknowledgement.
	deadline atomic.Pointer[time.Time]
	news     chan struct{}

	// turn is held during a call about the message, which may replace its handle.
	turn         sync.Mutex
	acknowledged atomic.Bool
	// inDoubt says that a change may have replaced the handle unbeknown to us.
	inDoubt bool
}

func newLease(owner *consumer, d *delivery, trace tracing.Context) *Lease {
	return &Lease{delivery: d, owner: owner, trace: trace, news: make(chan struct{}, 1)}
}

func deliveriesOf(leases []*Lease) (all []*delivery) {
	for _, l := range leases {
		all = append(all, l.delivery)
	}
	return all
}

// handOut starts the user's time, unless another worker may have some of the messages by now.
func (c *consumer) handOut(leases []*Lease) bool {
	if slices.ContainsFunc(leases, (*Lease).lost) {
		return false
	}
	until := time.Now().Add(c.Invisible)
	for _, l := range leases {
		if l.fifo {
			l.deadline.Store(&until)
		} else {
			l.until.Store(&until)
		}
		c.release(l.delivery)
	}
	c.gate.noteProgress(time.Now())
	return true
}

func (l *Lease) expired() bool { return l.lost() || l.fifo && time.Now().After(*l.deadline.Load()) }

func (l *Lease) signal() {
	select {
	case l.news <- struct{}{}:
	default:
	}
}

func (l *Lease) acknowledge(ctx context.Context) error {
	if l.acknowledged.Load() {
		return nil
	} else if l.expired() {
		return ErrExpired
	}
	if err := l.owner.acknowledge(ctx, l.delivery); err != nil {
		return err
	}
	l.acknowledged.Store(true)
	l.signal()
	if l.inDoubt {
		return errors.New("a change of its invisible time had no answer, so it may be delivered again")
	}
	return nil
}

func (l *Lease) change(ctx context.Context, span time.Duration) error {
	switch {
	case l.acknowledged.Load(): // A broker would bring it back to life.
		return errors.New("it has already been acknowledged")
	case l.expired():
		return ErrExpired
	case l.fifo:
		l.deadline.Store(new(time.Now().Add(span)))
		l.signal()
	default:
		l.settle()
		if err := l.owner.extend(ctx, l.delivery, span); err != nil {
			l.inDoubt = l.inDoubt || !proxywire.IsFinal(err)
			return err
		}
	}
	l.owner.gate.noteProgress(time.Now().Add(span))
	return nil
}

// callAbout makes a call for each lease, all at once. It returns when its context ends, even if a renewal holds a call up.
func (c *consumer) callAbout(ctx context.Context, leases []*Lease, call func(*Lease, context.Context) error) error {
	if slices.ContainsFunc(leases, func(l *Lease) bool { return l == nil || l.owner != c }) {
		return errors.New("a message does not come from this consumer's Receive")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.working, cancel)()
	results := make([]chan error, len(leases))
	for i, l := range leases {
		results[i] = make(chan error, 1)
		go func() {
			l.turn.Lock()
			defer l.turn.Unlock()
			results[i] <- call(l, ctx)
		}()
	}
	errs := make([]error, len(leases))
	for i, l := range leases {
		select {
		case errs[i] = <-results[i]:
		case <-ctx.Done():
			if !l.acknowledged.Load() {
				errs[i] = context.Cause(ctx)
			}
		}
		errs[i] = l.explain(errs[i])
	}
	return errors.Join(errs...)
}

func (l *Lease) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case l.owner.working.Err() != nil:
		err = rocketmq.ErrClosed
	case !l.acknowledged.Load() && (l.expired() || proxywire.CodeOf(err) == v2.Code_INVALID_RECEIPT_HANDLE):
		err = fmt.Errorf("%w; for longer work, raise Config.Invisible or call ChangeInvisibleDuration in time", ErrExpired)
	}
	return fmt.Errorf("message %s: %w", l.properties().GetMessageId(), err)
}

// An orderedRun is a FIFO message group's part of a batch, and what was held back from the first bad body on.
type orderedRun struct {
	leases    []*Lease
	undecoded []*delivery
}

// supervise waits until the user has acknowledged a run, or has let the time of its first open message end.
// It returns what to offer next. Only that message has used up an attempt.
func (c *consumer) supervise(run orderedRun) (next []*delivery) {
	open := run.leases
	for len(open) > 0 && c.awaitAck(open[0]) {
		open = open[1:]
	}
	for _, l := range open {
		if l.revoke() {
			c.holdAgain(l.delivery)
			next = append(next, l.delivery)
		}
	}
	failed := len(next) > 0 && next[0] == open[0].delivery
	next = append(next, run.undecoded...)
	if c.receiving.Err() != nil || slices.ContainsFunc(next, func(d *delivery) bool { return !d.isRenewed() }) {
		c.giveBack(next)
		return nil
	}
	if !failed {
		return next
	}
	head := next[0]
	if !c.isLastAttempt(head.attempt()) {
		head.retries++
		return next
	}
	c.report(head, head.attempt(), errors.New("it was not acknowledged at its last attempt, and goes to the dead-letter queue"))
	if c.deadLetter(head, head.attempt()) != nil {
		c.giveBack(next)
		return nil
	}
	c.release(head)
	return next[1:]
}

func (c *consumer) awaitAck(l *Lease) bool {
	for !l.acknowledged.Load() && !l.expired() && c.receiving.Err() == nil {
		select {
		case <-l.news:
		case <-time.After(time.Until(*l.deadline.Load())):
		case <-c.receiving.Done():
		}
	}
	return l.acknowledged.Load()
}

// revoke ends the user's time, and says whether the message still lacks its acknowledgement.
func (l *Lease) revoke() bool {
	l.turn.Lock()
	defer l.turn.Unlock()
	l.deadline.Store(new(time.Time))
	return !l.acknowledged.Load()
}
