package proxytest

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"strings"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/mq/embedded"
	"github.com/sluice/sluice/internal/mq/stored"
)

// A real proxy's defaults.
const (
	maxBatch                   = 32
	minPoll, maxPoll           = 5 * time.Second, 20 * time.Second
	minInvisible, maxInvisible = 10 * time.Second, 12 * time.Hour
	// pushInvisible is for a consumer that asks the proxy to renew its leases.
	pushInvisible = time.Minute
)

func checkInvisible(span, least time.Duration) error {
	if span < least || span > maxInvisible {
		return refuse(v2.Code_ILLEGAL_INVISIBLE_TIME, "the invisible time must be from %v to %v", least, maxInvisible)
	}
	return nil
}

func (s *service) ReceiveMessage(request *v2.ReceiveMessageRequest, stream v2.MessagingService_ReceiveMessageServer) error {
	sendStatus := func(err error) error {
		return stream.Send(&v2.ReceiveMessageResponse{Content: &v2.ReceiveMessageResponse_Status{Status: statusOf(err)}})
	}
	popped, err := s.pop(stream.Context(), request)
	if err == nil && len(popped) == 0 {
		err = refuse(v2.Code_MESSAGE_NOT_FOUND, "no new message")
	}
	err = sendStatus(err)
	for i := 0; i < len(popped) && err == nil; i++ {
		if len(popped[i].Body) == 0 { // A real proxy gives up on the rest of the batch too.
			return sendStatus(fmt.Errorf("the message at offset %d has no body", popped[i].QueueOffset))
		}
		err = stream.Send(&v2.ReceiveMessageResponse{Content: &v2.ReceiveMessageResponse_Message{Message: messageOf(popped[i])}})
	}
	return err
}

func (s *service) pop(ctx context.Context, request *v2.ReceiveMessageRequest) ([]embedded.Popped, error) {
	invisible := request.GetInvisibleDuration().AsDuration()
	if request.GetAutoRenew() {
		invisible = pushInvisible
	}
	if err := cmp.Or(s.admit(ctx), checkInvisible(invisible, minInvisible)); err != nil {
		return nil, err
	}
	if _, known := s.known.Load(header(ctx, "x-mq-client-id")); !known {
		return nil, refuse(v2.Code_INTERNAL_SERVER_ERROR, "the client has not sent its settings")
	}
	ctx, cancel := context.WithTimeout(ctx, min(max(request.GetLongPollingTimeout().AsDuration(), minPoll), maxPoll))
	defer cancel()
	queue, filter := request.GetMessageQueue(), request.GetFilterExpression()
	return s.brokers.Pop(ctx, embedded.Pop{
		Broker: queue.GetBroker().GetName(), Topic: queue.GetTopic().GetName(), Group: request.GetGroup().GetName(),
		Filter: filter.GetExpression(), SQL: filter.GetType() == v2.FilterType_SQL, Max: min(int(request.GetBatchSize()), maxBatch), Invisible: invisible,
	})
}

func messageOf(p embedded.Popped) *v2.Message {
	system := &v2.SystemProperties{
		MessageId: stored.OffsetID(p.StoreHost, p.LogOffset), MessageType: v2.MessageType_NORMAL, BodyEncoding: v2.Encoding_IDENTITY,
		BodyDigest:    &v2.Digest{Type: v2.DigestType_MD5, Checksum: fmt.Sprintf("%X", md5.Sum(p.Body))},
		BornTimestamp: timestamppb.New(time.UnixMilli(p.BornTime)), StoreTimestamp: timestamppb.New(time.UnixMilli(p.StoreTime)),
		ReceiptHandle: &p.Handle, QueueId: p.QueueID, QueueOffset: &p.QueueOffset, DeliveryAttempt: new(int32(p.Attempt)),
	}
	if p.SysFlag&stored.FlagCompressed != 0 {
		system.BodyEncoding = v2.Encoding_GZIP // whatever the compression is
	}
	user := map[string]string{}
	for name, value := range stored.Properties(p.Properties) {
		switch name, value := strings.ToValidUTF8(string(name), "?"), strings.ToValidUTF8(string(value), "?"); name {
		case stored.PropertyID:
			system.MessageId = value
		case stored.PropertyTag:
			system.Tag = &value
		case stored.PropertyKeys:
			system.Keys = strings.Fields(value)
		case stored.PropertyGroup:
			system.MessageGroup, system.MessageType = &value, v2.MessageType_FIFO
		default:
			if !stored.IsSystemProperty(name) {
				user[name] = value
			}
		}
	}
	return &v2.Message{Topic: &v2.Resource{Name: p.Topic}, SystemProperties: system, UserProperties: user, Body: p.Body}
}

func leaseOf(request interface {
	GetGroup() *v2.Resource
	GetTopic() *v2.Resource
}, handle string) embedded.Lease {
	return embedded.Lease{Group: request.GetGroup().GetName(), Topic: request.GetTopic().GetName(), Handle: handle}
}

// overall is the status of a call with several entries.
func overall(before, entry *v2.Status) *v2.Status {
	if before != nil && before.GetCode() != entry.GetCode() {
		return &v2.Status{Code: v2.Code_MULTIPLE_RESULTS}
	}
	return entry
}

func (s *service) AckMessage(ctx context.Context, request *v2.AckMessageRequest) (*v2.AckMessageResponse, error) {
	if err := s.admit(ctx); err != nil {
		return &v2.AckMessageResponse{Status: statusOf(err)}, nil
	}
	reply := new(v2.AckMessageResponse)
	for _, entry := range request.GetEntries() {
		result := statusOf(s.brokers.Ack(leaseOf(request, entry.GetReceiptHandle())))
		reply.Entries = append(reply.Entries, &v2.AckMessageResultEntry{MessageId: entry.GetMessageId(), ReceiptHandle: entry.GetReceiptHandle(), Status: result})
		reply.Status = overall(reply.Status, result)
	}
	return reply, nil
}

func (s *service) ChangeInvisibleDuration(ctx context.Context, request *v2.ChangeInvisibleDurationRequest) (*v2.ChangeInvisibleDurationResponse, error) {
	span, reply := request.GetInvisibleDuration().AsDuration(), new(v2.ChangeInvisibleDurationResponse)
	err := cmp.Or(s.admit(ctx), checkInvisible(span, 0))
	if err == nil {
		reply.ReceiptHandle, err = s.brokers.Hide(leaseOf(request, request.GetReceiptHandle()), span, !request.GetSuspend())
	}
	reply.Status = statusOf(err)
	return reply, nil
}

func (s *service) ForwardMessageToDeadLetterQueue(ctx context.Context, request *v2.ForwardMessageToDeadLetterQueueRequest) (*v2.ForwardMessageToDeadLetterQueueResponse, error) {
	err := s.admit(ctx)
	if err == nil {
		err = s.brokers.DeadLetter(leaseOf(request, request.GetReceiptHandle()))
	}
	return &v2.ForwardMessageToDeadLetterQueueResponse{Status: statusOf(err)}, nil
}
