package pipelines

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/engine/job"
)

// checkpointed returns the job, if it is valid and keeps its progress in a store.
func (p *Pipeline) checkpointed() (job.Spec, error) {
	err := p.Validate()
	switch {
	case err != nil:
	case p.graph.Acked():
		err = errors.New("a job on a push or simple source has no checkpoints; its brokers keep its progress, which mqadmin shows and resets")
	case slices.ContainsFunc(p.graph.Sources, isTransient):
		err = errors.New("a job on standard input keeps no checkpoints")
	}
	return p.config.spec(p.graph), err
}

// Savepoint returns the job's offsets and state as the contents of one portable file. No worker may be
// running. If the job has work under way, such as output that a kill left unwritten or records in a shuffle
// topic, that is finished first. The job can go on afterwards as if nothing had happened.
func (p *Pipeline) Savepoint(ctx context.Context) ([]byte, error) {
	spec, err := p.checkpointed()
	if err != nil {
		return nil, err
	}
	return admin.Savepoint(ctx, spec)
}

// RestoreOptions are the settings of [Pipeline.Restore].
type RestoreOptions struct {
	// Replace gives up the offsets and state that the store holds for the job. Without it, a store that has any is refused.
	Replace bool
}

// Restore makes the job go on from a savepoint when it next runs. The pipeline may have another store,
// shuffle, name or group than the one that was saved, and may differ as on a restart. No worker may be running.
//
// Sinks see a new job, so they write all that follows the savepoint, even if the old job wrote it too.
func (p *Pipeline) Restore(ctx context.Context, savepoint []byte, options RestoreOptions) error {
	spec, err := p.checkpointed()
	if err != nil {
		return err
	}
	return admin.Restore(ctx, spec, savepoint, options.Replace)
}
