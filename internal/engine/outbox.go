package engine

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// An outbox is encoded records, each followed by its origin in case the sink refuses it: the split
// plus one, or 0 for none, then the offset, and then the message's body if the job keeps bodies.
// It is stored as one S2 block.
type outbox struct {
	state.Writer
	spans []span
	// records is filled once no more are added.
	records [][]byte
	refused []refusal
}

// A span is where a record lies in its outbox.
type span struct{ from, to int }

// Fresh memory costs more than all else that happens to a record here.
var (
	idleOutboxes = sync.Pool{New: func() any { return new(outbox) }}
	idleScratch  = sync.Pool{New: func() any { return new([]byte) }}
)

func newOutbox() *outbox { return idleOutboxes.Get().(*outbox) }

func (o *outbox) free() {
	clear(o.records)
	*o = outbox{Writer: state.Writer{Data: o.Data[:0]}, spans: o.spans[:0], records: o.records[:0]}
	idleOutboxes.Put(o)
}

// originBytes is enough for a record's length and its origin, but for a body.
const originBytes = 32

// add doubles the room up to the limit, which the last batch may pass.
func (o *outbox) add(records [][]byte, meta []flow.Meta, limit int) {
	for i, record := range records {
		if need := len(record) + originBytes; cap(o.Data)-len(o.Data) < need {
			o.Data = slices.Grow(o.Data, max(min(len(o.Data), limit-len(o.Data)), need)) // Append alone grows by a quarter.
		}
		o.Bytes(record)
		o.spans = append(o.spans, span{len(o.Data) - len(record), len(o.Data)})
		if meta == nil || meta[i].Split == flow.Computed {
			o.Uint(0)
			continue
		}
		o.Uint(uint64(meta[i].Split) + 1)
		o.Uint(uint64(meta[i].Offset))
		o.Bytes(meta[i].Body())
	}
}

// pack closes the outbox and returns its stored form.
func (o *outbox) pack() []byte {
	for _, s := range o.spans {
		o.records = append(o.records, o.Data[s.from:s.to:s.to])
	}
	// S2 needs room for the worst case, which is too much to hold while a sink is slow.
	scratch := idleScratch.Get().(*[]byte)
	defer idleScratch.Put(scratch)
	size := max(s2.MaxEncodedLen(len(o.Data)), 0)
	*scratch = slices.Grow((*scratch)[:0], size)
	return bytes.Clone(s2.Encode((*scratch)[:size], o.Data))
}

func unpackOutbox(packed []byte) (*outbox, error) {
	o := new(outbox)
	if len(packed) == 0 {
		return o, nil
	}
	data, err := s2.Decode(nil, packed)
	r := state.Reader{Data: data}
	for r.More() {
		record, _ := nextInOutbox(&r)
		o.records = append(o.records, record)
	}
	if o.Data = data; err != nil || r.Err != nil {
		return nil, damaged("its outbox is malformed")
	}
	return o, nil
}

func nextInOutbox(r *state.Reader) (record []byte, origin flow.Meta) {
	if record, origin.Split = r.Bytes(), int(r.Uint())-1; origin.Split != flow.Computed {
		origin.Offset = int64(r.Uint())
		if body := r.Bytes(); len(body) > 0 {
			origin.Message = &flow.Message{Body: body}
		}
	}
	return record, origin
}

// origins reads the outbox again, since few commits need them.
func (o *outbox) origins() (meta []flow.Meta) {
	for r := (state.Reader{Data: o.Data}); r.More(); {
		_, origin := nextInOutbox(&r)
		meta = append(meta, origin)
	}
	return meta
}
