package rolling

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/sink"
)

// A writer stages and publishes the files of one owner of a task.
type writer struct {
	plan   Plan
	store  Store
	series Series

	// These belong to Stage and Prepare. Current is nil between logs.
	current *appender
	buffer  *bufio.Writer
	// lent is the log that the last Prepare left to its Sync, which may still be reading it.
	lent *appender
	// newest is the last log created, and offered the last that a Prepare has named.
	newest, offered ID

	// mu guards what Commit shares with Stage and Prepare. It is not held during I/O.
	mu sync.Mutex
	// closed holds the logs that have rolled and are yet to be published.
	closed []Part
	// durable is the last part of the last checkpoint committed. If it is an earlier owner's open
	// log, it is removed when a checkpoint has replaced it.
	durable Part
}

func (w *writer) create(opened int64) error {
	id := ID{w.newest.Epoch, w.newest.Sequence + 1}
	file, err := w.store.Create(id)
	if err != nil {
		return err
	}
	w.buffer.Reset(file)
	w.newest, w.current = id, &appender{Part: Part{ID: id, Opened: opened}, file: file, close: sync.OnceValue(file.Close), buffer: w.buffer, gathered: map[string]*[]byte{}}
	return nil
}

// Stage seals a full log at once, so that a slow store holds the job back.
func (w *writer) Stage(ctx context.Context, records [][]byte) (err error) {
	for _, record := range records {
		if w.current == nil {
			if err := w.create(time.Now().UnixMilli()); err != nil {
				return err
			}
		}
		log := w.current
		if w.plan.HasFolders {
			err = log.gather(record)
		} else {
			err = log.write(record)
		}
		if err == nil && log.size() >= w.plan.RollBytes {
			err = w.rollFull(ctx, log)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) rollFull(ctx context.Context, log *appender) error {
	if err := log.flush(); err != nil {
		return err
	}
	if err := w.seal(ctx, log); err != nil {
		return err
	}
	w.roll()
	if log == w.lent {
		return nil
	}
	return log.close()
}

func (w *writer) roll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current.Closed = true
	w.closed, w.current = append(w.closed, w.current.Part), nil
}

func (w *writer) seal(ctx context.Context, log *appender) error {
	files, err := w.plan.files(ctx, w.series, log)
	if err == nil {
		err = w.store.Seal(ctx, log.ID, files)
	}
	if errors.Is(err, ErrDamaged) {
		return Lost(w.store.Locate(log.ID), "is damaged")
	}
	return err
}

// reclaim closes the lent log, unless it is still being written.
func (w *writer) reclaim() error {
	lent := w.lent
	w.lent = nil
	if lent == nil || lent == w.current {
		return nil
	}
	return lent.close()
}

func (w *writer) Prepare(_ context.Context, last bool) (sink.Prepared, error) {
	if err := w.reclaim(); err != nil {
		return sink.Prepared{}, err
	}
	var open []Part
	var rolled *appender
	var file io.ReaderAt
	if log := w.current; log != nil {
		if err := log.flush(); err != nil {
			return sink.Prepared{}, err
		}
		w.lent = log
		if last || log.due(w.plan.RollAfter) {
			w.roll()
			rolled = log
		} else {
			open, file = []Part{log.Part}, log.file
		}
	}
	w.mu.Lock()
	parts, durable := slices.Concat(w.closed, open), w.durable
	w.mu.Unlock()
	w.offered = w.newest
	next := state{Published: durable.ID}
	if len(parts) > 0 {
		next = state{Parts: parts, Form: w.plan.signature()}
	}
	data, err := next.encode()
	return sink.Prepared{State: data, Settled: len(parts) == 0, Sync: func(ctx context.Context) error {
		if rolled != nil {
			if err := errors.Join(w.seal(ctx, rolled), rolled.close()); err != nil {
				return err
			}
		}
		return w.save(ctx, parts, durable, file)
	}}, err
}

func (w *writer) Sweep(ctx context.Context, before time.Time) error {
	return w.store.Sweep(ctx, before)
}

// Close removes the logs that no checkpoint can name.
func (w *writer) Close() error {
	err := w.reclaim()
	if w.current != nil {
		err = errors.Join(err, w.current.close())
		w.current = nil
	}
	// What is left after this time falls to the next owner.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for ; w.newest != w.offered; w.newest.Sequence-- {
		err = errors.Join(err, w.store.Discard(ctx, w.newest))
	}
	return err
}
