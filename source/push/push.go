// Package push reads a RocketMQ topic as a PushConsumer, through a 5.x proxy, at least once.
//
// It is for pipelines that treat each message on its own, and leaves fetching and retries to the
// group's settings. A message succeeds once all its output is flushed. After an error, a panic or the
// timeout the broker delivers it again, until the group's retries are used up and it becomes a dead
// letter. In a FIFO group it is retried in place, and the rest of its message group waits.
package push

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/pop"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// Config says what to read. Endpoint, Topic and Group are required.
type Config struct {
	// Endpoint is the proxy's gRPC address as host:port, or several joined by ";".
	Endpoint string
	// NameServers let the guard ask the brokers, and let the source create its group.
	NameServers []string
	Credentials rocketmq.Credentials
	// TLS is nil for plaintext. It applies to the name servers and brokers too.
	TLS *tls.Config

	Topic, Group string
	Filter       rocketmq.Filter
	// Guard says what the job does when a pull consumer joins the group. By default it goes on and fails its health.
	Guard rocketmq.GuardMode
	// Unordered lets a group that keeps no order read a FIFO topic, which is otherwise refused.
	Unordered bool

	// Concurrency is how many messages the stages work on at once, up to 10,000. The default is 20.
	Concurrency int
	// Timeout is how long the stages may take over a message before it counts as failed. Their
	// result is then ignored, and they no longer count towards Concurrency. The default is 15 minutes.
	Timeout time.Duration
}

const (
	defaultConcurrency = 20
	maxConcurrency     = 10_000
)

// New returns a source that decodes each message's body with a codec. To see the delivery attempt, use [codec.WithMetadata].
func New[T any](c Config, bodies codec.Codec[T]) source.Source[T] {
	concurrency := cmp.Or(c.Concurrency, defaultConcurrency)
	return pop.New(pop.Config{
		Push: true, Endpoint: c.Endpoint, NameServers: c.NameServers, Credentials: c.Credentials, TLS: c.TLS,
		Topic: c.Topic, Group: c.Group, Filter: c.Filter, Guard: c.Guard, Unordered: c.Unordered,
		// A worker that takes few messages at once fetches few, so that the others get them.
		Concurrency: concurrency, Batch: min(2*concurrency, pop.MaxBatch), Receives: pop.DefaultReceives,
		Invisible: pop.DefaultInvisible, Poll: pop.MaxPoll, Timeout: cmp.Or(c.Timeout, pop.DefaultTimeout),
		Invalid: pop.Within("the concurrency", concurrency, 1, maxConcurrency),
	}, bodies)
}
