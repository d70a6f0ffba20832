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
	Source        build.SourceKeys   `key:"source,required" example:"pull:\n  nameservers: ${NAMESRV:-127.0.0.1:9876}\n  topic: payments\n  group: payments-join\n  event_time: {field: ts, max_delay: 5s}" doc:"The other records. A pull source may share the job's group. If it is a table, each record gets its current row"`
	Steps         []build.StepKeys   `key:"steps" doc:"Applied to the other records first"`
	Key           []build.Expression `key:"key,starter" example:"id" unset:"required, except with broadcast" doc:"What must be equal, compared as text"`
	OtherKey      []build.Expression `key:"other_key,starter" example:"order_id" unset:"as key" doc:"The same for the other records"`
	As            string             `key:"as" unset:"as name" doc:"The field that holds the other record"`
	Within        *interval          `key:"within,starter" example:"{after: 30m}" doc:"Pairs a record with each other one that is near in event time"`
	Window        *window            `key:"window" doc:"Pairs those in one window, when it closes"`
	Latest        *struct{}          `key:"latest" doc:"{} pairs a record with the latest other one, as of its time"`
	Broadcast     *struct{}          `key:"broadcast" doc:"{} loads a small table on every worker first. With no key, the field is a list of all its rows"`
	KeepUnmatched bool               `key:"keep_unmatched" default:"false" doc:"Passes on a record that has no match, with null in the field"`
}

type interval struct {
	Before time.Duration `key:"before,zero" default:"0s" doc:"How much earlier the other may be"`
	After  time.Duration `key:"after,zero" default:"0s" doc:"How much later"`
}

func (*join) TakesTables() {}

func (j *join) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, j, &j.Name, stage)
	other := in.From(&j.Source, stage+" source", j.Name, j.Broadcast != nil).Through(j.Steps, stage+" ")
	in.RefuseBytes(j)
	other.NeedFields(j)
	byTime := j.check(in, other)
	switch {
	case byTime:
		in = in.NeedStream(j, stage, "a join by time")
		other = other.NeedStream(&j.Source, stage+" source", "a join by time")
	case j.Broadcast != nil:
		in = in.NeedStream(&j.Broadcast, stage, "broadcast")
		other = other.NeedTable(&j.Broadcast, stage+" source", "broadcast")
	}
	planned := j.plan(in, other)
	switch {
	case byTime && j.Window != nil:
		return in.Next(in.Rows.Join(stage, planned)).Early(j.Window.isEarly())
	case byTime:
		return in.Next(in.Rows.Join(stage, planned))
	case j.Broadcast == nil && in.Rows.HasTable():
		return in.Next(in.Rows.JoinTables(stage, planned))
	}
	if err := planned.CheckCurrent(); err != nil && len(j.Key) > 0 {
		in.Add(&j.OtherKey, "%v", err)
	}
	if j.Broadcast != nil {
		return in.Next(in.Rows.JoinBroadcast(stage, planned))
	}
	return in.Next(in.Rows.JoinCurrent(stage, planned))
}

// check says whether it is a join of two streams.
func (j *join) check(in, other build.Scope) (byTime bool) {
	ways := 0
	for _, isChosen := range []bool{j.Within != nil, j.Window != nil, j.Latest != nil, j.Broadcast != nil} {
		if isChosen {
			ways++
		}
	}
	if len(j.Key) == 0 && j.Broadcast == nil {
		in.Add(&j.Key, "join needs a value for key")
	}
	if ways > 1 || ways == 0 && !other.Rows.HasTable() {
		in.Add(j, "join takes exactly one of within, window, latest, unless its source has a key and so is a table")
	}
	return j.Broadcast == nil && (ways > 0 || !other.Rows.HasTable())
}

func (j *join) plan(in, other build.Scope) plan.Join {
	otherKey := j.Key
	if j.OtherKey != nil {
		otherKey = j.OtherKey
		if len(otherKey) != len(j.Key) {
			in.Add(&j.OtherKey, "other_key must have as many parts as key")
		}
	}
	planned := plan.Join{
		Other: other.Rows, Key: keyOf(in, j.Key), OtherKey: keyOf(other, otherKey), As: cmp.Or(j.As, j.Name),
		Within: (*plan.Interval)(j.Within), Window: j.Window.unkept(in),
	}
	if j.KeepUnmatched {
		planned.Kind = operators.Left
	}
	return planned
}
