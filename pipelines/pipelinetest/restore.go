package pipelinetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// A run is all that a crash loses.
type run struct {
	instance *flow.Instance
	cancel   context.CancelCauseFunc
	log      *state.Log
	monitor  observe.Monitor
	ended    bool
}

type checkpoint struct {
	now        time.Time
	positions  []flow.Position
	watermarks []int64
	segments   []state.Segment
	blobs      map[string][]byte
	late       int
	ended      bool
}

func (k *Kit) save() error {
	s := &k.saved
	if err := k.run.log.Cut(); err != nil {
		return err
	}
	if s.blobs == nil {
		s.blobs = map[string][]byte{}
	}
	err := k.run.log.Append(state.BlobStore{
		NewName: func() string { return strconv.Itoa(len(s.blobs)) },
		Put: func(name string, data []byte) error {
			s.blobs[name] = slices.Clone(data)
			return nil
		},
	})
	if err != nil {
		return err
	}
	*s = checkpoint{now: k.now, segments: slices.Clone(k.run.log.List), blobs: s.blobs, late: s.late + int(k.run.monitor.Late.Swap(0)), ended: k.run.ended}
	for _, q := range k.queues {
		s.positions = append(s.positions, q.lane.Position())
	}
	for _, stage := range k.run.instance.Keyed() {
		s.watermarks = append(s.watermarks, stage.Watermark())
	}
	for _, sink := range k.sinks {
		sink.commit()
	}
	return nil
}

func (k *Kit) restore() error {
	if k.run != nil {
		k.run.cancel(nil)
		k.now = k.saved.now
	}
	for _, sink := range k.sinks {
		sink.rewind()
	}
	k.run, k.queues = k.newRun(), nil
	for _, stage := range k.graph.Sources {
		if err := k.open(stage); err != nil {
			return fmt.Errorf("stage %q: %w", stage.Name, err)
		}
	}
	stages := k.run.instance.Keyed()
	k.run.log = k.run.instance.NewLog()
	_, err := k.run.log.Restore(k.run.instance.Context, k.saved.segments, func(blob string) ([]byte, error) { return k.saved.blobs[blob], nil }, nil)
	if err == nil {
		err = k.run.instance.Restored()
	}
	for i := 0; i < len(k.saved.watermarks) && err == nil; i++ {
		err = stages[i].Resume(k.saved.watermarks[i])
	}
	return err
}

// maxOutage is how many tries a call gets while it says that its system is unavailable.
const maxOutage = 1000

func (k *Kit) newRun() *run {
	ctx, cancel := context.WithCancelCause(k.t.Context())
	r := &run{cancel: cancel, ended: k.saved.ended}
	r.monitor.Begin(slog.New(slog.DiscardHandler))
	retry := func(ctx context.Context, _ string, final func(error) bool, call func(context.Context) error) (err error) {
		for range maxOutage {
			if err = call(ctx); err == nil || final(err) {
				return err
			}
		}
		cancel(fmt.Errorf("a real job would go on trying for ever: %w", err))
		return err
	}
	r.instance = k.graph.NewInstance(ctx, flow.Host{
		Partitions: 1, Origin: k.origin, Monitor: &r.monitor, Retry: retry, Now: k.Now,
		State: state.InMemory(), Held: func(int) {},
		Write: func(string, [][]byte, []flow.Meta) error { return nil },
		Sleep: func(time.Duration) error { return nil },
	})
	return r
}

func (k *Kit) open(stage *flow.Source) error {
	if stage.Info.Input != input || stage.Open == nil {
		return errors.New("its source is not one of the kit's; pass it a topic from pipelinetest.NewTopic")
	}
	first, in := len(k.queues), k.run.instance
	k.opening = stage
	conn, _, err := stage.Open(in.Context, source.Job{})
	for i := first; i < len(k.queues) && err == nil; i++ {
		q := k.queues[i]
		spec := flow.LaneSpec{Index: i, Split: q.split, From: flow.Position{MaxEventTime: flow.MinWatermark}}
		if k.saved.positions != nil {
			spec.From = k.saved.positions[i]
		}
		var lane flow.Lane
		if lane, err = conn.OpenLane(in.Context, in, spec); err == nil {
			q.lane = lane.(flow.SteeredLane)
		}
	}
	return err
}
