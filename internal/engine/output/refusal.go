package output

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// A Refusal is a record that a sink will never take, as a checkpoint lists it.
type Refusal struct {
	Index  int    `json:"index"`
	Reason string `json:"reason"`
	Record []byte `json:"record"`
	Err    error  `json:"-"`
}

// OnRefusal returns nil if the commit should go on without the records.
type OnRefusal func([]Refusal) error

func endsCommit(err error) bool {
	_, refused := errors.AsType[sink.Refusals](err)
	return refused || IsPermanent(err)
}

// leaveOut takes from the records those that a commit's error refuses. It returns any other error.
func leaveOut(records [][]byte, err error) ([]Refusal, error) {
	list, ok := errors.AsType[sink.Refusals](err)
	if !ok {
		return nil, err
	}
	var refused []Refusal
	for _, r := range list {
		if r.Index >= 0 && r.Index < len(records) && records[r.Index] != nil && r.Err != nil {
			refused = append(refused, Refusal{r.Index, r.Err.Error(), []byte(cmp.Or(r.Record, string(records[r.Index]))), r.Err})
			records[r.Index] = nil
		}
	}
	if len(refused) == 0 {
		return nil, fmt.Errorf("%w: it refuses no record that it was given: %w", sink.ErrPermanent, err)
	}
	slices.SortFunc(refused, func(a, b Refusal) int { return cmp.Compare(a.Index, b.Index) })
	return refused, nil
}

// BadRecords takes the meta of all the records that a stage was given.
func BadRecords(stage string, refused []Refusal, meta []flow.Meta) (bad []*flow.BadRecord) {
	for _, r := range refused {
		bad = append(bad, &flow.BadRecord{Stage: stage, Meta: meta[r.Index], Err: r.Err, Record: r.Record})
	}
	return bad
}

// NoteRefused adds to the outbox's refusals, and returns the stored form of these.
func (o *Outbox) NoteRefused(refused []Refusal) []byte {
	o.Refused = append(o.Refused, refused...)
	list, _ := json.Marshal(refused) // it always encodes
	return list
}

// RestoreRefused leaves out the records in a list that [Outbox.NoteRefused] returned.
func (o *Outbox) RestoreRefused(list []byte) error {
	var refused []Refusal
	if json.Unmarshal(list, &refused) != nil || slices.ContainsFunc(refused, func(r Refusal) bool { return r.Index < 0 || r.Index >= len(o.records) }) {
		return format.Damaged("its list of refused records is malformed")
	}
	for _, r := range refused {
		o.records[r.Index], r.Err = nil, errors.New(r.Reason)
		o.Refused = append(o.Refused, r)
	}
	return nil
}
