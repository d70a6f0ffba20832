package pipelines

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/engine/admin"
)

// A Reset says where a job should go on from. Set one of Earliest, Latest, Time and Offsets.
type Reset struct {
	Earliest, Latest bool
	// Time is when messages were stored.
	Time time.Time
	// Offsets holds the next offset to read, by a queue's id such as "broker-a/3". With several sources
	// the stage comes first, as in "orders:broker-a/3". Other queues stay where they are.
	Offsets map[string]int64
	// State is by default dropped if a queue moves back, since it would count records twice, and kept otherwise.
	State ResetState
	// PartialTotals drops state although totals will then lack records, and replace whole ones in the sinks. Without it, a reset to
	// a time goes back to where its windows begin, and one that cannot make every total whole is refused.
	PartialTotals bool
	// Emptied says that the targets of the job's tables have been emptied. A changed job is otherwise not reset, since nothing
	// would delete the rows that it no longer makes.
	Emptied bool
}

// ResetState says what a [Reset] does with the state of all stages.
type ResetState string

// What may overrule the default.
const (
	KeepAll ResetState = "keep"
	DropAll ResetState = "drop"
)

// A ResetPlan is what a [Reset] does.
type ResetPlan struct {
	Moves []Move
	// Kept and Dropped name the stages that have state.
	Kept, Dropped []string
	// Time is set if reading begins earlier than was asked, so that windows are whole. Those that begin before WholeFrom are not written again.
	Time, WholeFrom time.Time
}

// A Move says from which offset to which a reset takes one queue.
type Move struct {
	// Source is the name of the stage, Queue is for people to read, and QueueID is for programs.
	Source, Queue, QueueID string
	From, To               int64
	// StartsOver says that the source is no topic and reads all its input anew. Its offsets then count nothing.
	StartsOver bool
}

// PlanReset says what [Pipeline.Reset] would do, and changes nothing.
func (p *Pipeline) PlanReset(ctx context.Context, to Reset) (ResetPlan, error) {
	return p.reset(ctx, to, admin.DryRun)
}

// Reset moves the job's offsets, and makes a bounded job stop where its queues end now. No worker may be
// running. Output that a kill left unwritten is written first. Sinks then see a new job, so they take
// nothing that it reads again for a repeat.
func (p *Pipeline) Reset(ctx context.Context, to Reset) (ResetPlan, error) {
	return p.reset(ctx, to, admin.Apply)
}

func (p *Pipeline) reset(ctx context.Context, to Reset, mode admin.Mode) (plan ResetPlan, _ error) {
	spec, err := p.checkpointed()
	if err := errors.Join(err, to.validate()); err != nil {
		return plan, err
	}
	made, err := admin.ResetJob(ctx, spec, admin.Reset{
		Earliest: to.Earliest, Latest: to.Latest, Time: to.Time, Offsets: to.Offsets, KeepState: to.State == KeepAll, DropState: to.State == DropAll, PartialTotals: to.PartialTotals,
		Emptied: to.Emptied,
	}, mode)
	if err != nil {
		return plan, err
	}
	plan = ResetPlan{Kept: made.Kept, Dropped: made.Dropped, Time: made.Time, WholeFrom: made.WholeFrom}
	for _, move := range made.Moves {
		plan.Moves = append(plan.Moves, Move(move))
	}
	return plan, nil
}

func (r Reset) validate() error {
	targets := 0
	for _, given := range []bool{r.Earliest, r.Latest, !r.Time.IsZero(), len(r.Offsets) > 0} {
		if given {
			targets++
		}
	}
	switch {
	case targets != 1:
		return errors.New("a reset needs exactly one of the earliest, the latest, a time and offsets")
	case r.State != "" && r.State != KeepAll && r.State != DropAll:
		return fmt.Errorf("the state of a reset is %q; use KeepAll or DropAll, or leave it out", r.State)
	}
	return nil
}
