package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func (a *app) devCommand() *cobra.Command {
	var port, queues int
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run an embedded broker to try Sluice on",
		Long: `Run an embedded name server and broker on 127.0.0.1 until Ctrl-C. A topic is created when it
is first used. Everything is kept in memory and lost on exit. There is no proxy, so of the
three RocketMQ sources only pull works with it.`,
		Example:           "  sluice dev\n  sluice dev --port 19876 --queues 4",
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if port < 0 || port > math.MaxUint16 {
				return fmt.Errorf("--port must be 0 to %d, not %d", math.MaxUint16, port)
			}
			if err := checkQueues(queues); err != nil {
				return err
			}
			return failed(a.serveDev(command.Context(), uint16(port), queues))
		},
	}
	command.Flags().IntVar(&port, "port", defaultPort, "the name server's port; 0 takes a free one")
	command.Flags().IntVar(&queues, "queues", 1, "the queues of each topic; with one, messages are read in the order sent")
	return command
}

func (a *app) serveDev(ctx context.Context, port uint16, queues int) error {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{Port: port, BrokerPrefix: devbroker.NewName(), QueuesOnLookup: queues})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use, perhaps by another `sluice dev` or a RocketMQ name server; use that one, stop it, or choose another port with --port", port)
	}
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	defer cluster.Close()
	fmt.Fprint(a.stdout, devGreeting(cluster.NameServers()[0]))
	<-ctx.Done()
	fmt.Fprintln(a.stdout, "\nStopped. The messages are gone, so a job that read them needs a new checkpoint store.")
	return nil
}

func devGreeting(address string) string {
	export := ""
	if address != defaultNameServers() {
		export = "  export NAMESRV=" + address + "\n"
	}
	return fmt.Sprintf(`A broker is listening on %s. Topics are created on first use.
It keeps nothing: all messages are lost when you stop it with Ctrl-C.

Next, in another terminal:

%s  sluice produce --topic orders --sample 1000
  sluice tail --topic orders
  sluice init job.yaml
  sluice tail --topic orders -n 100 --json | sluice try job.yaml --input -
  sluice run job.yaml
`, address, export)
}
