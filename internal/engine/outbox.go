package engine

import (
	"encoding/binary"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// An outbox is encoded records, each followed by its origin in case the sink refuses it: the split
// plus one, or 0 for none, then the offset, and then the message's body if the job keeps bodies.
type outbox struct{ state.Writer }

func (o *outbox) add(records [][]byte, meta []flow.Meta) {
	for i, record := range records {
		o.Bytes(record)
		if meta == nil || meta[i].Split == flow.Computed {
			o.Data = append(o.Data, 0)
			continue
		}
		var body []byte
		if meta[i].Body != nil {
			body = *meta[i].Body
		}
		o.Data = binary.AppendUvarint(binary.AppendUvarint(o.Data, uint64(meta[i].Split)+1), uint64(meta[i].Offset))
		o.Bytes(body)
	}
}

func nextInOutbox(r *state.Reader) (record []byte, split int, offset int64, body []byte) {
	if record, split = r.Bytes(), int(r.Uint())-1; split != flow.Computed {
		offset, body = int64(r.Uint()), r.Bytes()
	}
	return record, split, offset, body
}

// A parcel is a saved outbox on its way to the sink.
type parcel struct {
	data    []byte
	records [][]byte
	refused []refusal
}

func openOutbox(data []byte) (*parcel, error) {
	p, r := &parcel{data: data}, state.Reader{Data: data}
	for r.More() {
		record, _, _, _ := nextInOutbox(&r)
		p.records = append(p.records, record)
	}
	if r.Err != nil {
		return nil, damaged("its outbox is malformed")
	}
	return p, nil
}

// origins reads the outbox again, since few commits need them.
func (p *parcel) origins() (meta []flow.Meta) {
	for r := (state.Reader{Data: p.data}); r.More(); {
		_, split, offset, body := nextInOutbox(&r)
		if meta = append(meta, flow.Meta{Split: split, Offset: offset}); len(body) > 0 {
			meta[len(meta)-1].Body = &body
		}
	}
	return meta
}
