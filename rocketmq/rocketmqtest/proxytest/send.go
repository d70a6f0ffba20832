package proxytest

import (
	"context"
	"slices"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const (
	maxBodyBytes       = 4 << 20
	maxPropertiesBytes = 16 << 10
)

func (s *service) SendMessage(ctx context.Context, request *v2.SendMessageRequest) (*v2.SendMessageResponse, error) {
	reply := new(v2.SendMessageResponse)
	for _, m := range request.GetMessages() {
		result := statusOf(s.send(ctx, m))
		reply.Entries = append(reply.Entries, &v2.SendResultEntry{MessageId: m.GetSystemProperties().GetMessageId(), Status: result})
		reply.Status = overall(reply.Status, result)
	}
	return reply, nil
}

func (s *service) send(ctx context.Context, m *v2.Message) error {
	queues, err := s.route(ctx, m.GetTopic(), nil)
	if err != nil {
		return err
	}
	queues = slices.DeleteFunc(queues, func(q *v2.MessageQueue) bool {
		return q.GetPermission() != v2.Permission_WRITE && q.GetPermission() != v2.Permission_READ_WRITE
	})
	p := m.GetSystemProperties()
	size := len(p.GetMessageId()) + len(p.GetTag()) + len(p.GetMessageGroup())
	for _, key := range p.GetKeys() {
		size += len(key) + 1
	}
	for name, value := range m.GetUserProperties() {
		size += len(name) + len(value) + len(stored.Separators)
	}
	switch {
	case len(queues) == 0:
		return refuse(v2.Code_FORBIDDEN, "topic %s has no writable queue", m.GetTopic().GetName())
	case len(m.GetBody()) == 0:
		return refuse(v2.Code_MESSAGE_BODY_EMPTY, "message body cannot be empty")
	case len(m.GetBody()) > maxBodyBytes:
		return refuse(v2.Code_MESSAGE_BODY_TOO_LARGE, "message body cannot exceed the max %d", maxBodyBytes)
	case size > maxPropertiesBytes:
		return refuse(v2.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the total size of the properties cannot exceed %d", maxPropertiesBytes)
	case p.GetDeliveryTimestamp() != nil, p.GetMessageType() == v2.MessageType_TRANSACTION:
		return refuse(v2.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "proxytest has no transactions or delayed messages")
	}
	q := queues[s.sends.Add(1)%uint32(len(queues))]
	if p.GetMessageGroup() != "" {
		q = queues[stored.QueueOfGroup(p.GetMessageGroup(), len(queues))]
	}
	message := rocketmqtest.Message{Body: m.GetBody(), ID: p.GetMessageId(), Tag: p.GetTag(), Keys: p.GetKeys(), Group: p.GetMessageGroup(), Properties: m.GetUserProperties()}
	if p.GetBornTimestamp() != nil {
		message.Born = p.GetBornTimestamp().AsTime()
	}
	if p.GetBodyEncoding() == v2.Encoding_GZIP {
		message.Compression, message.Raw = rocketmqtest.Gzip, true
	}
	s.cluster.Broker(q.GetBroker().GetName()).Append(m.GetTopic().GetName(), int(q.GetId()), message)
	return nil
}
