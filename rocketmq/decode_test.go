package rocketmq

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/mq/stored"
)

func appendRecord(dst []byte, offset int64, flags int32, body []byte) []byte {
	return stored.AppendRecord(dst, &stored.Record{Topic: "t", QueueOffset: offset, SysFlag: flags, Body: body, CRC: stored.Checksum(body)})
}

// storedBatch is one record with ten messages, as a BatchCQ topic keeps them.
func storedBatch(first int64) []byte {
	var entries []byte
	for n := first; n < first+10; n++ {
		properties := stored.AppendProperty(stored.AppendProperty(nil, stored.PropertyTag, fmt.Sprint("t", n%3)), "n", fmt.Sprint(n))
		entries = stored.AppendEntry(entries, stored.Entry{Body: fmt.Append(nil, n), Properties: properties})
	}
	return appendRecord(nil, first, stored.FlagNeedUnwrap|stored.FlagInnerBatch, entries)
}

func decodeReply(records []byte, from, next int64, f *filter) (*Batch, error) {
	d := decoder{maxBodyBytes: 1 << 16, decompressor: stored.NewDecompressor(1 << 16)}
	batch := &Batch{Next: from, memory: new(batchMemory)}
	_, err := d.decode(batch, []chunk{{records: records, next: next}}, f)
	return batch, err
}

func TestStoredBatches(t *testing.T) {
	for selection, want := range map[Filter][]int64{
		{}:                        {17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29},
		{Tags: "t0"}:              {18, 21, 24, 27},
		{SQL: "n < 19 OR n > 28"}: {17, 18, 29},
	} {
		f, err := selection.compile("t")
		if err != nil {
			t.Fatal(err)
		}
		batch, err := decodeReply(append(storedBatch(10), storedBatch(20)...), 17, 30, f)
		var got []int64
		for _, m := range batch.Messages {
			if n := fmt.Sprint(m.Offset); string(m.Body) != n || m.Property("n") != n {
				t.Errorf("offset %s has the body %s and the property %s", n, m.Body, m.Property("n"))
			}
			got = append(got, m.Offset)
		}
		if err != nil || batch.Next != 30 || !slices.Equal(got, want) {
			t.Errorf("%+v: got %v up to %d, and %v", selection, got, batch.Next, err)
		}
	}
}

func TestRecordsThatLieAboutTheirOffsets(t *testing.T) {
	for name, records := range map[string][]byte{
		"beyond the reply": appendRecord(nil, 1000, 0, []byte("x")),
		"negative":         appendRecord(nil, -1, 0, []byte("x")),
		"too many entries": storedBatch(0),
	} {
		if batch, err := decodeReply(records, 0, 5, everything); !errors.Is(err, stored.ErrMalformed) || batch.Next > 5 {
			t.Errorf("%s: got %v, and came to %d", name, err, batch.Next)
		}
	}
}

func TestDecodingAllocatesNothingForAMessage(t *testing.T) {
	var records []byte
	for offset := range int64(1000) {
		records = appendRecord(records, offset, 0, []byte("body"))
	}
	d, memory := decoder{maxBodyBytes: 100}, new(batchMemory)
	allocations := testing.AllocsPerRun(10, func() {
		batch := &Batch{memory: memory}
		memory.messages, memory.buffers = memory.messages[:0], memory.buffers[:0]
		if _, err := d.decode(batch, []chunk{{records: records, next: 1000}}, everything); err != nil || len(batch.Messages) != 1000 {
			t.Fatal(len(batch.Messages), err)
		}
	})
	if allocations > 3 {
		t.Fatalf("%v allocations for 1,000 messages", allocations)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(appendRecord(storedBatch(0), 12, 0, []byte("x")))
	f.Fuzz(func(t *testing.T, records []byte) {
		const from, next = 3, 50
		batch, err := decodeReply(records, from, next, everything)
		last := int64(from - 1)
		for _, m := range batch.Messages {
			if m.Offset <= last || m.ID() == "" {
				t.Fatalf("offset %d, with the id %q, follows %d", m.Offset, m.ID(), last)
			}
			last = m.Offset
		}
		if batch.Next <= last || batch.Next > next || err == nil && batch.Next != next {
			t.Fatalf("Next is %d after offset %d, with the error %v", batch.Next, last, err)
		}
	})
}

func TestRoutes(t *testing.T) {
	r, err := parseRoute("t", []byte(`{"brokerDatas":[
		{"brokerName":"b","brokerAddrs":{0:"0:0:0:0:0:0:0:1:10911",1:"replica:1"}},{"brokerName":"a","brokerAddrs":{1:"replica:2"}}],
		"queueDatas":[{"brokerName":"b","readQueueNums":1,"writeQueueNums":2,"perm":6},{"brokerName":"a","readQueueNums":1,"writeQueueNums":1,"perm":6}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(r.readable, []Queue{{"t", "a", 0}, {"t", "b", 0}}) || !slices.Equal(r.writable, []Queue{{"t", "b", 0}, {"t", "b", 1}}) ||
		fmt.Sprint(r.masters) != "map[b:[0:0:0:0:0:0:0:1]:10911]" {
		t.Errorf("got %+v", r)
	}
	for _, body := range []string{
		`{"queueDatas":[{"brokerName":"a","readQueueNums":2000000000,"perm":6}]}`,
		`{"topicQueueMappingByBroker":{"a":{"totalQueues":4}}}`,
	} {
		if _, err := parseRoute("t", []byte(body), nil); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
