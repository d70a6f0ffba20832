// Command sluice runs stream jobs on Apache RocketMQ from job files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
)

// The exit codes. A failure is an error of a job that had begun; any other is in the command line or the job file.
const (
	exitFailure = 1
	exitUsage   = 2
)

type failure struct{ error }

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // so that a second signal ends the process at once
	signal.Ignore(syscall.SIGPIPE)         // so that the stdout sink can report a closed pipe
	logging.Disable()                      // go-redis would repeat outages in a log of its own

	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Exactly-once stream processing for Apache RocketMQ",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(runCommand(), retireCommand(), demoCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", err)
		if _, failed := errors.AsType[failure](err); failed {
			os.Exit(exitFailure)
		}
		os.Exit(exitUsage)
	}
}

func oneJobFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one job file, as in: %s job.yaml", command.CommandPath())
	}
	return nil
}
