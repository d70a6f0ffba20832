package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// A refusedError stops the job at a record that a sink has refused.
type refusedError struct {
	*source.RecordError
	bad *flow.BadRecord
}

func (e *refusedError) Unwrap() error { return e.RecordError }

const (
	orGoOn        = "let the job skip bad records or send them to a dead-letter sink"
	mendTarget    = "a checkpoint holds the row as it is, so mend the target, or " + orGoOn
	mendAnyOfThem = "mend the step that made the row or the target, or " + orGoOn
)

// mustStopAt returns nil if the job can go on without a record that a sink has refused.
func (s *sinks) mustStopAt(bad *flow.BadRecord) error {
	graph, wayOut := s.env.Spec.Graph, mendTarget
	switch {
	case bad.Stage == graph.DeadLetterSink():
		wayOut = "this is a dead letter, so mend the target or point the sink at another"
	case graph.SurvivesBadRecords():
		return nil
	case s.env.Spec.AtLeastOnce:
		wayOut = mendAnyOfThem
	}
	explained := graph.Explain(bad, s.env.origin)
	explained.Err = fmt.Errorf("%w; %s", explained.Err, wayOut)
	return &refusedError{explained, bad}
}

// canTakeBack says that none of the saved checkpoint's output can have shown, or that it may be written again, if one sink has refused it.
func (s *sinks) canTakeBack(refuser string) bool {
	for _, w := range s.all {
		if w.Stage == refuser && !w.isAtomic && !w.showsRepeats || w.Stage != refuser && !s.lease.Last.Sinks[w.key].Settled {
			return false
		}
	}
	return !s.env.Spec.Graph.SurvivesBadRecords()
}

// takeBack goes back to the checkpoint before one whose commit has stopped the job, where it can. The refused row would otherwise
// stay in the outbox, and no mended step could change it. The blobs of the earlier one are still there, since step 5 deletes them.
func (a *attempt) takeBack(ctx context.Context, err error, before format.Checkpoint, number int64) error {
	refused, ok := errors.AsType[*refusedError](err)
	if !ok || !a.sinks.canTakeBack(refused.bad.Stage) {
		return err
	}
	before.Amends = cmp.Or(before.Amends, number)
	if a.lease.Save(ctx, &before) != nil {
		return err
	}
	bad := *refused.bad
	bad.Err = fmt.Errorf("%w; %s", bad.Err, mendAnyOfThem)
	return &bad
}
