package s3

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/checkpoint"
)

// withdrawWithin keeps a worker that is stopping from waiting long for a server that is away.
const withdrawWithin = 2 * time.Second

// withdraw deletes the object of a put that failed, if its lease has ended. The next owner may have swept before it
// arrived. Losing a task also ends the caller's context, so this outlasts that. What it cannot do is left to a later sweep.
func (s *session) withdraw(ctx context.Context, f folder, lease checkpoint.Lease, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawWithin)
	defer cancel()
	if !errors.Is(s.checkLease(ctx, lease), checkpoint.ErrFenced) {
		return
	}
	if writer, err := s.pointer(ctx, lease.Task, name); err == nil && writer != writerOf(lease) {
		_ = s.bucket.Remove(ctx, []string{f.object(lease.Task, writerOf(lease), name)})
	}
}

// listAndSweep returns the inner store's names for a task's blobs, and deletes the objects of earlier leases that have no
// pointer. Those leases were fenced before the listing, so they can never add one. It is therefore safe however late it runs.
func (s *session) listAndSweep(ctx context.Context, lease checkpoint.Lease) ([]string, error) {
	f, err := s.folder(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := s.Session.Blobs(ctx, lease.Task)
	if err != nil || f == "" {
		return stored, err
	}
	orphans, err := s.findOrphans(ctx, f, lease, stored)
	if err != nil {
		return nil, err
	}
	return stored, s.bucket.explain(s.bucket.Remove(ctx, orphans))
}

func (s *session) findOrphans(ctx context.Context, f folder, lease checkpoint.Lease, stored []string) (orphans []string, _ error) {
	paths, err := s.bucket.List(ctx, f.task(lease.Task))
	if err != nil {
		return nil, s.bucket.explain(err)
	}
	names, objects := map[string]string{}, map[string][]object{}
	for _, name := range stored {
		if name, isPointer := strings.CutPrefix(name, pointerPrefix); isPointer {
			names[level(name)] = name
		}
	}
	for _, path := range paths {
		if o, ours := f.parse(lease.Task, path); ours {
			objects[o.level] = append(objects[o.level], o)
		}
	}
	for at, rivals := range objects {
		if name, pointed := names[at]; pointed {
			if len(rivals) == 1 { // as nearly always, which saves reading each pointer
				continue
			}
			writer, err := s.pointer(ctx, lease.Task, name)
			if err != nil {
				return nil, err
			}
			rivals = slices.DeleteFunc(rivals, func(o object) bool { return o.writer == writer })
		}
		for _, o := range rivals {
			if o.epoch < lease.Epoch {
				orphans = append(orphans, o.path)
			}
		}
	}
	return orphans, nil
}
