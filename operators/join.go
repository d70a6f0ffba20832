package operators

import (
	"errors"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Joined is a record of a join's left side with one of its right.
type Joined[L, R any] struct {
	Left  L `json:"left"`
	Right R `json:"right"`
	// Matched is false, and Right is zero, if a left join found nothing.
	Matched bool `json:"matched"`
}

// A JoinKind says what becomes of a left record that has no match. Either way it is counted in [pipelines.Health].
type JoinKind int

// The kinds of join.
const (
	Inner JoinKind = iota // it is dropped
	Left                  // it is passed on alone
	Full                  // so is a right row that has none, in a join of two tables
)

// either holds a record of one side. It is part of the stored format.
type either[L, R any] struct {
	Left  *L
	Right *R
}

// bothSides makes one keyed stream of two, and gives each side its late records back.
func bothSides[K comparable, L, R any](left Keyed[K, L], right Keyed[K, R], name string, kind JoinKind) Keyed[K, either[L, R]] {
	graph := left.keyed.Graph()
	if kind != Inner && kind != Left {
		graph.Fail(name, errors.New("the kind of join is neither Inner nor Left"))
	}
	if left.keyed.Key == nil || right.keyed.Key == nil {
		graph.Fail(name, errors.New("the key function is nil"))
	}
	lefts := Map(pipelines.Stream[L](left.keyed.Stream), name+" (left)", func(l L) (either[L, R], error) { return either[L, R]{Left: &l}, nil })
	rights := Map(pipelines.Stream[R](right.keyed.Stream), name+" (right)", func(r R) (either[L, R], error) { return either[L, R]{Right: &r}, nil })
	both := KeyBy(Union(name+" (both)", lefts, rights), func(e either[L, R]) K {
		if e.Left != nil {
			return left.keyed.Key(*e.Left)
		}
		return right.keyed.Key(*e.Right)
	})
	both.inTimeOrder = left.inTimeOrder || right.inTimeOrder
	if left.keyed.Version != "" || right.keyed.Version != "" {
		both.keyed.Version = left.keyed.Version + " with " + right.keyed.Version
	}
	if !left.keyed.Late.IsZero() || !right.keyed.Late.IsZero() {
		var late pipelines.Stream[either[L, R]]
		both, late = both.WithLate(name + " (late)")
		both.keyed.LateTakes = func(e either[L, R]) bool {
			return e.Left != nil && !left.keyed.Late.IsZero() || e.Left == nil && !right.keyed.Late.IsZero()
		}
		returnLate(late, name+" (late left)", left.keyed.Late, func(e either[L, R]) *L { return e.Left })
		returnLate(late, name+" (late right)", right.keyed.Late, func(e either[L, R]) *R { return e.Right })
	}
	return both
}

// comparesTimes refuses a join whose matches would depend on when the job happened to start.
func comparesTimes[K comparable, L, R any](left Keyed[K, L], right Keyed[K, R], name string) {
	if left.keyed.Stream.Undated() != right.keyed.Stream.Undated() {
		left.keyed.Graph().Fail(name, errors.New("it compares times, but one side is a file with no event time; give the file one, or join with its latest record"))
	}
}

func returnLate[E, T any](late pipelines.Stream[E], name string, to flow.Stream[T], side func(E) *T) {
	if to.IsZero() {
		return
	}
	// Unlike FlatMap, these leave a record's place in the order as it is.
	own := Filter(late, name, func(e E) (bool, error) { return side(e) != nil, nil })
	to.Feed(flow.Stream[T](Map(own, name+" (value)", func(e E) (T, error) { return *side(e), nil })))
}

type sides[L, R any] struct {
	Lefts  []L
	Rights []R
}

// WindowJoin pairs each left record with each right one that has the same key and window, when the
// window closes. Records are late as they are for [Aggregate].
func WindowJoin[K comparable, L, R any](left Keyed[K, L], right Keyed[K, R], name string, kind JoinKind, windows Windows) pipelines.Stream[Windowed[K, Joined[L, R]]] {
	collect := Fold(func(s sides[L, R], e either[L, R]) (sides[L, R], error) {
		if e.Left != nil {
			return sides[L, R]{append(s.Lefts, *e.Left), s.Rights}, nil
		}
		return sides[L, R]{s.Lefts, append(s.Rights, *e.Right)}, nil
	}).WithMerge(func(a, b sides[L, R]) (sides[L, R], error) {
		return sides[L, R]{append(a.Lefts, b.Lefts...), append(a.Rights, b.Rights...)}, nil
	})
	if windows.kind != byCount {
		comparesTimes(left, right, name)
	}
	collected := Aggregate(bothSides(left, right, name, kind), name, windows, Aggregator[either[L, R], sides[L, R]](collect.spec().Uncombined()))
	return FlatMap(countUnmatched(collected, name), name+" (pairs)", func(w Windowed[K, sides[L, R]], emit func(Windowed[K, Joined[L, R]])) error {
		pair := func(joined Joined[L, R]) { emit(Windowed[K, Joined[L, R]]{w.Key, w.Start, w.End, joined, w.Final}) }
		for _, l := range w.Value.Lefts {
			for _, r := range w.Value.Rights {
				pair(Joined[L, R]{l, r, true})
			}
			if kind == Left && len(w.Value.Rights) == 0 {
				pair(Joined[L, R]{Left: l})
			}
		}
		return nil
	})
}

func countUnmatched[K comparable, L, R any](windows pipelines.Stream[Windowed[K, sides[L, R]]], name string) pipelines.Stream[Windowed[K, sides[L, R]]] {
	type window = Windowed[K, sides[L, R]]
	return stateless(windows, name+" (unmatched)", needsNoFunction, func(in *flow.Instance, batch flow.Batch[window], _ *flow.Batch[window], out flow.Output[window]) error {
		for _, w := range batch.Values {
			if w.Final && len(w.Value.Rights) == 0 {
				in.Monitor.Unmatched.Add(int64(len(w.Value.Lefts)))
			}
		}
		return out.Process(batch)
	})
}
