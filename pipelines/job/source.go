package job

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

const sourceStage = "source"

func (b *builder) source(p *pipelines.Pipeline, spec *sourceSpec, withMetadata bool) pipelines.Stream[record] {
	b.used = &usedFields{metadata: withMetadata}
	bodies := records{b.used, new(fastjson.ParserPool)}.forSource()
	switch {
	case spec.File != nil:
		return b.fileSource(p, spec.File, bodies)
	case spec.Simple != nil:
		return pipelines.From(p, sourceStage, simple.New[record](b.simple(spec.Simple), bodies))
	case spec.Push != nil:
		return pipelines.From(p, sourceStage, push.New[record](b.push(spec.Push), bodies))
	default:
		return b.pull(p, spec.Pull, bodies)
	}
}

func (b *builder) simple(spec *simpleSpec) simple.Config {
	c := b.consumer(&spec.consumerSpec)
	config := simple.Config{
		Endpoint: spec.Endpoint.value, NameServers: values(spec.NameServers), Credentials: c.credentials, TLS: c.tls,
		Topic: spec.Topic.value, Group: spec.Group.value, Filter: c.filter, Guard: c.guard,
		BatchSize: b.count(spec.BatchSize), Receives: b.count(spec.Receives), RateLimit: b.rate(spec.RateLimit),
		Invisible: b.positiveDuration(spec.Invisible), LongPoll: b.positiveDuration(spec.LongPoll), Timeout: b.positiveDuration(spec.Timeout),
	}
	for _, wait := range spec.Backoff {
		if wait.value != "" {
			config.Backoff = append(config.Backoff, b.duration(wait))
		}
	}
	return config
}

func (b *builder) push(spec *pushSpec) push.Config {
	c := b.consumer(&spec.consumerSpec)
	return push.Config{
		Endpoint: spec.Endpoint.value, NameServers: values(spec.NameServers), Credentials: c.credentials, TLS: c.tls,
		Topic: spec.Topic.value, Group: spec.Group.value, Filter: c.filter, Guard: c.guard,
		Concurrency: b.count(spec.Concurrency), Timeout: b.positiveDuration(spec.Timeout),
	}
}

type consumer struct {
	credentials rocketmq.Credentials
	tls         *tls.Config
	filter      rocketmq.Filter
	guard       rocketmq.GuardMode
}

func (b *builder) consumer(spec *consumerSpec) consumer {
	b.used.opaque = b.choice(spec.Format, "json", "bytes") == "bytes"
	if strings.ContainsAny(spec.Tags.value, ",，") {
		b.reject(spec.Tags, "separate tags with ||, or for a tag that holds a comma use sql: TAGS = '...'")
	}
	return consumer{
		credentials: b.credentials(spec.AccessKey, spec.SecretKey), tls: b.tls(spec.TLS), filter: rocketmq.Filter{Tags: spec.Tags.value, SQL: spec.SQL.value},
		guard: rocketmq.GuardMode(b.choice(spec.Guard, string(rocketmq.GuardReport), string(rocketmq.GuardStop), string(rocketmq.GuardOff))),
	}
}

// credentials come from the environment unless the file has them, so that one file serves every cluster.
func (b *builder) credentials(accessKey, secretKey setting) rocketmq.Credentials {
	c := rocketmq.Credentials{AccessKey: accessKey.value, SecretKey: secretKey.value}
	if c.AccessKey == "" {
		c.AccessKey, _ = b.options.LookupEnv("ROCKETMQ_ACCESS_KEY")
	}
	if c.SecretKey == "" {
		c.SecretKey, _ = b.options.LookupEnv("ROCKETMQ_SECRET_KEY")
	}
	return c
}

func (b *builder) tls(spec *tlsSpec) *tls.Config {
	if spec == nil {
		return nil
	}
	config := &tls.Config{ServerName: spec.ServerName.value, MinVersion: tls.VersionTLS12}
	if spec.CA.value != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(spec.CA.value); err != nil {
			b.add(spec.CA.at, "ca: %v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			b.reject(spec.CA, "the file holds no PEM certificate")
		}
	}
	switch cert, key := spec.Cert, spec.Key; {
	case cert.value == "" && key.value != "":
		b.add(key.at, "key needs cert beside it")
	case cert.value != "" && key.value == "":
		b.add(cert.at, "cert needs key beside it")
	case cert.value != "":
		pair, err := tls.LoadX509KeyPair(cert.value, key.value)
		if err != nil {
			b.add(cert.at, "cannot load the client certificate: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
