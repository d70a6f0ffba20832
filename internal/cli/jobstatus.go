package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status FILE...",
		Short: "Show whether jobs keep up, with their workers, queues and state",
		Long: `Show how a job stands, from its checkpoint store and its brokers. It does not disturb the workers.
The verdict is that of the status page. For a job that has failed, it gives the reason.

Several files, or a folder of them, get a line each, the worst first.
A running job locks a store that is a local file. The offsets are then the brokers' copies.`,
		Example:           "  sluice status job.yaml\n  sluice status jobs/\n  sluice status job.yaml --json | jq '[.queues[].lag] | add'",
		Args:              someJobFiles,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			paths, areSeveral, err := jobFilesIn(args)
			if err != nil {
				return err
			}
			files, err := a.loadAll(paths, job.Options{Logger: a.quietLog()})
			if err != nil {
				return err
			}
			if _, err := engine.CoreOf(files[0].Pipeline).Spec(); err != nil && !areSeveral {
				return err
			}
			all, err := statusOfAll(command.Context(), files, areSeveral)
			switch {
			case len(all) == 0:
			case asJSON:
				for _, s := range all {
					err = errors.Join(err, printJSON(a.stdout, s))
				}
			case areSeveral:
				err = errors.Join(err, a.printSummaries(all))
			default:
				err = errors.Join(err, a.printStatus(all[0]))
			}
			return failed(err)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each job")
	return command
}

// statusOfAll asks for them side by side, so that a server which is down is waited for once.
func statusOfAll(ctx context.Context, files []*jobfile.File, areSeveral bool) ([]*admin.Status, error) {
	var asking sync.WaitGroup
	all, errs := make([]*admin.Status, len(files)), make([]error, len(files))
	for i, file := range files {
		asking.Go(func() {
			spec, err := engine.CoreOf(file.Pipeline).Spec()
			if err != nil {
				all[i] = &admin.Status{Job: nameOf(file), Phase: "unknown", Verdict: observe.Verdict{Tone: observe.Neutral, Headline: "It has no checkpoints to tell by."}}
				return
			}
			if all[i], errs[i] = admin.StatusOf(ctx, spec); errs[i] != nil && areSeveral {
				errs[i] = fmt.Errorf("job %s: %w", spec.Name, errs[i])
			}
		})
	}
	asking.Wait()
	all = slices.DeleteFunc(all, func(s *admin.Status) bool { return s == nil })
	slices.SortStableFunc(all, func(a, b *admin.Status) int { return observe.Worse(a.Verdict, b.Verdict) })
	return all, errors.Join(errs...)
}

func (a *app) printSummaries(all []*admin.Status) error {
	t := newTable(a.stdout)
	t.row("JOB", "LAG", "VERDICT")
	for _, s := range all {
		lag, sum := "-", int64(0)
		for _, q := range s.Queues {
			if q.Lag != nil && !q.Shuffle {
				sum += *q.Lag
				lag = grouped(sum)
			}
		}
		t.row(s.Job, lag, s.Verdict.String())
	}
	return t.Flush()
}

// describeWorkers names the versions of their steps only if those differ.
func describeWorkers(s *admin.Status) string {
	if len(slices.Compact(slices.Sorted(maps.Values(s.Versions)))) < 2 {
		return strings.Join(s.Workers, ", ")
	}
	var each []string
	for _, id := range s.Workers {
		each = append(each, id+" ("+cmp.Or(s.Versions[id], "an earlier release")+")")
	}
	return strings.Join(each, ", ") + "; their steps differ"
}

var phaseNotes = map[string]string{
	"new":    "; it has no checkpoints yet, and the offsets are those of its group on the brokers",
	"locked": "; a running job has the store, and the offsets are the brokers' copies",
}

func (a *app) printStatus(s *admin.Status) error {
	t := newTable(a.stdout)
	t.row("Job", s.Job)
	t.row("Verdict", s.Verdict.String())
	t.row("Store", s.Store)
	t.row("Phase", s.Phase+phaseNotes[s.Phase])
	if len(s.Workers) > 0 {
		t.row("Workers", describeWorkers(s))
	}
	t.row()
	t.row("STAGE", "QUEUE", "OWNER", "OFFSET", "LAG", "CHECKPOINT")
	for _, q := range s.Queues {
		stage, offset, lag, age := q.Stage, "-", "-", "-"
		if q.Shuffle {
			stage += " (shuffle)"
		}
		if q.Offset != nil {
			offset = cmp.Or(q.Place, strconv.FormatInt(*q.Offset, 10))
		}
		if q.Retired {
			lag = "retired"
		} else if q.Lag != nil {
			lag = grouped(*q.Lag)
		}
		if q.Checkpointed != nil {
			age = max(time.Since(*q.Checkpointed), 0).Round(time.Second).String() + " ago"
		}
		t.row(stage, q.QueueID, cmp.Or(q.Owner, "-"), offset, lag, age)
	}
	if len(s.Stages) > 0 {
		t.row()
		t.row("STAGE", "KEYS", "MEMORY", "DISK", "STORE")
	}
	for _, stage := range s.Stages {
		t.row(stage.Stage, grouped(int64(stage.Keys)), inUnits(stage.Memory), inUnits(stage.Disk), inUnits(stage.Stored))
	}
	return t.Flush()
}
