package s3

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice/sluice/sink"
)

// A pool shares one client among a process's tasks, and frees its connections with the last.
type pool struct {
	config Config

	mu        sync.Mutex
	users     int
	bucket    *bucket
	transport *http.Transport
}

func (p *pool) borrow() (_ *bucket, release func(), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 {
		if err := p.connect(); err != nil {
			return nil, nil, fmt.Errorf("%w: %w", sink.ErrPermanent, err)
		}
	}
	p.users++
	return p.bucket, sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.users--
		if p.users == 0 {
			p.transport.CloseIdleConnections()
		}
	}), nil
}

func (p *pool) connect() error {
	c := p.config
	endpoint, err := c.endpoint()
	if err != nil {
		return err
	}
	secure := endpoint.Scheme == "https"
	if p.transport, err = minio.DefaultTransport(secure); err != nil {
		return err
	}
	p.transport.ResponseHeaderTimeout, p.transport.MaxIdleConnsPerHost = c.Timeout, 64
	if c.TLS != nil {
		p.transport.TLSClientConfig = c.TLS.Clone()
	}
	keys := c.credentials()
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: secure, Transport: p.transport, Region: cmp.Or(c.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: 3, // enough for a dropped connection; the job deals with an outage
	})
	p.bucket = &bucket{client: client, keys: keys, name: c.Bucket, prefix: c.Prefix, timeout: c.Timeout}
	return err
}

func (c Config) credentials() *credentials.Credentials {
	switch {
	case c.AccessKey != "":
		return credentials.NewStaticV4(c.AccessKey, c.SecretKey, c.SessionToken)
	case c.InstanceRole:
		// The bucket's transport may trust other authorities than the credential service needs.
		return credentials.New(&credentials.IAM{Client: &http.Client{Timeout: c.Timeout}})
	}
	// A chain drops its providers' errors, which can quote a line of the credentials file.
	return credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
}
