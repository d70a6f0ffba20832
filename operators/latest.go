package operators

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// LatestJoin pairs each left record with its key's latest right record, as of the left one's event
// time. So a replay gives the same pairs, and each waits until every queue of both sides has passed its
// time or is idle. It keeps every key for ever, with its right record. If the right side is a file with no
// event time, all of it holds from the beginning.
//
// A record that its own queue has passed takes its turn at the watermark. A left one is then late if its key has
// had a newer right record. A right one is late if it is its key's newest, and a left record of its time or later
// has gone without it. It counts from then on all the same, or its key would stay out of date.
func LatestJoin[K comparable, L, R any](left Keyed[K, L], right Keyed[K, R], name string, kind JoinKind) pipelines.Stream[Joined[L, R]] {
	if right.keyed.Stream.Undated() {
		right.keyed.Stream = backdate(right.keyed.Stream, name+" (from the beginning)")
	}
	latest := NewValue[version[R]]("latest")
	isRight := func(e either[L, R]) bool { return e.Left == nil }
	return addProcess(bothSides(left, right, name, kind).InTimeOrder(), name, traits[either[L, R]]{signature: "latest join", isUpdate: isRight},
		Handler[K, either[L, R], Joined[L, R]]{
			State: []State{latest},
			OnRecord: func(c *Context[K, Joined[L, R]], e either[L, R]) error {
				r, known := latest.Get(c)
				found, at := known && !r.Absent, c.meta.Time
				switch {
				case isRight(e) && found && at < r.Time:
				case isRight(e):
					next := version[R]{Value: *e.Right, Time: at}
					if known {
						next.Used = max(r.Time+r.Used-at, 0)
					}
					if next.Used > 0 && (at > r.Time || r.Absent) {
						c.reportLate(at)
					}
					latest.Set(c, next)
				case found && at < r.Time:
					c.reportLate(at)
				case found:
					c.pass(Joined[L, R]{*e.Left, r.Value, true})
					r.Used = max(r.Used, at-r.Time+1)
					latest.Set(c, r)
				default:
					if !known || at > r.Time {
						latest.Set(c, version[R]{Time: at, Used: 1, Absent: true})
					}
					c.in.Monitor.Unmatched.Add(1)
					if kind == Left {
						c.pass(Joined[L, R]{Left: *e.Left})
					}
				}
				return nil
			},
		})
}

// A version is a key's latest right record. It is part of the stored format.
type version[R any] struct {
	Value R
	Time  int64
	// Used is the span from its time on in which left records have been paired.
	Used int64
	// Absent says that the key has had no right record. Time is then that of its newest left one.
	Absent bool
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
