package rocketmq

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

const (
	batchMessages = 1024
	// A batch ends once decompression has produced this much, so that a reply of
	// many highly compressed bodies cannot fill the memory.
	batchExpandedBytes  = 8 << 20
	smallestRecordBytes = 92
)

var errChecksum = errors.New("the body does not match its CRC")

// A chunk is a pull's reply that waits to be polled. Its records may begin before
// the previous chunk's next, but there is no gap.
type chunk struct {
	records []byte
	buffer  *remoting.Buffer
	atMost  int // records that are new
	next    int64
	drained time.Time
	proof   Proof
}

// A decoder turns chunks into a batch. It runs on the polling goroutine, so that
// checking and decompressing spread over as many cores as there are pollers.
type decoder struct {
	maxBodyBytes int
	decompressor *stored.Decompressor

	filter   *filter
	batch    *Batch
	expanded int
}

// decode fills a batch whose Next is the first offset wanted. It returns the
// chunks that did not fit. On an error, Next is the offset of the bad message.
func (d *decoder) decode(batch *Batch, chunks []chunk, f *filter) (rest []chunk, err error) {
	d.filter, d.batch, d.expanded = f, batch, 0
	expected := 0
	for _, c := range chunks {
		expected += c.atMost
	}
	memory := batch.memory
	batch.Messages = slices.Grow(memory.messages, expected)
	defer func() {
		// A batch can end in the middle of a chunk.
		if n := len(batch.Messages); n > 0 && batch.Messages[n-1].Offset >= batch.Proof.Offset {
			batch.Proof = Proof{batch.Messages[n-1].Offset + 1, batch.Messages[n-1].record.StoreTime()}
		}
		memory.messages, d.batch = batch.Messages, nil
	}()
	for i := range chunks {
		c := &chunks[i]
		batch.Drained = time.Time{}
		for len(c.records) > 0 {
			if d.expanded >= batchExpandedBytes {
				c.buffer = nil // Two batches now share it, so neither may release it.
				return chunks[i:], nil
			}
			if err := d.record(c); err != nil {
				return nil, err
			}
		}
		batch.Next, batch.Drained, batch.Proof = max(batch.Next, c.next), c.drained, c.proof
		memory.buffers = append(memory.buffers, c.buffer)
	}
	return nil, nil
}

// record consumes the first record of c.
func (d *decoder) record(c *chunk) error {
	record, body, properties, err := stored.Next(c.records)
	if err != nil {
		return err
	}
	c.records = c.records[len(record):]
	batch, offset, isBatch := d.batch, record.QueueOffset(), record.IsBatch()
	if offset < 0 || offset >= c.next {
		return beyondReply(offset, c.next)
	}
	if !isBatch && (offset < batch.Next || !d.filter.matches(properties)) {
		return nil
	}
	batch.Next = max(batch.Next, offset)
	if body, err = d.content(record, body); err != nil {
		return err
	}
	if isBatch {
		return d.entries(record, body, c.next)
	}
	batch.Messages = append(batch.Messages, Message{body, offset, record, properties})
	batch.Next++
	return nil
}

func (d *decoder) content(record stored.View, body []byte) ([]byte, error) {
	if stored.Checksum(body) != record.CRC() {
		return nil, errChecksum
	}
	if flags := record.SysFlag(); flags&stored.FlagCompressed != 0 {
		body, err := d.decompressor.Expand(body, flags)
		if errors.Is(err, stored.ErrTooLarge) {
			err = fmt.Errorf("%w: raise MaxBodyBytes, or skip the message", err)
		}
		d.expanded += len(body)
		return body, err
	}
	if len(body) > d.maxBodyBytes {
		return nil, fmt.Errorf("the body has %d bytes, and the limit is %d: raise MaxBodyBytes, or skip the message", len(body), d.maxBodyBytes)
	}
	return body, nil
}

// entries unpacks a record that holds a whole batch.
func (d *decoder) entries(record stored.View, body []byte, next int64) error {
	batch := d.batch
	for offset := record.QueueOffset(); len(body) > 0; offset++ {
		entry, rest, err := stored.DecodeEntry(body)
		if err != nil {
			return err
		}
		if offset >= next {
			return beyondReply(offset, next)
		}
		body = rest
		if offset < batch.Next {
			continue
		}
		if d.filter.matchesEntry(entry.Properties) {
			batch.Messages = append(batch.Messages, Message{entry.Body, offset, record, entry.Properties})
		}
		batch.Next = offset + 1
	}
	return nil
}

func beyondReply(offset, next int64) error {
	return fmt.Errorf("%w: it claims offset %d in a reply that ends at %d", stored.ErrMalformed, offset, next)
}
