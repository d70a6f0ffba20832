// Package status shows a pipeline over HTTP: to people, to Prometheus and to an orchestrator's probes.
package status

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/pipelines"
)

//go:embed page
var embedded embed.FS

var page, _ = fs.Sub(embedded, "page") // the name is valid

var errNoPipeline = errors.New("the pipeline is nil; make one with pipelines.New")

// policy lets the page load only its own files, and makes the browser refuse to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler makes the pipeline measure its stages, so call it before [pipelines.Pipeline.Run]. It serves:
//
//	/         a page that shows the rest
//	/status   the worker's state, as JSON
//	/metrics  for Prometheus, whether or not the pipeline has a MeterProvider
//	/healthz  503 if a restart would help, and otherwise 200
//	/readyz   200 while the worker runs or stands by with no trouble, and otherwise 503
//
// It changes nothing, shows no record and asks for no password. Use [http.StripPrefix] to serve it below a path.
func Handler(p *pipelines.Pipeline) (http.Handler, error) { return handler(p, nil) }

// HandlerWithReads is [Handler] that also gives the rows of the pipeline's served tables to whoever has a token.
//
//	/rows/STAGE?key=KEY  the row as JSON, or 404
//
// The token travels as it is, so serve this with TLS or on a network that you trust.
func HandlerWithReads(p *pipelines.Pipeline, reads Reads) (http.Handler, error) {
	return handler(p, &reads)
}

func handler(p *pipelines.Pipeline, reads *Reads) (http.Handler, error) {
	if p == nil {
		return nil, errNoPipeline
	}
	observer := &engine.CoreOf(p).Observer
	if err := observer.Want(); err != nil {
		return nil, err
	}
	metrics, err := metricsOf(observer)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for pattern, serve := range routes(observer, metrics) {
		mux.Handle(pattern, serve)
	}
	if reads == nil {
		mux.HandleFunc("GET /rows/", readsAreOff)
	} else if err := reads.addTo(mux, engine.CoreOf(p)); err != nil {
		return nil, err
	}
	return guarded(mux), nil
}

func guarded(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func routes(observer *observe.Observer, metrics http.Handler) map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /":        http.FileServerFS(page).ServeHTTP,
		"GET /metrics": metrics.ServeHTTP,
		"GET /status": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(observer.Status()) // only the client can fail it
		},
		"GET /healthz": func(w http.ResponseWriter, _ *http.Request) {
			if s := observer.Snapshot(); s.Live {
				answer(w, http.StatusOK, "ok")
			} else {
				answer(w, http.StatusServiceUnavailable, s.Phase, s.Troubles...)
			}
		},
		"GET /readyz": func(w http.ResponseWriter, _ *http.Request) {
			if s := observer.Snapshot(); s.Ready {
				answer(w, http.StatusOK, s.Phase)
			} else {
				answer(w, http.StatusServiceUnavailable, s.Phase, s.Troubles...)
			}
		},
	}
}

func answer(w http.ResponseWriter, code int, verdict string, reasons ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(append([]string{verdict}, reasons...), "\n"))
}

// metricsOf has a registry and a provider of its own, so that it neither needs nor disturbs the program's.
func metricsOf(all ...*observe.Observer) (http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	// The job's queues and stages bound the series, and the SDK's own limit would merge some of a large job's.
	provider := sdk.NewMeterProvider(sdk.WithReader(reader), sdk.WithCardinalityLimit(0))
	for _, observer := range all {
		if _, err := observe.Publish(provider, observer.Snapshot); err != nil {
			return nil, err
		}
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
