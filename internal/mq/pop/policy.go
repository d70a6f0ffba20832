package pop

import (
	"math"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
)

// A policy is the group's settings on the broker.
type policy struct {
	fifo    bool
	retries *v2.RetryPolicy
}

func (c *consumer) isLastAttempt(attempt int) bool {
	limit := int(c.policy.Load().retries.GetMaxAttempts())
	return limit > 0 && attempt >= limit
}

// backoffAfter is the wait between a failed attempt and the next.
func (c *consumer) backoffAfter(attempt int) time.Duration {
	if len(c.Backoff) > 0 {
		return c.Backoff[min(attempt, len(c.Backoff))-1]
	}
	retries := c.policy.Load().retries
	if steps := retries.GetCustomizedBackoff().GetNext(); len(steps) > 0 {
		return min(steps[min(attempt, len(steps))-1].AsDuration(), MaxInvisible)
	}
	if e := retries.GetExponentialBackoff(); e != nil {
		wait := float64(e.GetInitial().AsDuration()) * math.Pow(float64(e.GetMultiplier()), float64(attempt-1))
		return time.Duration(min(wait, float64(e.GetMax().AsDuration()), float64(MaxInvisible)))
	}
	return c.Invisible
}
