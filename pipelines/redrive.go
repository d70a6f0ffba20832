package pipelines

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/flow"
)

// Redriven is what came of a [Pipeline.Redrive].
type Redriven struct {
	// Sent counts the messages that went through the job, and Repeated those that an earlier call had sent.
	Sent, Repeated int64
	// Failed and Late count their records as [Health] does. Late also counts the letters of late records, which are not
	// sent: they would be late again, and count a second time in the sliding windows that are still open.
	Failed, Late int64
	// Computed counts the letters that were left out because they come from no single message, as the row of a window does,
	// or because a running total has their message already.
	Computed int64
}

// Redrive reads the messages of dead letters from their queues again, and sends each through all the
// job's stages, with its state and its guarantee. No worker may be running, and no offset moves.
//
// A message that had passed Deduplicate before it failed passes it again, unless it had also been added to a later stage's state.
// A branch with state does not get a message that failed only in another. A table still drops a version that it has had.
// A message that failed after Process goes through its handler again.
//
// Until the job next runs, no call sends a message twice, so one that was cut short can be repeated.
func (p *Pipeline) Redrive(ctx context.Context, letters []DeadLetter) (Redriven, error) {
	spec, err := p.checkpointed()
	if err != nil {
		return Redriven{}, err
	}
	var named []admin.Letter
	var late, computed int64
	for _, l := range letters {
		switch {
		case l.QueueID == "", strings.HasPrefix(l.Error, flow.CountedPrefix):
			computed++
		case strings.HasPrefix(l.Error, flow.LatePrefix):
			late++
		default:
			named = append(named, admin.Letter{Stage: l.Stage, Source: l.Source, QueueID: l.QueueID, Offset: l.Offset, Record: l.Record})
		}
	}
	count, err := admin.Redrive(ctx, spec, named)
	if err != nil {
		return Redriven{}, err
	}
	return Redriven{count.Sent, count.Repeated, count.Failed, count.Late + late, computed}, nil
}
