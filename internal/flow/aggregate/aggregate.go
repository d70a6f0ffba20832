// Package aggregate is what an aggregator is made of. It hides the type of the running total, so
// that aggregators of any kind can be put together.
package aggregate

import (
	"errors"
	"strconv"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Part is a running total, whatever its result.
type Part[T any] interface {
	// Add takes a record into this part and the rest, or into none of them. It only borrows the record.
	Add(value *T, meta *flow.Meta, rest []Part[T]) error
	// Merge takes in a part of the same kind, which it neither changes nor shares anything with.
	Merge(other Part[T]) error
	Write(*state.Writer)
	Read(*state.Reader)
	// Prefetch reads the total into the cache, and returns any number.
	Prefetch() int
}

// A Total is the running total of some records.
type Total[T, R any] interface {
	Part[T]
	// Result shares nothing that a later Add changes, unless it is the last use of the total.
	Result(last bool) (R, error)
}

// A Spec makes totals. Its fields are hidden because a public type has the same ones.
type Spec[T, R any] struct {
	create func() Total[T, R]
	schema string
	merges bool
	// inPlace says that adding is cheapest as the last of several, since it must otherwise copy the total.
	inPlace    bool
	uncombined bool
	retraction *Retraction[T, R]
	err        error
}

// NewSpec is for a total that saves itself, in the form that the schema describes.
func NewSpec[T, R any](create func() Total[T, R], schema string, merges bool) Spec[T, R] {
	return Spec[T, R]{create: create, schema: schema, merges: merges}
}

// New returns an empty total.
func (s Spec[T, R]) New() Total[T, R] { return s.create() }

// Merges says whether totals can be merged.
func (s Spec[T, R]) Merges() bool { return s.merges }

// Combines says whether it is worth sending totals through a shuffle, in place of records.
func (s Spec[T, R]) Combines() bool { return s.merges && !s.uncombined }

// Uncombined is for a total that is as large as its records.
func (s Spec[T, R]) Uncombined() Spec[T, R] {
	s.uncombined = true
	return s
}

// Err says why the spec cannot be used.
func (s Spec[T, R]) Err() error {
	if s.create == nil {
		return errors.New("the aggregator is the zero value; make one with Fold, Count, Sum or the like")
	}
	return s.err
}

// Schema describes what a saved total means.
func (s Spec[T, R]) Schema() string { return s.schema }

// Labelled adds to the schema.
func (s Spec[T, R]) Labelled(label string) Spec[T, R] {
	s.schema += ", " + strconv.Quote(label)
	return s
}

// Failed adds a reason why the spec cannot be used.
func (s Spec[T, R]) Failed(err error) Spec[T, R] {
	s.err = errors.Join(s.err, err)
	return s
}

// Read returns the total that [Part.Write] saved.
func (s Spec[T, R]) Read(r *state.Reader) Total[T, R] {
	total := s.New()
	total.Read(r)
	return total
}

// Merged returns a new total of several.
func (s Spec[T, R]) Merged(parts []Total[T, R]) (Total[T, R], error) {
	total := s.New()
	for _, part := range parts {
		if err := total.Merge(part); err != nil {
			return nil, err
		}
	}
	return total, nil
}

// ErrNilFunction is the fault of an operator or aggregator that was given no function.
var ErrNilFunction = errors.New("the function is nil")
