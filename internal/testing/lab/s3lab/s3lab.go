// Package s3lab starts S3 servers on loopback for tests and benchmarks.
package s3lab

import (
	"context"
	"crypto/rand"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// These are the accounts of a server. The fake takes any key.
const (
	AccessKey = "sluice"
	// ReaderKey may only read and list.
	ReaderKey = "reader"
	SecretKey = "lab-secret-key"
	Region    = "us-east-1"
)

// A Server is SeaweedFS or the fake.
type Server struct {
	// Endpoint is a URL.
	Endpoint string
	Client   *minio.Core
	// Restart takes SeaweedFS down without warning, and brings it back with its data.
	Restart func(ctx context.Context) error
	Close   func()
}

func (s *Server) connect(address string) (err error) {
	s.Endpoint = "http://" + address
	s.Client, err = minio.NewCore(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region})
	return err
}

// NewBucket makes a bucket and returns its name.
func (s *Server) NewBucket(ctx context.Context) (string, error) {
	name := strings.ToLower(rand.Text())
	return name, s.Client.MakeBucket(ctx, name, minio.MakeBucketOptions{})
}

// Keys lists all objects below a prefix, in order.
func (s *Server) Keys(ctx context.Context, bucket, prefix string) (keys []string, _ error) {
	for object := range s.Client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		keys = append(keys, object.Key)
	}
	return keys, ctx.Err()
}

// Read returns an object's content.
func (s *Server) Read(ctx context.Context, bucket, key string) ([]byte, error) {
	body, _, _, err := s.Client.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}
