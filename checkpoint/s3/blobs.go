package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/checkpoint"
)

func (s *session) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	// A lease that has ended must not even replace an object of its own.
	if err := s.checkLease(ctx, lease); err != nil {
		return err
	}
	f, err := s.claimFolder(ctx)
	if err != nil {
		return err
	}
	writer := writerOf(lease)
	if err = s.bucket.explain(s.bucket.Put(ctx, f.object(lease.Task, writer, name), data)); err == nil {
		err = s.Session.PutBlob(ctx, lease, pointerPrefix+name, []byte(writer))
	}
	if err != nil {
		s.withdraw(ctx, f, lease, name)
	}
	return err
}

// pointer returns the writer of a blob's object, or "" if it has none.
func (s *session) pointer(ctx context.Context, task, name string) (string, error) {
	writer, err := s.Session.Blob(ctx, task, pointerPrefix+name)
	if errors.Is(err, checkpoint.ErrDamaged) {
		return "", nil
	}
	return string(writer), err
}

func (s *session) Blob(ctx context.Context, task, name string) ([]byte, error) {
	writer, err := s.pointer(ctx, task, name)
	if err != nil {
		return nil, err
	}
	if writer == "" {
		return s.Session.Blob(ctx, task, name) // It may be from before the job had a bucket.
	}
	f, err := s.folder(ctx)
	if err != nil {
		return nil, err
	}
	data, err := s.bucket.Get(ctx, f.object(task, writer, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing; put it back, and let no expiry rule apply to that folder, or restore a savepoint into a store that does not hold the job",
			checkpoint.ErrDamaged, s.bucket.URL(f.object(task, writer, name)))
	}
	return data, s.bucket.explain(err)
}

// Blobs also sweeps if the session has the task, since an owner lists its blobs to find what earlier ones have left.
func (s *session) Blobs(ctx context.Context, task string) (names []string, err error) {
	if lease, held := s.leaseOn(task); held {
		names, err = s.listAndSweep(ctx, lease)
	} else {
		names, err = s.Session.Blobs(ctx, task)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, pointerPrefix)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// DeleteBlobs takes the pointers away first, in one fenced step. After that no owner can come to need the objects.
func (s *session) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	if err := s.noteDeleting(ctx, lease.Task, names); err != nil {
		return err
	}
	stored := slices.Clone(names)
	for _, name := range names {
		stored = append(stored, pointerPrefix+name)
	}
	err := s.Session.DeleteBlobs(ctx, lease, stored)
	if err == nil {
		err = s.bucket.explain(s.bucket.Remove(ctx, s.pathsDeleting(lease.Task, names)))
	}
	if err == nil || errors.Is(err, checkpoint.ErrFenced) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, name := range names {
			delete(s.deleting, blobOf{lease.Task, name})
		}
	}
	return err
}

const (
	// lookups bounds the pointers that one call reads at once.
	lookups = 8
	// manyNames is more than the engine deletes in a call. Beyond it, one listing saves asking for blobs that have no pointer.
	manyNames = 256
)

func (s *session) noteDeleting(ctx context.Context, task string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	f, err := s.folder(ctx)
	if f == "" {
		return err
	}
	if len(names) > manyNames {
		stored, err := s.Session.Blobs(ctx, task)
		if err != nil {
			return err
		}
		slices.Sort(stored)
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, found := slices.BinarySearch(stored, pointerPrefix+name)
			return !found
		})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for _, name := range names {
		group.Go(func() error {
			writer, err := s.pointer(ctx, task, name)
			if err == nil && writer != "" {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.deleting[blobOf{task, name}] = f.object(task, writer, name)
			}
			return err
		})
	}
	return group.Wait()
}

func (s *session) pathsDeleting(task string, names []string) (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if path, found := s.deleting[blobOf{task, name}]; found {
			paths = append(paths, path)
		}
	}
	return paths
}
