package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/observe/checkup"
)

var _ checkup.LocalStore = (*store)(nil)

// IsMissing speaks for the inner store, since opening never creates a bucket.
func (s *store) IsMissing() (bool, error) {
	if local, ok := s.inner.(checkup.LocalStore); ok {
		return local.IsMissing()
	}
	return false, nil
}

// Path is that of the inner store, or empty if that is no local file.
func (s *store) Path() string {
	if local, ok := s.inner.(checkup.LocalStore); ok {
		return local.Path()
	}
	return ""
}

// ProbeBlobs uses every right that a job needs, for `sluice doctor`, and names the place that it tried.
func (s *store) ProbeBlobs(ctx context.Context) (place string, _ error) {
	if s.err != nil {
		return "", fmt.Errorf("%w: %w", checkpoint.ErrUnusable, s.err)
	}
	b, err := s.reach(ctx)
	if err != nil {
		return "", err
	}
	defer b.Close()
	path := probePath + rand.Text()
	if err := b.Put(ctx, path, nil); err != nil {
		return "", b.explain(err)
	}
	_, err = b.Get(ctx, path)
	return s.place(), errors.Join(b.explain(err), b.explain(b.Remove(ctx, []string{path})))
}
