package s3conn

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice/sluice/internal/backoff"
)

// A Bucket makes requests for the paths below a prefix.
type Bucket struct {
	Client       *minio.Core
	Name, Prefix string

	keys      *credentials.Credentials
	transport *http.Transport
	timeout   time.Duration
}

// Close frees the connections that no request is using.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

// URL names a path for people.
func (b *Bucket) URL(path string) string { return "s3://" + b.Name + "/" + b.Prefix + path }

// Request gives a call its timeout, and says in an error what it was for.
func (b *Bucket) Request(ctx context.Context, verb, path string, call func(ctx context.Context, key string) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	if err := call(ctx, b.Prefix+path); err != nil {
		return fmt.Errorf("%s %s: %w", verb, b.URL(path), backoff.NameTimeout(err, b.timeout))
	}
	return nil
}

// AnswerOf returns what the server said, which is empty if the error is not from it.
func AnswerOf(err error) minio.ErrorResponse {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	return answer
}

// Digest is signed in place of the body, which then needs no second hash.
func Digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Put stores an object in one request.
func (b *Bucket) Put(ctx context.Context, path string, data []byte) error {
	return b.Request(ctx, "write", path, func(ctx context.Context, key string) error {
		_, err := b.Client.PutObject(ctx, b.Name, key, bytes.NewReader(data), int64(len(data)), Digest(data), "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}

// Get fails with [fs.ErrNotExist] if the object is missing.
func (b *Bucket) Get(ctx context.Context, path string) (data []byte, err error) {
	err = b.Request(ctx, "read", path, func(ctx context.Context, key string) error {
		body, _, _, err := b.Client.GetObject(ctx, b.Name, key, minio.GetObjectOptions{})
		if AnswerOf(err).Code == minio.NoSuchKey {
			return fs.ErrNotExist
		}
		if err != nil {
			return err
		}
		defer body.Close()
		data, err = io.ReadAll(body)
		return err
	})
	return data, err
}

// Exists reads none of the object.
func (b *Bucket) Exists(ctx context.Context, path string) (bool, error) {
	err := b.Request(ctx, "look for", path, func(ctx context.Context, key string) error {
		_, err := b.Client.StatObject(ctx, b.Name, key, minio.StatObjectOptions{})
		return err
	})
	if AnswerOf(err).Code == minio.NoSuchKey {
		return false, nil
	}
	return err == nil, err
}

// List returns the paths with this start, and goes into no folder below it.
func (b *Bucket) List(ctx context.Context, start string) ([]string, error) {
	return b.ListIf(ctx, start, func(time.Time) bool { return true })
}

// ListIf is [Bucket.List] for the objects that were written at a wanted time.
func (b *Bucket) ListIf(ctx context.Context, start string, wanted func(written time.Time) bool) (paths []string, err error) {
	err = b.Request(ctx, "list", start, func(ctx context.Context, key string) error {
		for object := range b.Client.ListObjectsIter(ctx, b.Name, minio.ListObjectsOptions{Prefix: key}) {
			if object.Err != nil {
				return object.Err
			}
			if wanted(object.LastModified) {
				paths = append(paths, strings.TrimPrefix(object.Key, b.Prefix))
			}
		}
		return ctx.Err() // at which the driver just stops
	})
	return paths, err
}

// Remove takes one request for each thousand paths.
func (b *Bucket) Remove(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return b.Request(ctx, "delete", paths[0], func(ctx context.Context, _ string) error {
		results, err := b.Client.RemoveObjectsWithIter(ctx, b.Name, func(yield func(minio.ObjectInfo) bool) {
			for _, path := range paths {
				if !yield(minio.ObjectInfo{Key: b.Prefix + path}) {
					return
				}
			}
		}, minio.RemoveObjectsOptions{})
		if err != nil {
			return err
		}
		for result := range results {
			if result.Err != nil && AnswerOf(result.Err).Code != minio.NoSuchKey {
				return result.Err
			}
		}
		return ctx.Err()
	})
}
