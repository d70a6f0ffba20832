package operators

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// LatestJoin pairs each left record with its key's latest right record, as of the left one's event
// time. So a replay gives the same pairs, and each waits until every queue of both sides has passed its
// time or is idle. It keeps a right record for every key, for ever. If the right side is a file with no
// event time, all of it holds from the beginning.
//
// A left record that its own queue has passed is late if its key has had a newer right record since. A right
// one is never late, or its key would stay out of date: it counts from the watermark on, unless the key has a newer one.
func LatestJoin[K comparable, L, R any](left Keyed[K, L], right Keyed[K, R], name string, kind JoinKind) pipelines.Stream[Joined[L, R]] {
	if right.keyed.Stream.Undated() {
		right.keyed.Stream = backdate(right.keyed.Stream, name+" (from the beginning)")
	}
	latest := NewValue[timed[R]]("latest")
	isRight := func(e either[L, R]) bool { return e.Left == nil }
	return addProcess(bothSides(left, right, name, kind).InTimeOrder(), name, traits[either[L, R]]{signature: "latest join", isUpdate: isRight},
		Handler[K, either[L, R], Joined[L, R]]{
			State: []State{latest},
			OnRecord: func(c *Context[K, Joined[L, R]], e either[L, R]) error {
				r, found := latest.Get(c)
				hasNewer := found && r.Time > c.meta.Time
				switch {
				case isRight(e) && !hasNewer:
					latest.Set(c, timed[R]{*e.Right, c.meta.Time})
				case isRight(e), hasNewer && c.isLate(c.meta.Time):
				case found:
					c.pass(Joined[L, R]{*e.Left, r.Value, true})
				default:
					c.in.Unmatched(1)
					if kind == Left {
						c.pass(Joined[L, R]{Left: *e.Left})
					}
				}
				return nil
			},
		})
}

// backdate gives records a time that is before that of any other.
func backdate[T any](from flow.Stream[T], name string) flow.Stream[T] {
	return flow.AddStateless(from, name, func(_ *flow.Instance, batch flow.Batch[T], result *flow.Batch[T], _ flow.Output[T]) error {
		result.AddAll(batch)
		for row := range result.Meta {
			result.Meta[row].Time = time.Time{}.UnixMilli()
		}
		return nil
	})
}
