package pipelines

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/checkup"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/findings"
)

// door lets `sluice doctor` reach the checks of a valid pipeline.
type door = findings.Door[checkup.ExaminePipeline]

func (p *Pipeline) doorToChecks() door {
	return findings.DoorTo[checkup.ExaminePipeline](func(ctx context.Context, timeout time.Duration) []findings.Finding {
		return engine.Checkup(ctx, p.graph, p.config.forEngine(p.graph), timeout)
	})
}
