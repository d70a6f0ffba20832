package pop

import (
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

// handleRun takes messages in order. Once one may come again, the rest must come again behind it.
func (c *consumer) handleRun(run []*delivery, fifo bool) {
	for i, d := range run {
		if !c.handle(d, fifo) {
			c.giveBack(run[i:])
			return
		}
		c.release(d)
	}
}

// handle says whether the broker has taken the message's outcome.
func (c *consumer) handle(d *delivery, fifo bool) bool {
	for attempt := max(int(d.properties().GetDeliveryAttempt()), 1); ; attempt++ {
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
			err = c.acknowledge(d)
		case c.isLastAttempt(attempt):
			c.report(d, attempt, fmt.Errorf("%w; it goes to the dead-letter queue", failure))
			err = c.deadLetter(d, attempt)
		case fifo:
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
	c.job.Failed(err, slog.String("topic", c.Topic), slog.String("id", d.properties().GetMessageId()), slog.Int("attempt", attempt))
}

func (c *consumer) pause(span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-c.receiving.Done():
		return false
	}
}

// attempt runs the stages once. A call that has timed out cannot be ended, but gives up its slot.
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
	var output acked.Output
	done := make(chan error, 1)
	go func() {
		body, err := bodyOf(d.message)
		if err == nil {
			output, err = c.process(body, metadataOf(d.message, attempt))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return output, err
	case <-time.After(c.Timeout):
		return nil, fmt.Errorf("the stages took longer than the timeout of %v", c.Timeout)
	case <-c.working.Done():
		return nil, errStopping
	}
}
