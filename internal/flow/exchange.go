package flow

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/state"
)

// An exchange is the shuffle in memory. It has no goroutine or queue: the lane that holds a batch
// runs each partition's share itself, under that partition's lock. Locks are taken in the order of
// the graph, so they cannot deadlock.
type exchange[K comparable, T any] struct {
	in          *Instance
	key         func(T) K
	keys        state.Codec[K]
	partitions  []*partition[K, T]
	partitionOf [noGroup + 1]uint8
	state       state.Stage
	routings    sync.Pool

	mu       sync.Mutex
	frontier frontier
	latest   atomic.Pointer[Progress]
}

type partition[K comparable, T any] struct {
	sync.Mutex
	operator  Partition[K, T]
	backend   *state.Backend
	announced atomic.Pointer[Progress]
}

func newExchange[K comparable, T any](in *Instance, name string, partitions int, key func(T) K, keys state.Codec[K], open opener[K, T]) *exchange[K, T] {
	e := &exchange[K, T]{in: in, key: key, keys: keys, state: state.Stage{Name: name}, frontier: newFrontier()}
	var operators []Partition[K, T]
	for range min(partitions, state.Groups) {
		p := new(partition[K, T])
		p.operator, p.backend = open(in, func() error { return e.resume(p) })
		e.partitions, operators = append(e.partitions, p), append(operators, p.operator)
	}
	addSettlers(in, name, operators...)
	for group := range state.Groups {
		e.partitionOf[group] = uint8(group % len(e.partitions))
		e.state.Backends[group] = e.partitions[e.partitionOf[group]].backend
	}
	e.partitionOf[noGroup] = noGroup
	return e
}

func (e *exchange[K, T]) State() *state.Stage { return &e.state }
func (e *exchange[K, T]) Watermark() int64    { return e.frontier.watermark }

func (e *exchange[K, T]) Wait(now time.Time) (int64, string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.frontier.wait(now)
}

func (e *exchange[K, T]) Resume(watermark int64) error {
	for _, p := range e.partitions {
		p.operator.Resume(watermark)
	}
	return e.Raise(watermark)
}

func (e *exchange[K, T]) Raise(watermark int64) error {
	return e.announce(func(f *frontier) bool {
		f.watermark = max(f.watermark, watermark)
		return true
	})
}

func (e *exchange[K, T]) Read(key string, group state.Group) (row string, found bool, err error) {
	p := e.partitions[e.partitionOf[group]]
	p.Lock()
	row, found, err = p.operator.(Reader).Read(key, group)
	p.Unlock()
	if err == nil {
		err = e.tell(p)
	}
	return row, found, err
}

// announce updates the frontier and, if it changed, tells every partition. One that is busy hears of
// it from the lane that holds it, before that lane's feed ends.
func (e *exchange[K, T]) announce(update func(*frontier) bool) error {
	e.mu.Lock()
	changed := update(&e.frontier)
	if changed {
		e.latest.Store(new(e.frontier.progress()))
	}
	e.mu.Unlock()
	for i := 0; changed && i < len(e.partitions); i++ {
		if err := e.tell(e.partitions[i]); err != nil {
			return err
		}
	}
	return nil
}

// tell gives a partition the latest progress. It is also the duty of whoever has unlocked a partition.
func (e *exchange[K, T]) tell(p *partition[K, T]) (err error) {
	for err == nil && p.announced.Load() != e.latest.Load() && p.TryLock() {
		latest := e.latest.Load()
		if p.announced.Swap(latest) != latest {
			err = p.operator.Advance(*latest)
		}
		p.Unlock()
	}
	return err
}

func (e *exchange[K, T]) resume(p *partition[K, T]) error {
	defer e.in.graph.Gauge(e.state.Name).Work()()
	p.Lock()
	latest := e.latest.Load()
	p.announced.Store(latest)
	err := p.operator.Advance(*cmp.Or(latest, &Progress{Watermark: MinWatermark}))
	p.Unlock()
	if err != nil {
		return err
	}
	return e.tell(p)
}

// A routing is the scratch space for dividing one batch.
type routing[K comparable, T any] struct {
	KeyedBatch[K, T]
	groupOf func(*K) state.Group
	rows    [][]int32 // by partition, as parts of sorted
	sorted  []int32
}

func (e *exchange[K, T]) process(batch Batch[T]) error {
	r := fromPool[routing[K, T]](&e.routings)
	defer func() {
		clear(r.Keys)
		r.Batch = Batch[T]{}
		e.routings.Put(r)
	}()
	if err := e.route(batch, r); err != nil {
		return err
	}
	// Busy partitions are left for a second pass, so that lanes seldom wait for each other.
	for _, wait := range [...]bool{false, true} {
		for i, p := range e.partitions {
			switch {
			case len(r.rows[i]) == 0:
				continue
			case wait:
				p.Lock()
			case !p.TryLock():
				continue
			}
			r.Rows, r.rows[i] = r.rows[i], r.rows[i][:0]
			err := p.operator.Process(&r.KeyedBatch)
			p.Unlock()
			if err == nil {
				err = e.tell(p)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *exchange[K, T]) route(batch Batch[T], r *routing[K, T]) error {
	if r.groupOf == nil {
		r.groupOf, r.rows = state.NewGrouper(e.keys), make([][]int32, len(e.partitions))
	}
	n := len(batch.Values)
	keys, groups := slices.Grow(r.Keys[:0], n)[:n], slices.Grow(r.Groups[:0], n)[:n]
	r.Batch, r.Keys, r.Groups = batch, keys, groups
	row, hashed := 0, -1 // hashed is the last such row, since a hot key comes in runs
	err := EachRange(e.in, e.state.Name, batch, &row, func(end int) error {
		for ; row < end; row++ {
			groups[row] = noGroup
			key := e.key(batch.Values[row])
			keys[row] = key
			if hashed < 0 || key != keys[hashed] {
				groups[row], hashed = r.groupOf(&keys[row]), row
			} else {
				groups[row] = groups[hashed]
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case hashed == 0 && !slices.Contains(groups, noGroup):
		e.keepTogether(r)
	default:
		e.divide(r)
	}
	return err
}

// keepTogether is divide for a batch with one key, whose every count would wait for the one before.
func (e *exchange[K, T]) keepTogether(r *routing[K, T]) {
	r.sorted = slices.Grow(r.sorted[:0], len(r.Groups))[:len(r.Groups)]
	for row := range r.sorted {
		r.sorted[row] = int32(row)
	}
	clear(r.rows)
	r.rows[e.partitionOf[r.Groups[0]]] = r.sorted
}

// noGroup marks a record whose key could not be found.
const noGroup = state.Groups

// divide sorts the rows by partition. It counts on the stack, where no other core writes nearby.
func (e *exchange[K, T]) divide(r *routing[K, T]) {
	var next [noGroup + 1]int32
	for _, group := range r.Groups {
		next[e.partitionOf[group]]++
	}
	sorted, start := slices.Grow(r.sorted[:0], len(r.Groups))[:len(r.Groups)], int32(0)
	for i := range r.rows {
		r.rows[i] = sorted[start : start+next[i]]
		next[i], start = start, start+next[i]
	}
	next[noGroup], r.sorted = start, sorted
	for row, group := range r.Groups {
		at := &next[e.partitionOf[group]]
		sorted[*at] = int32(row)
		*at++
	}
}

func (e *exchange[K, T]) addInput() Output[T] {
	e.mu.Lock()
	defer e.mu.Unlock()
	return &exchangeInput[K, T]{exchange: e, index: e.frontier.addInput(e.in.opening)}
}

type exchangeInput[K comparable, T any] struct {
	exchange *exchange[K, T]
	index    int
}

func (in *exchangeInput[K, T]) Process(batch Batch[T]) error { return in.exchange.process(batch) }

func (in *exchangeInput[K, T]) Advance(progress Progress) error {
	return in.exchange.announce(func(f *frontier) bool { return f.advance(in.index, progress) })
}
