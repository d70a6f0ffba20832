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
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/opaque"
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

const (
	// maxRollBytes keeps a file within the 10,000 parts of an upload.
	maxRollBytes = 64 << 30
	// maxPrefix leaves room for folders and a file's name in the 1,024 bytes of a key.
	maxPrefix = 256
)

// New returns a sink that writes files in a format. Each of the folders lies inside the one before it.
// A job that sets no interval of its own checkpoints once a minute, since S3 bills each request.
func New[T any](config Config, as format.Format[T], folders ...format.Folder[T]) sink.Sink[T] {
	config.Endpoint, config.Timeout = cmp.Or(config.Endpoint, "https://s3.amazonaws.com"), cmp.Or(config.Timeout, time.Minute)
	config.Prefix = strings.Trim(config.Prefix, "/")
	if config.Prefix != "" {
		config.Prefix += "/"
	}
	rules := rolling.Rules{
		RollAfter: cmp.Or(config.RollAfter, 10*time.Minute), RollBytes: cmp.Or(config.RollBytes, 128<<20), Compression: string(config.Compression),
	}
	return &objects[T]{rolling.NewLayout(rules, opaque.Unwrap(as), opaque.UnwrapAll(folders)), pool{config: config}}
}

type objects[T any] struct {
	rolling.Layout[T]
	pool pool
}

func (o *objects[T]) Describe() (sink.Info, error) {
	return sink.Info{Kind: "s3", ExactlyOnce: true, Interval: time.Minute, Timeout: o.pool.config.Timeout}, errors.Join(o.pool.config.validate(), o.Validate("S3"))
}

func (c Config) validate() error {
	var errs []error
	add := func(format string, args ...any) { errs = append(errs, fmt.Errorf("the S3 sink "+format, args...)) }
	if _, err := c.endpoint(); err != nil {
		errs = append(errs, err)
	}
	// The name is left out, since it may be a whole URL with a secret.
	if s3utils.CheckValidBucketName(c.Bucket) != nil || strings.Contains(c.Bucket, ":") {
		add("needs a bucket's bare name, of 3 to 63 letters, digits, dots and hyphens; a folder goes in the prefix")
	}
	levels := strings.Split(strings.TrimSuffix(c.Prefix, "/"), "/")
	odd := slices.ContainsFunc(levels, func(level string) bool { return level == "" || level == "." || level == ".." })
	if c.Prefix != "" && odd || len(c.Prefix) > maxPrefix || s3utils.CheckValidObjectNamePrefix(c.Prefix) != nil {
		add(`needs a prefix such as orders/paid: under %d bytes of UTF-8, with no level that is empty, "." or ".."`, maxPrefix)
	}
	switch given := c.AccessKey+c.SecretKey+c.SessionToken != ""; {
	case given && c.InstanceRole:
		add("has both keys and the instance role: leave one out")
	case given && (c.AccessKey == "" || c.SecretKey == ""):
		add("has only part of its credentials: give both the access key and the secret key")
	}
	if c.RollBytes > maxRollBytes {
		add("cannot roll at %d bytes: give at most 64 GiB", c.RollBytes)
	}
	if c.Timeout < 0 {
		add("cannot time out after %v: give a time above zero", c.Timeout)
	}
	return errors.Join(errs...)
}

// endpoint never shows the text in an error, since it may hold a secret.
func (c Config) endpoint() (*url.URL, error) {
	u, err := url.Parse(c.Endpoint)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
		return nil, errors.New("the S3 sink needs an endpoint such as https://host:port, with no user, password, path or query")
	case c.TLS != nil && u.Scheme == "http":
		return nil, errors.New("the S3 sink has TLS settings and an http endpoint: use https, or leave them out")
	}
	return u, nil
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
