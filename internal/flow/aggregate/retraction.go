package aggregate

import (
	"errors"

	"github.com/sluice/sluice/internal/state"
)

// A Retraction is an aggregator's way with rows that may be taken back. A row becomes a term, which is
// saved. So what is taken back is exactly what was added.
type Retraction[T, R any] struct {
	// Term does all that may fail because of one row.
	Term func(w *state.Writer, row *T) error
	// New returns an empty tally, whose sorted maps take their numbers from a counter.
	New func(maps *int) Tally[R]
	// Schema describes the terms, where the spec's own does not.
	Schema string
	// Err says why a type does not fit. It is not the spec's own, since a stream may have no need to save it.
	Err error
}

// A TallyPart is a total that terms can leave again, whatever its result.
type TallyPart interface {
	// Apply reads one term, and adds it or, with a weight of -1, takes it back.
	Apply(term *state.Reader, weight int64, owner state.Owner) error
	Write(*state.Writer)
	Read(*state.Reader)
}

// A Tally is a total that terms can leave again.
type Tally[R any] interface {
	TallyPart
	Result(owner state.Owner) (R, error)
}

// Retracting gives a spec its retraction.
func (s Spec[T, R]) Retracting(r Retraction[T, R]) Spec[T, R] {
	s.retraction = &r
	return s
}

var errNoRetraction = errors.New("a table needs aggregators that can take a row back: Count, Sum, Avg, Min, Max, CountDistinct, TopN, a Fold with WithRemove, or Several of those")

// Retraction has an error if there is none.
func (s Spec[T, R]) Retraction() Retraction[T, R] {
	if s.retraction == nil {
		return Retraction[T, R]{Err: errNoRetraction}
	}
	return *s.retraction
}

// Converted gives a retraction another result.
func Converted[T, V, R any](r Retraction[T, V], convert func(V) (R, error)) Retraction[T, R] {
	return Retraction[T, R]{r.Term, func(maps *int) Tally[R] { return converted[V, R]{r.New(maps), convert} }, r.Schema, r.Err}
}

type converted[V, R any] struct {
	Tally[V]
	convert func(V) (R, error)
}

func (c converted[V, R]) Result(owner state.Owner) (result R, _ error) {
	value, err := c.Tally.Result(owner)
	if err != nil {
		return result, err
	}
	return c.convert(value)
}

// A RetractingField is a retraction whose result goes into an R.
type RetractingField[T, R any] struct {
	term   func(*state.Writer, *T) error
	create func(maps *int) TallyPart
	fill   func(part TallyPart, owner state.Owner, into *R) error
	schema string
	err    error
}

// RetractingInto makes a field.
func RetractingInto[T, V, R any](r Retraction[T, V], set func(*R, V)) RetractingField[T, R] {
	fill := func(part TallyPart, owner state.Owner, into *R) error {
		value, err := part.(Tally[V]).Result(owner)
		set(into, value)
		return err
	}
	return RetractingField[T, R]{r.Term, func(maps *int) TallyPart { return r.New(maps) }, fill, r.Schema, r.Err}
}

// RetractingAll is the retraction of all the fields at once.
func RetractingAll[T, R any](fields []RetractingField[T, R]) (all Retraction[T, R]) {
	all.Term = func(w *state.Writer, row *T) (err error) {
		for i := 0; i < len(fields) && err == nil; i++ {
			err = fields[i].term(w, row)
		}
		return err
	}
	all.New = func(maps *int) Tally[R] {
		t := &tallies[T, R]{fields, make([]TallyPart, len(fields))}
		for i, field := range fields {
			t.parts[i] = field.create(maps)
		}
		return t
	}
	for _, field := range fields {
		if all.Schema += field.schema; !errors.Is(all.Err, field.err) {
			all.Err = errors.Join(all.Err, field.err)
		}
	}
	return all
}

type tallies[T, R any] struct {
	fields []RetractingField[T, R]
	parts  []TallyPart
}

func (t *tallies[T, R]) Apply(term *state.Reader, weight int64, owner state.Owner) (err error) {
	for i := 0; i < len(t.parts) && err == nil; i++ {
		err = t.parts[i].Apply(term, weight, owner)
	}
	return err
}

func (t *tallies[T, R]) Result(owner state.Owner) (result R, err error) {
	for i := 0; i < len(t.parts) && err == nil; i++ {
		err = t.fields[i].fill(t.parts[i], owner, &result)
	}
	return result, err
}

func (t *tallies[T, R]) Write(w *state.Writer) {
	for _, part := range t.parts {
		part.Write(w)
	}
}

func (t *tallies[T, R]) Read(r *state.Reader) {
	for _, part := range t.parts {
		part.Read(r)
	}
}

// Counting counts rows.
func Counting[T any]() Retraction[T, int64] {
	return Retraction[T, int64]{Term: func(*state.Writer, *T) error { return nil }, New: func(*int) Tally[int64] { return new(count) }}
}

type count int64

func (c *count) Apply(_ *state.Reader, weight int64, _ state.Owner) error {
	*c += count(weight)
	return nil
}

func (c *count) Result(state.Owner) (int64, error) { return int64(*c), nil }
func (c *count) Write(w *state.Writer)             { w.Int(int64(*c)) }
func (c *count) Read(r *state.Reader)              { *c = count(r.Int()) }

// Among is the retraction of the rows that are kept. Its result is nil if there are none.
func Among[T, R any](r Retraction[T, R], keep func(*T) bool) Retraction[T, *R] {
	return Retraction[T, *R]{
		Term: func(w *state.Writer, row *T) error {
			isKept := keep(row)
			w.Bool(isKept)
			if !isKept {
				return nil
			}
			return r.Term(w, row)
		},
		New: func(maps *int) Tally[*R] { return &among[R]{inner: r.New(maps)} }, Schema: r.Schema, Err: r.Err,
	}
}

type among[R any] struct {
	inner Tally[R]
	rows  int64
}

func (a *among[R]) Apply(term *state.Reader, weight int64, owner state.Owner) error {
	if !term.Bool() {
		return nil
	}
	a.rows += weight
	return a.inner.Apply(term, weight, owner)
}

func (a *among[R]) Result(owner state.Owner) (*R, error) {
	if a.rows == 0 {
		return nil, nil
	}
	result, err := a.inner.Result(owner)
	return &result, err
}

func (a *among[R]) Write(w *state.Writer) {
	w.Int(a.rows)
	a.inner.Write(w)
}

func (a *among[R]) Read(r *state.Reader) {
	a.rows = r.Int()
	a.inner.Read(r)
}
