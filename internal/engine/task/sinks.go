package task

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/output"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/sink"
)

const (
	// The outboxes of one sink share outboxBudget bytes among a job's tasks.
	outboxBudget = 32 << 20
	// maxInlineOutbox is the size above which an outbox goes into blobs.
	maxInlineOutbox = 32 << 10
)

// sinks holds an attempt's writers. The shuffles that the task feeds count as sinks.
type sinks struct {
	env   *Env
	lease *store.Lease
	// onFull and onOutput are called when an outbox is full, and when one has taken records.
	onFull, onOutput func()

	all     []writer
	rooms   []*output.Room
	packers map[string]*shuffle.Packer
	// amending is held while a sink's refusals are saved.
	amending sync.Mutex
	// refusedAny says that the last commit left records out, which may have made dead letters.
	refusedAny bool
	// committed outlives the attempt, and is the number of the last commit that is known to have gone through.
	committed *int64
}

type writer struct {
	*output.Driver
	key string // in the checkpoint
	// showsRepeats says that the sink is only at least once.
	showsRepeats bool
	isAtomic     bool
}

// A reject function hands a bad record to the job's policy.
type reject func(*flow.BadRecord) error

func newSinks(env *Env, lease *store.Lease, committed *int64, onFull, onOutput func()) *sinks {
	return &sinks{env: env, lease: lease, committed: committed, onFull: onFull, onOutput: onOutput, packers: map[string]*shuffle.Packer{}}
}

// open gives each writer the state that the saved checkpoint holds for it.
func (s *sinks) open(ctx context.Context, task string, in *flow.Instance) error {
	// Opening a writer may tidy up after earlier owners, which only the present one may do.
	if err := s.env.Held(ctx); err != nil {
		return err
	}
	spec, job, last := s.env.Spec, s.env.Store.Job(), s.lease.Last
	held := func(ctx context.Context) error {
		s.lease.Pulse.Beat() // A sink asks before each request, so one that is slow is told from one that hangs.
		return s.env.Held(ctx)
	}
	for _, stage := range spec.Graph.Sinks {
		if !in.LeadsTo(stage.Name) {
			continue
		}
		key := format.SinkKey(stage)
		owner := sink.Task{Job: spec.SinkJob(job.ID, stage), Name: task, Epoch: s.lease.Epoch(), Checkpoint: s.commitNumber(), Held: held}
		driver, err := output.Open(ctx, spec.Graph, s.env.Monitor, stage, owner, last.Sinks[key].State)
		if err != nil {
			return err
		}
		if !spec.AtLeastOnce {
			driver.Outbox = s.newOutbox()
		}
		s.all = append(s.all, writer{Driver: driver, key: key, showsRepeats: !stage.Info.ExactlyOnce, isAtomic: stage.Info.Atomic})
	}
	for _, into := range spec.Graph.Shuffles {
		stage := into.Stage
		if !in.LeadsTo(stage) {
			continue
		}
		to := output.Shuffle{
			Job: job.ID, Producer: shuffle.ProducerName(task, job.Version()), Stage: stage,
			Channel: s.env.Sources.Shuffles[stage], Gauge: spec.Graph.Gauge(stage), Held: s.env.Held,
		}
		for _, split := range job.SplitsOf(stage) {
			to.Queues = append(to.Queues, job.Splits[split].Source())
		}
		driver, packer, err := output.OpenShuffle(to, s.env.Monitor, s.newOutbox(), job.ShuffleMarks(last, stage))
		if err != nil {
			return s.lease.Blame(err)
		}
		packer.Timeless = len(spec.Graph.AlignmentGroups()) == 0
		s.all, s.packers[stage] = append(s.all, writer{Driver: driver, key: stage}), packer
	}
	return nil
}

// outboxLimit follows a small budget for state, which says that memory is short.
func (s *sinks) outboxLimit() int {
	return min(s.env.shareOf(outboxBudget), s.env.Budget.Limit()/16)
}

func (s *sinks) newOutbox() *output.Buffer {
	buffer := &output.Buffer{Room: output.Room{Limit: max(s.outboxLimit(), 1), OnFull: s.onFull}, OnAdd: s.onOutput}
	s.rooms = append(s.rooms, &buffer.Room)
	return buffer
}

func (s *sinks) packer(stage string) *shuffle.Packer { return s.packers[stage] }

func (s *sinks) write(ctx context.Context, stage string, records [][]byte, meta []flow.Meta, reject reject) error {
	w := s.all[slices.IndexFunc(s.all, func(w writer) bool { return w.Stage == stage })]
	// Only a write that is committed at once can be refused here.
	return w.Write(ctx, records, meta, func(refused []output.Refusal) error {
		bad := output.BadRecords(stage, refused, meta)
		if err := s.mustStopAt(bad[0]); err != nil {
			return err
		}
		return rejectAll(bad, reject)
	})
}

// sinkCuts are by the sink's key in the checkpoint, as outboxes are.
type (
	sinkCuts map[string]*output.Cut
	outboxes map[string]*output.Outbox
)

func (cuts sinkCuts) outboxes() outboxes {
	filled := outboxes{}
	for key, cut := range cuts {
		if cut.Outbox != nil {
			filled[key] = cut.Outbox
		}
	}
	return filled
}

// prepare is the sinks' part of step 1. It puts each writer's state into the record.
func (s *sinks) prepare(ctx context.Context, record *format.Checkpoint, kind kind) (sinkCuts, error) {
	if kind != prompt {
		for _, packer := range s.packers {
			packer.Announce()
		}
	}
	cuts := sinkCuts{}
	for _, w := range s.all {
		cut, err := w.Prepare(ctx, kind >= closing)
		if err != nil {
			return nil, err
		}
		cuts[w.key] = cut
		record.Sinks[w.key] = format.Output{State: cut.State, Settled: cut.Outbox == nil && (cut.Settled || len(cut.State) == 0)}
	}
	return cuts, nil
}

// sync is step 2. It also puts the outboxes into the record.
func (s *sinks) sync(ctx context.Context, cuts sinkCuts, record *format.Checkpoint) error {
	for _, w := range s.all {
		cut, saved := cuts[w.key], record.Sinks[w.key]
		if err := w.Sync(ctx, cut); err != nil {
			return err
		}
		saved.State = cut.State
		if cut.Outbox != nil {
			saved.Outbox = cut.Outbox.Encode()
		}
		if len(saved.Outbox) > maxInlineOutbox {
			names, err := s.putBlobs(ctx, saved.Outbox)
			if err != nil {
				return err
			}
			saved.Outbox, saved.Blob, saved.MoreBlobs = nil, names[0], names[1:]
		}
		record.Sinks[w.key] = saved
	}
	return nil
}

func (s *sinks) putBlobs(ctx context.Context, data []byte) (names []string, _ error) {
	blobs := s.lease.Blobs(ctx)
	for piece := range slices.Chunk(data, state.MaxBlob) {
		names = append(names, blobs.NewName())
		if err := blobs.Put(names[len(names)-1], piece); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// commit is step 4. It gives each sink its part of the saved checkpoint.
func (s *sinks) commit(ctx context.Context, outboxes outboxes, reject reject) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var committing errgroup.Group
	number, saved := s.commitNumber(), s.lease.Last.Sinks
	for _, w := range s.all {
		outbox := cmp.Or(outboxes[w.key], new(output.Outbox))
		out := sink.Output{Checkpoint: number, Records: outbox.Records(), State: saved[w.key].State}
		if w.showsRepeats && number == *s.committed {
			out.Records = nil // The task has only gone back to its own checkpoint, as it does to stop before a bad record.
		}
		committing.Go(func() error {
			err := w.Commit(ctx, out, func(refused []output.Refusal) error { return s.saveRefusals(ctx, w, outbox, refused) })
			if err != nil {
				// The others get a moment to finish, so as to know what they have written. One that waits out an outage would hide this error.
				time.AfterFunc(job.ShortWait, cancel)
			}
			return err
		})
	}
	if err := committing.Wait(); err != nil {
		return err
	}
	*s.committed = number
	var bad []*flow.BadRecord
	for _, w := range s.all {
		if outbox := outboxes[w.key]; outbox != nil && len(outbox.Refused) > 0 {
			bad = append(bad, output.BadRecords(w.Stage, outbox.Refused, outbox.Origins())...)
		}
	}
	// Their dead letters go into the next checkpoint, which also drops the list of them.
	s.refusedAny = len(bad) > 0
	return rejectAll(bad, reject)
}

// commitNumber is the number by which the sinks know the saved checkpoint's output.
func (s *sinks) commitNumber() int64 { return cmp.Or(s.lease.Last.Amends, s.lease.Number()) }

// saveRefusals amends the saved checkpoint before the other records are committed. A sink that has done that
// commit would not refuse these again after a crash, and their dead letters would be lost.
func (s *sinks) saveRefusals(ctx context.Context, w writer, outbox *output.Outbox, refused []output.Refusal) error {
	if err := s.mustStopAt(output.BadRecords(w.Stage, refused[:1], outbox.Origins())[0]); err != nil {
		return err
	}
	s.amending.Lock()
	defer s.amending.Unlock()
	amended := *s.lease.Last
	amended.Amends, amended.Sinks = s.commitNumber(), maps.Clone(amended.Sinks)
	saved, blobs := amended.Sinks[w.key], s.lease.Blobs(ctx)
	name := blobs.NewName()
	if err := blobs.Put(name, outbox.NoteRefused(refused)); err != nil {
		return err
	}
	saved.Refused = append(slices.Clone(saved.Refused), name)
	amended.Sinks[w.key] = saved
	return s.lease.Save(ctx, &amended)
}

func rejectAll(bad []*flow.BadRecord, reject reject) error {
	for _, one := range bad {
		if err := reject(one); err != nil {
			return err
		}
	}
	return nil
}

// loadOutboxes reads the output of the saved checkpoint, less the records that are known to be refused.
func (s *sinks) loadOutboxes(ctx context.Context, in *flow.Instance) (outboxes, error) {
	loaded := outboxes{}
	for key, saved := range s.lease.Last.Sinks {
		if !saved.Settled && !writesTo(in, key) {
			return nil, s.lease.Blame(fmt.Errorf("it holds unfinished output for %q, a sink which the pipeline no longer has; put the sink back, run the job and stop it cleanly, and then remove it", key))
		}
		data := saved.Outbox
		for _, blob := range saved.OutboxBlobs() {
			piece, err := s.lease.Read(ctx, blob)
			if err != nil {
				return nil, err
			}
			data = append(data, piece...)
		}
		var err error
		if loaded[key], err = output.DecodeOutbox(data); err != nil {
			return nil, s.lease.Blame(err)
		}
		for _, blob := range saved.Refused {
			list, err := s.lease.Read(ctx, blob)
			if err == nil {
				err = s.lease.Blame(loaded[key].RestoreRefused(list))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return loaded, nil
}

// writesTo says whether an instance feeds the sink or shuffle that a checkpoint files under a key.
func writesTo(in *flow.Instance, key string) bool {
	graph := in.Graph()
	if i := slices.IndexFunc(graph.Sinks, func(s *flow.Sink) bool { return format.SinkKey(s) == key }); i >= 0 {
		return in.LeadsTo(graph.Sinks[i].Name)
	}
	return graph.ShuffleInto(key) != nil && in.LeadsTo(key)
}

func (s *sinks) close() {
	for _, w := range s.all {
		w.Close(s.env.Spec.Log)
	}
}
