package status

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/pipelines"
)

// A Job is one of several that a process runs. Its Reads may be nil.
type Job struct {
	Pipeline *pipelines.Pipeline
	Reads    *Reads
}

// HandlerOfJobs serves several pipelines, whose names must differ. The address in a job's reads is that of this handler.
//
//	/             a page that lists them, the worst first
//	/jobs/NAME/   all that [Handler] serves for one
//	/status       each one's name, phase, verdict and lag, as JSON
//	/metrics      those of all of them
//	/healthz      503 once a restart would disturb no job that works
//	/readyz       200 while each is ready or has finished
func HandlerOfJobs(jobs ...Job) (http.Handler, error) {
	var all observers
	byName := map[string]http.Handler{}
	for _, job := range jobs {
		if job.Pipeline == nil {
			return nil, errNoPipeline
		}
		core := engine.CoreOf(job.Pipeline)
		name := core.Monitor.Job
		if job.Reads != nil && job.Reads.Address != "" {
			job.Reads = new(*job.Reads)
			job.Reads.Address, _ = url.JoinPath(job.Reads.Address, "jobs", name) // A faulty one is then empty, and so is never used.
		}
		own, err := handler(job.Pipeline, job.Reads)
		if err != nil {
			return nil, err
		} else if byName[name] != nil {
			return nil, fmt.Errorf("two jobs are called %q; give each its own name", name)
		}
		all, byName[name] = append(all, &core.Observer), own
	}
	metrics, err := metricsOf(all...)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for pattern, serve := range all.routes(byName, metrics) {
		mux.HandleFunc(pattern, serve)
	}
	return guarded(mux), nil
}

type observers []*observe.Observer

func (all observers) routes(byName map[string]http.Handler, metrics http.Handler) map[string]http.HandlerFunc {
	toJob := func(name string, w http.ResponseWriter, r *http.Request, prefix string) {
		if byName[name] == nil {
			answer(w, http.StatusNotFound, "this process runs no such job; its jobs are listed at /")
			return
		}
		http.StripPrefix(prefix, byName[name]).ServeHTTP(w, r)
	}
	return map[string]http.HandlerFunc{
		"/jobs/{name}/": func(w http.ResponseWriter, r *http.Request) {
			r = r.Clone(r.Context())
			r.URL.RawPath = "" // The prefix is not escaped.
			toJob(r.PathValue("name"), w, r, "/jobs/"+r.PathValue("name"))
		},
		"/rows/":       func(w http.ResponseWriter, r *http.Request) { toJob(r.URL.Query().Get("job"), w, r, "") },
		"/":            http.FileServerFS(page).ServeHTTP,
		"GET /{$}":     func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "jobs.html") },
		"GET /metrics": metrics.ServeHTTP,
		"GET /status":  all.serveStatus,
		"GET /healthz": all.serveLiveness,
		"GET /readyz":  all.serveReadiness,
	}
}

func (all observers) serveStatus(w http.ResponseWriter, _ *http.Request) {
	type summary struct {
		Job      string          `json:"job"`
		Phase    string          `json:"phase"`
		Verdict  observe.Verdict `json:"verdict"`
		Troubles []string        `json:"troubles"`
		ReadRate float64         `json:"read_per_second"`
		Lag      int64           `json:"lag"`
	}
	var jobs []summary
	for _, observer := range all {
		s := observer.Status()
		jobs = append(jobs, summary{s.Job, s.Phase, s.Verdict, s.Troubles, s.ReadRate, s.Lag})
	}
	slices.SortStableFunc(jobs, func(a, b summary) int { return observe.Worse(a.Verdict, b.Verdict) })
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string][]summary{"jobs": jobs}) // only the client can fail it
}

func (all observers) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	dead := all.where(func(s observe.Snapshot) bool { return !s.Live })
	if len(dead) > 0 && len(all.where(func(s observe.Snapshot) bool { return s.Live && s.Phase != string(observe.Finished) })) == 0 {
		answer(w, http.StatusServiceUnavailable, "no job works", dead...)
	} else {
		answer(w, http.StatusOK, "ok")
	}
}

func (all observers) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if unready := all.where(func(s observe.Snapshot) bool { return !s.Ready && s.Phase != string(observe.Finished) }); len(unready) > 0 {
		answer(w, http.StatusServiceUnavailable, "not every job is ready", unready...)
	} else {
		answer(w, http.StatusOK, "ok")
	}
}

// where gives a line for each job that it picks.
func (all observers) where(picks func(observe.Snapshot) bool) (lines []string) {
	for _, observer := range all {
		if s := observer.Snapshot(); picks(s) {
			lines = append(lines, s.Job+": "+s.Phase)
		}
	}
	return lines
}
