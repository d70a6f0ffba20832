package s3conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// FindKeys fails with the caller's own kind of lasting error if there are no credentials. Whom names what should be given some.
func (b *Bucket) FindKeys(ctx context.Context, lasting error, whom string) error {
	return b.Request(ctx, "get credentials for", "", func(ctx context.Context, _ string) error {
		keys, err := b.keys.GetWithContext(&credentials.CredContext{Context: ctx})
		if err == nil && keys.SignerType.IsAnonymous() {
			return fmt.Errorf("%w: there are none. Give %s its keys, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
				"make the profile in ~/.aws work, or ask for the instance role", lasting, whom)
		}
		return err
	})
}

// Advice is empty for an error that may pass. Rights lists those that the caller needs.
func (b *Bucket) Advice(err error, rights string) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch answer := AnswerOf(err); {
	case untrusted:
		return "the server's certificate is not trusted; name its authority in the TLS settings"
	case answer.Code == minio.NoSuchBucket:
		return fmt.Sprintf("the bucket %s does not exist; create it with: aws s3 mb s3://%[1]s", b.Name)
	case answer.Code == minio.InvalidAccessKeyID || answer.Code == minio.SignatureDoesNotMatch || answer.Code == "InvalidToken" || answer.Code == "ExpiredToken":
		return "the server does not accept the credentials; check the access key, the secret key and the session token"
	case answer.Code == minio.AuthorizationHeaderMalformed || answer.StatusCode == http.StatusMovedPermanently:
		return fmt.Sprintf("the bucket is in another region; set the one given by: aws s3api get-bucket-location --bucket %s", b.Name)
	case answer.Code == minio.AccessDenied:
		return "a right is missing; allow " + rights
	}
	return ""
}
