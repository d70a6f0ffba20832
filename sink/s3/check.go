package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/rolling"
)

func (b *bucket) check(ctx context.Context, job sink.Job) error {
	spool, err := newSpool()
	if err != nil {
		return fmt.Errorf("%w: the S3 sink needs a folder for temporary files; set TMPDIR to one that this user can write to: %w", sink.ErrPermanent, err)
	}
	if err := spool.Close(); err != nil {
		return err
	}
	if err := b.FindKeys(ctx, sink.ErrPermanent, "the sink"); err != nil {
		return err
	}
	if job.New {
		err = b.Put(ctx, rolling.JobMarker(job.ID), nil)
	}
	if err == nil {
		err = b.probe(ctx)
	}
	if err == nil && job.ID != "" { // Examine gives none for a job that has no marker yet.
		err = b.recognize(ctx, job.ID)
	}
	if advice := b.advice(err); advice != "" {
		return fmt.Errorf("%w: %s: %w", sink.ErrPermanent, advice, err)
	}
	return err
}

// probe uses every right that the sink needs.
func (b *bucket) probe(ctx context.Context) error {
	path := rolling.HiddenPrefix + "probe-" + rand.Text()
	if _, err := b.List(ctx, path); err != nil {
		return err
	}
	if _, err := b.uploads(ctx, ""); err != nil {
		return err
	}
	u, err := b.begin(ctx, path)
	if err == nil {
		err = b.abort(ctx, u)
	}
	if err == nil {
		err = b.Put(ctx, path, nil)
	}
	if err != nil {
		return err
	}
	return b.Remove(ctx, []string{path})
}

func (b *bucket) advice(err error) string {
	return b.Advice(err, fmt.Sprintf("s3:ListBucket and s3:ListBucketMultipartUploads on arn:aws:s3:::%s, and "+
		"s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload on arn:aws:s3:::%[1]s/%s*", b.Name, b.Prefix))
}

// recognize makes sure that this is the place in which the job began.
func (b *bucket) recognize(ctx context.Context, job string) error {
	_, err := b.Get(ctx, rolling.JobMarker(job))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the job's marker %s is missing, so this may not be the place that the job has been writing to. "+
			"Give every worker the same bucket and prefix; if an expiry rule took the marker, put an empty object in its place; or "+rolling.StartOver,
			sink.ErrPermanent, b.URL(rolling.JobMarker(job)))
	}
	return err
}
