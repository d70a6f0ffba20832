package main

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/s3"
)

// An objectStore gives each run a prefix in one bucket.
type objectStore struct {
	*s3lab.Server
	bucket string
}

func startS3(ctx context.Context, folder string) (target, error) {
	server, err := s3lab.Start(ctx, folder)
	if err != nil {
		return nil, err
	}
	bucket, err := server.NewBucket(ctx)
	if err != nil {
		server.Close()
	}
	return objectStore{server, bucket}, err
}

func (objectStore) prepare(context.Context, string) error { return nil }

// plain uploads one object for each lane, from memory, in parts of the sink's size and with its checksum.
func (s objectStore) plain(ctx context.Context, name string, count int) (time.Duration, error) {
	var uploads [lanes]struct {
		id     string
		buffer []byte
		parts  []minio.CompletePart
	}
	return runLoop(ctx, count, 1024, func(ctx context.Context, lane int, batch []orders.Order, last bool) (err error) {
		u, key := &uploads[lane], fmt.Sprint(name, "/", lane, ".jsonl")
		if u.buffer, err = appendOrderLines(u.buffer, batch); err != nil || len(u.buffer) < 8<<20 && !last {
			return err
		}
		if u.id == "" {
			if u.id, err = s.Client.NewMultipartUpload(ctx, s.bucket, key, minio.PutObjectOptions{}); err != nil {
				return err
			}
		}
		sum := md5.Sum(u.buffer)
		options := minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(sum[:]), DisableContentSha256: true}
		part, err := s.Client.PutObjectPart(ctx, s.bucket, key, u.id, len(u.parts)+1, bytes.NewReader(u.buffer), int64(len(u.buffer)), options)
		u.buffer, u.parts = u.buffer[:0], append(u.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag})
		if err == nil && last {
			_, err = s.Client.CompleteMultipartUpload(ctx, s.bucket, key, u.id, u.parts, minio.PutObjectOptions{})
		}
		return err
	})
}

func (s objectStore) ours(ctx context.Context, name string, count int) (time.Duration, error) {
	config := s3.Config{Endpoint: s.Endpoint, Bucket: s.bucket, Prefix: name, Region: s3lab.Region, AccessKey: s3lab.AccessKey, SecretKey: s3lab.SecretKey}
	return runJob(ctx, count, s3.New(config, format.JSONLines[orders.Order]()))
}

func (s objectStore) collect(ctx context.Context, name string) (count int, _ error) {
	keys, err := s.Keys(ctx, s.bucket, name+"/")
	for _, key := range keys {
		data, err := s.Read(ctx, s.bucket, key)
		if err == nil {
			err = s.Client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})
		}
		if err != nil {
			return 0, err
		}
		count += bytes.Count(data, []byte("\n"))
	}
	return count, err
}

func (s objectStore) close() { s.Close() }
