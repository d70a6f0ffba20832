package cli

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain FILE",
		Short: "Show what a job decodes, keeps and writes, with no server",
		Long: `Show a job's plan: the columns that each source decodes, each stage that has state and whether
event time bounds that, and whether each sink gets a stream or a table, with its key.
The names of the stages are those that get, status and --drop-state use.`,
		Example:           "  sluice explain job.yaml",
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := a.load(args[0], job.Options{})
			if err != nil {
				return err
			}
			_, err = a.stdout.Write(harmlessLines([]byte(file.Explain())))
			return failed(err)
		},
	}
}
