package pipelines

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/engine/admin"
)

// A Loss is what giving up one queue costs, in words for an operator.
type Loss struct{ Queue, Effect string }

// PlanRetirement says what [Pipeline.Retire] would cost, and changes nothing.
func (p *Pipeline) PlanRetirement(ctx context.Context, broker string) ([]Loss, error) {
	return p.retire(ctx, broker, admin.DryRun)
}

// Retire gives up the job's queues on a broker that is gone for good, for which the job would
// otherwise wait for ever. Queues of sources are dropped, and those of shuffles move to other brokers.
// Running workers follow by themselves. Queues that are still in their routes are left alone.
func (p *Pipeline) Retire(ctx context.Context, broker string) ([]Loss, error) {
	return p.retire(ctx, broker, admin.Apply)
}

func (p *Pipeline) retire(ctx context.Context, broker string, mode admin.Mode) ([]Loss, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if p.graph.Acked() {
		return nil, errors.New("only a job on a pull source has queues to retire; this one follows the brokers by itself")
	}
	found, err := admin.Retire(ctx, p.spec(), broker, mode)
	if err != nil {
		return nil, err
	}
	losses := make([]Loss, len(found))
	for i, loss := range found {
		losses[i] = Loss(loss)
	}
	return losses, nil
}
