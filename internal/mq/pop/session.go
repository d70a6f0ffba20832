package pop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/internal/mq/proxywire"
)

const heartbeatInterval = 10 * time.Second

// A session is a connection to a proxy that knows this consumer's settings. A proxy serves no receive without them.
type session struct {
	v2.MessagingServiceClient
	conn      *grpc.ClientConn
	telemetry v2.MessagingService_TelemetryClient
	hangUp    context.CancelFunc
}

func (c *consumer) dial(address string) (*grpc.ClientConn, error) {
	return c.caller.Dial(address, grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*maxBodyBytes)))
}

// openSession is bounded by the context, but the session is not.
func (c *consumer) openSession(ctx context.Context, address string) (*session, error) {
	conn, err := c.dial(address)
	if err != nil {
		return nil, err
	}
	s := &session{MessagingServiceClient: v2.NewMessagingServiceClient(conn), conn: conn}
	var life context.Context
	life, s.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.hangUp)()
	if s.telemetry, err = s.Telemetry(c.caller.Signed(life)); err == nil {
		c.sendSettings(s)
		err = c.awaitSettings(s)
	}
	if err != nil {
		s.close()
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer within %v", requestTimeout)
		}
		return nil, c.explain(err, c.topics[0])
	}
	return s, nil
}

func (s *session) close() {
	s.hangUp()
	_ = s.conn.Close() // It fails only if it is closed already.
}

// sendSettings leaves errors to the stream's reader, which gets their cause.
func (c *consumer) sendSettings(s *session) {
	host, _ := os.Hostname()
	var entries []*v2.SubscriptionEntry
	for _, topic := range c.topics {
		entries = append(entries, &v2.SubscriptionEntry{Topic: topic.resource, Expression: expressionOf(topic.filter)})
	}
	_ = s.telemetry.Send(&v2.TelemetryCommand{Command: &v2.TelemetryCommand_Settings{Settings: &v2.Settings{
		ClientType: new(c.clientType()), AccessPoint: proxywire.Endpoints(c.endpoint), RequestTimeout: durationpb.New(requestTimeout),
		UserAgent: &v2.UA{Language: v2.Language_GOLANG, Version: proxywire.SDKVersion, Platform: runtime.GOOS, Hostname: host},
		PubSub: &v2.Settings_Subscription{Subscription: &v2.Subscription{
			Group: c.group, LongPollingTimeout: durationpb.New(c.Poll), Subscriptions: entries,
		}},
	}}})
}

// awaitSettings takes the proxy's answer to ours, which holds the group's policy.
func (c *consumer) awaitSettings(s *session) error {
	for {
		command, err := s.telemetry.Recv()
		// The stream carries no code for this.
		if text := status.Convert(err).Message(); strings.Contains(text, "group not found") {
			return &proxywire.Refusal{Code: v2.Code_CONSUMER_GROUP_NOT_FOUND, Message: text}
		}
		if err != nil || command.GetStatus().GetCode() > v2.Code_OK {
			return proxywire.Outcome(command, err)
		}
		if settings := command.GetSettings(); settings != nil {
			c.policy.Store(&policy{settings.GetSubscription().GetFifo(), settings.GetBackoffPolicy()})
			return nil
		}
	}
}

// tend keeps a session alive, and closes it when it breaks or the context ends.
func (c *consumer) tend(ctx context.Context, s *session) (err error) {
	broken := make(chan struct{})
	var cause error
	go func() {
		defer close(broken)
		for cause == nil {
			cause = c.awaitSettings(s)
		}
	}()
	defer func() {
		s.close()
		<-broken
	}()
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-broken:
			return c.explain(cause, c.topics[0])
		case <-ctx.Done():
		case <-ticker.C:
			c.sendSettings(s)
			call, cancel := c.request(ctx)
			err = proxywire.Outcome(s.Heartbeat(call, &v2.HeartbeatRequest{Group: c.group, ClientType: c.clientType()}))
			cancel()
		}
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), c.leave(s))
		}
	}
	return c.explain(err, c.topics[0])
}

// leave takes the consumer off the group's list, where it would otherwise stay for two minutes.
func (c *consumer) leave(s *session) error {
	ctx, cancel := context.WithTimeout(c.caller.Signed(context.Background()), partingTimeout)
	defer cancel()
	return proxywire.Outcome(s.NotifyClientTermination(ctx, &v2.NotifyClientTerminationRequest{Group: c.group}))
}
