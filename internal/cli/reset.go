package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

type resetFlags struct {
	to, state string
	offsets   []string
	emptied   bool
}

func (a *app) resetCommand() *cobra.Command {
	var (
		flags       resetFlags
		options     job.Options
		yes, asJSON bool
	)
	command := &cobra.Command{
		Use:   "reset FILE --to POSITION",
		Short: "Move a job to the earliest, the latest, a time or given offsets",
		Long: `Show where each queue would go and what becomes of state, and with --yes do it. Every worker
must be stopped. Sinks then write all that the job reads, even if it has read that before.

State is dropped if a queue moves back, since it would count records twice, and is kept
otherwise. --state overrules that. To keep totals whole, a reset that drops state goes back
to where its windows begin, or is refused.`,
		Example: `  sluice reset job.yaml --to earliest
  sluice reset job.yaml --to 2026-01-02T15:00:00+08:00 --yes
  sluice reset job.yaml --offset broker-a/3=1072 --yes   # past a bad record`,
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			to, err := flags.parse()
			if err != nil {
				return err
			}
			p, err := a.loadQuietly(args[0], options)
			if err != nil {
				return err
			}
			to.PartialTotals = options.PartialTotals
			reset := p.PlanReset
			if yes {
				reset = p.Reset
			}
			var plan pipelines.ResetPlan
			err = a.withProgress(command.Context(), func(ctx context.Context) (err error) {
				plan, err = reset(ctx, to)
				return err
			})
			switch {
			case err != nil:
				return failure{err}
			case asJSON:
				return failed(printJSON(a.stdout, resetAsJSON(plan, yes)))
			}
			return failed(a.printReset(plan, to, yes))
		},
	}
	command.Flags().StringVar(&flags.to, "to", "", "earliest, latest, a time at which messages were stored, or a while ago such as 2h")
	command.Flags().StringArrayVar(&flags.offsets, "offset", nil, "QUEUE=OFFSET, the next to read in one queue; with several sources, STAGE:QUEUE=OFFSET")
	command.Flags().StringVar(&flags.state, "state", "", "keep or drop")
	command.Flags().BoolVar(&flags.emptied, "emptied", false, "the targets of a changed job's tables have been emptied")
	command.Flags().BoolVar(&yes, "yes", false, "reset the job, and do not only show the plan")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	addDropState(command, &options)
	return command
}

func (f resetFlags) parse() (to pipelines.Reset, err error) {
	to = pipelines.Reset{Earliest: f.to == "earliest", Latest: f.to == "latest", State: pipelines.ResetState(f.state), Emptied: f.emptied}
	switch {
	case !slices.Contains([]string{"", "keep", "drop"}, f.state):
		return to, fmt.Errorf("--state is %q; use keep or drop", f.state)
	case (f.to == "") == (len(f.offsets) == 0):
		return to, errors.New("give either --to, as in --to earliest, or --offset, as in --offset broker-a/3=1072")
	case f.to != "" && !to.Earliest && !to.Latest:
		if to.Time, err = parseStart(f.to, time.Now()); err != nil {
			return to, fmt.Errorf("--to %q is no position; give earliest, latest, a time such as 2026-01-02T15:04:05+08:00, or a while ago such as 2h", f.to)
		}
	}
	to.Offsets = map[string]int64{}
	for _, pair := range f.offsets {
		queue, digits, _ := strings.Cut(pair, "=")
		if _, twice := to.Offsets[queue]; twice {
			return to, fmt.Errorf("--offset names %s twice", queue)
		}
		if to.Offsets[queue], err = strconv.ParseInt(digits, 10, 64); err != nil {
			return to, fmt.Errorf("--offset is %q; give a queue as sluice status names it and an offset, as in broker-a/3=1072", pair)
		}
	}
	return to, nil
}

func (a *app) printReset(plan pipelines.ResetPlan, to pipelines.Reset, done bool) error {
	t := newTable(a.stdout)
	if !plan.Time.IsZero() {
		t.row("So that their totals are whole, the windows that are open at " + to.Time.Format(time.RFC3339) + " are read from their start.")
		to.Time = plan.Time.In(to.Time.Location())
	}
	if !to.Time.IsZero() {
		t.row("To the first messages stored at or after " + to.Time.Format(time.RFC3339) + ":")
	}
	t.row("STAGE", "QUEUE", "FROM", "TO", "EFFECT")
	back := false
	for _, m := range plan.Moves {
		if m.StartsOver {
			back = true
			t.row(m.Source, m.Queue, "-", "-", "reads all of it again")
			continue
		}
		effect := "stays"
		if m.To < m.From {
			effect, back = "reads "+grouped(m.From-m.To)+" again", true
		} else if m.To > m.From {
			effect = "skips " + grouped(m.To-m.From)
		}
		t.row(m.Source, m.QueueID, strconv.FormatInt(m.From, 10), strconv.FormatInt(m.To, 10), effect)
	}
	t.row()
	if len(plan.Dropped) > 0 {
		t.row("State that is dropped, with its open windows: " + strings.Join(plan.Dropped, ", ") + ".")
	}
	if !plan.WholeFrom.IsZero() {
		t.row("Windows that begin before " + plan.WholeFrom.In(to.Time.Location()).Format(time.RFC3339) + " would be partial, and are not written again.")
	} else if len(plan.Dropped) > 0 && to.PartialTotals {
		t.row("Totals will lack what is not read again, and replace whole ones in the sinks.")
	}
	if len(plan.Kept) > 0 {
		t.row("State that is kept: " + strings.Join(plan.Kept, ", ") + ".")
		if back {
			t.row("What is read again counts twice in it, or is late.")
		}
	}
	if len(plan.Dropped)+len(plan.Kept) == 0 {
		t.row("The job has no state.")
	}
	if back {
		t.row("Sinks keep what they have, and get the output of what is read again as well.")
	}
	if done {
		t.row("The job is reset, and goes on from there when it next runs.")
	} else {
		t.row("Nothing was changed. Add --yes to reset the job; a savepoint taken first can undo that.")
	}
	return t.Flush()
}

type resetReport struct {
	Reset     bool      `json:"reset"`
	Moves     []move    `json:"moves"`
	Kept      []string  `json:"kept_state"`
	Dropped   []string  `json:"dropped_state"`
	WholeFrom time.Time `json:"whole_from,omitzero"`
}

type move struct {
	Source     string `json:"stage"`
	Queue      string `json:"queue"`
	QueueID    string `json:"queue_id"`
	From       int64  `json:"from"`
	To         int64  `json:"to"`
	StartsOver bool   `json:"starts_over,omitempty"`
}

func resetAsJSON(plan pipelines.ResetPlan, done bool) resetReport {
	report := resetReport{done, []move{}, append([]string{}, plan.Kept...), append([]string{}, plan.Dropped...), plan.WholeFrom}
	for _, m := range plan.Moves {
		report.Moves = append(report.Moves, move(m))
	}
	return report
}
