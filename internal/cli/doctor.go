package cli

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/pipelines/job"
)

type diagnosis struct {
	Faults   int                `json:"faults"`
	Warnings int                `json:"warnings"`
	Findings []findings.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	var asJSON, fresh bool
	var dropState []string
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "doctor FILE",
		Short: "Check a job's servers, rights, store and sinks, and say how to mend them",
		Long: `Check what a job needs from its surroundings: name servers, the addresses that brokers advertise,
the account and its rights, topics, other consumers in the group, the brokers' pull limits, the
checkpoint store and the sinks. Run it where the job runs, as the same user.

It saves no checkpoint, moves no offset and sends no message, so the job may be running.

The exit code is 0 if there is no fault, warnings or not, 1 if there is one, and 2 for a fault in
the command line or the file.`,
		Example:           "  sluice doctor job.yaml\n  sluice doctor job.yaml --json | jq '.findings[] | select(.level == \"fault\")'",
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			if timeout <= 0 {
				return fmt.Errorf("--timeout is %v; give a time above zero, such as 30s", timeout)
			}
			file, err := a.load(args[0], job.Options{Fresh: fresh, DropState: dropState, Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				return err
			}
			spec, _ := engine.CoreOf(file.Pipeline).Spec() // The job is valid, and may well have no checkpoints.
			all := admin.Doctor(command.Context(), spec, timeout)
			if command.Context().Err() != nil {
				return failure{errors.New("interrupted before the checks ended")}
			}
			d := diagnosis{findings.Count(all, findings.Fault), findings.Count(all, findings.Warning), all}
			if asJSON {
				err = printJSON(a.stdout, d)
			} else {
				err = a.printFindings(all)
			}
			summary := counted(int64(d.Faults), "fault") + " and " + counted(int64(d.Warnings), "warning")
			if err == nil && d.Faults > 0 {
				err = errors.New(summary)
			} else if err == nil {
				fmt.Fprintln(a.stderr, summary)
			}
			return failed(err)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	command.Flags().BoolVar(&fresh, "fresh", false, "check as for sluice run --fresh")
	command.Flags().StringArrayVar(&dropState, "drop-state", nil, "check as for sluice run --drop-state")
	command.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "the time allowed for the store, and then for each source and sink")
	return command
}

func (a *app) printFindings(all []findings.Finding) error {
	out := bufio.NewWriter(a.stdout)
	for i, f := range all {
		if i == 0 || f.Stage != all[i-1].Stage {
			heading := "checkpoints"
			if f.Stage != "" {
				heading = f.Stage
			}
			fmt.Fprintf(out, "%s\n", harmless([]byte(heading)))
		}
		fmt.Fprintf(out, "  %-8s %-12s %s\n", f.Level, f.Check, harmless([]byte(f.Found)))
		if f.Mend != "" {
			fmt.Fprintf(out, "  %-8s %-12s %s\n", "", "to mend:", harmless([]byte(f.Mend)))
		}
	}
	return out.Flush()
}
