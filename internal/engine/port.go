package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// A port is where a task's lanes hand their output to one sink. A stager takes it at once and out of
// sight. Otherwise it is written at once, if delivery is immediate, or waits in the outbox.
type port struct {
	*job
	name    string
	key     string // in the checkpoint
	subject string // names it in health
	writer  sink.Writer
	stager  sink.Stager // the writer again, if it is one
	// immediate writes records as they come. Chunks never are, since a checkpoint must fix them first.
	immediate bool
	limit     int
	full      chan<- struct{}

	// reject settles a record that the sink has refused, by the job's policy.
	reject func(*flow.BadRecord) error

	// counted says that the records show in health as written, which chunks and dead letters do not.
	counted bool
	// staged counts what a stager took since the last cut, and prepared what the cut's commit will settle.
	staged, prepared atomic.Int64

	writing sync.Mutex
	// failed is the error of a write at once. The writer expects that one to be repeated, and no other.
	failed error

	mu     sync.Mutex
	outbox *outbox       // nil while it is empty
	room   chan struct{} // not nil while the outbox is full
}

func (p *port) write(ctx context.Context, records [][]byte, meta []flow.Meta) error {
	if p.stager == nil && !p.immediate {
		p.keep(records, meta)
		return nil
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.stager != nil {
		p.staged.Add(int64(len(records)))
		return p.orSetback(p.stager.Stage(ctx, records))
	}
	if p.failed == nil {
		p.failed = p.writeAtOnce(ctx, records, meta)
	}
	return p.failed
}

func (p *port) keepChunks(chunks ...[]byte) { p.keep(chunks, nil) }

func (p *port) keep(records [][]byte, meta []flow.Meta) {
	if len(records) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outbox == nil {
		p.outbox = newOutbox()
	}
	p.outbox.add(records, meta, p.limit)
	if len(p.outbox.Data) >= p.limit && p.room == nil {
		p.room = make(chan struct{})
		signal(p.full)
	}
}

// awaitRoom holds a lane between batches, where it does not hold up the checkpoint that makes room.
func (p *port) awaitRoom(ctx context.Context) {
	p.mu.Lock()
	room := p.room
	p.mu.Unlock()
	if room != nil {
		defer p.monitor.tally.forOutput.Run()()
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
}

func (p *port) takeOutbox() (taken *outbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.room != nil {
		close(p.room)
	}
	taken, p.outbox, p.room = p.outbox, nil, nil
	return taken
}

// commit writes to the sink only while the lease is known to hold, since most sinks cannot fence.
func (p *port) commit(ctx context.Context, output sink.Output) error {
	gauge := p.graph.Gauge(p.name)
	defer gauge.Work()()
	err := p.monitor.retry(ctx, p.subject, endsCommit, func(ctx context.Context) error {
		if err := p.presence.await(ctx); err != nil {
			return err
		}
		return p.writer.Commit(ctx, output)
	})
	if err == nil {
		p.monitor.noteWritten(gauge, p.counted, p.prepared.Swap(0)+countUnrefused(output.Records))
	}
	return inStage(p.name, err)
}

func countUnrefused(records [][]byte) (n int64) {
	for _, record := range records {
		if record != nil {
			n++
		}
	}
	return n
}

// orSetback classes an error from a call that cannot simply be repeated.
func (p *port) orSetback(err error) error {
	if err == nil || isPermanent(err) {
		return inStage(p.name, err)
	}
	return setback{inStage(p.name, err)}
}
