package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/observe/checkup"
)

// A worker has a store that is a local file to itself, so it leaves its verdict in a file beside that one.
func verdictPath(spec job.Spec) string {
	if local, ok := spec.Store.(checkup.LocalStore); ok && local.Path() != "" {
		return local.Path() + ".status"
	}
	return ""
}

type savedVerdict struct {
	Job string `json:"job"`
	observe.Verdict
}

// A VerdictFile is written when the verdict changes, and otherwise only touched. Nothing depends on it, so its errors are ignored.
type VerdictFile struct {
	Spec  job.Spec
	shown []byte
}

// Show replaces the file in one step.
func (f *VerdictFile) Show(verdict observe.Verdict) {
	data, _ := json.Marshal(savedVerdict{f.Spec.Name, verdict}) // this type always encodes
	switch path := verdictPath(f.Spec); {
	case path == "":
	case bytes.Equal(data, f.shown) && os.Chtimes(path, time.Time{}, time.Now()) == nil:
	case os.WriteFile(path+".new", data, 0o600) == nil:
		f.shown, _ = data, os.Rename(path+".new", path)
	}
}

// Remove is called while the worker still has the store.
func (f *VerdictFile) Remove() {
	if f.shown != nil {
		_ = os.Remove(verdictPath(f.Spec))
	}
}

// ReadVerdict is for a store that is locked.
func ReadVerdict(spec job.Spec) observe.Verdict {
	var saved savedVerdict
	data, _ := os.ReadFile(verdictPath(spec))
	info, err := os.Stat(verdictPath(spec))
	switch {
	case err != nil || json.Unmarshal(data, &saved) != nil:
		return observe.Verdict{Tone: observe.Neutral, Headline: "Another process has the store."}
	case time.Since(info.ModTime()) > spec.Lease:
		return observe.Verdict{Tone: observe.Bad, Headline: "The process that has the store is not working.", Detail: fmt.Sprintf(
			"No worker has reported for %v. It may be frozen or unable to start, so see its log, unless it is a command such as savepoint.", time.Since(info.ModTime()).Round(time.Second))}
	case saved.Job != spec.Name:
		return observe.Verdict{Tone: observe.Bad, Headline: fmt.Sprintf("The job %q has this store.", saved.Job), Detail: "Give each job a store of its own."}
	}
	return saved.Verdict
}
