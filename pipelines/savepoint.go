package pipelines

import (
	"bytes"
	"context"
	"errors"
	"io"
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
	return p.spec(), err
}

// WriteSavepoint streams the job's offsets and state as one portable file. No worker may be running. If the
// job has work under way, such as output that a kill left unwritten, the rest of a closed window or records in a
// shuffle topic, that is finished first. The job can go on afterwards as if nothing had happened.
func (p *Pipeline) WriteSavepoint(ctx context.Context, to io.Writer) error {
	spec, err := p.checkpointed()
	if err != nil {
		return err
	}
	return admin.Savepoint(ctx, spec, to)
}

// Savepoint is [Pipeline.WriteSavepoint] for state that fits in memory.
func (p *Pipeline) Savepoint(ctx context.Context) ([]byte, error) {
	var file bytes.Buffer
	if err := p.WriteSavepoint(ctx, &file); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

// RestoreOptions are the settings of [Pipeline.RestoreFrom].
type RestoreOptions struct {
	// Replace gives up the offsets and state that the store holds for the job. Without it, a store that has any is refused.
	Replace bool
}

// RestoreFrom makes the job go on from a savepoint when it next runs. The pipeline may have another store,
// shuffle, name or group than the one that was saved, and may differ as on a restart. No worker may be running.
//
// Sinks see a new job, so they write all that follows the savepoint, even if the old job wrote it too.
func (p *Pipeline) RestoreFrom(ctx context.Context, savepoint io.Reader, options RestoreOptions) error {
	spec, err := p.checkpointed()
	if err != nil {
		return err
	}
	return admin.Restore(ctx, spec, savepoint, options.Replace)
}

// Restore is [Pipeline.RestoreFrom] for a savepoint in memory.
func (p *Pipeline) Restore(ctx context.Context, savepoint []byte, options RestoreOptions) error {
	return p.RestoreFrom(ctx, bytes.NewReader(savepoint), options)
}
