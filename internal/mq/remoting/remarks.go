package remoting

import "regexp"

// KeyMissing is a broker's remark on a message with no key for a compacted topic.
const KeyMissing = "Required message key is missing"

// What to do about the remarks in this file. A proxy passes them on over gRPC too.
const (
	KeyAdvice       = "the topic is compacted and would discard a message with no key, so give the message one"
	TopicTypeAdvice = "the proxy cannot load the topic's settings, or the topic's type takes none of these messages: " +
		"check that the proxy reaches the brokers, and that the topic's message.type is NORMAL, FIFO or DELAY"
)

var expectedType = regexp.MustCompile(`expected type is (\w+)`)

// BlamesTopic says whether a proxy has refused a message for a topic's type that no message of ours could suit.
// A proxy that cannot load a topic's settings takes its type to be UNSPECIFIED.
func BlamesTopic(remark string) bool {
	found := expectedType.FindStringSubmatch(remark)
	return found != nil && found[1] != "NORMAL" && found[1] != "FIFO" && found[1] != "DELAY"
}
