package operators

import (
	"fmt"
	"math"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// RateLimit lets so many records a second pass on each worker, evenly, and holds the queues back for
// the rest. Put it before a stage that calls another system: sinks get their records at checkpoints.
//
// Checkpoints and stops wait only for the few records in line. A window's other results stay in its state until their turn.
func RateLimit[T any](in pipelines.Stream[T], name string, perSecond float64) pipelines.Stream[T] {
	if perSecond <= 0 || math.IsNaN(perSecond) {
		flow.Stream[T](in).Graph().Fail(name, fmt.Errorf("the rate is %v a second; make it above zero", perSecond))
	}
	flow.Stream[T](in).Graph().SlowDown(perSecond)
	// Timers are too coarse to space out single records at a high rate.
	burst := int(min(max(perSecond/100, 1), 1<<20))
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	return stateless(in, name, needsNoFunction, func(instance *flow.Instance, batch flow.Batch[T], _ *flow.Batch[T], out flow.Output[T]) error {
		for from := 0; from < len(batch.Values); from += burst {
			to, now := min(from+burst, len(batch.Values)), instance.Now()
			if delay := limiter.ReserveN(now, to-from).DelayFrom(now); delay > 0 {
				if err := instance.Sleep(delay); err != nil {
					return err
				}
			}
			if err := out.Process(flow.Batch[T]{Values: batch.Values[from:to], Meta: batch.Meta[from:to]}); err != nil {
				return err
			}
		}
		return nil
	})
}
