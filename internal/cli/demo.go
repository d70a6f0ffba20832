package cli

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

//go:embed demo.yaml
var demoJob []byte

const (
	demoOrders = 200_000
	demoQueues = 4
)

func (a *app) demoCommand() *cobra.Command {
	var address listenAddress
	command := &cobra.Command{
		Use:               "demo",
		Short:             "Run a job on an embedded broker, kill it, resume it and check its answer",
		Example:           "  sluice demo\n  sluice demo --listen 127.0.0.1:9464",
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if address == "" {
				return failed(runDemo(command.Context(), a.stdout))
			}
			l, err := address.listen()
			if err != nil {
				return failed(err)
			}
			defer l.close()
			if err := runDemo(command.Context(), a.stdout); err != nil {
				return failed(err)
			}
			return failed(a.runLiveDemo(command.Context(), l))
		},
	}
	address.addTo(command, "then keep a job running, with its status page at this address")
	return command
}

type demo struct {
	out     io.Writer
	folder  string
	cluster *rocketmqtest.Cluster
	// rows is what both runs of the job have printed.
	rows *bytes.Buffer
}

func runDemo(ctx context.Context, out io.Writer) (err error) {
	d := demo{out: out, rows: new(bytes.Buffer)}
	if d.folder, err = os.MkdirTemp("", "sluice-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(d.folder)
	if err := os.WriteFile(filepath.Join(d.folder, "totals.yaml"), demoJob, 0o600); err != nil {
		return err
	}
	if d.cluster, err = rocketmqtest.Start(rocketmqtest.Config{}); err != nil {
		return err
	}
	defer d.cluster.Close()
	for _, step := range []func(context.Context) error{d.send, d.crash, d.resume, d.check} {
		if err := step(ctx); ctx.Err() != nil {
			return errors.New("the demo was interrupted")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d demo) send(ctx context.Context) error {
	d.cluster.CreateTopic("orders", demoQueues)
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: d.cluster.NameServers()})
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprintf(d.out, "1. Sending %d orders to %d queues of an embedded broker.\n", demoOrders, demoQueues)
	return orders.Send(ctx, client, "orders", demoOrders)
}

// job returns the command that runs the job in a process of its own, and that process's log.
func (d demo) job(ctx context.Context) (*exec.Cmd, *bytes.Buffer) {
	self, err := os.Executable()
	command, log := exec.CommandContext(ctx, self, "run", "totals.yaml"), new(bytes.Buffer)
	command.Dir, command.Stdout, command.Stderr, command.Err = d.folder, d.rows, log, err
	command.Env = append(os.Environ(), "NAMESRV="+d.cluster.NameServers()[0], "OTEL_SDK_DISABLED=true")
	return command, log
}

// crash lets the job checkpoint a third of the orders, lets it read another third, and kills it. The
// broker holds back the rest, or the job would be over before there was a chance.
func (d demo) crash(ctx context.Context) error {
	fmt.Fprintln(d.out, "2. Running a job that adds up each shop's paid orders for every 10 seconds.")
	const third = demoOrders / demoQueues / 3
	running, kill := context.WithCancel(ctx)
	defer kill()
	checkpointed, saved := context.WithCancel(running)
	defer saved()
	defer d.cluster.Intercept(func(request rocketmqtest.Request) rocketmqtest.Fault {
		switch offset, _ := strconv.Atoi(request.Fields["queueOffset"]); {
		case request.Kind == rocketmqtest.UpdateOffset && request.Fields["commitOffset"] != "0":
			saved()
		case request.Kind == rocketmqtest.Pull && offset >= 2*third:
			kill()
			return rocketmqtest.Drop()
		case request.Kind == rocketmqtest.Pull && offset >= third:
			return rocketmqtest.HoldReply(checkpointed.Done())
		}
		return rocketmqtest.Fault{}
	})()

	command, log := d.job(running)
	if err := command.Run(); running.Err() == nil {
		return fmt.Errorf("the job ended before it could be killed: %w\n%s", err, log)
	}
	d.rows.Truncate(bytes.LastIndexByte(d.rows.Bytes(), '\n') + 1) // the kill may have cut a row short
	fmt.Fprintln(d.out, "3. Killed its process between two checkpoints, with windows open.")
	return nil
}

func (d demo) resume(ctx context.Context) error {
	command, log := d.job(ctx)
	began := time.Now()
	if err := command.Run(); err != nil {
		return fmt.Errorf("the job failed: %w\n%s", err, log)
	}
	fmt.Fprintf(d.out, "4. Started it again. It resumed from its checkpoint and finished in %.1f s.\n\n", time.Since(began).Seconds())
	return nil
}

// check leaves out repeats, since a pipe cannot take part in a checkpoint. A row whose totals differed
// between the runs would be no repeat, and would spoil the sum.
func (d demo) check(context.Context) error {
	printed := slices.SortedFunc(bytes.Lines(d.rows.Bytes()), bytes.Compare)
	rows := slices.CompactFunc(slices.Clone(printed), bytes.Equal)
	for _, row := range rows[:min(3, len(rows))] {
		fmt.Fprintf(d.out, "   %s", row)
	}
	found, err := orders.Sum(rows)
	if err != nil {
		return err
	}
	expected := orders.Expected(demoOrders)
	fmt.Fprintf(d.out, "   ...\n\n   from the input  %v\n   from the job    %v\n\n", expected, found)
	if found != expected {
		return errors.New("the job's totals differ from the input's")
	}
	fmt.Fprintln(d.out, "The totals are exact: no order was lost and none was counted twice.")
	if repeats := len(printed) - len(rows); repeats > 0 {
		fmt.Fprintf(d.out, "The second run printed %s again, unchanged, as stdout is at least once.\nFiles, topics and databases get each row exactly once.\n", counted(int64(repeats), "row"))
	}
	return nil
}
