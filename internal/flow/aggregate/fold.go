package aggregate

import (
	"errors"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Fold is the total that is its own result.
func Fold[T, A any](add func(A, T) (A, error)) Spec[T, A] {
	codec, _ := state.NewCodec[A]() // the recipe reports its error
	return Recipe[T, A, A, A]{
		Name:    "fold",
		Prepare: func(total *A, value *T, _ *flow.Meta) (A, error) { return add(*total, *value) },
		Apply:   Assign[A],
		Step: func(total *A, value *T, _ *flow.Meta) error {
			next, err := add(*total, *value)
			if err == nil {
				*total = next
			}
			return err
		},
		InPlace: !codec.Flat(),
		Result: func(total *A, last bool) (A, error) {
			if last {
				return *total, nil
			}
			return codec.Clone(total)
		},
	}.Spec(add != nil)
}

// WithMerge gives a fold a way to merge.
func (s Spec[T, A]) WithMerge(merge func(a, b A) (A, error)) Spec[T, A] {
	if s.create == nil || merge == nil {
		return s.Failed(ErrNilFunction)
	}
	fold, ok := s.New().(*box[T, A, A, A])
	if !ok || s.merges {
		return s.Failed(errors.New("WithMerge is for a Fold that has no way to merge yet"))
	}
	recipe := *fold.recipe
	recipe.Merge = func(total, other *A) error {
		next, err := recipe.codec.Clone(other)
		if err == nil {
			next, err = merge(*total, next)
		}
		if err == nil {
			*total = next
		}
		return err
	}
	s.create, s.merges = recipe.Spec(true).create, true
	return s
}
