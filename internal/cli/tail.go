package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/jobfile/sources"
	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/rocketmq"
)

const (
	followEvery = 250 * time.Millisecond
	toolsGroup  = "TOOLS_CONSUMER"
)

// A tailing is one run of the tail command.
type tailing struct {
	*app
	connection
	count                   int64
	from, group             string
	filter                  rocketmq.Filter
	follow, verbose, asJSON bool

	start      time.Time // zero for the earliest
	out        *bufio.Writer
	onTerminal bool
	// skip counts the messages to pass over, and limit is the most to print.
	skip, limit, printed int64
}

func (a *app) tailCommand() *cobra.Command {
	t := &tailing{app: a, out: bufio.NewWriter(a.stdout), onTerminal: isTerminal(a.stdout), limit: math.MaxInt64}
	command := &cobra.Command{
		Use:   "tail --topic TOPIC",
		Short: "Print a topic's messages without joining a group",
		Long: `Print the bodies of a topic's last messages, in the order in which they were stored. It joins
no group and commits no offset, so consumers are not disturbed. On a terminal, control
characters are spelt out.
` + connectionHelp,
		Example: `  sluice tail --topic orders
  sluice tail --topic orders -f --tags 'paid || refunded'
  sluice tail --topic orders --from 15m --sql "region = 'east'" --verbose
  sluice tail --topic orders --from earliest -n 100 --json > sample.jsonl`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := t.checkFlags(command.Flags().Changed); err != nil {
				return err
			}
			return t.run(command.Context())
		},
	}
	t.addFlags(command)
	flags := command.Flags()
	flags.Int64VarP(&t.count, "count", "n", 10, "print the last `N` messages; with --from, the first N in place of all")
	flags.StringVar(&t.from, "from", "", "start at earliest, at a `time` such as 2026-01-02T15:04:05Z, or a while ago such as 15m")
	flags.BoolVarP(&t.follow, "follow", "f", false, "go on printing new messages until Ctrl-C")
	flags.StringVar(&t.filter.Tags, "tags", "", "only messages with these tags, such as 'paid || refunded'")
	flags.StringVar(&t.filter.SQL, "sql", "", "only messages whose properties meet this SQL92 condition")
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "put a line of metadata before each body")
	flags.BoolVar(&t.asJSON, "json", false, "print each message with its metadata as one line of JSON")
	flags.StringVar(&t.group, "group", toolsGroup, "the group in whose name to read, for an account that may use only some")
	_ = command.RegisterFlagCompletionFunc("from", cobra.FixedCompletions([]cobra.Completion{"earliest"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return command
}

func (t *tailing) checkFlags(given func(flag string) bool) (err error) {
	switch {
	case t.count < 0:
		return fmt.Errorf("-n must be 0 or more, not %d", t.count)
	case t.verbose && t.asJSON:
		return errors.New("--json has all that --verbose adds; give one of them")
	case !given("from"):
		return nil
	case given("count"):
		t.limit = t.count
	}
	t.start, err = parseStart(t.from, time.Now())
	return err
}

// parseStart returns the zero time for the earliest message.
func parseStart(text string, now time.Time) (time.Time, error) {
	if text == "earliest" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if at, err := times.Parse(text, now.Location()); err == nil {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("--from %q is not a start; give earliest, a time such as 2026-01-02T15:04:05+08:00 or '2026-01-02 15:04:05', or a while ago such as 15m", text)
}

func (t *tailing) run(ctx context.Context) error {
	t.peekGroup = t.group
	client, err := t.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := t.filter.Validate(t.topic); err != nil {
		return err
	}
	// The filter applies here and not on the broker, where SQL92 is off by default.
	b := &browser{client: client, topic: t.topic, group: t.group, matches: sources.Matcher(t.filter)}
	if err = t.position(ctx, b); err == nil {
		err = t.printAll(ctx, b)
	}
	if err == nil && t.printed == 0 && t.count > 0 {
		t.explainSilence()
	}
	if err == nil && t.follow {
		err = t.keepPrinting(ctx, b)
	}
	switch {
	case errors.Is(err, syscall.EPIPE), t.follow && ctx.Err() != nil: // the usual ways to end
		return nil
	case err != nil && ctx.Err() != nil:
		return failure{errors.New("interrupted before the last message")}
	case errors.Is(err, rocketmq.ErrGroupNotFound), errors.Is(err, rocketmq.ErrDenied):
		return failure{fmt.Errorf("%w; tail reads in the name of group %s, and --group names another", err, t.group)}
	}
	return firstContact(err)
}

func (t *tailing) position(ctx context.Context, b *browser) error {
	queues, err := indexedQueues(ctx, b.client, b.topic)
	if err != nil {
		return err
	}
	if err := b.extend(ctx, queues); err != nil {
		return err
	}
	switch {
	case t.from == "":
		left, err := b.skipToLast(ctx, t.count)
		t.skip = left - t.count
		return err
	case !t.start.IsZero():
		return b.skipToTime(ctx, t.start)
	}
	return nil
}

// printAll prints what the browser has up to its present end.
func (t *tailing) printAll(ctx context.Context, b *browser) (err error) {
	defer func() { t.skip, err = 0, cmp.Or(t.out.Flush(), err) }()
	if t.printed == t.limit {
		return nil
	}
	for message, err := range b.messages(ctx) {
		if err != nil {
			return err
		}
		if t.skip > 0 {
			t.skip--
			continue
		}
		if err := t.print(message); err != nil {
			return err
		}
		t.printed++
		if t.printed == t.limit {
			break
		}
	}
	return nil
}

func (t *tailing) print(message sighting) error {
	line := message.Body
	if t.asJSON {
		line = message.asJSON()
	}
	if t.onTerminal {
		line = harmless(line)
	}
	if t.verbose {
		fmt.Fprintf(t.out, "%s\n", message.heading()) // the writer keeps an error for the next write
	}
	_, err := fmt.Fprintf(t.out, "%s\n", line)
	return err
}

func (t *tailing) explainSilence() {
	which, next := "", ""
	if t.filter != (rocketmq.Filter{}) {
		which += " that pass the filter"
	}
	if !t.start.IsZero() {
		which += " since " + t.start.Format(time.RFC3339)
	}
	if t.follow {
		next = " Waiting for new ones."
	}
	fmt.Fprintf(t.stderr, "Topic %s has no messages%s.%s\n", t.topic, which, next)
}

// keepPrinting rides out outages, and says when one begins and ends.
func (t *tailing) keepPrinting(ctx context.Context, b *browser) error {
	for away := false; t.printed < t.limit; {
		if err := backoff.Sleep(ctx, followEvery); err != nil {
			return err
		}
		err := t.printNew(ctx, b)
		switch {
		case ctx.Err() != nil, t.out.Flush() != nil, errors.Is(err, rocketmq.ErrDenied), errors.Is(err, rocketmq.ErrGroupNotFound), errors.Is(err, rocketmq.ErrInvalid):
			return err
		case err != nil && !away:
			fmt.Fprintf(t.stderr, "Cannot read topic %s, and will keep trying: %v\n", t.topic, err)
		case err == nil && away:
			fmt.Fprintf(t.stderr, "Reading topic %s again.\n", t.topic)
		}
		away = err != nil
	}
	return nil
}

func (t *tailing) printNew(ctx context.Context, b *browser) error {
	queues, err := b.client.Queues(ctx, b.topic)
	if err != nil {
		return err
	}
	if err := b.extend(ctx, queues); err != nil {
		return err
	}
	return t.printAll(ctx, b)
}
