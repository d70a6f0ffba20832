package input

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
)

// A Preloader tells a worker when the tables that other tasks hold are loaded, and keeps its copies of the broadcast
// ones. It learns both from their checkpoints, so a copy never has a row that a crash could take back.
type Preloader struct {
	spec  job.Spec
	store *store.Store
	// isDrain says that no source is read, so that what is saved is all there will be.
	isDrain bool
	tables  map[string]*preload // by stage
}

type preload struct {
	flow.Load
	isLoaded bool
	loaded   chan struct{}
	// copied is the state that this worker's copy was made of.
	copied []state.Segment
}

// NewPreloader returns one for all of a worker's tasks.
func NewPreloader(spec job.Spec, in *store.Store, isDrain bool) *Preloader {
	p := &Preloader{spec: spec, store: in, isDrain: isDrain, tables: map[string]*preload{}}
	for _, stage := range spec.Graph.Sources {
		for _, load := range spec.Graph.AwaitedBy(stage.Name) {
			if len(spec.Graph.Shuffles) > 0 {
				p.tables[load.Into] = &preload{Load: load, loaded: make(chan struct{})}
			}
		}
	}
	return p
}

// Await returns once the tasks of a stage have what they need.
func (p *Preloader) Await(ctx context.Context, monitor *observe.Monitor, stage string) error {
	for _, load := range p.spec.Graph.AwaitedBy(stage) {
		table := p.tables[load.Into]
		if table == nil {
			continue
		}
		done := monitor.WatchLongCall(fmt.Sprintf("stage %q has been waiting for the table of %q to be loaded", stage, load.Into))
		select {
		case <-table.loaded:
		case <-ctx.Done():
		}
		done()
	}
	return context.Cause(ctx)
}

// Run follows the tables until the context ends, or until what is stored turns out to be unusable.
func (p *Preloader) Run(ctx context.Context, monitor *observe.Monitor) error {
	const whileLoading, slowest = 100 * time.Millisecond, time.Second
	for len(p.tables) > 0 {
		pause := max(min(p.spec.Interval/2, slowest), whileLoading)
		for _, table := range p.tables {
			if table.isLoaded && !table.IsBroadcast {
				continue
			}
			err := monitor.Retry(ctx, p.store.String(), isFinal, func(ctx context.Context) error { return p.follow(ctx, table) })
			if err != nil && ctx.Err() == nil {
				return flow.InStage(table.Into, err)
			} else if !table.isLoaded {
				pause = whileLoading
			}
		}
		if backoff.Sleep(ctx, pause) != nil {
			break
		}
	}
	return nil //nolint:nilerr // The pause fails only when the job stops.
}

var errUnreadable = errors.New("its saved rows cannot be read")

func isFinal(err error) bool { return store.IsAnswer(err) || errors.Is(err, errUnreadable) }

func (p *Preloader) follow(ctx context.Context, table *preload) error {
	record := p.store.Job()
	splits := record.SplitsOf(table.Into)
	if table.IsBroadcast {
		splits = splits[shuffle.PartitionOf(state.GroupOfText(""), len(splits)):][:1]
	}
	for _, split := range splits {
		saved, err := p.readTask(ctx, record, split)
		if err != nil || !p.isDrain && (saved.Behind || !table.isLoaded && !hasHeardAll(record, saved, split, table.Origins)) {
			return err
		}
		if !table.IsBroadcast || table.isLoaded && reflect.DeepEqual(saved.State, table.copied) {
			continue
		}
		if isCopied, err := p.copy(ctx, record, split, saved); !isCopied {
			return err
		}
		table.copied = saved.State
	}
	if !table.isLoaded {
		table.isLoaded = true
		close(table.loaded)
	}
	return nil
}

func (p *Preloader) readTask(ctx context.Context, record *format.Job, split int) (saved store.SavedTask, err error) {
	err = p.store.Try(ctx, func(ctx context.Context) (err error) {
		saved, err = p.store.ReadTask(ctx, record, record.TaskOf(split))
		return err
	})
	return saved, err
}

// hasHeardAll says that every task which feeds a table to the reader of a split has said that it is loaded.
func hasHeardAll(record *format.Job, saved store.SavedTask, split int, origins []string) bool {
	return saved.Done || !slices.ContainsFunc(origins, func(stage string) bool {
		return slices.ContainsFunc(record.SplitsOf(stage), func(from int) bool {
			input, isHeard := saved.Positions[split].Inputs[record.ProducerOf(from)]
			return !isHeard || input.Watermark < flow.Loaded
		})
	})
}

// copy is false if the owner has meanwhile deleted what the checkpoint named.
func (p *Preloader) copy(ctx context.Context, record *format.Job, split int, saved store.SavedTask) (isCopied bool, _ error) {
	var unread error
	graph, stage := p.spec.Graph, record.Splits[split].Stage
	broadcast := graph.Broadcasts[slices.IndexFunc(graph.Broadcasts, func(b *flow.Broadcast) bool { return b.Stage == stage })]
	err := broadcast.Copy(ctx, graph, saved.State, func(blob string) (data []byte, _ error) {
		data, unread = p.store.ReadBlob(ctx, record, record.TaskOf(split), blob)
		return data, unread
	}, record.StateMigrations(saved.Version))
	if errors.Is(unread, checkpoint.ErrDamaged) {
		if now, err := p.readTask(ctx, record, split); err != nil || !reflect.DeepEqual(now.State, saved.State) {
			return false, err
		}
	} else if err != nil && unread == nil {
		return false, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return err == nil, err
}
