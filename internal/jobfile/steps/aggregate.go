package steps

import (
	"slices"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
)

type aggregation struct {
	Name   string                  `key:"name,required" example:"revenue" doc:"Identifies its state in checkpoints"`
	Key    []build.Expression      `key:"key,starter" example:"shop" unset:"one row for all records" doc:"Fields such as shop or buyer.city, which the row has under their last names"`
	Window *window                 `key:"window,starter" example:"{tumbling: 10s}" unset:"a running total after each record, or of a table a table" doc:"Adds the fields window_start and window_end"`
	Fields settings.Named[measure] `key:"fields,required" example:"cents: sum(cents)\norders: count()" doc:"What to work out"`
}

func (*aggregation) TakesTables() {}

func (a *aggregation) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, a, &a.Name, stage)
	if a.Window != nil {
		in = in.NeedStream(&a.Window, stage, "a window")
	}
	onTable := a.Window == nil && in.Rows.HasTable()
	var names []string
	claim := func(setting any, name string) {
		if name != "" && slices.Contains(names, name) {
			in.Add(setting, "the row already has a field called %s; choose another name", name)
		}
		names = append(names, name)
	}
	by := make([]plan.Named, len(a.Key))
	for i, part := range keyOf(in, a.Key) {
		by[i] = plan.Named{Name: a.Key[i].Leaf(), Expr: part}
		claim(&a.Key[i], by[i].Name)
		if by[i].Name == "" {
			in.Add(&a.Key[i], "key is %q; name one field, and to group by something computed, make it a field in a set step first", &a.Key[i])
		}
	}
	window := a.Window.plan(in)
	for _, column := range window.Columns() {
		claim(&a.Key, column.Name)
	}
	measures := make([]plan.Measure, len(a.Fields))
	for i := range a.Fields {
		claim(&a.Fields[i].Value, a.Fields[i].Name)
		measures[i] = a.Fields[i].Value.plan(in, a.Fields[i].Name, onTable)
	}
	return in.Next(in.Rows.Aggregate(stage, by, window, measures)).Early(a.Window.isEarly())
}
