// Package stored reads and writes RocketMQ's message formats: the record that
// a broker stores and returns to a pull, the entry of a batch, the list of
// properties, and compressed bodies. Decoding copies nothing and trusts no
// length.
package stored

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
)

// Bits of a record's SysFlag.
const (
	FlagCompressed  = 0x01
	FlagRolledBack  = 0x0C // both bits of a transaction's state
	FlagBornHostV6  = 0x10
	FlagStoreHostV6 = 0x20
	FlagNeedUnwrap  = 0x40
	FlagInnerBatch  = 0x80

	// With FlagCompressed, one of these names the codec. None means zlib or gzip.
	FlagLZ4  = 1 << 8
	FlagZstd = 2 << 8
	FlagZlib = 3 << 8

	codecMask = 7 << 8
)

const (
	magicV1 = 0xDAA320A7
	magicV2 = 0xDAA320AB // The topic's length takes two bytes.

	// Positions in a record whose hosts are IPv4.
	atMagic       = 4
	atCRC         = 8
	atQueueID     = 12
	atFlag        = 16
	atQueueOffset = 20
	atLogOffset   = 28
	atSysFlag     = 36
	atBornTime    = 40
	atBornHost    = 48
	atStoreTime   = 56
	atStoreHost   = 64
	atBodyLength  = 84

	minRecordBytes = atBodyLength + 4 + 1 + 2
	ipv6Extra      = 12
)

// ErrMalformed marks bytes that are not a record or an entry.
var ErrMalformed = errors.New("malformed stored message")

// A Record is a message as a broker stores it. Times are Unix milliseconds.
type Record struct {
	Topic       string
	QueueID     int32
	QueueOffset int64
	LogOffset   int64
	Flag        int32
	SysFlag     int32
	BornTime    int64
	BornHost    netip.AddrPort
	StoreTime   int64
	StoreHost   netip.AddrPort
	Body        []byte
	CRC         uint32 // normally Checksum(Body)
	Properties  []byte
}

// Checksum is the CRC that a broker keeps for a body, as stored.
func Checksum(body []byte) uint32 { return crc32.ChecksumIEEE(body) & math.MaxInt32 }

// AppendRecord appends r. The hosts decide the two IPv6 bits of SysFlag.
func AppendRecord(dst []byte, r *Record) []byte {
	be := binary.BigEndian
	sysFlag := r.SysFlag &^ (FlagBornHostV6 | FlagStoreHostV6)
	if r.BornHost.Addr().Is6() {
		sysFlag |= FlagBornHostV6
	}
	if r.StoreHost.Addr().Is6() {
		sysFlag |= FlagStoreHostV6
	}
	magic := uint32(magicV1)
	if len(r.Topic) > math.MaxInt8 {
		magic = magicV2
	}
	start := len(dst)
	for _, n := range [...]uint32{0, magic, r.CRC, uint32(r.QueueID), uint32(r.Flag)} {
		dst = be.AppendUint32(dst, n)
	}
	dst = be.AppendUint64(dst, uint64(r.QueueOffset))
	dst = be.AppendUint64(dst, uint64(r.LogOffset))
	dst = be.AppendUint32(dst, uint32(sysFlag))
	dst = appendHost(be.AppendUint64(dst, uint64(r.BornTime)), r.BornHost)
	dst = appendHost(be.AppendUint64(dst, uint64(r.StoreTime)), r.StoreHost)
	dst = be.AppendUint64(be.AppendUint32(dst, 0), 0) // redeliveries, prepared transaction
	dst = append(be.AppendUint32(dst, uint32(len(r.Body))), r.Body...)
	if magic == magicV2 {
		dst = append(dst, byte(len(r.Topic)>>8))
	}
	dst = append(append(dst, byte(len(r.Topic))), r.Topic...)
	dst = append(be.AppendUint16(dst, uint16(len(r.Properties))), r.Properties...)
	be.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func appendHost(dst []byte, host netip.AddrPort) []byte {
	addr := host.Addr()
	if !addr.IsValid() {
		addr = netip.IPv4Unspecified()
	}
	return binary.BigEndian.AppendUint32(append(dst, addr.AsSlice()...), uint32(host.Port()))
}

// OffsetID is the id that a broker gives the record at a place in its log.
func OffsetID(storeHost netip.AddrPort, logOffset int64) string {
	return fmt.Sprintf("%X", binary.BigEndian.AppendUint64(appendHost(nil, storeHost), uint64(logOffset)))
}

// A View is the bytes of one record whose lengths have been checked.
type View []byte

// Next checks the first record of b, which is len(record) bytes long, and
// finds its body and properties. It does not check the CRC.
func Next(b []byte) (record View, body, properties []byte, err error) {
	be := binary.BigEndian
	if len(b) < minRecordBytes {
		return nil, nil, nil, fmt.Errorf("%w: only %d bytes", ErrMalformed, len(b))
	}
	size := int64(be.Uint32(b))
	if size < minRecordBytes || size > int64(len(b)) {
		return nil, nil, nil, fmt.Errorf("%w: it claims %d bytes, of %d", ErrMalformed, size, len(b))
	}
	record = View(b[:size:size])
	topicWidth := int64(1)
	switch magic := be.Uint32(b[atMagic:]); magic {
	case magicV1:
	case magicV2:
		topicWidth = 2
	default:
		return nil, nil, nil, fmt.Errorf("%w: unknown magic number %#x", ErrMalformed, magic)
	}
	bodyAt := int64(record.bodyAt())
	if bodyAt > size {
		return nil, nil, nil, overrun("host")
	}
	bodyEnd := bodyAt + int64(be.Uint32(b[bodyAt-4:]))
	topicAt := bodyEnd + topicWidth
	if topicAt > size {
		return nil, nil, nil, overrun("body")
	}
	propertiesAt := topicAt + int64(b[topicAt-1]) + 2
	if topicWidth == 2 {
		propertiesAt += int64(b[bodyEnd]) << 8
	}
	if propertiesAt > size {
		return nil, nil, nil, overrun("topic")
	}
	end := propertiesAt + int64(be.Uint16(b[propertiesAt-2:]))
	if end > size {
		return nil, nil, nil, overrun("list of properties")
	}
	return record, b[bodyAt:bodyEnd:bodyEnd], b[propertiesAt:end:end], nil
}

func overrun(part string) error {
	return fmt.Errorf("%w: its %s runs past its end", ErrMalformed, part)
}

// DecodeRecord decodes all of the first record of b.
func DecodeRecord(b []byte) (r Record, rest []byte, err error) {
	v, body, properties, err := Next(b)
	if err != nil {
		return Record{}, nil, err
	}
	topic := v[v.bodyAt()+len(body):]
	if v.uint32At(atMagic) == magicV2 {
		topic = topic[2 : 2+int(binary.BigEndian.Uint16(topic))]
	} else {
		topic = topic[1 : 1+int(topic[0])]
	}
	return Record{
		Topic: string(topic), QueueID: int32(v.uint32At(atQueueID)), QueueOffset: v.QueueOffset(),
		LogOffset: v.int64At(atLogOffset), Flag: int32(v.uint32At(atFlag)), SysFlag: v.SysFlag(),
		BornTime: v.BornTime(), BornHost: v.hostAt(atBornHost, FlagBornHostV6),
		StoreTime: v.StoreTime(), StoreHost: v.storeHost(),
		Body: body, CRC: v.CRC(), Properties: properties,
	}, b[len(v):], nil
}

// CRC returns the stored checksum of the body.
func (v View) CRC() uint32 { return v.uint32At(atCRC) }

// QueueOffset returns the record's place in its queue.
func (v View) QueueOffset() int64 { return v.int64At(atQueueOffset) }

// SysFlag returns the record's flag bits.
func (v View) SysFlag() int32 { return int32(v.uint32At(atSysFlag)) }

// BornTime returns the producer's clock at sending, in Unix milliseconds.
func (v View) BornTime() int64 { return v.int64At(atBornTime) }

// StoreTime returns the broker's clock at storing, in Unix milliseconds.
func (v View) StoreTime() int64 { return v.int64At(atStoreTime + v.extra(FlagBornHostV6)) }

// OffsetID returns the id that the broker gave the record.
func (v View) OffsetID() string { return OffsetID(v.storeHost(), v.int64At(atLogOffset)) }

// IsBatch reports whether the body, once decompressed, is a list of entries at
// consecutive offsets. Topics of type BatchCQ store batches so.
func (v View) IsBatch() bool {
	const both = FlagNeedUnwrap | FlagInnerBatch
	return v.SysFlag()&both == both
}

func (v View) uint32At(at int) uint32 { return binary.BigEndian.Uint32(v[at:]) }
func (v View) int64At(at int) int64   { return int64(binary.BigEndian.Uint64(v[at:])) }

func (v View) extra(hostFlag int32) int {
	if v.SysFlag()&hostFlag != 0 {
		return ipv6Extra
	}
	return 0
}

func (v View) bodyAt() int {
	return atBodyLength + 4 + v.extra(FlagBornHostV6) + v.extra(FlagStoreHostV6)
}

func (v View) storeHost() netip.AddrPort {
	return v.hostAt(atStoreHost+v.extra(FlagBornHostV6), FlagStoreHostV6)
}

func (v View) hostAt(at int, hostFlag int32) netip.AddrPort {
	end := at + 4 + v.extra(hostFlag)
	addr, _ := netip.AddrFromSlice(v[at:end]) // The length is 4 or 16.
	return netip.AddrPortFrom(addr, uint16(v.uint32At(end)))
}
