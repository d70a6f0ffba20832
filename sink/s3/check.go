package s3

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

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
	if err := b.findKeys(ctx); err != nil {
		return err
	}
	if job.New {
		err = b.put(ctx, rolling.JobMarker(job.ID), nil)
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

func (b *bucket) findKeys(ctx context.Context) error {
	return b.request(ctx, "get credentials for", "", func(ctx context.Context, _ string) error {
		keys, err := b.keys.GetWithContext(&credentials.CredContext{Context: ctx})
		if err == nil && keys.SignerType.IsAnonymous() {
			return fmt.Errorf("%w: there are none. Give the sink its keys, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
				"make the profile in ~/.aws work, or ask for the instance role", sink.ErrPermanent)
		}
		return err
	})
}

// probe uses every right that the sink needs.
func (b *bucket) probe(ctx context.Context) error {
	path := rolling.HiddenPrefix + "probe-" + rand.Text()
	if _, err := b.list(ctx, path); err != nil {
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
		err = b.put(ctx, path, nil)
	}
	if err != nil {
		return err
	}
	return b.remove(ctx, []string{path})
}

// advice is empty for an error that may pass.
func (b *bucket) advice(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch answer := answerOf(err); {
	case untrusted:
		return "the server's certificate is not trusted; name its authority in the TLS settings"
	case answer.Code == minio.NoSuchBucket:
		return fmt.Sprintf("the bucket %s does not exist; create it with: aws s3 mb s3://%[1]s", b.name)
	case answer.Code == minio.InvalidAccessKeyID || answer.Code == minio.SignatureDoesNotMatch || answer.Code == "InvalidToken" || answer.Code == "ExpiredToken":
		return "the server does not accept the credentials; check the access key, the secret key and the session token"
	case answer.Code == minio.AuthorizationHeaderMalformed || answer.StatusCode == http.StatusMovedPermanently:
		return fmt.Sprintf("the bucket is in another region; set the one given by: aws s3api get-bucket-location --bucket %s", b.name)
	case answer.Code == minio.AccessDenied:
		return fmt.Sprintf("a right is missing; allow s3:ListBucket and s3:ListBucketMultipartUploads on arn:aws:s3:::%s, and "+
			"s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload on arn:aws:s3:::%[1]s/%s*", b.name, b.prefix)
	}
	return ""
}

// recognize makes sure that this is the place in which the job began.
func (b *bucket) recognize(ctx context.Context, job string) error {
	_, err := b.get(ctx, rolling.JobMarker(job))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the job's marker %s is missing, so this may not be the place that the job has been writing to. "+
			"Give every worker the same bucket and prefix; if an expiry rule took the marker, put an empty object in its place; or "+rolling.StartOver,
			sink.ErrPermanent, b.url(rolling.JobMarker(job)))
	}
	return err
}
