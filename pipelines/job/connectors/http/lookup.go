package http

import (
	"github.com/sluice/sluice/internal/connector/httpconn"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/lookups"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators/http"
	"github.com/sluice/sluice/pipelines/job"
)

// Lookup is the lookup http.
func Lookup() job.Component {
	return job.Component(build.Kind[build.Finder, lookupKeys]("http", "JSON from an HTTP service"))
}

type lookupKeys struct {
	URL       string            `key:"url,required" example:"http://localhost:8080/shops/{id}" doc:"With a {name} for each part of the key, and user:password@ for basic authentication"`
	Headers   map[string]string `key:"headers" example:"{Authorization: \"Bearer ${TOKEN}\"}" doc:"Fixed headers"`
	Result    string            `key:"result" unset:"the whole response" doc:"The field that has the value, such as data. A response with nothing there is an outage, unless missing_if holds"`
	MissingIf build.Expression  `key:"missing_if" doc:"What the fields of a 2xx response meet when the key has no value, such as code == 404"`
	Success   build.Expression  `key:"success" unset:"any 2xx" doc:"What those of any other must meet, or it is an outage"`
	KeyField  string            `key:"key_field" unset:"one request for each key" doc:"Asks for many keys at once, joined by commas. The result is an array of objects that have their keys in this field"`
	BatchSize int               `key:"batch_size" unset:"50" doc:"With key_field, the most keys in a request"`
	TLS       *build.TLS        `key:"tls" unset:"the system's roots" doc:"For an https URL"`
}

func (k *lookupKeys) BuildFinder(b *build.Builder, _ []string) (plan.Finder, []string) {
	address, _ := httpconn.ParseAddress(k.URL) // The finder has any fault.
	config := http.Config{URL: k.URL, Headers: k.Headers, TLS: k.TLS.Config(b), Result: k.Result, KeyField: k.KeyField, BatchSize: k.BatchSize}
	config.IsMissing = holds(b, &k.MissingIf)
	if b.Given(&k.Success) {
		config.IsSuccess = holds(b, &k.Success)
	}
	return http.Get(config, lookups.One(rows.Parse)), address.Names
}
