package pop

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/stored"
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

func metadataOf(m *v2.Message, attempt int) codec.Metadata {
	p := m.GetSystemProperties()
	return codec.Metadata{
		ID: p.GetMessageId(), Topic: m.GetTopic().GetName(), Tag: p.GetTag(), Keys: slices.Clone(p.GetKeys()), Group: p.GetMessageGroup(),
		Properties: maps.Clone(m.GetUserProperties()), Born: p.GetBornTimestamp().AsTime(), Stored: p.GetStoreTimestamp().AsTime(), Attempt: attempt,
	}
}
