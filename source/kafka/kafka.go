// Package kafka reads a topic of Apache Kafka 2.5 or later, one split for each partition.
//
// The job's checkpoints hold the offsets, and it joins no group. It reads only what has been committed.
//
// A record's timestamp is its producer's, and those are out of order. So records have no store time, and a stage that
// goes by time needs [github.com/sluice/sluice/pipelines.EventTime]. The timestamp is [codec.Metadata.Born].
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/kafkaconn"
	"github.com/sluice/sluice/source"
)

// Config says what to read. Brokers and Topic are required.
type Config struct {
	// Brokers holds the host:port of at least one broker.
	Brokers []string
	// TLS is off if nil.
	TLS  *tls.Config
	SASL SASL

	Topic string
	// Group, if set, is given a copy of the job's offsets, so that Kafka's tools show its lag. It must have no members.
	Group string
	// Start is fixed when the job first runs. The default is [Earliest]. A partition that is added later is read whole.
	Start Start
	// StopAtEnd ends the job at what had been committed when it first ran.
	StopAtEnd bool
	// SkipTombstones passes over the records that have no value. They otherwise reach the codec as an empty body.
	SkipTombstones bool
	// OutOfRange says what to do when a partition no longer holds the next record.
	OutOfRange OutOfRange
}

// OutOfRange is a policy for records that expired unread, and for a topic that was made anew. A reset loses records, and is logged.
type OutOfRange string

// The policies. The default is to stop.
const (
	StopJob         OutOfRange = "stop"
	ResetToEarliest OutOfRange = "earliest"
)

// SASL is a login. The zero value is none.
type SASL struct {
	// Mechanism is "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512".
	Mechanism      string
	User, Password string
}

// A Start says where a new job begins.
type Start struct {
	latest bool
	at     time.Time
	group  string
}

// Earliest is the oldest record that each partition has.
func Earliest() Start { return Start{} }

// Latest is what is committed after the job first runs.
func Latest() Start { return Start{latest: true} }

// AtTime is each partition's first record whose timestamp is not before a time.
func AtTime(at time.Time) Start { return Start{at: at} }

// GroupOffsets is where a consumer group has stopped. A partition in which it has no offset is read whole.
func GroupOffsets(group string) Start { return Start{group: group} }

func (c Config) connection() kafkaconn.Config {
	return kafkaconn.Config{Brokers: c.Brokers, TLS: c.TLS, SASL: kafkaconn.SASL(c.SASL)}
}

// New returns a source that decodes each record's value with a codec. Its key and headers are the metadata's Keys and Properties.
func New[T any](config Config, values codec.Codec[T]) source.Source[T] {
	return &topic[T]{config, values}
}

type topic[T any] struct {
	config Config
	values codec.Codec[T]
}

func (t *topic[T]) Describe() (source.Info, error) {
	c := t.config
	info := source.Info{Input: "Kafka topic " + c.Topic, Bounded: c.StopAtEnd, Undated: true, NeedsEventTime: true}
	if len(c.Brokers) == 0 || c.Topic == "" || t.values == nil {
		return info, errors.New("the Kafka source needs brokers, a topic and a codec")
	}
	if policy := cmp.Or(c.OutOfRange, StopJob); policy != StopJob && policy != ResetToEarliest {
		return info, fmt.Errorf("the out-of-range policy is %q; use %s or %s", policy, StopJob, ResetToEarliest)
	}
	_, err := c.connection().Options()
	return info, cmp.Or(err, kafkaconn.CheckTopic(c.Topic))
}

func (t *topic[T]) Open(ctx context.Context, job source.Job) (source.Conn[T], error) {
	c, err := connect(t.config)
	if err != nil {
		return nil, err
	}
	if err := c.insist(ctx, c.tryReading); err != nil {
		c.client.Close()
		return nil, err
	}
	return &conn[T]{c, t.values, job, startMirror(c, job.Logger)}, nil
}
