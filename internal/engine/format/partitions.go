package format

import (
	"cmp"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
)

// PartitionChanges compares the shuffles that a pipeline keeps with the number of partitions that it asks for, or 0.
// It stands apart from [Job.ChangesTo] because tasks go by the record alone, so the changed job can take the savepoint that it needs.
func (j *Job) PartitionChanges(graph *flow.Graph, asked int) (found Changes) {
	for _, s := range graph.Shuffles {
		has, wants := len(j.SplitsOf(s.Stage)), cmp.Or(asked, shuffle.DefaultPartitions)
		// A job that has never named a number took as many queues as its topic had, up to the default.
		if has > 0 && has != wants && (asked > 0 || j.Partitions > 0) {
			found.add(needsRestore, "", "the number of shuffle partitions was %d and is now %d", has, wants)
			break
		}
	}
	return found
}
