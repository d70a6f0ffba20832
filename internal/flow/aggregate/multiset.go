package aggregate

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"

	"github.com/sluice/sluice/internal/state"
)

// A multiset counts each term in a sorted map, so that the cost of a change does not grow with the group.
type multiset struct {
	terms  state.Sorted
	number int
}

func newMultiset(maps *int) multiset {
	*maps++
	return multiset{number: *maps}
}

func (m *multiset) Write(w *state.Writer) { m.terms.Write(w) }
func (m *multiset) Read(r *state.Reader)  { m.terms.Read(r) }

// add keeps a note behind the count.
func (m *multiset) add(term string, note []byte, weight int64, owner state.Owner) {
	owner.Map(&m.terms, m.number).Update(term, func(value string, _ bool) (string, bool) {
		n, _ := binary.Varint([]byte(value))
		var scratch [2 * binary.MaxVarintLen64]byte
		return string(append(binary.AppendVarint(scratch[:0], n+weight), note...)), n+weight != 0
	})
}

// Distinct counts the different strings that the rows give.
func Distinct[T any](of func(*T) (string, error)) Retraction[T, int64] {
	return Retraction[T, int64]{
		Term: func(w *state.Writer, row *T) error {
			value, err := of(row)
			w.Text(value)
			return err
		},
		New: func(maps *int) Tally[int64] { return &distinct{newMultiset(maps)} },
	}
}

type distinct struct{ multiset }

func (d *distinct) Apply(term *state.Reader, weight int64, owner state.Owner) error {
	d.add(string(term.Bytes()), nil, weight, owner)
	return nil
}

func (d *distinct) Result(state.Owner) (int64, error) { return int64(d.terms.Len()), nil }

// Members lists the strings that [Distinct] counts. Each result reads them all.
func Members[T any](of func(*T) (string, error)) Retraction[T, []string] {
	return Retraction[T, []string]{Term: Distinct(of).Term, New: func(maps *int) Tally[[]string] { return &members{distinct{newMultiset(maps)}} }}
}

type members struct{ distinct }

func (m *members) Result(owner state.Owner) (all []string, _ error) {
	const page = 1024
	var pairs []state.Pair
	for from, more := "", true; more; {
		pairs, more = owner.Map(&m.terms, m.number).From(from, page, pairs[:0])
		for _, pair := range pairs {
			all, from = append(all, pair.Key), pair.Key+"\x00"
		}
	}
	return all, nil
}

// Ranking gives the first n values by their ranks, and then by their saved forms. No rank may be the start of another.
func Ranking[T, V any](n int, of func(*T) (rank []byte, _ V, _ error)) Retraction[T, []V] {
	values, err := state.NewCodec[V]()
	return Retraction[T, []V]{
		Term: func(w *state.Writer, row *T) error {
			rank, value, err := of(row)
			if err != nil {
				return err
			}
			saved, err := values.Encode(&value)
			w.Uint(uint64(len(rank)))
			w.Bytes(append(rank, saved...))
			return err
		},
		New: func(maps *int) Tally[[]V] { return &ranking[V]{newMultiset(maps), n, values} }, Err: err,
	}
}

type ranking[V any] struct {
	multiset
	n      int
	values state.Codec[V]
}

func (r *ranking[V]) Apply(term *state.Reader, weight int64, owner state.Owner) error {
	var scratch [binary.MaxVarintLen64]byte
	rankLength := binary.AppendUvarint(scratch[:0], term.Uint())
	r.add(string(term.Bytes()), rankLength, weight, owner)
	return nil
}

func (r *ranking[V]) Result(owner state.Owner) (first []V, err error) {
	var pairs []state.Pair
	for from, more := "", true; more && len(first) < r.n; {
		pairs, more = owner.Map(&r.terms, r.number).From(from, r.n-len(first), pairs[:0])
		for _, pair := range pairs {
			note := state.ReaderOf(pair.Value)
			times, saved := note.Int(), pair.Key[note.Uint():]
			for ; times > 0 && len(first) < r.n && err == nil; times-- {
				first = append(first, *new(V))
				err = r.values.Decode(saved, &first[len(first)-1])
			}
			from = pair.Key + "\x00"
		}
	}
	return first, err
}

// RankOf gives bytes that sort as [cmp.Compare] does, or the other way round.
func RankOf[V cmp.Ordered](value V, descending bool) (rank []byte) {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		rank = state.AppendOrdered(nil, v.Int())
	case v.CanUint():
		rank = state.AppendOrdered(nil, int64(v.Uint()^1<<63))
	case v.CanFloat():
		rank = state.AppendOrdered(nil, orderedBits(v.Float()))
	default:
		rank = state.AppendOrderedText(nil, v.String())
	}
	if descending {
		Reverse(rank)
	}
	return rank
}

func orderedBits(f float64) int64 {
	switch {
	case math.IsNaN(f):
		return math.MinInt64
	case f < 0:
		return -int64(math.Float64bits(-f))
	}
	return int64(math.Float64bits(math.Abs(f)))
}

// Reverse makes ranks sort the other way round.
func Reverse(rank []byte) {
	for i := range rank {
		rank[i] = ^rank[i]
	}
}
