package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/sluice/sluice/checkpoint"
)

// keys are the names that the job may have in the store. Going by the group makes two jobs in one group meet there.
func (j *job) keys() (keys []string) {
	for _, stage := range j.graph.Sources {
		if group := stage.Info.Group; group != "" && !slices.Contains(keys, group) {
			keys = append(keys, group)
		}
	}
	if len(keys) == 0 {
		return []string{j.Name}
	}
	return keys
}

// openSession looks for the job under each of its keys, since sources may be added or change places. A new job takes the first.
func (j *job) openSession(ctx context.Context, log *slog.Logger) (checkpoint.Session, error) {
	keys := j.keys()
	if len(keys) > 1 {
		for _, key := range keys {
			if found, err := holdsJob(ctx, j.Store, key); err != nil {
				return nil, err
			} else if found {
				return j.Store.Open(ctx, checkpoint.Job{Key: key, Logger: log})
			}
		}
	}
	return j.Store.Open(ctx, checkpoint.Job{Key: keys[0], Logger: log})
}

func holdsJob(ctx context.Context, store checkpoint.Store, key string) (bool, error) {
	session, err := store.Open(ctx, checkpoint.Job{Key: key, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return false, err
	}
	record, err := session.Job(ctx)
	return record.Number > 0, errors.Join(err, session.Close())
}
