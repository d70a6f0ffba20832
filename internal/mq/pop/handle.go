package pop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
)

var (
	errStopping  = errors.New("the job is stopping")
	errLeaseLost = errors.New("its invisible time ran out, and could not be extended")
)

// handleRuns starts a goroutine for each.
func (c *consumer) handleRuns(l *link, runs [][]*delivery) {
	for _, run := range runs {
		// No other worker could have the rest of a run, and a retry at its head must not hold back other queues.
		for _, d := range run[1:] {
			c.begin(d)
		}
		l.use(&c.handlers, func() { c.handleRun(run) })
	}
}

// handleRun takes messages in order. Once one may come again, the rest must come again behind it.
func (c *consumer) handleRun(run []*delivery) {
	for i, d := range run {
		if !c.handle(d) {
			c.giveBack(run[i:])
			return
		}
		c.release(d)
	}
}

// handle says whether the broker has taken the message's outcome.
func (c *consumer) handle(d *delivery) bool {
	for attempt := d.attempt(); ; attempt++ {
		output, failure := c.attempt(d, attempt)
		lost := d.lost()
		if failure == nil && !lost {
			select {
			case <-output.Write():
				failure = output.Refused()
			case <-c.working.Done():
				return false
			}
		}
		var err error
		switch {
		case errors.Is(failure, errStopping):
			return false
		case lost:
			err = errLeaseLost // Another worker may have it by now, so the result is dropped.
		case failure == nil:
			err = c.acknowledge(c.working, d)
		case c.isLastAttempt(attempt):
			c.report(d, attempt, fmt.Errorf("%w; it goes to the dead-letter queue", failure))
			err = c.deadLetter(d, attempt)
		case d.fifo:
			c.report(d, attempt, failure)
			if !c.pause(c.backoffAfter(attempt)) {
				return false
			}
			continue
		default:
			c.report(d, attempt, failure)
			err = c.retryLater(d, c.backoffAfter(attempt))
		}
		if err != nil {
			c.report(d, attempt, fmt.Errorf("it will be delivered again: %w", err))
		}
		return err == nil
	}
}

func (c *consumer) report(d *delivery, attempt int, err error) {
	c.job.Failed(err, slog.String("topic", d.topic.name), slog.String("id", d.properties().GetMessageId()), slog.Int("attempt", attempt))
}

func (c *consumer) pause(span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-c.receiving.Done():
		return false
	}
}

// attempt processes a message once. A call that has timed out cannot be ended, but gives up its slot.
func (c *consumer) attempt(d *delivery, attempt int) (acked.Output, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-c.receiving.Done():
		return nil, errStopping
	}
	if c.Rate > 0 && !c.pause(c.limiter.Reserve().Delay()) || c.receiving.Err() != nil {
		return nil, errStopping
	}
	c.begin(d)
	if d.lost() {
		return nil, errLeaseLost
	}
	ctx, cancel := context.WithTimeout(c.working, c.timeout)
	defer cancel()
	var output acked.Output
	done := make(chan error, 1)
	go func() {
		body, err := bodyOf(d.message)
		if err == nil {
			output, err = c.process(ctx, body, metadataOf(d.message, d.topic.name, attempt))
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return output, err
		}
	case <-ctx.Done():
	}
	if c.working.Err() != nil {
		return nil, errStopping
	}
	return nil, fmt.Errorf("it took longer than the consumer's timeout of %v, which is Config.Timeout in Go", c.timeout)
}
