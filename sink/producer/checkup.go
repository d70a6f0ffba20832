package producer

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = topics[string]{}

// Examine looks at every broker and topic, where Check is content with one broker and stops at a fault.
func (c *cluster) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	client, err := c.connect(nil)
	if err != nil {
		checkup.Verdict(r, err)
		return
	}
	defer client.Close()
	use := findings.ClusterUse{Group: c.ReadBackGroup}
	for _, topic := range c.topics {
		use.Topics = append(use.Topics, findings.TopicUse{Name: topic, Sends: true, Reads: !c.Delayed && !job.AtLeastOnce})
	}
	findings.ExamineCluster(ctx, r, client, use)
	if !r.HasFault() {
		checkup.Verdict(r, c.Check(ctx, job))
	}
}
