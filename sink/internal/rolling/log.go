package rolling

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// gatherBytes is how much is sorted by folder in memory, so that sealing reads runs and not single records.
const gatherBytes = 1 << 20

// An appender writes a log. Without folders that is just the records. With them it is a row of runs,
// each the lengths of a path and of its records, in two and eight bytes, and then both.
type appender struct {
	Part
	file Log
	// close may be called twice.
	close  func() error
	buffer *bufio.Writer

	gathered      map[string]*[]byte
	gatheredBytes int64
}

const runHeader = 10

func (a *appender) size() int64 { return a.Length + a.gatheredBytes }

func (a *appender) write(data []byte) error {
	a.Length += int64(len(data))
	_, err := a.buffer.Write(data)
	return err
}

func (a *appender) gather(record []byte) error {
	folder, content := splitRecord(record)
	run := a.gathered[string(folder)]
	if run == nil {
		run = new(append(make([]byte, runHeader, runHeader+len(record)), folder...))
		a.gathered[string(folder)] = run
		a.gatheredBytes += int64(len(*run))
	}
	*run = append(*run, content...)
	a.gatheredBytes += int64(len(content))
	if a.gatheredBytes < gatherBytes {
		return nil
	}
	return a.flush()
}

func (a *appender) flush() error {
	for folder, run := range a.gathered {
		binary.LittleEndian.PutUint16(*run, uint16(len(folder)))
		binary.LittleEndian.PutUint64((*run)[2:], uint64(len(*run)-runHeader-len(folder)))
		if err := a.write(*run); err != nil {
			return err
		}
	}
	clear(a.gathered)
	a.gatheredBytes = 0
	return a.buffer.Flush()
}

// A span is a stretch of a log.
type span struct{ from, to int64 }

// runsOf finds the records of each folder.
func runsOf(log io.ReaderAt, length int64) (map[string][]span, error) {
	runs := map[string][]span{}
	head := make([]byte, runHeader+maxFolderPath)
	for at := int64(0); at < length; {
		n, err := log.ReadAt(head, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		end := runHeader + int(binary.LittleEndian.Uint16(head))
		run := span{from: at + int64(end)}
		run.to = run.from + int64(binary.LittleEndian.Uint64(head[2:]))
		if end > n || run.to <= run.from || run.to > length {
			return nil, ErrDamaged
		}
		folder := string(head[runHeader:end])
		runs[folder], at = append(runs[folder], run), run.to
	}
	return runs, nil
}

// ErrDamaged says that a log does not hold what was written to it.
var ErrDamaged = errors.New("the log is damaged")

// files splits a flushed log.
func (p Plan) files(ctx context.Context, series Series, log *appender) (files []File, err error) {
	runs := map[string][]span{"": {{0, log.Length}}}
	if p.HasFolders {
		if runs, err = runsOf(log.file, log.Length); err != nil {
			return nil, err
		}
	}
	for i, folder := range slices.Sorted(maps.Keys(runs)) {
		suffix := p.Suffix()
		if p.HasFolders { // Two folders are one on a disk that ignores case, so their files must differ in name.
			suffix = fmt.Sprint("-", i, suffix)
		}
		files = append(files, File{folder + series.Visible(log.ID, suffix), func(to io.Writer) error {
			return p.finish(to, &spanReader{ctx, log.file, runs[folder]}, folder)
		}})
	}
	return files, nil
}

// A spanReader uses up its spans.
type spanReader struct {
	ctx   context.Context
	log   io.ReaderAt
	spans []span
}

func (r *spanReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if len(r.spans) == 0 {
		return 0, io.EOF
	}
	next := &r.spans[0]
	n, err := r.log.ReadAt(into[:min(int64(len(into)), next.to-next.from)], next.from)
	next.from += int64(n)
	if next.from == next.to {
		r.spans = r.spans[1:]
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = ErrDamaged
	}
	return n, err
}
