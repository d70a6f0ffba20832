// Package cli holds the commands of the sluice binary, with a file for each.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/pipelines/job"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// A failure is an error of a command that had begun its work. Any other is in the command line or the job file.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// Main runs the command that the process's arguments name, and exits.
func Main(components ...job.Component) {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // so that a second signal ends the process at once
	signal.Ignore(syscall.SIGPIPE)         // so that a closed pipe is an error of the write
	logging.Disable()                      // go-redis would repeat outages in a log of its own
	manageMemory()
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, components...))
}

// An app is what the commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	format         jobfile.Format
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, components ...job.Component) int {
	own := make([]build.Component, len(components))
	for i, component := range components {
		own[i] = build.Component(component)
	}
	format, err := jobfile.NewFormat(own)
	if err == nil {
		root := (&app{stdin, stdout, stderr, format}).rootCommand()
		root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		return 0
	}
	if report, ok := errors.AsType[settings.Report](err); ok {
		printReport(stderr, report)
		return exitUsage
	}
	// An error may quote a message or a file.
	fmt.Fprintf(stderr, "sluice: %s\n", harmlessLines([]byte(strings.TrimSpace(err.Error()))))
	if _, began := errors.AsType[failure](err); began {
		return exitFailure
	}
	return exitUsage
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Exactly-once stream processing for Apache RocketMQ",
		Long: `Exactly-once stream processing for Apache RocketMQ.

The exit code is 0 on success, 1 if a command failed after it began, and 2 for a fault in
the command line or a job file.`,
		Example: `  sluice dev                                    # a broker to try things on
  sluice produce --topic orders --sample 1000   # in another terminal
  sluice query "SELECT status, COUNT(*) FROM orders GROUP BY status"
  sluice init > job.yaml
  sluice run job.yaml`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(a.runCommand(), a.lintCommand(), a.explainCommand(), a.tryCommand(), a.initCommand(), a.schemaCommand())
	root.AddCommand(a.produceCommand(), a.tailCommand(), a.queryCommand(), a.benchCommand(), a.devCommand(), a.retireCommand(), a.demoCommand(), a.versionCommand())
	root.AddCommand(a.doctorCommand(), a.statusCommand(), a.getCommand(), a.resetCommand(), a.savepointCommand(), a.restoreCommand(), a.inspectCommand(), a.redriveCommand())
	addCompletion(root)
	return root
}

// load is [job.Load] with this binary's components and streams.
func (a *app) load(path string, options job.Options) (*jobfile.File, error) {
	return a.loadWithin(path, options, stateMemory())
}

func (a *app) loadWithin(path string, options job.Options, stateMemory int64) (*jobfile.File, error) {
	around := build.Surroundings{
		Logger: options.Logger, Stdin: a.stdin, Stdout: cmp.Or(options.Stdout, a.stdout), LookupEnv: options.LookupEnv,
		MeterProvider: options.MeterProvider, TracerProvider: options.TracerProvider, DropState: options.DropState, PartialTotals: options.PartialTotals, StateMemory: stateMemory,
	}
	return a.format.Load(path, around, options.Fresh)
}

func oneJobFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one job file, as in: %s job.yaml", command.CommandPath())
	}
	return nil
}

func onlyFlags(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, not %q; see %s --help", command.Name(), args[0], command.CommandPath())
	}
	return nil
}
