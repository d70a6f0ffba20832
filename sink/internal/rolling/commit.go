package rolling

import (
	"context"
	"io"
	"slices"

	"github.com/sluice/sluice/sink"
)

// save passes over the parts that the last checkpoint had as closed.
func (w *writer) save(ctx context.Context, parts []Part, durable Part, open io.ReaderAt) error {
	for _, p := range parts {
		err := ctx.Err()
		switch order := p.Compare(durable.ID); {
		case err != nil:
		case order > 0:
			err = w.store.Save(ctx, p, 0, open)
		case order == 0 && !durable.Closed:
			err = w.store.Save(ctx, p, durable.Length, open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	saved, err := decodeState(output.State)
	if err != nil || len(saved.Parts) == 0 {
		return err
	}
	for _, p := range saved.Parts {
		if err = ctx.Err(); err == nil && p.Closed {
			err = w.store.Publish(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	w.mu.Lock()
	before := w.durable
	w.mu.Unlock()
	last := saved.Parts[len(saved.Parts)-1]
	if !before.Closed && before.Epoch < last.Epoch {
		if err := w.store.Discard(ctx, before.ID); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.durable = last
	w.closed = slices.DeleteFunc(w.closed, func(p Part) bool {
		return p.Compare(last.ID) < 0 || p == last
	})
	return nil
}
