package engine

import (
	"errors"
	"fmt"
)

// closeTransient closes a source that no later run can read again, and reports what a stop has left undone.
func (j *job) closeTransient() error {
	stage := j.graph.Sources[0] // a transient source is the only one
	if !stage.Info.Transient {
		return nil
	}
	err := j.conns[stage.Name].Close()
	delete(j.conns, stage.Name)
	if len(j.graph.Keyed) > 0 {
		err = errors.Join(err, errors.New("what its stages held, such as open windows, is lost"))
	}
	if err != nil {
		return fmt.Errorf("the job stopped before the end of %s, which cannot be read again: %w", stage.Info.Input, err)
	}
	return nil
}
