package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/source"
)

// A position is what a checkpoint holds for a split.
type position struct {
	offset int64
	digest uint64
}

// A reading has the position of each record, and then that of the end.
type reading struct {
	records   []Record
	positions []position
}

func (s *suite) withReader(split source.Split, from position, use func(source.Reader[Record]) error) error {
	return s.withConn(jobID, func(conn source.Conn[Record]) error {
		reader, err := conn.Read(s.ctx, split, from.offset)
		if err != nil {
			return err
		}
		if verifier, ok := reader.(source.Verifier); ok {
			err = verifier.Verify(s.ctx, from.digest)
		}
		if err == nil {
			err = use(reader)
		}
		return errors.Join(err, reader.Close(s.ctx))
	})
}

// readRest reads to the split's stop, or until the reader says that it is drained.
func (s *suite) readRest(split source.Split, from position) (reading, error) {
	return s.readUntil(split, from, math.MaxInt64)
}

func (s *suite) readUntil(split source.Split, from position, until int64) (read reading, _ error) {
	err := s.withReader(split, from, func(reader source.Reader[Record]) error {
		at := func(offset int64) position {
			if verifier, ok := reader.(source.Verifier); ok {
				return position{offset, verifier.Digest(offset)}
			}
			return position{offset: offset}
		}
		for drained := false; !drained && from.offset < until && (!s.info.Bounded || from.offset < split.Stop); {
			batch := source.Batch[Record]{Next: from.offset}
			if err := errors.Join(reader.Next(s.ctx, &batch), s.ctx.Err()); err != nil {
				return fmt.Errorf("reading must reach the split's stop, or else set Batch.Drained when there is no more: %w", err)
			}
			if err := batch.Check(from.offset); err != nil {
				return fmt.Errorf("a batch is malformed: %w", err)
			}
			if len(batch.Bad) > 0 {
				return fmt.Errorf("a record is bad: %w", batch.Bad[0].Err)
			}
			for _, offset := range batch.Offsets {
				read.positions = append(read.positions, at(offset))
			}
			read.records, from = append(read.records, batch.Values...), at(batch.Next)
			drained = !s.info.Bounded && !batch.Drained.IsZero()
		}
		return reader.Status().Err
	})
	read.positions = append(read.positions, from)
	return read, err
}

func (s *suite) stopsWhileWaiting(split source.Split, end position) error {
	return s.withReader(split, end, func(reader source.Reader[Record]) error {
		ctx, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		defer cancel()
		returned := make(chan struct{})
		go func() {
			defer close(returned)
			for ctx.Err() == nil && reader.Next(ctx, &source.Batch[Record]{Next: end.offset}) == nil {
				reader.Status()
			}
		}()
		select {
		case <-returned:
			return nil
		case <-s.ctx.Done():
			return errors.New("a reader that waits for records must return when its context ends")
		}
	})
}
