package operators

import (
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// Aggregate gives one result for each key and window that has records, once event time has passed
// the window's end on every queue. The end of a bounded input closes every window. A result's own
// event time is its window's last instant, so the same windows in a later stage gather results again.
//
// A record is late if its own queue has passed the end of a window or session that it belongs to. It
// still counts in those of its sliding windows that end later.
func Aggregate[K comparable, T, R any](in Keyed[K, T], name string, windows Windows, aggregator Aggregator[T, R]) pipelines.Stream[Windowed[K, R]] {
	graph, spec := in.keyed.Graph(), aggregator.spec()
	graph.Fail(name, spec.Err())
	graph.Fail(name, windows.validate(spec.Merges(), in.inTimeOrder))
	if windows.keep > 0 {
		return addKept(in, name, windows, spec)
	}
	switch windows.kind {
	case bySession:
		if !in.inTimeOrder {
			return addSessions(in.keyed, name, windows, spec)
		}
		return newSpans[K](name, windows, spec).sessions(in)
	case byCount:
		return newSpans[K](name, windows, spec).counted(in)
	}
	// A total that turns out to be late could not be taken apart into records again.
	if graph.ViaTopics && spec.Combines() && in.keyed.Key != nil && in.keyed.Late.IsZero() {
		return addPanes(combine(in.keyed, name, windows.grid(), spec), name, windows, spec, intake[partial[K, T, R], T, R]{
			first: func(p *partial[K, T, R], _ *flow.Meta) (aggregate.Total[T, R], error) { return p.total, nil },
			more: func(total aggregate.Total[T, R], batch *flow.Batch[partial[K, T, R]], rows []int32, added *int) error {
				for _, row := range rows {
					if err := flow.Fatal(name, func() error { return total.Merge(batch.Values[row].total) }); err != nil {
						return err
					}
					*added++
				}
				return nil
			},
			records: func(p partial[K, T, R]) int { return p.records },
		})
	}
	return addPanes(in.keyed, name, windows, spec, intake[T, T, R]{
		first: func(value *T, meta *flow.Meta) (aggregate.Total[T, R], error) {
			total := spec.New()
			return total, total.Add(value, meta, nil)
		},
		more: func(total aggregate.Total[T, R], batch *flow.Batch[T], rows []int32, added *int) error {
			for _, row := range rows {
				if err := total.Add(&batch.Values[row], &batch.Meta[row], nil); err != nil {
					return err
				}
				*added++
			}
			return nil
		},
		records: func(T) int { return 1 },
	})
}

// An Update is a key's result so far.
type Update[K comparable, V any] struct {
	Key   K `json:"key"`
	Value V `json:"value"`
}

// Running gives a key's new result after each of its records, with no window. It keeps every key for
// ever, and no record is late for it.
func Running[K comparable, T, R any](in Keyed[K, T], name string, aggregator Aggregator[T, R]) pipelines.Stream[Update[K, R]] {
	spec := aggregator.spec()
	totals := valueOf("total", state.CodecOf(spec.Schema(),
		func(w *state.Writer, total *aggregate.Total[T, R]) { (*total).Write(w) },
		func(r *state.Reader, total *aggregate.Total[T, R]) { *total = spec.Read(r) }))
	in.keyed.Graph().Fail(name, spec.Err())
	read := readable[K](in.keyed.Graph(), name, func(s Scope) (result R, found bool, err error) {
		total, found := totals.Get(s)
		if found {
			result, err = total.Result(earlyResult)
		}
		return result, found, err
	})
	return addProcess(in, name, traits[T]{signature: "running", read: read, recall: flow.Recall{IsTotal: true}}, Handler[K, T, Update[K, R]]{
		State: []State{totals},
		onRecord: func(c *Context[K, Update[K, R]], value *T) error {
			total, found := totals.Get(c)
			if !found {
				total = spec.New()
			}
			if err := total.Add(value, &c.meta, nil); err != nil {
				return err
			}
			totals.Set(c, total)
			update := Update[K, R]{Key: c.Key()}
			return emitMade(c, name, &update, c.meta, func() error {
				err := panics.Call(func() (err error) {
					update.Value, err = total.Result(earlyResult)
					return err
				})
				if err != nil {
					return fmt.Errorf("%s%w", flow.CountedPrefix, err)
				}
				return nil
			})
		},
	})
}
