package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status FILE",
		Short: "Show a job's workers, each queue's owner, offset, lag and checkpoint age, and the size of its state",
		Long: `Show how a job stands, from its checkpoint store and its brokers. It does not disturb the workers.

A running job locks a store that is a local file. The offsets are then the brokers' copies.`,
		Example:           "  sluice status job.yaml\n  sluice status job.yaml --json | jq '[.queues[].lag] | add'",
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadQuietly(args[0], nil)
			if err != nil {
				return err
			}
			spec, err := engine.CoreOf(p).Spec()
			if err != nil {
				return err
			}
			found, err := admin.StatusOf(command.Context(), spec)
			switch {
			case found == nil:
				return failure{err}
			case asJSON:
				return failed(errors.Join(err, printJSON(a.stdout, found)))
			}
			return failed(errors.Join(err, a.printStatus(found)))
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

var phaseNotes = map[string]string{
	"new":    "; it has no checkpoints yet, and the offsets are those of its group on the brokers",
	"locked": "; a running job has the store, and the offsets are the brokers' copies",
}

func (a *app) printStatus(s *admin.Status) error {
	t := newTable(a.stdout)
	t.row("Job", s.Job)
	t.row("Store", s.Store)
	t.row("Phase", s.Phase+phaseNotes[s.Phase])
	if len(s.Workers) > 0 {
		t.row("Workers", strings.Join(s.Workers, ", "))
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
