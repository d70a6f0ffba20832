// Package pop consumes through a RocketMQ 5.x proxy, which leases messages one by one. It is behind
// both the push and the simple source, which differ in their settings and in the type that they register.
//
// It uses the Go SDK's protocol stubs and not its consumers, which hide refused acknowledgements,
// reorder FIFO messages on failure, and share their TLS and log settings across the process.
package pop

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// The proxy's default limits, and our own defaults.
const (
	MaxBatch     = 32
	MinInvisible = 10 * time.Second
	MaxInvisible = 12 * time.Hour
	MinPoll      = 5 * time.Second
	MaxPoll      = 20 * time.Second

	DefaultInvisible = 30 * time.Second
	DefaultReceives  = 4
	DefaultTimeout   = 15 * time.Minute
)

// Config has every setting filled in. The public packages describe them.
type Config struct {
	Push bool

	Endpoint     string
	NameServers  []string
	Credentials  rocketmq.Credentials
	TLS          *tls.Config
	Topic, Group string
	Filter       rocketmq.Filter
	Guard        rocketmq.GuardMode
	Unordered    bool

	Batch, Receives, Concurrency int
	Invisible, Poll, Timeout     time.Duration
	Rate                         float64
	Backoff                      []time.Duration

	// RouteRefresh is left zero except in tests.
	RouteRefresh time.Duration

	// Invalid is what the public package found wrong with its own settings.
	Invalid error
}

// Within refuses a setting outside its range.
func Within[N cmp.Ordered](setting string, value, least, most N) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v; it must be from %v to %v", setting, value, least, most)
	}
	return nil
}

func (c Config) clientType() v2.ClientType {
	if c.Push {
		return v2.ClientType_PUSH_CONSUMER
	}
	return v2.ClientType_SIMPLE_CONSUMER
}

func (c Config) addresses() (addresses []string, err error) {
	if addresses, err = proxywire.Addresses(c.Endpoint); err != nil {
		return nil, err
	}
	if len(addresses) == 0 {
		return nil, errors.New("the source needs the endpoint of a proxy, such as localhost:8081; " + withoutProxy)
	}
	return addresses, nil
}

const withoutProxy = "on a cluster without a 5.x proxy, use the pull source with `delivery: at_least_once`"

// New returns a source that decodes each message's body with a codec.
func New[T any](config Config, bodies codec.Codec[T]) source.Source[T] {
	return acked.Source[T]{Receiver: receiver[T]{config, bodies}}
}

type receiver[T any] struct {
	config Config
	bodies codec.Codec[T]
}

func (r receiver[T]) Describe() (source.Info, error) {
	c := r.config
	_, err := c.addresses()
	errs := []error{err, c.Invalid, c.Guard.Validate(), c.Filter.Validate(c.Topic)}
	for _, required := range []struct {
		name    string
		missing bool
	}{
		{"a topic", c.Topic == ""}, {"a consumer group", c.Group == ""}, {"a codec", r.bodies == nil},
		{"both an access key and a secret key, or neither", (c.Credentials.AccessKey == "") != (c.Credentials.SecretKey == "")},
	} {
		if required.missing {
			errs = append(errs, errors.New("the source needs "+required.name))
		}
	}
	if c.Timeout < 0 {
		errs = append(errs, errors.New("the timeout cannot be negative"))
	}
	return source.Info{Group: c.Group, Input: "topic " + c.Topic}, errors.Join(errs...)
}

func (r receiver[T]) Receive(ctx context.Context, job acked.Job[T]) error {
	return newConsumer(r.config, job, func(body []byte, metadata codec.Metadata) (acked.Output, error) {
		return acked.Process(job, r.bodies, body, metadata)
	}).run(ctx)
}
