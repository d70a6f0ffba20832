package steps

import (
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
)

type top struct {
	Name   string             `key:"name,required" example:"largest" doc:"Identifies its state in checkpoints"`
	Size   int                `key:"size,required" max:"100000" example:"3" doc:"How many records to keep. Each gets the field rank, from 1"`
	By     build.Expression   `key:"by,required" example:"cents" doc:"A number or a time. A record whose value is null is left out"`
	Order  string             `key:"order" oneof:"highest lowest" default:"highest" doc:"Which come first"`
	Key    []build.Expression `key:"key" example:"shop" unset:"one list for all records" doc:"Keeps a list for each of its values"`
	Window *window            `key:"window,starter" example:"{tumbling: 10s}" unset:"required with a stream" doc:"Sets the fields window_start and window_end"`
}

func (*top) TakesTables() {}

func (t *top) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, t, &t.Name, stage)
	switch {
	case t.Window != nil:
		in = in.NeedStream(&t.Window, stage, "a window")
		in.NeedRecords(t)
	case !in.Rows.HasTable():
		in.Add(&t.Window, "top needs a value for window, since these records are a stream")
		in = in.NeedTable(&t.Window, stage, "")
	}
	in.NeedFinal(t)
	in.RefuseBytes(t)
	return in.Next(in.Rows.Top(stage, plan.Top{
		Size: t.Size, Key: keyOf(in, t.Key), By: in.Expect(&t.By, &t.By, plan.Numbers|plan.Times, "a number or a time"), Lowest: t.Order == "lowest", Window: t.Window.unkept(in),
	})).Early(t.Window.isEarly())
}
