package rocketmq

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// The kinds of error that a retry does not mend. Test for them with [errors.Is].
var (
	// ErrTopicNotFound is also what a name server reports while all of a topic's brokers are down.
	ErrTopicNotFound = errors.New("topic not found")
	ErrGroupNotFound = errors.New("consumer group not found")
	ErrDenied        = errors.New("permission denied")
	ErrBadFilter     = errors.New("bad filter")
	ErrUnsupported   = errors.New("not supported")
	ErrInvalid       = errors.New("invalid argument")
	ErrClosed        = errors.New("the RocketMQ client or consumer is closed")
	// ErrRevoked is for a queue that a subscribed consumer does not have. The consumer itself goes on.
	ErrRevoked = errors.New("the queue was revoked")
)

// ErrBusy is a broker's answer that it is overloaded and has done nothing.
var ErrBusy = errors.New("the server is busy")

// An OffsetError reports a position outside its queue. The queue stays there until Seek.
type OffsetError struct {
	Queue  Queue
	Offset int64
	Range  Range
	// Replaced says that the queue has the offset, but other messages before it than those that were read.
	Replaced bool
}

func (e *OffsetError) Error() string {
	if e.Replaced {
		return fmt.Sprintf("%v: the messages before offset %d are not those that were read: "+
			"the topic was deleted and made anew, or a replica that was behind has taken over", e.Queue, e.Offset)
	}
	cause := "the topic was deleted and made anew, or the queue has lost messages"
	if e.Offset < e.Range.Min {
		cause = "the broker has deleted the messages in between"
	}
	return fmt.Sprintf("%v: offset %d is outside the range %d to %d: %s", e.Queue, e.Offset, e.Range.Min, e.Range.Max, cause)
}

// A MessageError reports a message that is damaged or too large. The queue stays
// there until Seek; to skip the message, seek to Offset+1.
type MessageError struct {
	Queue  Queue
	Offset int64
	Err    error
}

func (e *MessageError) Error() string {
	return fmt.Sprintf("%v, offset %d: %v", e.Queue, e.Offset, e.Err)
}

func (e *MessageError) Unwrap() error { return e.Err }

// A lastingError matches one of the Err values without repeating its text.
type lastingError struct {
	kind error
	text string
}

func (e *lastingError) Error() string { return e.text }
func (e *lastingError) Unwrap() error { return e.kind }

func errorOf(kind error, format string, args ...any) error {
	return &lastingError{kind, fmt.Sprintf(format, args...)}
}

func isOutage(err error) bool {
	_, lasting := errors.AsType[*lastingError](err)
	return err != nil && !lasting && !errors.Is(err, ErrClosed)
}

// denial matches what ACL 1.0, and a proxy with ACL 2.0, report under the code for any failure.
var denial = regexp.MustCompile(`AclException|username cannot be null|check signature failed|User:.* (is not found|not found|is disabled)|has no permission to access`)

// refusal explains a reply that reports a failure of a request, which has its names in the fields.
func (c *Client) refusal(reply *remoting.Command, request remoting.Fields) error {
	remark, _, _ := strings.Cut(reply.Remark, "\n")
	remark = fmt.Sprintf("%.300s", strings.TrimSpace(remark))
	switch code := reply.Code; {
	case code == remoting.NoPermission, code == remoting.SystemError && denial.MatchString(remark):
		if c.signer == nil {
			return errorOf(ErrDenied, "permission denied (%s): if the cluster has ACL on, give an access key and a secret key", remark)
		}
		return errorOf(ErrDenied, "permission denied for %v (%s): check the secret key and the account's rights", c.config.Credentials, remark)
	case code == remoting.GroupNotExist:
		group := request.Get("consumerGroup")
		return errorOf(ErrGroupNotFound, "the consumer group %s does not exist: create it with `mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -g %[1]s`, or in your provider's console", group)
	case code == remoting.TopicNotExist:
		return errorOf(ErrTopicNotFound, "the broker does not have the topic (%s)", remark)
	case strings.Contains(remark, "topicConfig.readQueueNums"):
		return fmt.Errorf("the topic has fewer read queues than it had (%s): raise them again with `mqadmin updateTopic -r`, and lower only its write queues", remark)
	case code == remoting.SubscriptionParseFailed:
		return errorOf(ErrBadFilter, "the broker cannot parse the filter %q", request.Get("subscription"))
	case strings.Contains(remark, "does not support consumer to filter"):
		return errorOf(ErrBadFilter, "the broker has SQL92 filters off: set enablePropertyFilter=true on it, or filter by tag")
	case code == remoting.NotSupported:
		return errorOf(ErrUnsupported, "the server does not serve this request (%s); a proxy serves no administration", remark)
	case code == remoting.SystemBusy:
		return fmt.Errorf("%w (code %d): %s", ErrBusy, code, remark)
	case code == remoting.MessageIllegal && remoting.BlamesTopic(remark):
		return fmt.Errorf("%s (%s)", remoting.TopicTypeAdvice, remark)
	case code == remoting.MessageIllegal && strings.Contains(remark, remoting.KeyMissing):
		return errorOf(ErrInvalid, "%s (%s)", remoting.KeyAdvice, remark)
	case code == remoting.MessageIllegal, code == remoting.SystemError && strings.Contains(remark, "size exceeded"):
		return errorOf(ErrInvalid, "the broker refuses the message: %s", remark)
	}
	return fmt.Errorf("the server answered code %d: %s", reply.Code, remark)
}

func (c *Client) topicNotFound(topic string) error {
	return errorOf(ErrTopicNotFound, "the topic %s is unknown to %s: check its name and that its brokers are up, or create it with `mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t %[1]s`",
		c.qualify(topic), strings.Join(c.config.NameServers, ";"))
}
