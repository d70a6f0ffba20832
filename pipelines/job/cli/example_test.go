package cli_test

import (
	"encoding/json"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/cli"
)

// The main function of a binary whose job files may have the step "throttle: {per_second: 100}".
func Example() {
	type settings struct {
		PerSecond float64 `key:"per_second,required" doc:"How many records pass in a second"`
	}
	type record = json.RawMessage
	throttle := func(s settings, in pipelines.Stream[record], stage string) (pipelines.Stream[record], error) {
		return operators.RateLimit(in, stage, s.PerSecond), nil
	}
	cli.Main(job.Step("throttle", "Holds records back", throttle))
}
