package kafka

import (
	"fmt"
	"slices"
	"sync"

	"github.com/goccy/go-json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/sink"
)

// A batch is a commit's records in the driver's form, which refers to their bytes.
type batch struct {
	// all has a place for each record of the output, and kept points at those that have not been refused.
	all  []kgo.Record
	kept []*kgo.Record
}

var errUnreadable = fmt.Errorf("%w: a record in the checkpoint is damaged or was written by a newer Sluice; run that release", sink.ErrPermanent)

var idleBatches = sync.Pool{New: func() any { return new(batch) }}

// free is for a batch that the driver has finished with.
func (b *batch) free() {
	clear(b.all)
	idleBatches.Put(b)
}

func decode(records [][]byte, defaultTopic string) (*batch, error) {
	b := idleBatches.Get().(*batch)
	b.all, b.kept = slices.Grow(b.all[:0], len(records))[:len(records)], slices.Grow(b.kept[:0], len(records))
	var headers []kgo.RecordHeader
	names := map[string]string{}
	intern := func(text []byte) string {
		name, known := names[string(text)]
		if !known {
			name = string(text)
			names[name] = name
		}
		return name
	}
	for i, data := range records {
		if data == nil {
			continue
		}
		r, record := state.Reader{Data: data}, &b.all[i]
		if r.Uint() != recordFormat {
			return b, errUnreadable
		}
		record.Topic = defaultTopic
		if topic := r.Bytes(); len(topic) > 0 {
			record.Topic = intern(topic)
		}
		if key := r.Bytes(); len(key) > 0 {
			record.Key = key
		}
		count := int(min(r.Uint(), uint64(len(data))))
		if cap(headers) < count {
			headers = make([]kgo.RecordHeader, count*min(len(records)-i, 1+1024/count))
		}
		record.Headers, headers = headers[:count:count], headers[count:]
		for j := range count {
			record.Headers[j] = kgo.RecordHeader{Key: intern(r.Bytes()), Value: r.Bytes()}
		}
		if tombstone := r.Bool(); !tombstone {
			record.Value = r.Data
		}
		if r.Err != nil {
			return b, errUnreadable
		}
		b.kept = append(b.kept, record)
	}
	return b, nil
}

// show gives a record as JSON, for a dead letter.
func show(record *kgo.Record) string {
	shown := struct {
		Topic   string      `json:"topic"`
		Key     string      `json:"key,omitempty"`
		Headers [][2]string `json:"headers,omitempty"`
		Value   string      `json:"value"`
	}{Topic: record.Topic, Key: string(record.Key), Value: string(record.Value)}
	for _, header := range record.Headers {
		shown.Headers = append(shown.Headers, [2]string{header.Key, string(header.Value)})
	}
	text, _ := json.Marshal(shown) // strings always encode
	return string(text)
}
