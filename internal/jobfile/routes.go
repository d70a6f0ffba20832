package jobfile

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
)

// A route is one of a job's sinks, and the records that it gets.
type route struct {
	build.SinkKeys
	Name      string           `key:"name" default:"sink" doc:"Identifies it in checkpoints, so each of several needs its own"`
	When      build.Expression `key:"when" unset:"all records" doc:"It gets the records for which this is true, whichever other sinks do"`
	Otherwise bool             `key:"otherwise" default:"false" doc:"It gets the records for which no other sink's when is true"`
	Steps     []build.StepKeys `key:"steps" doc:"Applied to its records alone"`
}

func (route) SectionTitle() string { return "Route" }

func sendTo(routes []route, in build.Scope, job string) {
	if len(routes) == 0 {
		in.To(new(build.SinkKeys), "sink", job) // so that the rest can be checked
	}
	var conditions []build.Getter[bool]
	for i := range routes {
		if routes[i].When.IsSet() {
			conditions = append(conditions, in.Condition(&routes[i].When, build.TrueIfUnset))
		}
	}
	for i := range routes {
		r, out := &routes[i], in
		stage := in.Claim(&r.Name, fmt.Sprint("sink ", i+1))
		switch {
		case r.Otherwise && in.Given(&r.When):
			in.Add(&r.Otherwise, "give when or otherwise, not both")
		case r.Otherwise && !slices.ContainsFunc(routes, func(other route) bool { return other.When.IsSet() }):
			in.Add(&r.Otherwise, "otherwise needs another sink that has a when")
		case r.Otherwise:
			out.Rows = in.Rows.Filter(stage+" (otherwise)", noneOf(conditions), "otherwise")
		case r.When.IsSet():
			out.Rows = in.Rows.Filter(stage+" (when)", in.Condition(&r.When, build.TrueIfUnset), r.When.Meaning())
		}
		out.Through(r.Steps, stage+" ").To(&r.SinkKeys, stage, job)
	}
}

// noneOf leaves a record on which a condition fails to that condition's own stage, so that it is bad only once.
func noneOf(conditions []build.Getter[bool]) build.Getter[bool] {
	return func(r rows.Row) (bool, error) {
		return !slices.ContainsFunc(conditions, func(holds build.Getter[bool]) bool {
			matches, err := holds(r)
			return matches || err != nil
		}), nil
	}
}
