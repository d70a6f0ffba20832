// Package backoff spaces out retries, and explains timeouts.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortest = 50 * time.Millisecond
	longest  = 2 * time.Second
)

// Wait sleeps for a [Pause].
func Wait(ctx context.Context, failures int) error { return Sleep(ctx, Pause(failures)) }

// Pause is longer the more tries have failed, with jitter.
func Pause(failures int) time.Duration {
	pause := min(shortest<<min(failures, 10), longest)
	return pause/2 + rand.N(pause/2)
}

// Sleep waits for a while, or until the context ends.
func Sleep(ctx context.Context, length time.Duration) error {
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// Patience is how long a job that is starting goes on trying a server before it gives up.
const Patience = 8 * time.Second

// Briefly repeats a call that fails for as long as [Patience] lasts, unless the error is final. A
// call that is under way by then gets a few seconds more, so that its own error is the one returned.
func Briefly(ctx context.Context, final func(error) bool, call func(context.Context) error) error {
	return BrieflyFor(ctx, 0, final, call)
}

// BrieflyFor is [Briefly] for a call with a timeout of its own, which is never cut short.
func BrieflyFor(ctx context.Context, timeout time.Duration, final func(error) bool, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience+max(4*time.Second, timeout))
	defer cancel()
	var last error
	for failures, began := 0, time.Now(); ; failures++ {
		err := call(ctx)
		if err != nil && ctx.Err() != nil && last != nil {
			return last
		}
		last = err
		if err == nil || final(err) || Wait(ctx, min(failures, 4)) != nil || time.Since(began) > Patience {
			return err
		}
	}
}
