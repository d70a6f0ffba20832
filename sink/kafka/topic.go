package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxBatchBytes keeps a request within the default of socket.request.max.bytes, whatever a topic allows.
	maxBatchBytes = 96 << 20
	// These bound what the wire format adds to a batch of one record, and to each header.
	recordOverhead = 100
	headerOverhead = 10
)

// rules are the settings by which a topic refuses records. A broker refuses whole batches, so the sink applies them itself.
type rules struct {
	maxBytes  int
	compacted bool
}

func (r rules) check(record *kgo.Record) error {
	size := recordOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	switch {
	case size > r.maxBytes:
		return fmt.Errorf("the record needs %d bytes, and the topic %s takes %d (max.message.bytes)", size, record.Topic, r.maxBytes)
	case r.compacted && record.Key == nil:
		return fmt.Errorf("the record has no key, and the topic %s is compacted", record.Topic)
	}
	return nil
}

type topicError struct {
	topic string
	error
}

func (e topicError) Error() string { return "topic " + e.topic + ": " + e.error.Error() }
func (e topicError) Unwrap() error { return e.error }

var errNoTopic = errors.New("it does not exist")

func describeTopic(ctx context.Context, control *kgo.Client, topic string) (rules, error) {
	if err := checkWritable(ctx, control, topic); err != nil {
		return rules{}, err
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"max.message.bytes", "cleanup.policy"}},
	}
	response, err := request.RequestWith(ctx, control)
	if err != nil {
		return rules{}, err
	}
	r := rules{maxBytes: maxBatchBytes}
	for _, resource := range response.Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil {
			return rules{}, topicError{topic, err}
		}
		for _, setting := range resource.Configs {
			switch {
			case setting.Value == nil:
			case setting.Name == "cleanup.policy":
				r.compacted = strings.Contains(*setting.Value, "compact")
			case setting.Name == "max.message.bytes":
				limit, err := strconv.Atoi(*setting.Value)
				if err != nil {
					return rules{}, topicError{topic, err}
				}
				r.maxBytes = min(limit, maxBatchBytes)
			}
		}
	}
	return r, nil
}

func checkWritable(ctx context.Context, control *kgo.Client, topic string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &topic}}, true
	response, err := request.RequestWith(ctx, control)
	if err != nil {
		return err
	}
	for _, found := range response.Topics {
		err := kerr.ErrorForCode(found.ErrorCode)
		// A server that does not tell the rights gives a negative number.
		if rights := found.AuthorizedOperations; err == nil && rights >= 0 && rights&(1<<kmsg.ACLOperationWrite) == 0 {
			err = kerr.TopicAuthorizationFailed
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = fmt.Errorf("%w; run kafka-topics.sh --bootstrap-server BROKER --create --topic %s", errNoTopic, topic)
		}
		if err != nil {
			return topicError{topic, err}
		}
	}
	return nil
}
