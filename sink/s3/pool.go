package s3

import (
	"fmt"

	"github.com/sluice/sluice/internal/connector/s3conn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/refcount"
)

// A bucket adds uploads and the sink's checks to a connection.
type bucket struct{ *s3conn.Bucket }

// A pool shares one client among a process's tasks, and frees its connections with the last.
type pool struct {
	config s3conn.Config
	shared refcount.Value[*s3conn.Bucket]
}

func (p *pool) borrow() (_ *bucket, release func(), _ error) {
	b, release, err := p.shared.Acquire(p.config.Connect, (*s3conn.Bucket).Close)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", sink.ErrPermanent, err)
	}
	return &bucket{b}, release, nil
}
