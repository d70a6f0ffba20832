package s3

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/s3conn"
)

// probePath begins no job's folder.
const probePath = ".sluice-probe-"

// A bucket is a connection whose errors can be put in the contract's terms.
type bucket struct{ *s3conn.Bucket }

// reach finds wrong settings at the start, and not at the first blob. It writes nothing, so an account that
// may only read can look at a job.
func (s *store) reach(ctx context.Context) (bucket, error) {
	connection, err := s.config.Connect()
	if err != nil {
		return bucket{}, fmt.Errorf("%w: %w", checkpoint.ErrUnusable, err)
	}
	b := bucket{connection}
	if err = b.FindKeys(ctx, checkpoint.ErrUnusable, "the store of blobs"); err == nil {
		_, err = b.List(ctx, probePath)
	}
	if err != nil {
		b.Close()
	}
	return b, b.explain(err)
}

// explain sorts an error into an answer or an outage.
func (b bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	rights := fmt.Sprintf("s3:ListBucket on arn:aws:s3:::%s, and s3:GetObject, s3:PutObject and s3:DeleteObject on arn:aws:s3:::%[1]s/%s*", b.Name, b.Prefix)
	if advice := b.Advice(err, rights); advice != "" {
		return fmt.Errorf("%w (%w): %s", checkpoint.ErrUnusable, err, advice)
	}
	return err
}
