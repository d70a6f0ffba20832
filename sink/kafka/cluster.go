package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/internal/connector/kafkaconn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/place"
	"github.com/sluice/sluice/sink/internal/refcount"
)

// A cluster is the part of a sink that does not depend on the type of its records.
type cluster struct {
	config  Config
	options []kgo.Opt
	err     error
	// control carries every request but those of producers, each of which needs a client of its own.
	control refcount.Value[*kgo.Client]
}

func newCluster(config Config) *cluster {
	config.Timeout, config.IDPrefix = cmp.Or(config.Timeout, 30*time.Second), cmp.Or(config.IDPrefix, "sluice-")
	options, err := config.options()
	return &cluster{config: config, options: slices.Clip(options), err: err}
}

func (c *cluster) Describe() (sink.Info, error) {
	return sink.Info{Kind: "kafka", Target: place.On(c.config.Topic, c.config.Brokers...), ExactlyOnce: !c.config.AtLeastOnce, Timeout: c.config.Timeout}, c.err
}

func (c *cluster) connect() (*kgo.Client, func(), error) {
	return c.control.Acquire(func() (*kgo.Client, error) {
		if c.err != nil {
			return nil, fmt.Errorf("%w: %w", sink.ErrPermanent, c.err)
		}
		// These versions mean the same under either of Kafka's transaction protocols. Later ones belong to the second.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
		// Later versions name topics by id.
		versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
		return kgo.NewClient(append(c.options, kgo.MaxVersions(versions))...)
	}, (*kgo.Client).Close)
}

func (c *cluster) marks(job sink.Job) bool { return !c.config.AtLeastOnce && !job.AtLeastOnce }

// id names both a task's transactions and the group that holds its marker.
func (c *cluster) id(job sink.Job, task string) string {
	return c.config.IDPrefix + job.ID + ":" + url.QueryEscape(job.Sink) + ":" + url.QueryEscape(task)
}

func (c *cluster) Check(ctx context.Context, job sink.Job) error {
	control, release, err := c.connect()
	if err != nil {
		return err
	}
	defer release()
	for _, topic := range c.config.topics() {
		if err := c.checkTopic(ctx, control, topic); err != nil {
			return err
		}
	}
	if !c.marks(job) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	return c.explain(c.rehearse(ctx, control, c.id(job, "")))
}

func (c *cluster) checkTopic(ctx context.Context, control *kgo.Client, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	_, err := describeTopic(ctx, control, topic)
	if errors.Is(err, errNoTopic) {
		return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
	}
	return c.explain(err)
}

// rehearse sets a marker in a transaction that it aborts, which takes every right that a commit does.
func (c *cluster) rehearse(ctx context.Context, control *kgo.Client, id string) error {
	p, err := c.newProducer(control, id)
	if err != nil {
		return err
	}
	defer p.abandon(ctx)
	if err = p.begin(ctx); err == nil {
		err = p.mark(ctx, marker{})
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		return nil // by another worker that is checking too
	}
	return err
}

// explain sorts an error into a fault of the set-up or an outage, and takes the password out of it.
func (c *cluster) explain(err error) error {
	if _, refused := errors.AsType[sink.Refusals](err); refused || err == nil || errors.Is(err, sink.ErrPermanent) || errors.Is(err, context.Canceled) {
		return err
	}
	redacted := c.config.connection().Redact(err, c.config.Timeout)
	if advice := c.advice(err); advice != "" {
		return fmt.Errorf("%w: %s; %s", sink.ErrPermanent, redacted.Error(), advice)
	}
	return redacted
}

func (c *cluster) advice(err error) string {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	grant := c.config.connection().Grant()
	prefixed := c.config.IDPrefix + " --resource-pattern-type prefixed"
	switch {
	case is(kerr.TopicAuthorizationFailed):
		topic := c.config.Topic
		if ofTopic, ok := errors.AsType[topicError](err); ok {
			topic = ofTopic.topic
		}
		grant += " --operation Write --operation DescribeConfigs"
		if topic == c.config.Topic && !c.config.AtLeastOnce {
			grant += " --operation Read"
		}
		return grant + " --topic " + topic
	case is(kerr.TransactionalIDAuthorizationFailed):
		return grant + " --operation Write --transactional-id " + prefixed
	case is(kerr.GroupAuthorizationFailed):
		return grant + " --operation Read --group " + prefixed
	case is(kerr.ClusterAuthorizationFailed):
		return grant + " --operation IdempotentWrite --cluster"
	case is(kerr.InvalidTransactionTimeout):
		return "keep the sink's timeout within the brokers' transaction.max.timeout.ms"
	case is(kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.RecordListTooLarge):
		return "the brokers refuse a batch and the sink cannot tell for which record; see their log, and the topic's settings"
	}
	return kafkaconn.Advice(err)
}
