package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

func retireCommand() *cobra.Command {
	var (
		broker    string
		confirmed bool
	)
	command := &cobra.Command{
		Use:   "retire FILE --broker NAME",
		Short: "Give up a job's queues on a broker that is gone for good",
		Long: `A job waits for a broker that is away, however long that takes. This shows what giving up
the broker may lose and, with --yes, drops its queues and sends waiting output elsewhere.

Running workers follow by themselves. A job whose store is a local file must be stopped first.`,
		Example: "  sluice retire totals.yaml --broker broker-b\n  sluice retire totals.yaml --broker broker-b --yes",
		Args:    oneJobFile,
		RunE: func(command *cobra.Command, args []string) error {
			p, err := job.Load(args[0], job.Options{Components: connectors.All(), Logger: slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))})
			if err != nil {
				return err
			}
			retire, verdict := p.PlanRetirement, "Nothing was changed. Add --yes to retire %s; that cannot be undone.\n"
			if confirmed {
				retire, verdict = p.Retire, "The job has retired %s.\n"
			}
			losses, err := retire(command.Context(), broker)
			if err != nil {
				return failure{err}
			}
			for _, loss := range losses {
				fmt.Fprintf(command.OutOrStdout(), "%s: %s\n", loss.Queue, loss.Effect)
			}
			fmt.Fprintf(command.OutOrStdout(), verdict, broker)
			return nil
		},
	}
	command.Flags().StringVar(&broker, "broker", "", "the broker's name, as in its configuration")
	command.Flags().BoolVar(&confirmed, "yes", false, "retire it, and do not only show the cost")
	_ = command.MarkFlagRequired("broker") // the flag exists
	return command
}
