package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice/sluice/internal/backoff"
)

// A bucket makes requests for the paths below a prefix.
type bucket struct {
	client       *minio.Core
	keys         *credentials.Credentials
	name, prefix string
	timeout      time.Duration
}

func (b *bucket) url(path string) string { return "s3://" + b.name + "/" + b.prefix + path }

// request gives a call its timeout, and says in an error what it was for.
func (b *bucket) request(ctx context.Context, verb, path string, call func(ctx context.Context, key string) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	if err := call(ctx, b.prefix+path); err != nil {
		return fmt.Errorf("%s %s: %w", verb, b.url(path), backoff.NameTimeout(err, b.timeout))
	}
	return nil
}

func answerOf(err error) minio.ErrorResponse {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	return answer
}

// digest is signed in place of the body, which then needs no second hash.
func digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (b *bucket) put(ctx context.Context, path string, data []byte) error {
	return b.request(ctx, "write", path, func(ctx context.Context, key string) error {
		_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(data), int64(len(data)), digest(data), "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}

func (b *bucket) get(ctx context.Context, path string) (data []byte, err error) {
	err = b.request(ctx, "read", path, func(ctx context.Context, key string) error {
		body, _, _, err := b.client.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
		if answerOf(err).Code == minio.NoSuchKey {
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

func (b *bucket) exists(ctx context.Context, path string) (bool, error) {
	err := b.request(ctx, "look for", path, func(ctx context.Context, key string) error {
		_, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
		return err
	})
	if answerOf(err).Code == minio.NoSuchKey {
		return false, nil
	}
	return err == nil, err
}

func (b *bucket) list(ctx context.Context, start string) ([]string, error) {
	return b.listIf(ctx, start, func(time.Time) bool { return true })
}

func (b *bucket) listIf(ctx context.Context, start string, wanted func(written time.Time) bool) (paths []string, err error) {
	err = b.request(ctx, "list", start, func(ctx context.Context, key string) error {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: key}) {
			if object.Err != nil {
				return object.Err
			}
			if wanted(object.LastModified) {
				paths = append(paths, strings.TrimPrefix(object.Key, b.prefix))
			}
		}
		return ctx.Err() // at which the driver just stops
	})
	return paths, err
}

// remove takes one request for each thousand paths.
func (b *bucket) remove(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return b.request(ctx, "delete", paths[0], func(ctx context.Context, _ string) error {
		results, err := b.client.RemoveObjectsWithIter(ctx, b.name, func(yield func(minio.ObjectInfo) bool) {
			for _, path := range paths {
				if !yield(minio.ObjectInfo{Key: b.prefix + path}) {
					return
				}
			}
		}, minio.RemoveObjectsOptions{})
		if err != nil {
			return err
		}
		for result := range results {
			if result.Err != nil && answerOf(result.Err).Code != minio.NoSuchKey {
				return result.Err
			}
		}
		return ctx.Err()
	})
}
