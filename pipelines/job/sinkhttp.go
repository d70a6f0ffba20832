package job

import (
	"strings"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/http"
)

type httpSpec struct {
	URL               setting       `key:"url,required"`
	Method            setting       `key:"method"`
	Format            setting       `key:"format"`
	Headers           namedSettings `key:"headers"`
	RecordHeaders     namedSettings `key:"record_headers"`
	Params            namedSettings `key:"params"`
	BatchSize         setting       `key:"batch_size"`
	BatchBytes        setting       `key:"batch_bytes"`
	Concurrency       setting       `key:"concurrency"`
	Unordered         setting       `key:"unordered"`
	Timeout           setting       `key:"timeout"`
	IdempotencyHeader setting       `key:"idempotency_header"`
	RefusalStatuses   []setting     `key:"refusal_statuses"`
	TLS               *tlsSpec      `key:"tls"`
}

func (s *httpSpec) build(b *builder) sink.Sink[record] {
	config := http.Config{
		URL: s.URL.value, Method: strings.ToUpper(s.Method.value), Headers: map[string]string{},
		Format:    http.Format(b.choice(s.Format, string(http.Array), string(http.Lines), string(http.Single))),
		BatchSize: b.count(s.BatchSize), BatchBytes: b.size(s.BatchBytes),
		Concurrency: b.count(s.Concurrency), Unordered: b.choice(s.Unordered, "true", "false") == "true",
		Timeout: b.positiveDuration(s.Timeout), IdempotencyHeader: s.IdempotencyHeader.value, TLS: b.tls(s.TLS),
	}
	for _, header := range s.Headers {
		config.Headers[header.key] = header.value
	}
	for _, status := range s.RefusalStatuses {
		if status.value != "" {
			config.RefusalStatuses = append(config.RefusalStatuses, b.count(status))
		}
	}
	var parts []http.Part[record]
	for _, header := range s.RecordHeaders {
		parts = append(parts, http.Header(header.key, b.text(header)))
	}
	for _, param := range s.Params {
		parts = append(parts, http.Param(param.key, b.text(param)))
	}
	bodies := b.bodies()
	// Messages go as they came, unless they are JSON that must lose its line breaks.
	if config.Format == http.Lines && (b.used == nil || !b.used.opaque) {
		bodies = b.jsonBodies(s.URL.at)
	}
	to := http.New(config, bodies, parts...)
	if _, err := to.Describe(); err != nil {
		for reason := range strings.SplitSeq(err.Error(), "\n") {
			b.add(s.URL.at, "%s", reason)
		}
	}
	return to
}
