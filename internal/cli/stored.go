package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

// loadQuietly is for the commands that work on what a job has stored, and log only trouble.
func (a *app) loadQuietly(path string, options job.Options) (*pipelines.Pipeline, error) {
	options.Logger = a.quietLog()
	file, err := a.load(path, options)
	if err != nil {
		return nil, err
	}
	return file.Pipeline, nil
}

func (a *app) quietLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func addDropState(command *cobra.Command, options *job.Options) {
	command.Flags().BoolVar(&options.PartialTotals, "partial-totals", false, "once state is dropped, write totals that lack earlier records, even over whole ones")
	command.Flags().StringArrayVar(&options.DropState, "drop-state", nil, "a stage whose saved state may be given up if the changed job cannot use it")
}

// jobFileAnd takes a job file and one other, of which example shows a name.
func jobFileAnd(what, example string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 2 {
			return fmt.Errorf("give a job file and %s, as in: %s job.yaml %s", what, command.CommandPath(), example)
		}
		return nil
	}
}

// A table aligns the columns of the rows that follow each other.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(string(harmless([]byte(cell))), "\t", " ")
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}
