package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/sink"
)

// A writer stages and publishes the files of one owner of a task.
type writer struct {
	config Config
	series series

	// These belong to Stage and Prepare. The current part means nothing while file is nil.
	file    *os.File
	buffer  *bufio.Writer
	current part
	// newest is the last file created, and offered the last that a Prepare has named.
	newest, offered fileID

	// mu guards what Commit shares with Stage and Prepare. It is not held during I/O.
	mu sync.Mutex
	// closed holds the files that have rolled and are yet to be published.
	closed []part
	// durable is the last part of the last checkpoint committed. If it is an earlier owner's open
	// file, it is removed when a checkpoint has replaced it.
	durable part
}

func openWriter(ctx context.Context, config Config, series series, epoch int64, data []byte) (*writer, error) {
	saved, err := decodeState(data)
	if err != nil {
		return nil, err
	}
	if err := series.takeOver(epoch, saved); err != nil {
		return nil, err
	}
	w := &writer{config: config, series: series, buffer: bufio.NewWriterSize(nil, 64<<10)}
	w.newest = fileID{Epoch: epoch}
	w.offered, w.durable = w.newest, part{fileID: saved.Published, Closed: true}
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

// inherit copies what the checkpoint vouches for, since the earlier owner may still write to its file.
func (w *writer) inherit(ctx context.Context, p part) error {
	path := w.series.staged(p.fileID)
	old, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return lost(path, "is missing")
	}
	if err != nil {
		return err
	}
	defer old.Close()
	if err := w.create(p.Opened); err != nil {
		return err
	}
	for w.current.Length < p.Length {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := io.CopyN(w.file, old, min(p.Length-w.current.Length, 8<<20))
		w.current.Length += n
		if errors.Is(err, io.EOF) {
			return lost(path, fmt.Sprintf("has %d bytes, and the checkpoint says %d", w.current.Length, p.Length))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) create(opened int64) error {
	id := fileID{w.newest.Epoch, w.newest.Sequence + 1}
	file, err := os.OpenFile(w.series.staged(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	w.file, w.newest, w.current = file, id, part{fileID: id, Opened: opened}
	w.buffer.Reset(file)
	return nil
}

func (w *writer) roll() error {
	err := errors.Join(w.buffer.Flush(), w.file.Close())
	w.file = nil
	if err != nil {
		return err
	}
	w.current.Closed = true
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = append(w.closed, w.current)
	return nil
}

func (w *writer) Stage(_ context.Context, records [][]byte) error {
	for _, record := range records {
		if w.file == nil {
			if err := w.create(time.Now().UnixMilli()); err != nil {
				return err
			}
		}
		if _, err := w.buffer.Write(record); err != nil {
			return err
		}
		w.current.Length += int64(len(record))
		if w.current.Length >= w.config.RollBytes {
			if err := w.roll(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) Prepare(_ context.Context, last bool) (sink.Prepared, error) {
	var open []part
	var err error
	switch {
	case w.file == nil:
	case last || w.current.due(w.config.RollAfter):
		err = w.roll()
	default:
		open, err = []part{w.current}, w.buffer.Flush()
	}
	if err != nil {
		return sink.Prepared{}, err
	}
	w.mu.Lock()
	parts, durable := slices.Concat(w.closed, open), w.durable
	w.mu.Unlock()
	w.offered = w.newest
	next := state{Parts: parts}
	if len(parts) == 0 {
		next.Published = durable.fileID
	}
	data, err := next.encode()
	return sink.Prepared{State: data, Settled: len(parts) == 0, Sync: func(ctx context.Context) error { return w.sync(ctx, parts, durable) }}, err
}

// sync opens the files by name. So it does not mind a roll beside it, and notices a deleted file.
func (w *writer) sync(ctx context.Context, parts []part, durable part) error {
	newNames := false
	for _, p := range parts {
		if err := ctx.Err(); err != nil {
			return err
		}
		path := w.series.staged(p.fileID)
		var err error
		switch order := p.compare(durable.fileID); {
		case order > 0 || order == 0 && p.Length > durable.Length:
			newNames = newNames || order > 0
			err = syncPath(path, os.O_WRONLY)
		case order == 0 && !durable.Closed:
			// Once a checkpoint calls it closed, a missing file would count as published.
			_, err = os.Stat(path)
		}
		if err != nil {
			return err
		}
	}
	if newNames {
		return syncFolder(w.series.path)
	}
	return nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	saved, err := decodeState(output.State)
	if err != nil || len(saved.Parts) == 0 {
		return err
	}
	if err := w.publish(ctx, saved); err != nil {
		return err
	}
	w.mu.Lock()
	before := w.durable
	w.mu.Unlock()
	last := saved.Parts[len(saved.Parts)-1]
	if !before.Closed && before.Epoch < last.Epoch && before.Length > 0 {
		if err := remove(w.series.staged(before.fileID)); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.durable = last
	w.closed = slices.DeleteFunc(w.closed, func(p part) bool {
		return p.compare(last.fileID) < 0 || p == last
	})
	return nil
}

func (w *writer) publish(ctx context.Context, saved state) error {
	if !saved.Parts[0].Closed {
		return nil
	}
	for _, p := range saved.Parts {
		if err := ctx.Err(); err != nil {
			return err
		}
		if p.Closed {
			if err := w.series.publish(p); err != nil {
				return err
			}
		}
	}
	return syncFolder(w.series.path)
}

// Close removes the files that no checkpoint can name.
func (w *writer) Close() error {
	var err error
	if w.file != nil {
		err = w.file.Close()
		w.file = nil
	}
	for ; w.newest != w.offered; w.newest.Sequence-- {
		err = errors.Join(err, remove(w.series.staged(w.newest)))
	}
	return err
}
