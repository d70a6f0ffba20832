package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// A conn is one client and one consumer, which all the queues of a worker share.
type conn struct {
	Config
	log      *slog.Logger
	store    string
	client   *rocketmq.Client
	consumer *rocketmq.PullConsumer

	mirrors *mirrors
}

// connect also prepares the topics of a job's shuffles. One consumer reads them all, since a broker
// keeps one set of topics for a group.
func connect(ctx context.Context, config Config, job source.Job, shuffleTopics []string) (*conn, error) {
	settings := config.clientConfig(job.Logger)
	settings.ClientID = clientid.New(clientid.Worker(job.ID))
	client, err := rocketmq.NewClient(settings)
	if err != nil {
		return nil, err
	}
	c := &conn{Config: config, log: job.Logger, store: job.Store, client: client, mirrors: &mirrors{all: map[rocketmq.Queue]*mirror{}}}
	topics := map[string]rocketmq.Filter{config.Topic: config.Filter}
	for _, topic := range shuffleTopics {
		topics[topic] = rocketmq.Filter{}
	}
	err = backoff.Briefly(ctx, isFinal, func(ctx context.Context) (err error) {
		if job.ID == "" && len(shuffleTopics) > 0 {
			if err := c.prepareShuffleTopics(ctx, shuffleTopics, job.ShufflePartitions); err != nil {
				return err
			}
		}
		c.consumer, err = client.NewPullConsumer(ctx, rocketmq.PullConfig{
			Group: config.Group, Topics: topics, Guard: config.Guard, WatchIndex: !job.Stateless && !config.StopAtEnd,
			PrefetchBytes: config.PrefetchBytes, MaxBodyBytes: config.MaxBodyBytes, OnOffsetReset: c.mirrors.onOffsetReset,
		})
		return err
	})
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return c, nil
}

// isFinal says whether an error is the server's answer, and not an outage.
func isFinal(err error) bool {
	for _, final := range []error{
		rocketmq.ErrTopicNotFound, rocketmq.ErrGroupNotFound, rocketmq.ErrDenied, rocketmq.ErrBadFilter,
		rocketmq.ErrUnsupported, rocketmq.ErrInvalid, rocketmq.ErrClosed,
	} {
		if errors.Is(err, final) {
			return true
		}
	}
	return isMix(err)
}

func isMix(err error) bool {
	_, mixed := errors.AsType[*rocketmq.MixError](err)
	return mixed
}

// ask repeats a question to the cluster through a short outage.
func ask[T any](ctx context.Context, question func(context.Context) (T, error)) (answer T, err error) {
	err = backoff.Briefly(ctx, isFinal, func(ctx context.Context) (err error) {
		answer, err = question(ctx)
		return err
	})
	return answer, err
}

func queuesOf(ctx context.Context, client *rocketmq.Client, topic string) ([]rocketmq.Queue, error) {
	return ask(ctx, func(ctx context.Context) ([]rocketmq.Queue, error) { return client.Queues(ctx, topic) })
}

// lookups bounds the queues that are asked about at once.
const lookups = 32

// forEach calls do for every item, even after an error, and returns the first error.
func forEach[T any](items []T, do func(i int, item T) error) error {
	var group errgroup.Group
	group.SetLimit(lookups)
	for i, item := range items {
		group.Go(func() error { return do(i, item) })
	}
	return group.Wait()
}

// awaitIndexes waits until all that has been sent to the queues is counted in their ranges.
func awaitIndexes(ctx context.Context, client *rocketmq.Client, queues []rocketmq.Queue) error {
	oneOfEachBroker := slices.CompactFunc(slices.Clone(queues), func(a, b rocketmq.Queue) bool { return a.Broker == b.Broker })
	return forEach(oneOfEachBroker, func(_ int, queue rocketmq.Queue) error { return client.AwaitIndex(ctx, queue) })
}

func (c *conn) Discover(ctx context.Context, known func(id string) bool) ([]source.Split, error) {
	queues, err := c.client.Queues(ctx, c.Topic)
	if err != nil {
		return nil, err
	}
	var splits []source.Split
	for _, queue := range queues {
		split := splitOf(queue)
		if known(split.ID) {
			continue
		}
		if devbroker.Is(queue.Broker) && !known(splitOf(rocketmq.Queue{Broker: queue.Broker}).ID) {
			continue // a later `sluice dev`, which a job that is about to be refused must not read
		}
		// A new broker that cannot be asked yet must not keep back the queues of the others.
		held, rangeErr := c.client.Range(ctx, queue)
		if rangeErr != nil {
			err = cmp.Or(err, fmt.Errorf("%w: %w", extent.ErrUnread, rangeErr))
			continue
		}
		split.Start = held.Min
		splits = append(splits, split)
	}
	if len(splits) > 0 {
		return splits, nil
	}
	return nil, err
}

func (c *conn) Err() error { return observe.Violation(c.consumer.Intrusion()) }

func (c *conn) Close() error { return errors.Join(c.consumer.Close(), c.client.Close()) }

func splitOf(queue rocketmq.Queue) source.Split {
	return source.Split{ID: queue.Broker + "/" + strconv.Itoa(queue.ID), Label: queue.String(), Broker: queue.Broker}
}

// withWayOut adds to an outage the command for a broker that will not come back.
func (c *conn) withWayOut(err error, broker string) error {
	if err == nil || errors.Is(err, rocketmq.ErrDenied) {
		return err
	}
	if devbroker.Is(broker) {
		return fmt.Errorf("%w (`sluice dev` keeps nothing; if it has stopped, stop the job and %s)", err, c.startOver())
	}
	return fmt.Errorf("%w (if the broker is gone for good, run: sluice retire FILE --broker %s)", err, broker)
}

// checkDevBroker refuses a saved queue of a `sluice dev` that has stopped, for which the job would wait for ever.
func (c *conn) checkDevBroker(ctx context.Context, saved rocketmq.Queue) error {
	if !devbroker.Is(saved.Broker) {
		return nil
	}
	// An outage proves nothing, and shows in the reader's status.
	if queues, err := c.client.Queues(ctx, saved.Topic); err == nil && !slices.Contains(queues, saved) {
		return fmt.Errorf("the job's checkpoint is from an earlier `sluice dev`, whose messages are gone; to start again, %s", c.startOver())
	}
	return nil
}

func (c *conn) startOver() string {
	return fmt.Sprintf("delete its checkpoint store (%s) and its output", c.store)
}

func (c Config) queueOf(split source.Split) (rocketmq.Queue, error) {
	slash := strings.LastIndexByte(split.ID, '/')
	id, err := strconv.Atoi(split.ID[slash+1:])
	if slash < 0 || err != nil {
		return rocketmq.Queue{}, fmt.Errorf("the saved split %q is not a RocketMQ queue", split.ID)
	}
	return rocketmq.Queue{Topic: c.Topic, Broker: split.ID[:slash], ID: id}, nil
}
