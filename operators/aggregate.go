package operators

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// Aggregate gives one result for each key and window that has records, once event time has passed
// the window's end on every queue. The end of a bounded input closes every window.
//
// A record is late if its own queue had already passed its window's end. Late records are left out,
// counted in [pipelines.Health] and warned about.
func Aggregate[K comparable, T, A any](in Keyed[K, T], name string, windows Windows, aggregator Aggregator[T, A]) pipelines.Stream[Windowed[K, A]] {
	graph := in.keyed.Graph()
	values, err := state.NewCodec[A]()
	graph.Fail(name, err)
	graph.Fail(name, windows.validate())
	if aggregator.add == nil {
		graph.Fail(name, errNilFunction)
	}
	signature := fmt.Sprintf("%s, value %s", windows.signature(), values.Schema())
	if aggregator.version != "" {
		signature += ", " + aggregator.version
	}
	size := windows.size.Milliseconds()
	if !graph.ViaTopics || aggregator.merge == nil || in.keyed.Key == nil {
		return addAggregate(in.keyed, signature, values, folder[T, A]{stage: name, size: size, add: aggregator.add})
	}
	merge := func(total A, p partial[K, A]) (A, error) { return aggregator.merge(total, p.Total) }
	return addAggregate(combine(in.keyed, folder[T, A]{stage: name, size: size, add: aggregator.add}), signature, values,
		folder[partial[K, A], A]{stage: name, size: size, add: merge, records: func(p partial[K, A]) int { return p.Records }})
}

// A folder is how an aggregate takes in its input.
type folder[T, A any] struct {
	stage string
	size  int64
	add   func(A, T) (A, error)
	// records, if set, says how many records one input stands for.
	records func(T) int
}

func addAggregate[K comparable, T, A any](from flow.Keyed[K, T], signature string, values state.Codec[A], f folder[T, A]) pipelines.Stream[Windowed[K, A]] {
	results := new(flow.Pool[Windowed[K, A]])
	open := func(instance *flow.Instance, keys state.Codec[K], out flow.Output[Windowed[K, A]]) flow.Partition[K, T] {
		return &aggregate[K, T, A]{folder: f, instance: instance, results: results, out: out, table: state.NewTable(keys, values), watermark: flow.Dawn}
	}
	return pipelines.Stream[Windowed[K, A]](flow.AddKeyed(from, f.stage, signature, open))
}

// An aggregate keeps each window in the pane named by its start.
type aggregate[K comparable, T, A any] struct {
	folder[T, A]
	instance *flow.Instance
	results  *flow.Pool[Windowed[K, A]]
	out      flow.Output[Windowed[K, A]]

	table     *state.Table[K, A]
	watermark int64
}

func (a *aggregate[K, T, A]) State() state.Saver { return a.table }

func (a *aggregate[K, T, A]) Process(batch *flow.KeyedBatch[K, T]) error {
	var (
		pane       *state.Pane[K, A]
		start, end int64 // neighbouring records mostly share a window
		late       int
		example    flow.Meta
	)
	err := batch.Each(a.stage, func(row int) (err error) {
		meta := &batch.Meta[row]
		if meta.Time < start || meta.Time >= end {
			start = windowStart(meta.Time, a.size)
			end, pane = start+a.size, nil
		}
		// The stage's own watermark is the higher one only for a queue that was idle or is new.
		if end <= max(meta.Watermark, a.watermark) {
			if late, example = late+1, *meta; a.records != nil {
				late += a.records(batch.Values[row]) - 1
			}
			return nil
		}
		if pane == nil {
			pane = a.table.Pane(start)
		}
		total := pane.Update(batch.Keys[row], batch.Groups[row])
		*total, err = a.add(*total, batch.Values[row])
		return err
	})
	if late > 0 {
		a.instance.Late(a.stage, late, example)
	}
	return err
}

func (a *aggregate[K, T, A]) Advance(progress flow.Progress) error {
	a.watermark = progress.Watermark
	for start, pane := a.table.First(); pane != nil && start+a.size <= a.watermark; start, pane = a.table.First() {
		if err := a.fire(start, pane); err != nil {
			return err
		}
		a.table.Drop(start)
	}
	return a.out.Advance(progress)
}

func (a *aggregate[K, T, A]) fire(start int64, pane *state.Pane[K, A]) error {
	batch := a.results.Get()
	defer a.results.Put(batch)
	result := Windowed[K, A]{Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(start + a.size).UTC()}
	meta := flow.Meta{Time: start + a.size - 1, Watermark: flow.Dawn, Split: flow.Computed}
	for i, key := range pane.Keys {
		result.Key, result.Value = key, pane.Values[i]
		if batch.Add(result, meta); len(batch.Values) == flow.BatchSize {
			if err := batch.Send(a.out); err != nil {
				return err
			}
		}
	}
	return batch.Send(a.out)
}
