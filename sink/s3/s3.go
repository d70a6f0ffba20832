// Package s3 writes records to files in a bucket of Amazon S3 or a compatible server, exactly once.
//
// Files are named and rolled as by the file sink. A task gathers its records in a temporary file, and
// each checkpoint stores what is new as a hidden object. At a roll every finished file is sent as a
// multipart upload, which no reader sees until the commit completes it. The objects whose names begin
// with ".sluice-" belong to the job's checkpoints and must be left alone.
package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/connector/s3conn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/place"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// Config says where files go and when they roll.
type Config struct {
	// Bucket must exist.
	Bucket string
	// Prefix is a folder in the bucket, such as "orders/paid". The default is the bucket's top.
	Prefix string
	// Endpoint is the server's URL, such as "http://localhost:9000". The default is Amazon S3.
	Endpoint string
	// Region is $AWS_REGION or $AWS_DEFAULT_REGION by default, or else what the server says.
	Region string
	// TLS replaces the default settings for an https endpoint.
	TLS *tls.Config

	// AccessKey, SecretKey and SessionToken default to the AWS environment variables, and then to the AWS files.
	AccessKey, SecretKey, SessionToken string
	// InstanceRole takes credentials from the role of the EC2 instance, ECS task or EKS pod instead.
	InstanceRole bool
	// VirtualHosts puts the bucket before the endpoint's host, and not in the path. The large clouds get that anyway.
	VirtualHosts bool

	// RollAfter finishes a task's files at the first checkpoint this long after their first record. The default is 10 minutes.
	RollAfter time.Duration
	// RollBytes finishes a task's files after the record that brings them to this size, all together and
	// before compression. The default is 128 MiB, and the most is 64 GiB.
	RollBytes int64
	// Compression is none by default.
	Compression format.Compression
	// Timeout bounds a request, which carries at most 8 MiB. The default is 1 minute.
	Timeout time.Duration
}

// maxRollBytes keeps a file within the 10,000 parts of an upload.
const maxRollBytes = 64 << 30

// New returns a sink that writes files in a format. Each of the folders lies inside the one before it.
// A job that sets no interval of its own checkpoints once a minute, since S3 bills each request.
func New[T any](config Config, as format.Format[T], folders ...format.Folder[T]) sink.Sink[T] {
	connection := s3conn.Config{
		Bucket: config.Bucket, Prefix: config.Prefix, Endpoint: config.Endpoint, Region: config.Region, TLS: config.TLS, Timeout: config.Timeout,
		AccessKey: config.AccessKey, SecretKey: config.SecretKey, SessionToken: config.SessionToken, InstanceRole: config.InstanceRole, VirtualHosts: config.VirtualHosts,
	}.WithDefaults()
	rules := rolling.Rules{
		RollAfter: cmp.Or(config.RollAfter, 10*time.Minute), RollBytes: cmp.Or(config.RollBytes, 128<<20), Compression: string(config.Compression),
	}
	return &objects[T]{rolling.NewLayout(rules, opaque.Unwrap(as), opaque.UnwrapAll(folders)), pool{config: connection}, config.RollBytes}
}

type objects[T any] struct {
	rolling.Layout[T]
	pool      pool
	rollBytes int64
}

func (o *objects[T]) Describe() (sink.Info, error) {
	err := o.pool.config.Validate("the S3 sink")
	if o.rollBytes > maxRollBytes {
		err = errors.Join(err, fmt.Errorf("the S3 sink cannot roll at %d bytes: give at most 64 GiB", o.rollBytes))
	}
	return sink.Info{Kind: "s3", Target: place.On(o.pool.config.Bucket+"/"+o.pool.config.Prefix, o.pool.config.Endpoint), ExactlyOnce: true, Interval: time.Minute, Timeout: o.pool.config.Timeout}, errors.Join(err, o.Validate("S3"))
}

func (o *objects[T]) Check(ctx context.Context, job sink.Job) error {
	b, release, err := o.pool.borrow()
	if err != nil {
		return err
	}
	defer release()
	return b.check(ctx, job)
}

func (o *objects[T]) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	b, release, err := o.pool.borrow()
	if err != nil {
		return nil, err
	}
	w, err := rolling.Open(ctx, o.Plan(), newStore(b, task), task, saved)
	if err != nil {
		release()
		return nil, err
	}
	return writer{w, release}, nil
}

type writer struct {
	rolling.Writer
	release func()
}

func (w writer) Close() error {
	defer w.release()
	return w.Writer.Close()
}
