package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// lanes runs the lanes of one attempt, each in its own goroutine, and can hold them all between batches.
type lanes struct {
	monitor   *Monitor
	aligner   *aligner
	awaitRoom func(context.Context)
	reading   context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
	// stopped signals that a lane has failed or that all have ended.
	stopped chan struct{}
	closed  bool

	// gate is shared by the lanes while they feed a batch, and held alone by a pause.
	gate sync.RWMutex
	all  map[int]*lane

	mu      sync.Mutex
	unended int
	halt    error // a lane stopped cleanly before a record
	taint   error // a batch was half applied
}

type lane struct {
	flow.Lane
	split   splitRecord
	offset  atomic.Int64 // for health, which takes no gate
	pacer   *pacer
	started bool

	// storedUpTo is the latest news from dated, which is nil if the lane has no such news.
	dated      flow.DatedLane
	storedUpTo atomic.Int64
	// seen is the reader's status when the monitor last looked, under the monitor's lock.
	seen source.Status
}

// named makes sure that a reader's error names its split.
func (l *lane) named(err error) error {
	if strings.HasPrefix(err.Error(), l.split.Label+":") {
		return err
	}
	return fmt.Errorf("%s: %w", l.split.Label, err)
}

func (l *lane) noteDate() {
	if l.dated == nil {
		return
	}
	if at := l.dated.StoredUpTo(); at != 0 {
		l.storedUpTo.Store(at)
	}
}

func newLanes(ctx context.Context, monitor *Monitor, aligner *aligner, awaitRoom func(context.Context)) *lanes {
	ls := &lanes{monitor: monitor, aligner: aligner, awaitRoom: awaitRoom, stopped: make(chan struct{}, 1), all: map[int]*lane{}}
	ls.reading, ls.cancel = context.WithCancel(ctx)
	return ls
}

func (ls *lanes) add(index int, split splitRecord, opened flow.Lane) {
	l := &lane{Lane: opened, split: split, pacer: ls.aligner.join(split.Stage, opened)}
	l.offset.Store(opened.Offset())
	l.dated, _ = opened.(flow.DatedLane)
	l.storedUpTo.Store(time.Now().UnixMilli())
	ls.all[index] = l
	ls.monitor.watch(l, index)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.unended++
}

// start runs the lanes that were added since the last call.
func (ls *lanes) start() {
	for _, l := range ls.all {
		if !l.started {
			l.started = true
			ls.running.Go(func() { ls.run(l) })
		}
	}
}

func (ls *lanes) run(l *lane) {
	for !l.Ended() {
		halt := l.Fetch(ls.reading)
		l.noteDate()
		for more := true; more; more = l.Pending() {
			if l.Pending() {
				l.pacer.await(ls.reading, &ls.monitor.tally.forQueues)
			}
			if ls.awaitRoom(ls.reading); ls.reading.Err() != nil || !ls.feed(l) {
				return
			}
		}
		if halt != nil {
			ls.fail(&ls.halt, halt)
			return
		}
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.unended--; ls.unended == 0 {
		signal(ls.stopped)
	}
}

func (ls *lanes) feed(l *lane) bool {
	ls.gate.RLock()
	defer ls.gate.RUnlock()
	n, err := l.Feed()
	if err != nil {
		ls.fail(&ls.taint, err) // inside the gate, so that no pause can miss it
		return false
	}
	l.noteDate()
	l.offset.Store(l.Offset())
	l.pacer.note(l.Lane, n)
	ls.monitor.read.Add(int64(n))
	return true
}

func (ls *lanes) fail(first *error, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if *first == nil {
		*first = err
	}
	ls.cancel()
	signal(ls.stopped)
}

// pause calls do while no batch is inside any stage, unless one has failed there.
func (ls *lanes) pause(do func() error) error {
	ls.gate.Lock()
	defer ls.gate.Unlock()
	defer ls.monitor.tally.forPause.Run()()
	ls.mu.Lock()
	taint := ls.taint
	ls.mu.Unlock()
	if taint != nil {
		return taint
	}
	err := do()
	if err != nil {
		ls.fail(&ls.taint, err)
	}
	return err
}

// stop ends reading, and says whether every split was read to its end.
func (ls *lanes) stop() (ended bool, halt error) {
	ls.cancel()
	ls.running.Wait()
	return ls.unended == 0, ls.halt
}

// close stops the lanes and closes their readers. Their positions can still be read.
func (ls *lanes) close(ctx context.Context) {
	if ls.closed {
		return
	}
	ls.closed = true
	_, _ = ls.stop()
	ctx, cancel := context.WithTimeout(ctx, shortWait)
	defer cancel()
	var closing sync.WaitGroup
	for _, l := range ls.all {
		ls.monitor.unwatch(l)
		l.pacer.leave()
		closing.Go(func() {
			if err := l.Close(ctx); err != nil {
				ls.monitor.log.Warn("the broker may show too much lag until the job runs again", "queue", l.split.Label, "error", err)
			}
		})
	}
	closing.Wait()
}

// commit tells a lane's reader of a saved offset.
func (ls *lanes) commit(split int, offset int64) {
	if !ls.closed {
		ls.all[split].Commit(offset)
	}
}
