package nexmark

import (
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"sync/atomic"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
)

// An Answer is the count of a query's rows and the wrapping sum of their hashes.
type Answer struct{ Rows, Checksum uint64 }

func (a Answer) String() string { return fmt.Sprintf("rows=%d checksum=%d", a.Rows, a.Checksum) }

// Run runs one of the [Queries] over the first events.
func Run(ctx context.Context, config pipelines.Config, query string, events int64) (Answer, error) {
	wire := queries[query]
	if wire == nil || events <= 0 || events%Round != 0 {
		return Answer{}, fmt.Errorf("got %q over %d events; choose one of %v, over a multiple of %d", query, events, Queries, Round)
	}
	var t tally
	p := pipelines.New(config)
	wire(pipelines.From(p, "events", generate(events)), &t)
	err := p.Run(ctx)
	return t.answer(), err
}

type tally struct {
	// Each queue has a plain counter on a cache line of its own, as the peer has one for each subtask.
	byQueue [queues]struct {
		Answer
		_ [112]byte
	}
	rows, checksum atomic.Uint64
}

func (t *tally) add(hash uint64) {
	t.rows.Add(1)
	t.checksum.Add(hash)
}

// addAt is for a row before any keyed stage, where a queue's calls never overlap. Its time tells its queue.
func (t *tally) addAt(at int64, hash uint64) {
	counter := &t.byQueue[uint64(at)*10/block%queues]
	counter.Rows++
	counter.Checksum += hash
}

func (t *tally) answer() Answer {
	a := Answer{t.rows.Load(), t.checksum.Load()}
	for _, counter := range t.byQueue {
		a.Rows, a.Checksum = a.Rows+counter.Rows, a.Checksum+counter.Checksum
	}
	return a
}

// check ends a query. Like the peer's sink, it looks at each row and stores none.
func check[T any](rows pipelines.Stream[T], see func(T)) {
	none := operators.Filter(rows, "check", func(row T) (bool, error) {
		see(row)
		return false, nil
	})
	pipelines.To(none, "out", stdout.NewWriter(io.Discard, codec.JSON[T]()))
}

func hashRow(fields ...int64) (hash uint64) {
	for _, field := range fields {
		hash = mix(hash ^ uint64(field))
	}
	return hash
}

func hashText(text string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // a hash takes every write
	return int64(hash.Sum64())
}
