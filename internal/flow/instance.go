package flow

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
)

// A Host is what an instance needs from whoever runs it. Its functions are called concurrently.
type Host struct {
	// Partitions is how many goroutines can be inside a keyed stage at once.
	Partitions int
	// Write takes a sink's encoded records, and the meta of each. It only borrows them.
	Write func(sink string, records [][]byte, meta []Meta) error
	// Packer returns that of a keyed stage which the instance feeds through a topic.
	Packer  func(stage string) *shuffle.Packer
	Origin  Origin
	Monitor *observe.Monitor
	// State and IsFull are for keyed stages. The second says that output or changes wait for a checkpoint to make room.
	// Without it no burst pauses, so a test gets its results in one order.
	State  state.Host
	IsFull func() bool
	// Held is told of the bytes that tables hold until they settle, and MustYield says that they should leave the rest
	// of that for later. Without the second they never do.
	Held      func(size int)
	MustYield func() bool
	// OutputWaits says that a checkpoint would send something through a shuffle topic. It may be nil.
	OutputWaits func()
	// WholeFrom says, by stage, that the windows which begin before a time lack records, and are not to be written.
	WholeFrom map[string]int64
	// FailedAt names the stages at which a message that is being redriven failed. It is nil in a usual run.
	FailedAt func(split int, offset int64) []string

	// A test may set all of the rest, which are otherwise the monitor's Retry and the wall clock.
	Retry func(ctx context.Context, subject string, final func(error) bool, call func(context.Context) error) error
	Now   func() time.Time
	Sleep func(time.Duration) error
}

// An Instance is one task's running copy of a graph. Its stages come into being with the first lane
// that leads to them, and a lane may be added only while no other is being fed.
type Instance struct {
	Host
	// Context ends when nothing that the instance does will be saved.
	Context context.Context

	graph    *Graph
	keyed    []KeyedStage
	backends []*state.Backend
	backlog  backlog
	exits    []string
	paths    map[string][]shuffle.Progress // by shuffled stage
	dues     map[string][]*atomic.Int64    // by keyed stage, of each partition
	opening  string                        // labels what feeds the chain that is being opened
	flushers []flusher
	settlers []Settler
	// isUnsettled says that a table was interrupted as it passed its changes on.
	isUnsettled atomic.Bool
	// isCopy says that the instance only loads a broadcast table that another task has saved.
	isCopy   bool
	tickers  []func(now int64) error
	alarm    atomic.Int64
	arrivals arrivals
}

// NewInstance returns an instance with no lanes.
func (g *Graph) NewInstance(ctx context.Context, host Host) *Instance {
	if host.Now == nil {
		host.Retry, host.Now = host.Monitor.Retry, time.Now
		host.Sleep = func(length time.Duration) error { return backoff.Sleep(ctx, length) }
	}
	if host.OutputWaits == nil {
		host.OutputWaits = func() {}
	}
	in := &Instance{Host: host, Context: ctx, graph: g, paths: map[string][]shuffle.Progress{}, dues: map[string][]*atomic.Int64{}}
	in.arrivals.counts = map[arrival]int{}
	if g.deadLetters != nil {
		in.exits = []string{g.deadLetters.sink}
	}
	return in
}

// Close frees the state's memory and disk.
func (in *Instance) Close() {
	for _, backend := range in.backends {
		backend.Close()
	}
}

// NewLog returns the log of the instance's state, once its lanes are open.
func (in *Instance) NewLog() *state.Log {
	var stages []*state.Stage
	for _, stage := range in.keyed {
		stages = append(stages, stage.State())
	}
	return state.NewLog(stages)
}

// Graph returns what the instance is a copy of.
func (in *Instance) Graph() *Graph { return in.graph }

// A KeyedStage is what a checkpoint needs of a running keyed stage, while no lane is being fed.
type KeyedStage interface {
	State() *state.Stage
	Watermark() int64
	// Resume sets the saved watermark, once the state is restored.
	Resume(watermark int64) error
	// Raise then moves it on, whatever the inputs have said.
	Raise(watermark int64) error
	// Wait may be called at any time after that. It labels the input that is furthest behind, unless all are idle or have ended.
	Wait(now time.Time) (watermark int64, input string)
	// Read is for a stage that is [Readable]. It counts as a feed.
	Read(key string, group state.Group) (row string, found bool, _ error)
}

// Keyed returns the instance's keyed stages, each before those that feed it.
func (in *Instance) Keyed() []KeyedStage { return in.keyed }

// LeadsTo says whether records leave the instance for a sink or a shuffled stage of that name.
func (in *Instance) LeadsTo(stage string) bool { return slices.Contains(in.exits, stage) }

// OnTick is for an operator that acts on the wall clock. Each tick cancels every [Instance.WakeAt]
// before it, so the operator asks again. The first tick is due at once.
func (in *Instance) OnTick(tick func(now int64) error) { in.tickers = append(in.tickers, tick) }

// WakeAt asks for a tick. Any goroutine may call it.
func (in *Instance) WakeAt(at int64) {
	for old := in.alarm.Load(); at < old && !in.alarm.CompareAndSwap(old, at); {
		old = in.alarm.Load()
	}
}

// Ticks says whether any operator acts on the wall clock.
func (in *Instance) Ticks() bool { return len(in.tickers) > 0 }

// TickIsDue may be called at any time.
func (in *Instance) TickIsDue() bool { return in.alarm.Load() <= in.Now().UnixMilli() }

// Tick lets the operators act on the wall clock, while no lane is being fed.
func (in *Instance) Tick() error {
	in.alarm.Store(state.Never)
	now := in.Now().UnixMilli()
	for _, tick := range slices.Backward(in.tickers) {
		if err := tick(now); err != nil {
			return err
		}
	}
	return nil
}
