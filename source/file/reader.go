package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"sort"
	"sync/atomic"

	"github.com/sluice/sluice/source"
)

// A filesReader has one file open at a time.
type filesReader[T any] struct {
	*filesConn[T]
	names []string
	next  int64
	// part is the index of the file that the last batch came from.
	part int
	// digests has the start of the last batch, each of its records, and its end.
	digests []digest

	file    *os.File
	opened  fs.FileInfo
	in      *stoppable
	scanner scanner
	decode  decoder[T]
	// ahead owns the scanner from the file's first batch on.
	ahead *readAhead[T]

	// The lag is estimated from the bytes that are left and the length of the records so far.
	total, bytes, records int64
	end                   atomic.Int64
}

// A digest's value is 0 before a file's first record. Nothing of the file has been used then, so
// it is read from its start, and its header can be mended.
type digest struct {
	offset int64
	value  uint64
}

func (m mark) digest() uint64 { return 1<<32 | uint64(m.sum) }

func (r *filesReader[T]) Digest(offset int64) uint64 {
	return r.digests[sort.Search(len(r.digests)-1, func(i int) bool { return r.digests[i].offset >= offset })].value
}

func (r *filesReader[T]) Verify(ctx context.Context, saved uint64) error {
	r.digests = []digest{{r.next, saved}}
	if saved == 0 {
		return nil
	}
	index, line := placeOf(r.next)
	if err := r.open(ctx, r.names[index]); err != nil {
		return err
	}
	err := r.expect(r.scanner, mark{line, uint32(saved)})
	skipped, _ := r.file.Seek(0, io.SeekCurrent)
	r.total -= skipped
	return err
}

func (r *filesReader[T]) expect(in scanner, at mark) error {
	same, err := reaches(in, at)
	switch {
	case err != nil:
		return fmt.Errorf("%s, %w", r.file.Name(), err)
	case !same:
		return fmt.Errorf("%s has changed before line %d, which the job has reached; put back the lines before that one, or start again with a new checkpoint store", r.file.Name(), at.line)
	}
	return nil
}

func (r *filesReader[T]) open(ctx context.Context, name string) (err error) {
	if r.file, err = os.Open(name); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is gone, and the job has not finished it; put it back, or start again with a new checkpoint store", name)
	}
	if err == nil {
		r.opened, err = r.file.Stat()
	}
	if err != nil {
		return err
	}
	r.in = &stoppable{ctx, r.file}
	r.scanner, r.decode, err = r.format(r.in)
	if err != nil {
		return fmt.Errorf("%s, %w", name, err)
	}
	return nil
}

func (r *filesReader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	r.part, _ = placeOf(r.next)
	last := r.digests[len(r.digests)-1]
	r.digests = append(r.digests[:0], last)
	defer func() { batch.Next, r.digests = r.next, append(r.digests, digest{r.next, last.value}) }()
	if r.file == nil {
		if err := r.open(ctx, r.names[r.part]); err != nil {
			return err
		}
	}
	if r.ahead == nil {
		r.in.ctx = context.WithoutCancel(ctx) // Reading ahead outlasts this call, and ends when the file is closed.
		r.ahead = &readAhead[T]{scanner: r.scanner, decode: r.decode, serial: r.serial, keepBodies: r.job.KeepBodies, index: r.part}
	}
	err := r.ahead.take(ctx, batch, func(entries []entry, end mark) {
		for _, e := range entries {
			at := digest{offset: offsetOf(r.part, e.start.line)}
			if last.value != 0 {
				at.value = e.start.digest()
			} else {
				r.digests = r.digests[:0] // the saved line may be another one now
			}
			r.digests, last.value = append(r.digests, at), end.digest()
			r.next, r.bytes, r.records = offsetOf(r.part, end.line), r.bytes+int64(len(e.text))+1, r.records+1
		}
		r.estimate()
	})
	switch {
	case err == nil, ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return err
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s, %w", r.file.Name(), err)
	}
	err = r.finish(ctx)
	if err == nil {
		r.next, last.value = offsetOf(r.part+1, 0), 0
	}
	return err
}

// finish closes a file, and reads it again first if it was written to meanwhile.
func (r *filesReader[T]) finish(ctx context.Context) error {
	now, err := r.file.Stat()
	if err == nil && (now.Size() != r.opened.Size() || !now.ModTime().Equal(r.opened.ModTime())) {
		err = r.readAgain(ctx)
	}
	return errors.Join(err, r.Close(ctx))
}

func (r *filesReader[T]) readAgain(ctx context.Context) error {
	again, _, err := r.format(&stoppable{ctx, io.NewSectionReader(r.file, 0, math.MaxInt64)})
	if err != nil {
		return fmt.Errorf("%s has changed while it was read: %w", r.file.Name(), err)
	}
	return r.expect(again, r.scanner.place())
}

// Close waits for the decoders, so that no codec is called once the job has ended.
func (r *filesReader[T]) Close(context.Context) error {
	file, ahead := r.file, r.ahead
	r.file, r.ahead = nil, nil
	if file == nil {
		return nil
	}
	err := file.Close()
	if ahead != nil {
		ahead.running.Wait()
	}
	return err
}

func (*filesReader[T]) Commit(int64) {}

func (r *filesReader[T]) Status() source.Status { return source.Status{End: r.end.Load()} }

func (r *filesReader[T]) measure() {
	index, _ := placeOf(r.next)
	for _, name := range r.names[index:] {
		if info, err := os.Stat(name); err == nil {
			r.total += info.Size()
		}
	}
}

// estimate counts from a line of the file that the job is in, since offsets leap between files.
func (r *filesReader[T]) estimate() {
	left := float64(max(r.total-r.bytes, 0)) * float64(r.records) / float64(max(r.bytes, 1))
	r.end.Store(r.next + int64(left))
}
