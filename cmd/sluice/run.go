package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

const progressEvery = 10 * time.Second

func runCommand() *cobra.Command {
	var fresh bool
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a job file",
		Long: `Run a job file, from its last checkpoint if it has one. Logs go to stderr.

A job with a stop position exits at its end. SIGTERM or Ctrl-C saves a checkpoint and exits
within 30 s. The exit code is 0 for either, 1 if the job failed, and 2 for a fault in the
command line or the file.`,
		Example: "  NAMESRV=10.0.0.5:9876 sluice run examples/totals/totals.yaml",
		Args:    oneJobFile,
		RunE: func(command *cobra.Command, args []string) error {
			log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			p, err := job.Load(args[0], job.Options{Components: connectors.All(), Fresh: fresh, Logger: log, Stdin: command.InOrStdin(), Stdout: command.OutOrStdout()})
			if err != nil {
				return err
			}
			return run(command.Context(), p, log)
		},
	}
	command.Flags().BoolVar(&fresh, "fresh", false, "start a job that has no checkpoints although its group has offsets on the broker")
	return command
}

func run(ctx context.Context, p *pipelines.Pipeline, log *slog.Logger) error {
	began, result := time.Now(), make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			logProgress(log, p.Health())
		case err := <-result:
			if err != nil {
				return failure{err}
			}
			health := p.Health()
			log.Info(string(health.Phase), "read", health.Read, "late", health.Late, "took", time.Since(began).Round(time.Millisecond))
			return nil
		}
	}
}

func logProgress(log *slog.Logger, health pipelines.Health) {
	var lag int64
	for _, queue := range health.Queues {
		lag += queue.Lag
	}
	log = log.With("read", health.Read, "lag", lag, "late", health.Late)
	if health.Err != nil {
		log.Warn("in an outage", "error", health.Err)
	} else if health.Phase == pipelines.Running {
		log.Info("running")
	}
}
