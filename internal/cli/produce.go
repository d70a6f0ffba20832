package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/rocketmq"
)

// A production is one run of the produce command.
type production struct {
	*app
	connection
	// like is what all the messages have in common.
	like       rocketmq.Outgoing
	properties []string
	create     bool
	queues     int
	sample     int
	files      []string
}

func (a *app) produceCommand() *cobra.Command {
	p := &production{app: a}
	command := &cobra.Command{
		Use:   "produce --topic TOPIC [FILE...]",
		Short: "Send lines to a topic, one message for each",
		Long: `Send each line of the files, or of stdin, as one message. Blank lines, byte-order marks and
line endings are left out. A line may have up to 4 MiB. Messages take the topic's queues in
turn, unless they have a message group.
` + connectionHelp,
		Example: `  sluice produce --topic orders --sample 1000
  sluice produce --topic orders --create orders.jsonl
  echo '{"shop":"a","cents":250}' | sluice produce --topic orders --tag paid --property region=east`,
		RunE: func(command *cobra.Command, files []string) error {
			p.files = files
			if err := p.checkFlags(command.Flags().Changed); err != nil {
				return err
			}
			return p.run(command.Context(), command.Flags().Changed("queues"))
		},
	}
	p.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&p.like.Tag, "tag", "", "the tag of every message")
	flags.StringSliceVar(&p.like.Keys, "keys", nil, "the keys of every message, joined by commas")
	flags.StringVar(&p.like.Group, "message-group", "", "send all to one queue, in order, as this message group")
	flags.StringArrayVar(&p.properties, "property", nil, "a property of every message, as `name=value`; may be repeated")
	flags.BoolVar(&p.create, "create", false, "create the topic if it is missing")
	flags.IntVar(&p.queues, "queues", 4, "with --create, the queues on each broker")
	flags.IntVar(&p.sample, "sample", 0, "send `N` made-up orders with current times, and read no input")
	return command
}

func (p *production) checkFlags(given func(flag string) bool) error {
	switch {
	case given("sample") && p.sample < 1:
		return fmt.Errorf("--sample must be 1 or more, not %d", p.sample)
	case given("sample") && len(p.files) > 0:
		return errors.New("--sample makes up its messages; give it or files, not both")
	case given("queues") && !p.create:
		return errors.New("--queues is for a new topic; add --create")
	}
	p.like.Topic, p.like.Properties = p.topic, map[string]string{}
	for _, property := range p.properties {
		name, value, _ := strings.Cut(property, "=")
		if name == "" || value == "" {
			return fmt.Errorf("--property %q needs a name and a value, as in: --property region=east", property)
		}
		if _, repeated := p.like.Properties[name]; repeated {
			return fmt.Errorf("--property gives %s twice; keep one", name)
		}
		p.like.Properties[name] = value
	}
	probe := p.like
	probe.Body = []byte("any")
	if err := probe.Validate(); err != nil {
		return fmt.Errorf("--tag, --keys, --message-group and --property give a message that cannot be sent: %w", err)
	}
	for _, path := range p.files {
		if err := checkInputFile(path); err != nil {
			return err
		}
	}
	return checkQueues(p.queues)
}

func (p *production) run(ctx context.Context, queuesMatter bool) error {
	client, err := p.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	if err != nil {
		return err
	}
	var sent int64
	defer func() { fmt.Fprintf(p.stdout, "Sent %s to topic %s.\n", counted(sent, "message"), p.topic) }()

	if p.create {
		if err := p.createTopic(ctx, client, queuesMatter); err != nil {
			return firstContact(err)
		}
	}
	// Asking first spares someone from typing lines that have nowhere to go.
	if err := producer.Check(ctx, p.like); errors.Is(err, rocketmq.ErrTopicNotFound) {
		return failure{fmt.Errorf("%w, or add --create", err)}
	} else if err != nil {
		return firstContact(err)
	}
	batches, err := p.input(ctx, client)
	if err == nil {
		sent, err = p.send(ctx, producer, batches)
	}
	return failed(err)
}

func (p *production) createTopic(ctx context.Context, client *rocketmq.Client, queuesMatter bool) error {
	if err := client.CreateTopic(ctx, p.topic, p.queues); err != nil {
		return err
	}
	queues, err := client.WritableQueues(ctx, p.topic)
	if err != nil {
		return err
	}
	broker := queues[0].Broker
	queues = slices.DeleteFunc(slices.Clone(queues), func(q rocketmq.Queue) bool { return q.Broker != broker })
	if queuesMatter && len(queues) != p.queues {
		fmt.Fprintf(p.stderr, "Topic %s already has %s on %s, and --queues does not change that.\n", p.topic, counted(int64(len(queues)), "queue"), broker)
	}
	return nil
}

func (p *production) input(ctx context.Context, client *rocketmq.Client) (iter.Seq2[[]rocketmq.Outgoing, error], error) {
	if p.sample > 0 {
		first, err := countMessages(ctx, client, p.topic)
		return sampleOrders(p.sample, first), err
	}
	if len(p.files) == 0 {
		p.files = []string{stdinPath}
	}
	if slices.Contains(p.files, stdinPath) && isTerminal(p.stdin) {
		fmt.Fprintln(p.stderr, "Type a message on each line, and Ctrl-D to end. For made-up orders, use --sample 1000.")
	}
	return func(yield func([]rocketmq.Outgoing, error) bool) {
		for lines, err := range linesOf(p.files, p.stdin) {
			batch := make([]rocketmq.Outgoing, len(lines))
			for i, line := range lines {
				batch[i].Body = line
			}
			if !yield(batch, err) {
				return
			}
		}
	}, nil
}

// send returns how many messages the brokers have confirmed.
func (p *production) send(ctx context.Context, producer *rocketmq.Producer, batches iter.Seq2[[]rocketmq.Outgoing, error]) (sent int64, _ error) {
	for batch, inputErr := range interruptible(ctx, batches) {
		for i, own := range batch {
			batch[i] = p.like
			batch[i].Body, batch[i].Tag = own.Body, cmp.Or(p.like.Tag, own.Tag)
		}
		// An interrupt lets the batch finish, so that the count is exact.
		receipts, err := producer.Send(context.WithoutCancel(ctx), batch...)
		confirmed := len(slices.DeleteFunc(receipts, func(r rocketmq.Receipt) bool { return r == rocketmq.Receipt{} }))
		sent += int64(confirmed)
		if err != nil {
			return sent, fmt.Errorf("%w; %s went unconfirmed and may have been stored", err, counted(int64(len(batch)-confirmed), "message"))
		}
		if inputErr != nil {
			return sent, inputErr
		}
	}
	return sent, nil
}
