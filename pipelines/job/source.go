package job

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source/pull"
)

func (b *builder) source(p *pipelines.Pipeline, spec *pullSpec) pipelines.Stream[record] {
	b.choice(spec.Format, "json")
	config := pull.Config{
		Namespace: spec.Namespace.value, Credentials: b.credentials(spec), TLS: b.tls(spec.TLS),
		Topic: spec.Topic.value, Group: spec.Group.value,
		Filter:     rocketmq.Filter{Tags: spec.Tags.value, SQL: spec.SQL.value},
		Start:      b.start(spec),
		StopAtEnd:  b.choice(spec.Stop, "latest") != "",
		OutOfRange: pull.OutOfRange(b.choice(spec.OutOfRange, string(pull.StopJob), string(pull.ResetToEarliest), string(pull.ResetToLatest))),
	}
	if strings.ContainsAny(spec.Tags.value, ",，") {
		b.reject(spec.Tags, "separate tags with ||, or for a tag that holds a comma use sql: TAGS = '...'")
	}
	for _, address := range spec.NameServers {
		config.NameServers = append(config.NameServers, address.value)
	}
	b.used = new(usedFields)
	var timing pipelines.SourceOption[record]
	if spec.EventTime != nil {
		timing = pipelines.EventTime(b.eventTime(spec.EventTime), b.duration(spec.EventTime.MaxDelay))
	}
	return pipelines.From(p, "source", pull.New[record](config, records{b.used, new(fastjson.ParserPool)}), timing)
}

// credentials come from the environment unless the file has them, so that one file serves every cluster.
func (b *builder) credentials(spec *pullSpec) rocketmq.Credentials {
	c := rocketmq.Credentials{AccessKey: spec.AccessKey.value, SecretKey: spec.SecretKey.value}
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

func (b *builder) start(spec *pullSpec) pull.Start {
	if spec.Start.value == "group" {
		return pull.GroupOffsets(spec.StartGroup.value, b.position(spec.StartFallback, "earliest, latest"))
	}
	for _, s := range []setting{spec.StartGroup, spec.StartFallback} {
		if s.value != "" {
			b.add(s.at, "%s applies only with start: group", s.key)
		}
	}
	return b.position(spec.Start, "earliest, latest, group")
}

func (b *builder) position(s setting, words string) pull.Start {
	switch s.value {
	case "", "earliest":
		return pull.Earliest()
	case "latest":
		return pull.Latest()
	}
	at, err := parseTime(s.value)
	if err != nil {
		b.reject(s, "use %s, or a time with its zone such as 2026-01-02T15:04:05+08:00", words)
	}
	return pull.At(at)
}

// parseTime reads RFC 3339, which allows a space in place of the T.
func parseTime(text string) (time.Time, error) {
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	return time.Parse(time.RFC3339, text)
}
