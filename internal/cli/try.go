package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) tryCommand() *cobra.Command {
	var inputs []string
	command := &cobra.Command{
		Use:   "try FILE --input SAMPLE",
		Short: "Run a job's steps on a sample, and print the rows",
		Long: `Run a job's steps on a sample, and print what its sink would get. No group, store or sink is
touched; only a lookup reads from its server. The sample's end closes every window.

Each line of the sample is a message's body, or a line of "tail --json", which has the
metadata too. A join needs a sample of its own, given as NAME=SAMPLE, as does each of a query's
several sources. If the job has several sinks, each row is printed as {"sink": NAME, "row": ROW}.`,
		Example: `  sluice try job.yaml --input sample.jsonl
  sluice tail --topic orders -n 100 --json | sluice try job.yaml --input -
  sluice try paid.yaml --input orders.jsonl --input payment=payments.jsonl`,
		Args:              oneJobFile,
		ValidArgsFunction: completeJobFiles,
		RunE: func(command *cobra.Command, args []string) error {
			log := slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
			file, err := a.load(args[0], job.Options{Logger: log})
			if err != nil {
				return err
			}
			samples, err := matchSamples(inputs, file.Samples())
			if err != nil {
				return err
			}
			health, err := file.Try(command.Context(), samples)
			if err == nil {
				fmt.Fprintf(a.stderr, "%s read, %s\n", grouped(health.Read), leftOut(health))
			}
			return failed(err)
		},
	}
	command.Flags().StringArrayVar(&inputs, "input", nil, "a sample file, or - for standard input (required)")
	return command
}

// matchSamples gives each source its sample. The first needs no name.
func matchSamples(inputs, names []string) (map[string]string, error) {
	samples := map[string]string{}
	for _, input := range inputs {
		name, path, named := strings.Cut(input, "=")
		if !named || !slices.Contains(names, name) {
			name, path = names[0], input
		}
		if _, twice := samples[name]; twice {
			return nil, fmt.Errorf("--input %s is a second sample for one source; give each other one as NAME=SAMPLE, with the name of its join or source", input)
		}
		if path == "-" && len(names) > 1 {
			return nil, errors.New("a job with several sources cannot be tried on standard input; save the sample to a file")
		}
		samples[name] = path
	}
	for _, name := range names {
		if samples[name] == "" && (name == "" || len(names) == 1) {
			return nil, errors.New("give a sample, as in: --input sample.jsonl")
		} else if samples[name] == "" {
			return nil, fmt.Errorf("%s needs a sample too, as in: --input %[1]s=sample.jsonl", name)
		}
	}
	return samples, nil
}
