package steps

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
)

type deduplicate struct {
	Name   string             `key:"name,required" example:"seen" doc:"Identifies its state in checkpoints"`
	Key    []build.Expression `key:"key,required" example:"id" doc:"What makes two records the same"`
	Within time.Duration      `key:"within,required" example:"1h" doc:"How near in event time they must be, and for how much event time a record is remembered"`
}

func (d *deduplicate) BuildStep(in build.Scope, stage string) build.Scope {
	return in.Next(in.Rows.Deduplicate(stageOf(in, d, &d.Name, stage), keyOf(in, d.Key), d.Within))
}
