package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) lintCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "lint FILE|FOLDER...",
		Short: "Check job files, with no server",
		Long: `Check job files, and print every fault as file:line:column. The variables that a file
names must be set, or have defaults. The exit code is 2 if there is a fault.`,
		Example:           "  sluice lint job.yaml\n  sluice lint --json jobs/",
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return fmt.Errorf("give one or more job files, as in: %s job.yaml", command.CommandPath())
			}
			paths, _, err := jobFilesIn(paths)
			if err != nil {
				return err
			}
			all := settings.Report{}
			for _, path := range paths {
				_, err := a.load(path, job.Options{})
				report, _ := errors.AsType[settings.Report](err)
				all = append(all, report...)
			}
			if !asJSON {
				printReport(a.stdout, all)
			} else if err := printJSON(a.stdout, all); err != nil {
				return failed(err)
			}
			summary := counted(int64(len(all)), "fault") + " in " + counted(int64(len(paths)), "file")
			if len(all) > 0 {
				return errors.New(summary)
			}
			fmt.Fprintln(a.stderr, summary)
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a list of objects with file, line, column and message")
	return command
}

// printReport begins each line with the fault's place, which editors and terminals turn into a link.
func printReport(w io.Writer, report settings.Report) {
	for _, fault := range report {
		fmt.Fprintf(w, "%s\n", harmless([]byte(settings.Report{fault}.Error())))
	}
}
