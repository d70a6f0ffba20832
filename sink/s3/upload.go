package s3

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/connector/s3conn"
)

// partBytes is the size of every part but the last. S3 refuses less than 5 MiB.
const partBytes = 8 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// An upload is a draft: a multipart upload that has not been completed.
type upload struct {
	Path  string   `json:"path"`
	ID    string   `json:"id"`
	ETags []string `json:"etags"`
	// begun is set in a listing, if the server tells it.
	begun time.Time
}

func (b *bucket) begin(ctx context.Context, path string) (upload, error) {
	u := upload{Path: path}
	err := b.Request(ctx, "begin to upload", path, func(ctx context.Context, key string) (err error) {
		u.ID, err = b.Client.NewMultipartUpload(ctx, b.Name, key, minio.PutObjectOptions{})
		return err
	})
	return u, err
}

// A partWriter cuts a file into parts. The last is left for send.
type partWriter struct {
	ctx    context.Context
	bucket *bucket
	upload *upload
	part   *bytes.Buffer
}

func (w partWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if w.part.Len() == partBytes {
			if err := w.send(); err != nil {
				return len(data) - len(rest), err
			}
		}
		n, _ := w.part.Write(rest[:min(len(rest), partBytes-w.part.Len())])
		rest = rest[n:]
	}
	return len(data), nil
}

func (w partWriter) send() error {
	b, u, data := w.bucket, w.upload, w.part.Bytes()
	return b.Request(w.ctx, "upload", u.Path, func(ctx context.Context, key string) error {
		options := minio.PutObjectPartOptions{Md5Base64: s3conn.Digest(data), DisableContentSha256: true}
		part, err := b.Client.PutObjectPart(ctx, b.Name, key, u.ID, len(u.ETags)+1, bytes.NewReader(data), int64(len(data)), options)
		if err == nil {
			u.ETags = append(u.ETags, part.ETag)
			w.part.Reset()
		}
		return err
	})
}

func (b *bucket) complete(ctx context.Context, u upload) error {
	parts := make([]minio.CompletePart, len(u.ETags))
	for i, tag := range u.ETags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: tag}
	}
	return b.Request(ctx, "complete", u.Path, func(ctx context.Context, key string) error {
		_, err := b.Client.CompleteMultipartUpload(ctx, b.Name, key, u.ID, parts, minio.PutObjectOptions{})
		return err
	})
}

func (b *bucket) abort(ctx context.Context, u upload) error {
	err := b.Request(ctx, "abort the upload of", u.Path, func(ctx context.Context, key string) error {
		return b.Client.AbortMultipartUpload(ctx, b.Name, key, u.ID)
	})
	if s3conn.AnswerOf(err).Code == minio.NoSuchUpload {
		return nil
	}
	return err
}

// uploads lists all that are unfinished and whose paths have this start, without their parts.
func (b *bucket) uploads(ctx context.Context, start string) (found []upload, _ error) {
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		err := b.Request(ctx, "list the uploads in", start, func(ctx context.Context, key string) (err error) {
			page, err = b.Client.ListMultipartUploads(ctx, b.Name, key, page.NextKeyMarker, page.NextUploadIDMarker, "", 1000)
			return err
		})
		if s3conn.AnswerOf(err).Code == minio.NoSuchUpload { // which is how some servers say that there are none
			break
		}
		if err != nil {
			return nil, err
		}
		for _, u := range page.Uploads {
			if path, ok := strings.CutPrefix(u.Key, b.Prefix); ok {
				found = append(found, upload{Path: path, ID: u.UploadID, begun: u.Initiated})
			}
		}
	}
	return found, nil
}
