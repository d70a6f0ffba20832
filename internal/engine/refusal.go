package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// A refusal is a record that a sink will never take, as a checkpoint lists it.
type refusal struct {
	Index  int    `json:"index"`
	Reason string `json:"reason"`
	Record []byte `json:"record"`

	err error
}

func (r refusal) cause() error {
	if r.err == nil {
		return errors.New(r.Reason)
	}
	return r.err
}

func endsCommit(err error) bool {
	_, refused := errors.AsType[sink.Refusals](err)
	return refused || isPermanent(err)
}

// leaveOut takes from the records those that a commit's error refuses. It returns any other error.
func leaveOut(records [][]byte, err error) ([]refusal, error) {
	list, ok := errors.AsType[sink.Refusals](err)
	if !ok {
		return nil, err
	}
	var refused []refusal
	for _, r := range list {
		if r.Index >= 0 && r.Index < len(records) && records[r.Index] != nil && r.Err != nil {
			refused = append(refused, refusal{r.Index, r.Err.Error(), []byte(cmp.Or(r.Record, string(records[r.Index]))), r.Err})
			records[r.Index] = nil
		}
	}
	if len(refused) == 0 {
		return nil, fmt.Errorf("%w: it refuses no record that it was given: %w", sink.ErrPermanent, err)
	}
	slices.SortFunc(refused, func(a, b refusal) int { return cmp.Compare(a.Index, b.Index) })
	return refused, nil
}

func (p *port) faults(refused []refusal, origins func() []flow.Meta) (faults []*flow.BadRecord) {
	if len(refused) == 0 {
		return nil
	}
	meta := origins()
	for _, r := range refused {
		faults = append(faults, &flow.BadRecord{Stage: p.name, Meta: meta[r.Index], Err: r.cause(), Record: r.Record})
	}
	return faults
}

func rejectAll(faults []*flow.BadRecord, reject func(*flow.BadRecord) error) error {
	for _, fault := range faults {
		if err := reject(fault); err != nil {
			return err
		}
	}
	return nil
}

// commitOnce returns the records that the sink has refused, or an error if the job stops at them.
func (p *port) commitOnce(ctx context.Context, output sink.Output, origins func() []flow.Meta) ([]refusal, error) {
	refused, err := leaveOut(output.Records, p.commit(ctx, output))
	if len(refused) == 0 || p.graph.SurvivesBadRecords() && p.name != p.graph.DeadLetterSink() {
		return refused, err
	}
	bad, wayOut := p.explain(p.faults(refused[:1], origins)[0]), "mend the target, or let the job skip bad records or send them to a dead-letter sink"
	if p.name == p.graph.DeadLetterSink() {
		wayOut = "this is a dead letter, so mend the target or point the sink at another"
	}
	bad.Err = fmt.Errorf("%w; %s", bad.Err, wayOut)
	return nil, bad
}

func (p *port) writeAtOnce(ctx context.Context, records [][]byte, meta []flow.Meta) error {
	origins := func() []flow.Meta { return meta }
	for {
		refused, err := p.commitOnce(ctx, sink.Output{Records: records}, origins)
		if len(refused) == 0 {
			return err
		}
		if err := rejectAll(p.faults(refused, origins), p.reject); err != nil {
			return err
		}
	}
}

// commitOutbox saves each list of refused records before it commits the rest. A sink that has done
// that commit would not refuse them again after a crash, and their dead letters would be lost.
func (a *attempt) commitOutbox(ctx context.Context, p *port, out *outbox) error {
	output := sink.Output{Checkpoint: a.outputNumber(), Records: out.records, State: a.record.Sinks[p.key].State}
	for {
		refused, err := p.commitOnce(ctx, output, out.origins)
		if len(refused) == 0 {
			return err
		}
		out.refused = append(out.refused, refused...)
		list, _ := json.Marshal(refused) // it always encodes
		amended := *a.record
		amended.Amends, amended.Sinks = output.Checkpoint, maps.Clone(a.record.Sinks)
		saved := amended.Sinks[p.key]
		saved.Refused = append(slices.Clone(saved.Refused), a.addBlob(list))
		amended.Sinks[p.key] = saved
		if err := a.save(ctx, &amended, false); err != nil {
			return err
		}
	}
}

func (a *attempt) readRefusals(ctx context.Context, out *outbox, blobs []string) error {
	for _, blob := range blobs {
		data, err := a.inlineOrBlob(ctx, nil, blob)
		if err != nil {
			return err
		}
		var refused []refusal
		if json.Unmarshal(data, &refused) != nil || slices.ContainsFunc(refused, func(r refusal) bool { return r.Index < 0 || r.Index >= len(out.records) }) {
			return damaged("its list of refused records is malformed")
		}
		for _, r := range refused {
			out.records[r.Index] = nil
		}
		out.refused = append(out.refused, refused...)
	}
	return nil
}
