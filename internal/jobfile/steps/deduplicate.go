package steps

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/operators"
)

type deduplicate struct {
	Name   string             `key:"name,required" example:"seen" doc:"Identifies its state in checkpoints"`
	Key    []build.Expression `key:"key,required" example:"id" doc:"What makes two records the same"`
	Within time.Duration      `key:"within,required" example:"1h" doc:"How near in event time they must be, and for how much event time a record is remembered"`
}

func (d *deduplicate) BuildStep(in build.Stream, stage string) build.Stream {
	stage = stageOf(in.Scope, d, &d.Name, stage)
	// No record is late here, but a job that waits for event time in no other step may still name a sink for them.
	const canBeLate = true
	unique := operators.Deduplicate(keyRecords(in, stage, d.Key, keysByType, canBeLate), stage, d.Within)
	in.Records = operators.Map(unique, stage+" (output)", func(k keyedRecord) (record.Record, error) { return k.Record, nil })
	return in
}
