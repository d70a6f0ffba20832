// Package stamp makes and reads the ids of messages that are sent exactly once. An id is 40 upper-case
// hex digits: 8 for the queue, 16 for the sender and 16 for a number that rises with each message.
//
// The queue is part of it because a message can be copied with its id, as to a dead-letter topic,
// where the numbers no longer rise. There it is no stamp.
package stamp

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// Length is that of an id.
const Length = 40

// A Place is how the ids in one queue begin.
type Place [8]byte

// PlaceOf gives the same for a topic in a namespace as for its full name.
func PlaceOf(namespace, topic, broker string, queue int) (p Place) {
	if namespace != "" && !strings.HasPrefix(topic, namespace+"%") {
		topic = namespace + "%" + topic
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", topic, broker, queue))
	copy(p[:], fmt.Sprintf("%X", hash[:4]))
	return p
}

// Sender stands for one task of one sink, whichever worker runs it.
func Sender(job, sink, task string) uint64 {
	hash := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d:%s%s", job, len(sink), sink, task))
	return binary.BigEndian.Uint64(hash[:])
}

// Append appends an id.
func (p Place) Append(dst []byte, sender uint64, number int64) []byte {
	return appendHex(appendHex(append(dst, p[:]...), sender), uint64(number))
}

// Plain returns an id of the usual 32 digits, which is no stamp.
func Plain(sender uint64, number int64) string {
	return string(appendHex(appendHex(make([]byte, 0, 32), sender), uint64(number)))
}

func appendHex(dst []byte, n uint64) []byte {
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789ABCDEF"[n>>shift&15])
	}
	return dst
}

// Parse reads the id of a message in this queue.
func (p Place) Parse(id string) (sender uint64, number int64, ok bool) {
	if len(id) != Length || id[:len(p)] != string(p[:]) {
		return 0, 0, false
	}
	sender, senderErr := strconv.ParseUint(id[8:24], 16, 64)
	number, err := strconv.ParseInt(id[24:], 16, 64)
	return sender, number, senderErr == nil && err == nil
}
