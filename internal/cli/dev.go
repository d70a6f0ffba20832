package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/devproxy"
	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const defaultProxyPort = 8081

func (a *app) devCommand() *cobra.Command {
	var port, proxyPort, queues int
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run an embedded broker to try Sluice on",
		Long: `Run an embedded name server, broker and gRPC proxy on 127.0.0.1 until Ctrl-C. A topic or a
group is created when it is first used. Everything is kept in memory and lost on exit.`,
		Example:           "  sluice dev\n  sluice dev --port 19876 --queues 4",
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if port < 0 || port > math.MaxUint16 {
				return fmt.Errorf("--port must be 0 to %d, not %d", math.MaxUint16, port)
			}
			if proxyPort < 0 || proxyPort > math.MaxUint16 {
				return fmt.Errorf("--proxy-port must be 0 to %d, not %d", math.MaxUint16, proxyPort)
			}
			proxyPorts := []uint16{uint16(proxyPort)}
			switch chosen := command.Flags().Changed("proxy-port"); {
			case chosen && devproxy.Start == nil:
				return errors.New("--proxy-port needs a binary with the gRPC connectors, and this one leaves them out")
			case !chosen && port == 0:
				proxyPorts[0] = 0
			case !chosen:
				proxyPorts = append(proxyPorts, 0) // Many a web server has the usual port.
			}
			if err := checkQueues(queues); err != nil {
				return err
			}
			return failed(a.serveDev(command.Context(), uint16(port), proxyPorts, queues))
		},
	}
	command.Flags().IntVar(&port, "port", defaultPort, "the name server's port; 0 takes a free one")
	command.Flags().IntVar(&proxyPort, "proxy-port", defaultProxyPort, "the proxy's gRPC port; if the default is in use, or --port is 0, it takes a free one")
	command.Flags().IntVar(&queues, "queues", 1, "the queues of each topic; with one, messages are read in the order sent")
	return command
}

func (a *app) serveDev(ctx context.Context, port uint16, proxyPorts []uint16, queues int) error {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{Port: port, BrokerPrefix: devbroker.NewName(), QueuesOnLookup: queues})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use, perhaps by another `sluice dev` or a RocketMQ name server; use that one, stop it, or choose another port with --port", port)
	}
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	defer cluster.Close()
	var endpoint string
	if devproxy.Start != nil {
		var stop func() error
		for i := 0; i < len(proxyPorts) && stop == nil; i++ {
			endpoint, stop, err = devproxy.Start(cluster, proxyPorts[i])
		}
		if err != nil {
			return fmt.Errorf("%w; choose another port with --proxy-port", err)
		}
		defer func() { _ = stop() }() // It cannot fail.
	}
	fmt.Fprint(a.stdout, devGreeting(cluster.NameServers()[0], endpoint))
	<-ctx.Done()
	fmt.Fprintln(a.stdout, "\nStopped. The messages are gone, so a job that read them needs a new checkpoint store.")
	return nil
}

func devGreeting(address, endpoint string) string {
	export, proxy := "", ""
	if address != defaultNameServers() {
		export = "  export NAMESRV=" + address + "\n"
	}
	if endpoint != "" {
		proxy = "Push and Simple consumers find its proxy on " + endpoint + ".\n"
	}
	if endpoint != "" && endpoint != fmt.Sprint("127.0.0.1:", defaultProxyPort) {
		export += "  export ENDPOINT=" + endpoint + "\n"
	}
	return fmt.Sprintf(`A broker is listening on %s. Topics are created on first use.
%sIt keeps nothing: all messages are lost when you stop it with Ctrl-C.

Next, in another terminal:

%s  sluice produce --topic orders --sample 1000
  sluice tail --topic orders
  sluice init job.yaml
  sluice tail --topic orders -n 100 --json | sluice try job.yaml --input -
  sluice run job.yaml
`, address, proxy, export)
}
