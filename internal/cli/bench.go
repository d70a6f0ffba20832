package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/bench"
	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const (
	// maxBenchSize leaves room for properties under a broker's default limit of 4 MiB.
	maxBenchSize     = 4_000_000
	maxBenchMessages = 1_000_000_000
	maxEmbeddedBytes = 2 << 30
	// storedOverhead is about what a broker keeps beside each body.
	storedOverhead = 256
)

// A benchmark is one run of the bench command.
type benchmark struct {
	*app
	connection
	plan      bench.Plan
	consumers []string
	asJSON    bool
}

func (a *app) benchCommand() *cobra.Command {
	b := &benchmark{app: a}
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure throughput and latency on your cluster",
		Long: `Fill a scratch topic as fast as the brokers allow, drain it with each consumer, and then measure
end-to-end latency at a steady rate. It checks that every message arrives, names the broker
settings that limit the result, and removes the topic and groups that it made.

With neither --nameservers nor NAMESRV it uses an embedded broker, whose figures say nothing
about RocketMQ.
` + connectionHelp,
		Example: `  sluice bench --nameservers localhost:9876
  sluice bench --nameservers localhost:9876 --size 1024 --count 5000000 --rate 20000 --json
  sluice bench --nameservers localhost:9876 --endpoint localhost:8081 --consumers pull,simple,push --count 100000
  sluice bench --nameservers localhost:9876 --topic orders --read-only`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			given := command.Flags().Changed
			if err := cmp.Or(b.checkLoad(given), b.checkConsumers(), b.checkEmbedded(given)); err != nil {
				return err
			}
			return b.run(command.Context())
		},
	}
	b.addFlags(command)
	flags := command.Flags()
	flags.Lookup("topic").Usage = "a missing or empty topic to use (default a new one with a made-up name)"
	flags.Lookup("nameservers").Usage = "`host:port` of name servers, joined by ';' (default $NAMESRV, or an embedded broker)"
	flags.IntVar(&b.plan.Size, "size", 256, "the `bytes` in each message's body")
	flags.IntVar(&b.plan.Count, "count", 500_000, "the messages to send and drain")
	flags.IntVar(&b.plan.Queues, "queues", 8, "the queues of a new topic on each broker")
	flags.IntVar(&b.plan.Rate, "rate", 1000, "the messages a second at which to measure latency; 0 leaves that out")
	flags.DurationVar(&b.plan.Duration, "duration", 10*time.Second, "how long to measure latency with each consumer")
	flags.StringSliceVar(&b.consumers, "consumers", []string{"pull"}, "any of pull, simple and push, joined by commas")
	flags.StringVar(&b.plan.Endpoint, "endpoint", "", "`host:port` of the proxy's gRPC port, for simple and push")
	flags.BoolVar(&b.plan.ReadOnly, "read-only", false, "send nothing, and drain the newest --count messages of --topic")
	flags.BoolVar(&b.asJSON, "json", false, "print the result as one JSON object")
	_ = command.RegisterFlagCompletionFunc("consumers", cobra.FixedCompletions([]cobra.Completion{"pull", "simple", "push"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return command
}

func (b *benchmark) checkLoad(given func(flag string) bool) error {
	p := b.plan
	for _, flag := range []string{"size", "queues", "rate", "duration"} {
		if p.ReadOnly && given(flag) {
			return fmt.Errorf("--read-only sends nothing, so --%s has no use; leave one of them out", flag)
		}
	}
	switch {
	case p.ReadOnly && b.topic == "":
		return errors.New("--read-only needs a topic to read, as in: --topic orders")
	case p.Size < bench.MinSize || p.Size > maxBenchSize:
		return fmt.Errorf("--size must be %d to %d bytes, not %d", bench.MinSize, maxBenchSize, p.Size)
	case p.Count < 1 || p.Count > maxBenchMessages:
		return fmt.Errorf("--count must be 1 to %d, not %d", maxBenchMessages, p.Count)
	case p.Rate < 0:
		return fmt.Errorf("--rate must be 0 or more, not %d", p.Rate)
	case p.Duration <= 0:
		return fmt.Errorf("--duration is %v; give a time above zero, or --rate 0 to leave latency out", p.Duration)
	case b.pacedMessages() > maxBenchMessages:
		return fmt.Errorf("--rate and --duration come to over %d messages; lower one of them", maxBenchMessages)
	}
	return checkQueues(p.Queues)
}

func (b *benchmark) pacedMessages() float64 { return float64(b.plan.Rate) * b.plan.Duration.Seconds() }

func (b *benchmark) checkConsumers() error {
	proxied := false
	for _, name := range b.consumers {
		consumer := bench.Consumer(name)
		_, linked := bench.Readers[consumer]
		switch {
		case !slices.Contains([]bench.Consumer{bench.Pull, bench.Simple, bench.Push}, consumer):
			return fmt.Errorf("--consumers has %q; give any of pull, simple and push, joined by commas", name)
		case slices.Contains(b.plan.Consumers, consumer):
			return fmt.Errorf("--consumers gives %s twice; keep one", name)
		case !linked:
			return fmt.Errorf("this binary was built without the %s source; use the packaged one, or import pipelines/job/connectors/grpc", name)
		case consumer != bench.Pull && b.plan.Endpoint == "":
			return fmt.Errorf("%s reads through a RocketMQ 5 proxy; name its gRPC port, as in: --endpoint localhost:8081", name)
		}
		b.plan.Consumers, proxied = append(b.plan.Consumers, consumer), proxied || consumer != bench.Pull
	}
	switch {
	case len(b.consumers) == 0:
		return errors.New("--consumers is empty; give any of pull, simple and push, joined by commas")
	case b.plan.Endpoint == "":
		return nil
	case !proxied:
		return errors.New("pull does not use --endpoint; to compare all three, add --consumers pull,simple,push")
	}
	return bench.Readers[bench.Simple].CheckEndpoint(b.plan.Endpoint)
}

func (b *benchmark) namesCluster() bool { return cmp.Or(b.nameServers, os.Getenv("NAMESRV")) != "" }

func (b *benchmark) checkEmbedded(given func(flag string) bool) error {
	if b.namesCluster() {
		return nil
	}
	for _, flag := range []string{"nameservers", "endpoint", "read-only", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"} {
		if given(flag) {
			return fmt.Errorf("--%s needs a cluster, and none is named; give its address in --nameservers or NAMESRV", flag)
		}
	}
	if bytes := (float64(b.plan.Count) + b.pacedMessages()) * float64(b.plan.Size+storedOverhead); bytes > maxEmbeddedBytes {
		return fmt.Errorf("the embedded broker would hold %.1f GiB in memory, and its limit is %d; lower --count, --size or --rate, or name a cluster with --nameservers", bytes/(1<<30), maxEmbeddedBytes>>30)
	}
	return nil
}

func (b *benchmark) run(ctx context.Context) (err error) {
	if b.plan.Cluster, err = b.config(); err != nil {
		return err
	}
	if !b.namesCluster() {
		cluster, err := rocketmqtest.Start(rocketmqtest.Config{BrokerPrefix: devbroker.NewName()})
		if err != nil {
			return failed(err)
		}
		defer cluster.Close()
		b.plan.Cluster.NameServers = cluster.NameServers()
		fmt.Fprintln(b.stderr, "No cluster is named in --nameservers or NAMESRV, so this runs on an embedded broker.")
	}
	view := newBenchView(b.stderr)
	b.plan.Topic, b.plan.Progress, b.plan.Note = b.topic, view.progress, view.note
	result, err := bench.Run(ctx, b.plan)
	view.clear()
	switch {
	case result == nil:
		return firstContact(err)
	case !b.asJSON:
		return failed(errors.Join(err, printBench(b.stdout, result)))
	case result.Embedded:
		view.note(embeddedCaveat)
	}
	return failed(errors.Join(err, printJSON(b.stdout, result)))
}
