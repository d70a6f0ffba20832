package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

const measureEvery = 100 * time.Millisecond

// A view shows how a job is doing.
type view interface {
	logger() *slog.Logger
	update(status)
	end(summary)
}

// A summary is a run that is over.
type summary struct {
	pipelines.Health
	outcome string // finished, stopped or failed
	took    time.Duration
}

func (s summary) rate() int64 {
	return int64(float64(s.Read) / max(s.took, time.Millisecond).Seconds())
}

type runFlags struct {
	options job.Options
	plain   bool
	address listenAddress
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run job files",
		Long: `Run a job file, from its last checkpoint if it has one. Rows of the stdout sink go to stdout,
and all else to stderr: logs, on a terminal a live line, and at the end a summary.

Several files, or a folder of them, run side by side in this process and share its listener.
One that fails leaves the others running.

A job with a stop position exits at its end. SIGTERM or Ctrl-C saves a checkpoint and exits
within 30 s. The exit code is 0 for either, 1 if a job failed, and 2 for a fault in the
command line or a file.

Metrics and traces go to a collector if OTEL_EXPORTER_OTLP_ENDPOINT is set.`,
		Example:           "  sluice run job.yaml\n  sluice run jobs/ --listen 127.0.0.1:9464\n  NAMESRV=10.0.0.5:9876 sluice run totals.yaml > rows.jsonl",
		Args:              someJobFiles,
		ValidArgsFunction: completeJobFiles,
		RunE:              func(command *cobra.Command, args []string) error { return a.run(command.Context(), args, flags) },
	}
	command.Flags().BoolVar(&flags.options.Fresh, "fresh", false, "start a job that has no checkpoints although its group has offsets on the broker")
	command.Flags().BoolVar(&flags.plain, "plain", false, "print plain logs even on a terminal")
	addDropState(command, &flags.options)
	flags.address.addTo(command, "serve a status page, /metrics, /healthz and /readyz at this address")
	return command
}

func (a *app) run(ctx context.Context, args []string, flags runFlags) error {
	options := flags.options
	paths, areSeveral, err := jobFilesIn(args)
	if err != nil {
		return err
	} else if len(paths) > 1 && len(options.DropState) > 0 {
		return errors.New("--drop-state would apply to every job; run the one that has changed alone with it, once")
	}
	v, rows := a.chooseView(flags.plain || areSeveral)
	options.Logger, options.Stdout = v.logger(), build.Shared(rows)
	stopExporting, err := startExporting(ctx, &options)
	if err != nil {
		return err
	}
	defer stopExporting()
	files, err := a.loadAll(paths, options)
	if err != nil {
		return err
	}
	if flags.address == "" && slices.ContainsFunc(files, func(file *jobfile.File) bool { return file.Reads() != nil }) {
		return errors.New("the job has reads, which need a port; add --listen, as in --listen 127.0.0.1:9464")
	}
	if flags.address != "" {
		l, err := flags.address.listen()
		if err != nil {
			return failed(err)
		}
		defer l.close()
		if err := l.show(files, areSeveral, options.Logger); err != nil {
			return failed(err)
		}
	}
	if areSeveral {
		return failed(watchAll(ctx, files, options.Logger))
	}
	return failed(watch(ctx, files[0].Pipeline, v))
}

// chooseView also returns where the stdout sink should write. The reader of a pipe may print to the
// terminal at any moment, and a live line would then erase its output.
func (a *app) chooseView(plain bool) (_ view, rows io.Writer) {
	if plain || !isTerminal(a.stderr) || isPipe(a.stdout) || os.Getenv("TERM") == "dumb" {
		return &logView{log: slog.New(slog.NewTextHandler(a.stderr, nil))}, a.stdout
	}
	live := newLiveView(a.stderr.(*os.File))
	if isTerminal(a.stdout) {
		return live, live.screen.above(a.stdout)
	}
	return live, a.stdout
}

// watch runs a job and keeps its view up to date.
func watch(ctx context.Context, p *pipelines.Pipeline, v view) error {
	began, result := time.Now(), make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	ticker := time.NewTicker(measureEvery)
	defer ticker.Stop()
	var m meter
	for {
		select {
		case <-ticker.C:
			v.update(m.measure(p.Health(), time.Now()))
		case err := <-result:
			s := summary{Health: p.Health(), took: time.Since(began).Round(time.Millisecond)}
			s.outcome = string(s.Phase)
			if err != nil {
				s.outcome = "failed"
			}
			v.end(s)
			return err
		}
	}
}
