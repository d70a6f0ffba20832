package aggregate

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Field is a total whose result goes into an R.
type Field[T, R any] struct {
	create  func() Part[T]
	fill    func(part Part[T], into *R, last bool) error
	schema  string
	merges  bool
	inPlace bool
	err     error

	retracting RetractingField[T, R]
}

// Into makes a field.
func Into[T, V, R any](spec Spec[T, V], set func(*R, V)) Field[T, R] {
	fill := func(part Part[T], into *R, last bool) error {
		value, err := part.(Total[T, V]).Result(last)
		set(into, value)
		return err
	}
	field := Field[T, R]{func() Part[T] { return spec.New() }, fill, spec.schema, spec.merges, spec.inPlace, spec.Err(), RetractingInto(spec.Retraction(), set)}
	if set == nil {
		field.err = errors.Join(field.err, ErrNilFunction)
	}
	return field
}

// Several is the total of all the fields at once.
func Several[T, R any](fields []Field[T, R]) Spec[T, R] {
	inPlace := slices.IndexFunc(fields, func(field Field[T, R]) bool { return field.inPlace })
	schema := new(string)
	spec := Spec[T, R]{merges: true, inPlace: inPlace >= 0, create: func() Total[T, R] {
		total := &several[T, R]{fields: fields, schema: schema}
		total.parts = slices.Grow(total.room[:0], len(fields))
		for _, field := range fields {
			total.parts = append(total.parts, field.create())
		}
		total.adding = total.parts
		if inPlace >= 0 {
			total.adding = slices.Concat(total.parts[inPlace+1:], total.parts[:inPlace+1])
		}
		return total
	}}
	var (
		schemas    []string
		retracting []RetractingField[T, R]
	)
	for _, field := range fields {
		retracting = append(retracting, field.retracting)
		schemas, spec.merges, spec.err = append(schemas, field.schema), spec.merges && field.merges, errors.Join(spec.err, field.err)
	}
	if len(fields) == 0 || slices.Contains(schemas, "") {
		spec = spec.Failed(errors.New("it needs one or more fields, each made by Into"))
	}
	spec.schema = state.MeasuresBegin + strings.Join(schemas, "; ") + ")"
	*schema = spec.schema
	return spec.Retracting(RetractingAll(retracting))
}

type several[T, R any] struct {
	fields []Field[T, R]
	schema *string
	parts  []Part[T]
	// adding is the parts in the order in which they get a record.
	adding []Part[T]
	// room holds a few parts, which spares a cache miss for each record.
	room [3]Part[T]
}

func (s *several[T, R]) Add(value *T, meta *flow.Meta, rest []Part[T]) error {
	return s.adding[0].Add(value, meta, append(slices.Clip(s.adding[1:]), rest...))
}

func (s *several[T, R]) Merge(other Part[T]) error {
	for i, part := range other.(*several[T, R]).parts {
		if err := s.parts[i].Merge(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *several[T, R]) Result(last bool) (result R, err error) {
	for i := 0; i < len(s.parts) && err == nil; i++ {
		err = s.fields[i].fill(s.parts[i], &result, last)
	}
	return result, err
}

func (s *several[T, R]) Prefetch() (sum int) {
	for _, part := range s.parts {
		sum += part.Prefetch()
	}
	return sum
}

func (s *several[T, R]) Write(w *state.Writer) {
	for _, part := range s.parts {
		part.Write(w)
	}
}

func (s *several[T, R]) Read(r *state.Reader) {
	if saved, hasChanged := r.Layouts[*s.schema]; hasChanged {
		for _, i := range saved {
			s.parts[i].Read(r)
		}
		return
	}
	for _, part := range s.parts {
		part.Read(r)
	}
}
