package stored

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf16"
)

// Names of the properties that carry a message's own attributes.
const (
	PropertyID         = "UNIQ_KEY"
	PropertyTag        = "TAGS"
	PropertyKeys       = "KEYS"
	PropertyGroup      = "__SHARDINGKEY"
	PropertyWait       = "WAIT"
	PropertyInnerCount = "INNER_NUM"
)

const (
	// MaxPropertiesBytes is the most that a record can hold.
	MaxPropertiesBytes = 32767
	// Separators are the bytes that no name or value can contain.
	Separators = "\x01\x02"

	endOfName  = 1
	endOfValue = 2
)

// AppendProperty appends one property, unless its name or value is empty.
func AppendProperty(dst []byte, name, value string) []byte {
	if name == "" || value == "" {
		return dst
	}
	dst = append(append(dst, name...), endOfName)
	return append(append(dst, value...), endOfValue)
}

// Properties yields the names and values in an encoded list. Like Java, it
// skips a pair that lacks either.
func Properties(list []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := list; len(rest) > 0; {
			pair := rest
			if end := bytes.IndexByte(rest, endOfValue); end >= 0 {
				pair, rest = rest[:end], rest[end+1:]
			} else {
				rest = nil
			}
			at := bytes.IndexByte(pair, endOfName)
			if at > 0 && at < len(pair)-1 && !yield(pair[:at], pair[at+1:]) {
				return
			}
		}
	}
}

// Property returns the named value, or nil. Of several, the last counts, as in Java.
func Property(list []byte, name string) (value []byte) {
	for n, v := range Properties(list) {
		if string(n) == name {
			value = v
		}
	}
	return value
}

// A PropertyList is embedded in the client's message for [IDHasPrefix], and adds nothing to that type's methods.
type PropertyList []byte

func (l PropertyList) list() []byte { return l }

// IDHasPrefix says whether the id that the producer gave begins so. A no costs next to nothing.
func IDHasPrefix(message interface{ list() []byte }, prefix []byte) bool {
	list := message.list()
	return bytes.Contains(list, prefix) && bytes.HasPrefix(Property(list, PropertyID), prefix)
}

// IsSystemProperty reports whether RocketMQ gives the name a meaning of its own.
func IsSystemProperty(name string) bool {
	switch name {
	case PropertyID, PropertyTag, PropertyKeys, PropertyGroup, PropertyWait, PropertyInnerCount,
		"DELAY", "RETRY_TOPIC", "REAL_TOPIC", "REAL_QID", "TRAN_MSG", "PGROUP", "MIN_OFFSET", "MAX_OFFSET",
		"BUYER_ID", "ORIGIN_MESSAGE_ID", "TRANSFER_FLAG", "CORRECTION_FLAG", "MQ2_FLAG", "RECONSUME_TIME",
		"MSG_REGION", "TRACE_ON", "TRACE_CONTEXT", "EXTEND_UNIQ_INFO", "MAX_RECONSUME_TIMES", "CONSUME_START_TIME",
		"INNER_BASE", "DUP_INFO", "CHECK_IMMUNITY_TIME_IN_SECONDS", "TRAN_PREPARED_QUEUE_OFFSET",
		"TRANSACTION_CHECK_TIMES", "__transactionId__", "INSTANCE_ID", "CORRELATION_ID", "REPLY_TO_CLIENT", "TTL",
		"ARRIVE_TIME", "PUSH_REPLY_TIME", "CLUSTER", "MSG_TYPE", "POP_CK", "POP_CK_OFFSET", "1ST_POP_TIME",
		"INNER_MULTI_DISPATCH", "INNER_MULTI_QUEUE_OFFSET", "__BORNHOST", "BORN_TIMESTAMP", "__CRC32#",
		"DLQ_ORIGIN_TOPIC", "DLQ_ORIGIN_MESSAGE_ID", "__STARTDELIVERTIME", "_SYS_MSG_PRIORITY_",
		"TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "TIMER_OUT_MS", "TIMER_ENQUEUE_MS",
		"TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "TIMER_DEL_UNIQKEY", "TIMER_DELAY_LEVEL", "TIMER_ROLL_LABEL",
		"__LITE_TOPIC", "ORIGIN_GROUP", "TRANS_OFFSET", "PROPERTY_FORWARD_QUEUE_ID", "REDIRECT":
		return true
	}
	return strings.HasPrefix(name, "__RMQ.TRANSIENT.")
}

// TagHash is Java's String.hashCode, which is all of a tag that a broker compares.
func TagHash(tag string) (hash int32) {
	for _, unit := range utf16.Encode([]rune(tag)) {
		hash = 31*hash + int32(unit)
	}
	return hash
}

// ParseTags splits an expression such as "a || b". For "" and "*", which match
// everything, all is true. Otherwise no tags means that it does not parse.
func ParseTags(expression string) (tags []string, all bool) {
	if expression == "" || expression == "*" {
		return nil, true
	}
	for tag := range strings.SplitSeq(expression, "||") {
		tag = strings.TrimSpace(tag)
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags, false
}

// QueueOfGroup is the consistent hash with which the gRPC proxy places a message group.
func QueueOfGroup(group string, queues int) int {
	state := uint64(int64(TagHash(group)))
	for candidate := 0; ; {
		state = state*2862933555777941757 + 1
		next := float64(candidate+1) / (float64(int32(state>>33)+1) / (1 << 31))
		if next < 0 || next >= float64(queues) {
			return candidate
		}
		candidate = int(next)
	}
}
