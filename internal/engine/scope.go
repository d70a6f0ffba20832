package engine

import (
	"context"
	"strings"

	"github.com/sluice/sluice/checkpoint"
)

// within returns the part of a store that holds the job's tasks. A job that replaces another files its
// tasks apart, so that saving its record is the one step that switches from the old to the new.
func (r *jobRecord) within(session checkpoint.Session) checkpoint.Session {
	if r.Scope == "" {
		return session
	}
	return scoped{session, r.Scope}
}

type scoped struct {
	checkpoint.Session
	prefix string
}

func (s scoped) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	view, err := s.Session.Renew(ctx, member)
	all := view.Tasks
	view.Tasks = map[string]checkpoint.Task{}
	for name, task := range all {
		if name, inScope := strings.CutPrefix(name, s.prefix); inScope {
			view.Tasks[name] = task
		}
	}
	return view, err
}

func (s scoped) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	return s.Session.Acquire(ctx, member, s.prefix+task)
}

func (s scoped) Load(ctx context.Context, task string) (checkpoint.Checkpoint, error) {
	return s.Session.Load(ctx, s.prefix+task)
}

func (s scoped) Blob(ctx context.Context, task, name string) ([]byte, error) {
	return s.Session.Blob(ctx, s.prefix+task, name)
}

func (s scoped) Blobs(ctx context.Context, task string) ([]string, error) {
	return s.Session.Blobs(ctx, s.prefix+task)
}
