package observe

import "errors"

type violation struct{ error }

func (v violation) Unwrap() error { return v.error }

// Violation marks an error of the guard, since the engine knows no connector's errors. It leaves nil as it is.
func Violation(err error) error {
	if err == nil {
		return nil
	}
	return violation{err}
}

// IsViolation says whether an error has that mark.
func IsViolation(err error) bool {
	_, marked := errors.AsType[violation](err)
	return marked
}
