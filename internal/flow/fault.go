package flow

import (
	"fmt"

	"github.com/sluice/sluice/internal/panics"
)

// A Fault is a record that a stage could not process.
type Fault struct {
	Stage string
	Meta  Meta
	Err   error
}

func (f *Fault) Error() string { return fmt.Sprintf("stage %q: %v", f.Stage, f.Err) }
func (f *Fault) Unwrap() error { return f.Err }

// Each runs user code on every record of a batch, and turns its first error or panic into a *Fault.
func Each(stage string, meta []Meta, do func(row int) error) error {
	if row, err := panics.Loop(len(meta), do); err != nil {
		return &Fault{Stage: stage, Meta: meta[row], Err: err}
	}
	return nil
}
