// Package proxy sends records to RocketMQ through the gRPC port of a 5.x proxy, at least once. It is for
// users who can reach nothing else: package producer is exactly once, and far faster.
//
// A message that is sent again has the same id, unless the job's delivery is at least once.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/mq/stamp"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/outgoing"
	"github.com/sluice/sluice/sink/internal/place"
)

// Config says where messages go. Endpoint and Topic are required.
type Config struct {
	// Endpoint is a proxy's host:port, or several joined by ";", of which one is used until it fails.
	Endpoint string
	// NamespaceV2 is that of [rocketmq.Config].
	NamespaceV2 string
	Credentials rocketmq.Credentials
	// TLS is nil for plaintext.
	TLS *tls.Config
	// Timeout bounds one request. The default is 5 s.
	Timeout time.Duration

	// Topic takes the messages that name none. A record may also choose one of OtherTopics.
	Topic       string
	OtherTopics []string
	// Concurrency bounds the process's requests in flight, each of one message. The default is 64.
	Concurrency int
	// MaxBodyBytes should equal the proxy's maxMessageSize. The default is its own, 4 MiB.
	MaxBodyBytes int
}

// New returns a sink that makes each message's body with a codec. The envelope function, which may be
// nil, gives the rest: any field of the message but Body and ID. Messages of one group keep their order.
func New[T any](config Config, bodies codec.Codec[T], envelope func(T) (rocketmq.Outgoing, error)) sink.Sink[T] {
	config.Timeout, config.Concurrency = cmp.Or(config.Timeout, 5*time.Second), cmp.Or(config.Concurrency, 64)
	p := &proxies{Config: config, topics: append([]string{config.Topic}, config.OtherTopics...), slots: make(chan struct{}, max(config.Concurrency, 0))}
	p.caller = proxywire.Caller{ID: clientid.New("producer"), NamespaceV2: config.NamespaceV2, Credentials: config.Credentials, TLS: config.TLS}
	p.addresses, p.invalid = proxywire.Addresses(config.Endpoint)
	return topics[T]{p, &outgoing.Encoder[T]{Bodies: bodies, Envelope: envelope, Topics: p.topics, Delayed: true, MaxBodyBytes: cmp.Or(config.MaxBodyBytes, 4<<20)}}
}

type topics[T any] struct {
	*proxies
	*outgoing.Encoder[T]
}

func (t topics[T]) Describe() (sink.Info, error) {
	errs := []error{t.invalid, t.Validate()}
	if t.invalid == nil && len(t.addresses) == 0 {
		errs = append(errs, errors.New("the sink needs the endpoint of a proxy, such as localhost:8081"))
	}
	if (t.Credentials.AccessKey == "") != (t.Credentials.SecretKey == "") {
		errs = append(errs, errors.New("the sink needs both an access key and a secret key, or neither"))
	}
	if t.Timeout < 0 || t.Concurrency < 0 {
		errs = append(errs, errors.New("the timeout and the concurrency cannot be negative"))
	}
	return sink.Info{Kind: "rocketmq proxy", Target: place.On(t.NamespaceV2+" "+t.Topic, t.Endpoint), Timeout: t.Timeout}, errors.Join(errs...)
}

func (p *proxies) Check(ctx context.Context, _ sink.Job) error {
	p.acquire()
	defer p.release()
	for _, topic := range p.topics {
		err := p.call(ctx, func(ctx context.Context, proxy v2.MessagingServiceClient) error {
			return p.checkTopic(ctx, proxy, topic)
		})
		if proxywire.IsFinal(err) {
			return fmt.Errorf("%w: %w", sink.ErrPermanent, p.caller.Explain(err, topic, ""))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *proxies) checkTopic(ctx context.Context, proxy v2.MessagingServiceClient, topic string) error {
	name := p.caller.Resource(topic)
	route, err := proxy.QueryRoute(ctx, &v2.QueryRouteRequest{Topic: name, Endpoints: proxywire.Endpoints(p.addresses)})
	if err := proxywire.Outcome(route, err); err != nil {
		return err
	}
	if !slices.ContainsFunc(route.GetMessageQueues(), func(q *v2.MessageQueue) bool {
		return q.GetPermission() == v2.Permission_WRITE || q.GetPermission() == v2.Permission_READ_WRITE
	}) {
		return fmt.Errorf("topic %s has no writable queue: check its perm with `mqadmin topicRoute`", topic)
	}
	// A proxy checks the right to send before it refuses a message with neither body nor id.
	err = proxywire.Outcome(proxy.SendMessage(ctx, &v2.SendMessageRequest{Messages: []*v2.Message{{Topic: name}}}))
	if isRefusal(err) || proxywire.CodeOf(err) == v2.Code_ILLEGAL_MESSAGE_ID {
		return nil
	}
	return err
}

func (p *proxies) Open(_ context.Context, task sink.Task, _ []byte) (sink.Writer, error) {
	p.acquire()
	return &writer{proxies: p, sender: stamp.Sender(task.Job.ID, task.Job.Sink, task.Name), close: sync.OnceFunc(p.release)}, nil
}
