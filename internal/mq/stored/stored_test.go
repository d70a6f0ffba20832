package stored

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func samples() (records []Record) {
	v4, v6 := netip.MustParseAddrPort("127.0.0.1:10911"), netip.MustParseAddrPort("[::1]:5")
	for i := range 8 {
		r := Record{
			Topic: "orders", QueueID: 3, QueueOffset: 1 << 40, LogOffset: 77, Flag: 9, BornTime: 1000, StoreTime: 2000,
			BornHost: v4, StoreHost: v4, Body: []byte("body"), CRC: Checksum([]byte("body")), Properties: []byte("a\x01b\x02"),
		}
		if i&1 != 0 {
			r.BornHost, r.SysFlag = v6, r.SysFlag|FlagBornHostV6
		}
		if i&2 != 0 {
			r.StoreHost, r.SysFlag = v6, r.SysFlag|FlagStoreHostV6
		}
		if i&4 != 0 {
			r.Topic = strings.Repeat("t", 300)
		}
		records = append(records, r)
	}
	return records
}

func TestRecordRoundTrip(t *testing.T) {
	for _, want := range samples() {
		got, rest, err := DecodeRecord(append(AppendRecord(nil, &want), "rest"...))
		if err != nil || string(rest) != "rest" || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %q and %v, want %+v", got, rest, err, want)
		}
	}
}

func TestKnownValues(t *testing.T) {
	if got := Checksum([]byte("123456789")); got != 0xCBF43926&0x7FFFFFFF {
		t.Errorf("the checksum is %#x", got)
	}
	if got := OffsetID(netip.MustParseAddrPort("127.0.0.1:10911"), 255); got != "7F00000100002A9F00000000000000FF" {
		t.Errorf("the id is %s", got)
	}
	for tag, want := range map[string]int32{"Aa": 2112, "BB": 2112, "😀": 0xD83D*31 + 0xDE00, "polygenelubricants": -1 << 31} {
		if got := TagHash(tag); got != want {
			t.Errorf("the hash of %s is %d, want %d", tag, got, want)
		}
	}
}

func TestLyingRecords(t *testing.T) {
	record := AppendRecord(nil, &samples()[0])
	const topicLengthAt = atBodyLength + 4 + len("body")
	for name, c := range map[string]struct {
		at    int
		bytes string
	}{
		"size 0":           {0, "\x00\x00\x00\x00"},
		"negative size":    {0, "\xff\xff\xff\xff"},
		"size one over":    {3, string([]byte{byte(len(record) + 1)})},
		"size one under":   {3, string([]byte{byte(len(record) - 1)})},
		"magic":            {atMagic, "\x00"},
		"IPv6 hosts":       {atSysFlag + 3, "\x30"},
		"2 GiB body":       {atBodyLength, "\x7f\xff\xff\xff"},
		"negative body":    {atBodyLength, "\xff\xff\xff\xfc"},
		"long topic":       {topicLengthAt, "\xff"},
		"long properties":  {topicLengthAt + 1 + len("orders"), "\xff\xff"},
		"two-byte lengths": {atMagic + 3, "\xab"},
	} {
		lying := slices.Clone(record)
		copy(lying[c.at:], c.bytes)
		if _, _, err := DecodeRecord(lying); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for n := range record {
		if _, _, err := DecodeRecord(record[:n:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("cut at %d: got %v", n, err)
		}
	}
}

func TestEntries(t *testing.T) {
	want := Entry{Flag: 5, Body: []byte("body"), Properties: []byte("a\x01b")}
	entry := AppendEntry(nil, want)
	if got, rest, err := DecodeEntry(append(slices.Clone(entry), 'r')); err != nil || string(rest) != "r" || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %q and %v", got, rest, err)
	}
	for _, at := range []int{0, 16, 24} { // the sizes of entry, body and properties
		for _, claim := range []uint32{1 << 20, 1<<31 - 1, 1<<32 - 1} {
			lying := slices.Clone(entry)
			binary.BigEndian.PutUint32(lying[at:], claim)
			if _, _, err := DecodeEntry(lying); !errors.Is(err, ErrMalformed) {
				t.Errorf("%#x at %d: got %v", claim, at, err)
			}
		}
	}
	if _, _, err := DecodeEntry(make([]byte, 100)); !errors.Is(err, ErrMalformed) {
		t.Errorf("an entry of size 0: got %v", err)
	}
}

func TestProperties(t *testing.T) {
	list := []byte("a\x011\x02\x01nameless\x02empty\x01\x02\x02lone\x02a\x012\x02last\x01x")
	var got []string
	for name, value := range Properties(list) {
		got = append(got, fmt.Sprintf("%s=%s", name, value))
	}
	if !slices.Equal(got, []string{"a=1", "a=2", "last=x"}) || string(Property(list, "a")) != "2" || Property(list, "empty") != nil {
		t.Fatalf("got %q, and %q for a", got, Property(list, "a"))
	}
}

func FuzzRecord(f *testing.F) {
	for _, r := range samples() {
		f.Add(AppendRecord(nil, &r))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		first, rest, err := DecodeRecord(slices.Clip(b))
		if err != nil {
			return
		}
		second, _, err := DecodeRecord(AppendRecord(nil, &first))
		if len(rest) >= len(b) || err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v was read back as %+v and %v", first, second, err)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(AppendEntry(nil, Entry{Body: []byte("body"), Properties: []byte("a\x01b\x02")}))
	f.Fuzz(func(t *testing.T, b []byte) {
		entry, rest, err := DecodeEntry(slices.Clip(b))
		if err != nil {
			return
		}
		if used := len(b) - len(rest); used < len(AppendEntry(nil, entry)) {
			t.Fatalf("%+v came out of %d bytes", entry, used)
		}
		for name, value := range Properties(entry.Properties) {
			if !bytes.Contains(entry.Properties, slices.Concat(name, []byte{endOfName}, value)) {
				t.Fatalf("%q=%q is not in %q", name, value, entry.Properties)
			}
		}
	})
}
