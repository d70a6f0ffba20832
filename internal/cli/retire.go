package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines/job"
)

type retirement struct {
	Broker  string `json:"broker"`
	Retired bool   `json:"retired"`
	Losses  []loss `json:"losses"`
}

type loss struct {
	Queue  string `json:"queue"`
	Effect string `json:"effect"`
}

func (a *app) retireCommand() *cobra.Command {
	var asJSON bool
	r := retirement{Losses: []loss{}}
	command := &cobra.Command{
		Use:   "retire FILE --broker NAME",
		Short: "Give up a job's queues on a broker that is gone for good",
		Long: `A job waits for a broker that is away, however long that takes. This shows what giving up
the broker may lose and, with --yes, drops its queues and sends waiting output elsewhere.

Running workers follow by themselves. A job whose store is a local file must be stopped first.`,
		Example:           "  sluice retire totals.yaml --broker broker-b\n  sluice retire totals.yaml --broker broker-b --yes",
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			if r.Broker == "" {
				return errors.New("name the broker, as in: --broker broker-b")
			}
			file, err := a.load(args[0], job.Options{Logger: slog.New(slog.NewTextHandler(a.stderr, nil))})
			if err != nil {
				return err
			}
			retire := file.Pipeline.PlanRetirement
			if r.Retired {
				retire = file.Pipeline.Retire
			}
			losses, err := retire(command.Context(), r.Broker)
			if err != nil {
				return failure{err}
			}
			for _, l := range losses {
				r.Losses = append(r.Losses, loss(l))
			}
			if asJSON {
				return failed(printJSON(a.stdout, r))
			}
			return failed(a.printRetirement(r))
		},
	}
	command.Flags().StringVar(&r.Broker, "broker", "", "the broker's name, as in its configuration (required)")
	command.Flags().BoolVar(&r.Retired, "yes", false, "retire it, and do not only show the cost")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func (a *app) printRetirement(r retirement) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "QUEUE\tEFFECT")
	for _, l := range r.Losses {
		fmt.Fprintf(table, "%s\t%s\n", l.Queue, l.Effect)
	}
	if r.Retired {
		fmt.Fprintf(table, "\nThe job has retired %s.\n", r.Broker)
	} else {
		fmt.Fprintf(table, "\nNothing was changed. Add --yes to retire %s; that cannot be undone.\n", r.Broker)
	}
	return table.Flush()
}
