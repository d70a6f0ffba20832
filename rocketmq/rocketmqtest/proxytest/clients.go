package proxytest

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/internal/mq/embedded"
	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A service is one run of the proxy.
type service struct {
	v2.UnimplementedMessagingServiceServer
	cluster *rocketmqtest.Cluster
	brokers embedded.Brokers
	users   map[string]string
	// known holds the ids of the clients that have sent their settings.
	known sync.Map
	sends atomic.Uint32
}

func refuse(code v2.Code, format string, args ...any) error {
	return &proxywire.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func statusOf(err error) *v2.Status {
	refusal, refused := errors.AsType[*proxywire.Refusal](err)
	switch {
	case err == nil:
		return &v2.Status{Code: v2.Code_OK, Message: "OK"}
	case refused:
		return &v2.Status{Code: refusal.Code, Message: refusal.Message}
	case errors.Is(err, embedded.ErrHandle):
		return &v2.Status{Code: v2.Code_INVALID_RECEIPT_HANDLE, Message: err.Error()}
	case errors.Is(err, embedded.ErrFilter):
		return &v2.Status{Code: v2.Code_ILLEGAL_FILTER_EXPRESSION, Message: err.Error()}
	}
	return &v2.Status{Code: v2.Code_INTERNAL_SERVER_ERROR, Message: err.Error()}
}

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), "")
}

var authorization = regexp.MustCompile(`Credential=([^/,]*).*Signature=(\w+)`)

func (s *service) admit(ctx context.Context) error {
	if len(s.users) == 0 {
		return nil
	}
	parts := authorization.FindStringSubmatch(header(ctx, "authorization"))
	if parts == nil {
		return refuse(v2.Code_UNAUTHORIZED, "username cannot be null.")
	}
	secret, known := s.users[parts[1]]
	if !known {
		return refuse(v2.Code_UNAUTHORIZED, "User:%s is not found.", parts[1])
	}
	if !hmac.Equal([]byte(strings.ToLower(parts[2])), []byte(proxywire.Signature(secret, header(ctx, "x-mq-date-time")))) {
		return refuse(v2.Code_UNAUTHORIZED, "check signature failed.")
	}
	return nil
}

func (s *service) route(ctx context.Context, topic *v2.Resource, endpoints *v2.Endpoints) (all []*v2.MessageQueue, _ error) {
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	for _, queues := range s.brokers.Route(topic.GetName()) {
		permission, messageType := v2.Permission_NONE, v2.MessageType_NORMAL
		switch {
		case queues.Readable && queues.Writable:
			permission = v2.Permission_READ_WRITE
		case queues.Readable:
			permission = v2.Permission_READ
		case queues.Writable:
			permission = v2.Permission_WRITE
		}
		if queues.FIFO {
			messageType = v2.MessageType_FIFO
		}
		for id := range int32(queues.Count) {
			all = append(all, &v2.MessageQueue{
				Topic: topic, Id: id, Permission: permission, Broker: &v2.Broker{Name: queues.Broker, Endpoints: endpoints}, AcceptMessageTypes: []v2.MessageType{messageType},
			})
		}
	}
	if len(all) == 0 {
		return nil, refuse(v2.Code_TOPIC_NOT_FOUND, "No topic route info in name server for the topic: %s", topic.GetName())
	}
	return all, nil
}

func (s *service) QueryRoute(ctx context.Context, request *v2.QueryRouteRequest) (*v2.QueryRouteResponse, error) {
	queues, err := s.route(ctx, request.GetTopic(), request.GetEndpoints())
	return &v2.QueryRouteResponse{Status: statusOf(err), MessageQueues: queues}, nil
}

// QueryAssignment gives every consumer all brokers, each as one queue.
func (s *service) QueryAssignment(ctx context.Context, request *v2.QueryAssignmentRequest) (*v2.QueryAssignmentResponse, error) {
	queues, err := s.route(ctx, request.GetTopic(), request.GetEndpoints())
	reply := &v2.QueryAssignmentResponse{Status: statusOf(err)}
	for _, q := range queues {
		if q.GetId() == 0 {
			q.Id = -1
			reply.Assignments = append(reply.Assignments, &v2.Assignment{MessageQueue: q})
		}
	}
	return reply, nil
}

// Telemetry answers a consumer's settings with those of its group.
func (s *service) Telemetry(stream v2.MessagingService_TelemetryServer) error {
	for ctx := stream.Context(); ; {
		command, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.admit(ctx); err != nil {
			return status.Error(codes.Unauthenticated, err.Error())
		}
		settings := command.GetSettings()
		if settings == nil {
			continue
		}
		if err := s.complete(settings); err != nil {
			return err
		}
		s.known.Store(header(ctx, "x-mq-client-id"), true)
		command.Status = statusOf(nil)
		if err := stream.Send(command); err != nil {
			return err
		}
	}
}

func (s *service) complete(settings *v2.Settings) error {
	settings.Metric = new(v2.Metric)
	if publishing := settings.GetPublishing(); publishing != nil {
		publishing.MaxBodySize = maxBodyBytes
	}
	subscription := settings.GetSubscription()
	if subscription == nil {
		return nil
	}
	policy, found := s.brokers.Policy(subscription.GetGroup().GetName())
	if !found {
		return status.Error(codes.Internal, "group not found: "+subscription.GetGroup().GetName())
	}
	steps := new(v2.CustomizedBackoff)
	for _, wait := range policy.Backoff {
		steps.Next = append(steps.Next, durationpb.New(wait))
	}
	subscription.Fifo, subscription.ReceiveBatchSize, subscription.LongPollingTimeout = &policy.FIFO, new(int32(maxBatch)), durationpb.New(maxPoll)
	settings.BackoffPolicy = &v2.RetryPolicy{MaxAttempts: int32(policy.Retries + 1), Strategy: &v2.RetryPolicy_CustomizedBackoff{CustomizedBackoff: steps}}
	return nil
}

func (s *service) Heartbeat(ctx context.Context, _ *v2.HeartbeatRequest) (*v2.HeartbeatResponse, error) {
	return &v2.HeartbeatResponse{Status: statusOf(s.admit(ctx))}, nil
}

func (s *service) NotifyClientTermination(ctx context.Context, _ *v2.NotifyClientTerminationRequest) (*v2.NotifyClientTerminationResponse, error) {
	err := s.admit(ctx)
	if err == nil {
		s.known.Delete(header(ctx, "x-mq-client-id"))
	}
	return &v2.NotifyClientTerminationResponse{Status: statusOf(err)}, nil
}
