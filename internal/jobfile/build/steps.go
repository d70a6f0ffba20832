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

// A TableStep is one that takes a table too.
type TableStep interface {
	Step
	TakesTables()
}

// Through adds steps. The prefix keeps their stages apart from those of other lists.
func (s Scope) Through(steps []StepKeys, prefix string) Scope {
	for i, step := range steps {
		if kind := step.Kind.Settings; kind != nil {
			stage := fmt.Sprintf("%sstep %d (%s)", prefix, i+1, step.Kind.Name)
			s.Owns(kind, stage)
			if _, takesTables := kind.(TableStep); !takesTables {
				s = s.NeedStream(kind, stage, step.Kind.Name)
			}
			s = kind.BuildStep(s, stage)
		}
		if step.Kind.Settings == nil || s.Broken(step.Kind.Settings) {
			s.Rows = s.Rows.Reopened()
		}
	}
	return s
}

// NeedStream refuses a table, and gives a stream in its place so that the rest can be checked.
func (s Scope) NeedStream(setting any, stage, what string) Scope {
	if !s.Rows.IsTable() {
		return s
	}
	s.Add(setting, "%s needs a stream, but %s; put a changes step before it to get each change as a record", what, s.tableRows())
	return s.Next(s.Rows.Changes(stage+" (changes)", "").Reopened())
}

// NeedTable refuses a stream, and gives a table in its place.
func (s Scope) NeedTable(setting any, stage, what string) Scope {
	if s.Rows.HasTable() {
		return s
	}
	s.Add(setting, "%s needs a table, but these records are a stream; give their source a key, or put an aggregate with no window before it", what)
	return s.Next(s.Rows.AsTable(stage+" (any)", plan.TableKeys{}))
}
