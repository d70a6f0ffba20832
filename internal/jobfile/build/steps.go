package build

import (
	"fmt"

	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
)

// StepKeys is one item of a list of steps.
type StepKeys struct{ Kind settings.OneOf[Step] }

// SectionTitle implements [settings.Section].
func (StepKeys) SectionTitle() string { return "Step" }

// Through adds steps. The prefix keeps their stages apart from those of other lists.
func (s Scope) Through(steps []StepKeys, prefix string) Scope {
	for i, step := range steps {
		if step.Kind.Settings != nil {
			stage := fmt.Sprintf("%sstep %d (%s)", prefix, i+1, step.Kind.Name)
			s.Owns(step.Kind.Settings, stage)
			s = step.Kind.Settings.BuildStep(s, stage)
		}
		if step.Kind.Settings == nil || s.Broken(step.Kind.Settings) {
			// Whatever was meant may have made any fields.
			s.Rows = s.Rows.Then(s.Plan.Open(), func(same plan.Stream) plan.Stream { return same })
		}
	}
	return s
}
