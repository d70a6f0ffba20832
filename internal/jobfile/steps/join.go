package steps

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/operators"
)

type join struct {
	Name          string             `key:"name,required" example:"payment" doc:"Identifies its state in checkpoints"`
	Source        build.SourceKeys   `key:"source,required" example:"pull:\n  nameservers: ${NAMESRV:-127.0.0.1:9876}\n  topic: payments\n  group: payments-join\n  event_time: {field: ts, max_delay: 5s}" doc:"The other records. A pull source may share the job's group"`
	Steps         []build.StepKeys   `key:"steps" doc:"Applied to the other records first"`
	Key           []build.Expression `key:"key,required" example:"id" doc:"What must be equal, compared as text"`
	OtherKey      []build.Expression `key:"other_key,starter" example:"order_id" unset:"as key" doc:"The same for the other records"`
	As            string             `key:"as" unset:"as name" doc:"The field that holds the other record"`
	Within        *interval          `key:"within,alternative,starter" example:"{after: 30m}" doc:"Pairs a record with each other one that is near in event time"`
	Window        *window            `key:"window,alternative" doc:"Pairs those in one window, when it closes"`
	Latest        *struct{}          `key:"latest,alternative" doc:"{} pairs a record with the latest other one, as of its time"`
	KeepUnmatched bool               `key:"keep_unmatched" default:"false" doc:"Passes on a record that has no match, with null in the field"`
}

type interval struct {
	Before time.Duration `key:"before,zero" default:"0s" doc:"How much earlier the other may be"`
	After  time.Duration `key:"after,zero" default:"0s" doc:"How much later"`
}

func (j *join) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, j, &j.Name, stage)
	other := in.From(&j.Source, stage+" source", j.Name).Through(j.Steps, stage+" ")
	in.RefuseBytes(j)
	other.NeedFields(j)
	otherKey := j.Key
	if j.OtherKey != nil {
		otherKey = j.OtherKey
		if len(otherKey) != len(j.Key) {
			in.Add(&j.OtherKey, "other_key must have as many parts as key")
		}
	}
	planned := plan.Join{
		Other: other.Rows, Key: keyOf(in, j.Key), OtherKey: keyOf(other, otherKey), As: cmp.Or(j.As, j.Name),
		Within: (*plan.Interval)(j.Within), Window: j.Window.plan(in),
	}
	if j.KeepUnmatched {
		planned.Kind = operators.Left
	}
	out := in.Next(in.Rows.Join(stage, planned))
	if j.Window != nil {
		return out.Early(j.Window.isEarly())
	}
	return out
}
