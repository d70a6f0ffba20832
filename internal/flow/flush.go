package flow

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/panics"
)

// A Settler is the partition of a table's stage. It holds its results until a cut, so that only their net effect leaves.
// What it holds is in its state, so a checkpoint may also fall while it is half way through.
type Settler interface {
	// Restored is called once the state is, and says whether that holds nothing back.
	Restored() (isSettled bool, _ error)
	// Settle passes on what is held, until it is done or [Host.MustYield] says to stop.
	Settle() (done bool, _ error)
}

// A flusher is a buffer, or else the partitions of a stage that settles.
type flusher struct {
	stage    string
	flush    func() error
	settlers []Settler
}

// addSettlers is called once all that a stage feeds has been opened.
func addSettlers[K comparable, T any](in *Instance, stage string, partitions ...Partition[K, T]) {
	f := flusher{stage: stage}
	for _, p := range partitions {
		if s, ok := p.(Settler); ok {
			f.settlers = append(f.settlers, s)
		}
	}
	if f.settlers != nil {
		in.flushers, in.settlers = append(in.flushers, f), append(in.settlers, f.settlers...)
	}
}

// HasTables says whether any stage settles.
func (in *Instance) HasTables() bool { return len(in.settlers) > 0 }

// IsSettled is false while the tables owe results. No more should be fed in until a flush has passed those on.
func (in *Instance) IsSettled() bool { return !in.isUnsettled.Load() }

// Restored tells the stages that their state is.
func (in *Instance) Restored() error {
	for _, s := range in.settlers {
		if isSettled, err := s.Restored(); err != nil {
			return err
		} else if !isSettled {
			in.isUnsettled.Store(true)
		}
	}
	return nil
}

// Flush makes the stages pass on all that they hold back, while no lane is being fed. A table settles only after
// those before it have, so it never passes on half of their answer.
func (in *Instance) Flush() (err error) {
	isSettled := true
	// A stage is opened after those that it feeds.
	for _, f := range slices.Backward(in.flushers) {
		stop := in.graph.Gauge(f.stage).Work()
		if f.flush != nil {
			err = f.flush()
		} else if isSettled {
			isSettled, err = settle(f.settlers)
		}
		stop()
		if err != nil {
			return err
		}
	}
	in.isUnsettled.Store(!isSettled)
	return nil
}

// settle uses every core, since the lanes are paused.
func settle(partitions []Settler) (done bool, _ error) {
	var (
		all     errgroup.Group
		yielded atomic.Bool
	)
	for _, p := range partitions {
		all.Go(func() error {
			return panics.Call(func() error {
				done, err := p.Settle()
				yielded.CompareAndSwap(false, !done)
				return err
			})
		})
	}
	err := all.Wait()
	return !yielded.Load(), err
}
