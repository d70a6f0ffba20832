package worker

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
)

// targetsOf gives digests, since a target may hold a secret. Dead letters may go elsewhere from one worker to the next.
func targetsOf(graph *flow.Graph) (targets []string) {
	for _, stage := range graph.Sinks {
		if stage.Name != graph.DeadLetterSink() {
			targets = append(targets, fmt.Sprintf("%.4x", sha256.Sum256([]byte(stage.Info.Kind+" "+stage.Info.Target))))
		}
	}
	return targets
}

// leadElsewhere allows for a sink that is added or removed one worker at a time.
func leadElsewhere(ours, theirs []string) bool {
	hasMore := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(target string) bool { return !slices.Contains(b, target) })
	}
	return hasMore(ours, theirs) && hasMore(theirs, ours)
}

// admit keeps a newcomer from taking tasks while the sinks of another worker lead elsewhere, since each would get a part
// of the rows. Of two that start together, the one that the store hears of first sees no other.
func (w *Worker) admit(view checkpoint.View) bool {
	if w.isAdmitted {
		return true
	}
	workers := store.Workers(view)
	i := slices.IndexFunc(workers, func(id string) bool {
		other := store.HeartbeatOf(view, id)
		return !other.Leaving && leadElsewhere(w.targets, other.Targets)
	})
	switch {
	case i < 0:
		w.isAdmitted = true
		w.waitingSince = time.Time{}
	case w.waitingSince.IsZero():
		w.waitingSince = time.Now()
	case time.Since(w.waitingSince) > w.spec.Lease+time.Second: // One that was killed would be gone by now.
		w.stop(fmt.Errorf("the worker %s runs this job with sinks that lead elsewhere, so each place would get only a part of the rows; "+
			"if this is another job, give it its own name and group, and otherwise stop every worker before you change where a sink leads", workers[i]))
	}
	return w.isAdmitted
}
