package build

import (
	"fmt"

	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/pipelines"
)

// A Stream is records, and what is known of them.
type Stream struct {
	Records pipelines.Stream[record.Record]
	Scope
}

// StepKeys is one item of a list of steps.
type StepKeys struct{ Kind settings.OneOf[Step] }

// SectionTitle implements [settings.Section].
func (StepKeys) SectionTitle() string { return "Step" }

// Through adds steps. The prefix keeps their stages apart from those of other lists.
func (in Stream) Through(steps []StepKeys, prefix string) Stream {
	for i, step := range steps {
		if step.Kind.Settings == nil {
			in.Scope = in.Replaced(nil) // whatever was meant may have made any fields
			continue
		}
		stage := fmt.Sprintf("%sstep %d (%s)", prefix, i+1, step.Kind.Name)
		in.Owns(step.Kind.Settings, stage)
		in = step.Kind.Settings.BuildStep(in, stage)
		if in.closed && in.Broken(step.Kind.Settings) {
			in.closed = false
		}
	}
	return in
}
