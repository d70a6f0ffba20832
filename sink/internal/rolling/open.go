package rolling

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/sink"
)

// A Writer stages and publishes files.
type Writer interface {
	sink.Stager
	acked.Sweeper
}

// Open starts a task's writer from its saved state.
func Open(ctx context.Context, plan Plan, store Store, task sink.Task, data []byte) (Writer, error) {
	saved, err := decodeState(data)
	if err != nil {
		return nil, err
	}
	if len(saved.Parts) > 0 && saved.Form != plan.signature() {
		return nil, fmt.Errorf("%w: the format, columns, compression or use of folders has changed while files are unfinished. "+
			"Run the job with the earlier settings, stop it cleanly, and then change them", sink.ErrPermanent)
	}
	if err := takeOver(ctx, store, task.Epoch, saved); err != nil {
		return nil, err
	}
	w := &writer{plan: plan, store: store, series: SeriesOf(task), buffer: bufio.NewWriterSize(nil, 64<<10)}
	w.newest = ID{Epoch: task.Epoch}
	w.offered, w.durable = w.newest, Part{ID: saved.Published, Closed: true}
	for _, p := range saved.Parts {
		w.durable = p
		if p.Closed {
			w.closed = append(w.closed, p)
		} else if err := w.inherit(ctx, p); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

// takeOver makes sure that the store is not ahead of the checkpoint, and then removes the logs that
// the checkpoint does not name. No later checkpoint can name them, as their writers are fenced.
func takeOver(ctx context.Context, store Store, epoch int64, saved state) error {
	traces, err := store.Survey(ctx)
	if err != nil {
		return err
	}
	orphans := map[ID]bool{}
	for _, trace := range traces {
		if trace.Epoch >= epoch || trace.Published && saved.precedes(trace.ID) {
			return fmt.Errorf("%w: %s is newer than the task's checkpoint (epoch %d), so the checkpoint store has gone back, and going on would repeat output. "+
				"Restore the store's latest data, or "+StartOver, sink.ErrPermanent, trace.Place, epoch)
		}
		if !trace.Published && !saved.names(trace.ID) {
			orphans[trace.ID] = true
		}
	}
	for id := range orphans {
		if err := store.Discard(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// inherit copies what the checkpoint vouches for, since the earlier owner may still write to its log.
func (w *writer) inherit(ctx context.Context, p Part) error {
	if err := w.create(p.Opened); err != nil {
		return err
	}
	for log := w.current; log.Length < p.Length; {
		n, err := w.copyFrom(ctx, p)
		missing := errors.Is(err, fs.ErrNotExist)
		log.Length += n
		switch {
		case missing && log.Length == 0:
			return Lost(w.store.Locate(p.ID), "is missing")
		case missing || err == nil && n == 0:
			return WrongLength(w.store.Locate(p.ID), log.Length, p.Length)
		case err != nil:
			return err
		}
	}
	return nil
}

func (w *writer) copyFrom(ctx context.Context, p Part) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	old, err := w.store.Read(ctx, p.ID, w.current.Length)
	if err != nil {
		return 0, err
	}
	defer old.Close()
	return io.Copy(w.current.file, io.LimitReader(old, min(p.Length-w.current.Length, MaxRead)))
}
