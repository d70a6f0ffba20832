package pop

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/stored"
)

const maxBodyBytes = 16 << 20

var decompressors = sync.Pool{New: func() any { return stored.NewDecompressor(maxBodyBytes) }}

// bodyOf returns memory of its own, since a stage may change it and the message may be tried again.
func bodyOf(m *v2.Message) ([]byte, error) {
	body, properties := m.GetBody(), m.GetSystemProperties()
	if digest := properties.GetBodyDigest(); digest.GetType() == v2.DigestType_MD5 {
		if sum := md5.Sum(body); !strings.EqualFold(hex.EncodeToString(sum[:]), digest.GetChecksum()) {
			return nil, errors.New("its body does not match its checksum")
		}
	}
	if properties.GetBodyEncoding() != v2.Encoding_GZIP {
		return bytes.Clone(body), nil
	}
	// The proxy calls every compression gzip, so only the frame's magic number tells them apart.
	var flag int32
	switch {
	case bytes.HasPrefix(body, []byte{0x04, 0x22, 0x4d, 0x18}):
		flag = stored.FlagLZ4
	case bytes.HasPrefix(body, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		flag = stored.FlagZstd
	}
	decompressor := decompressors.Get().(*stored.Decompressor)
	defer decompressors.Put(decompressor)
	return decompressor.Expand(body, flag)
}

func metadataOf(m *v2.Message, topic string, attempt int) codec.Metadata {
	p := m.GetSystemProperties()
	broker, queue, offset := placeOf(p)
	// The proxy leaves some of RocketMQ's own properties among the user's, which no sink could send on.
	properties := maps.Clone(m.GetUserProperties())
	maps.DeleteFunc(properties, func(name, _ string) bool { return stored.IsSystemProperty(name) })
	return codec.Metadata{
		ID: p.GetMessageId(), Topic: topic, Tag: p.GetTag(), Keys: slices.Clone(p.GetKeys()), Group: p.GetMessageGroup(),
		Broker: broker, Queue: queue, Offset: offset,
		Properties: properties, Born: p.GetBornTimestamp().AsTime(), Stored: p.GetStoreTimestamp().AsTime(), Attempt: attempt,
	}
}

// placeOf returns zeros if the message's place in its topic is unknown. The proxy names a broker only
// by its address, and gives a retry's place in the retry topic under the name of the original one.
// The receipt handle has the name and tells retries apart. Its layout is no part of the protocol, so
// it counts only if it agrees with the message.
func placeOf(p *v2.SystemProperties) (broker string, queue int, offset int64) {
	const retryField, brokerField, queueField, offsetField = 4, 5, 6, 7
	handle := strings.Fields(p.GetReceiptHandle())
	queue, offset = int(p.GetQueueId()), p.GetQueueOffset()
	if len(handle) <= offsetField || handle[retryField] != "0" ||
		handle[queueField] != strconv.Itoa(queue) || handle[offsetField] != strconv.FormatInt(offset, 10) {
		return "", 0, 0
	}
	return handle[brokerField], queue, offset
}
