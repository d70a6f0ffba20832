// Package stdout prints records, one line for each. Delivery is at least once: after a crash, the
// lines of the last checkpoint may be printed again.
package stdout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink"
)

// stdoutTurn is shared by the sinks that print to standard output, of which a process has one.
var stdoutTurn = make(chan struct{}, 1)

// New returns a sink that prints to standard output. A line feed inside a record is printed as the
// two characters \n. The lines of different tasks never mix.
//
// A closed pipe fails with [sink.ErrPermanent] if the program ignores or handles SIGPIPE. Otherwise
// the Go runtime ends the program.
func New[T any](c codec.Codec[T]) sink.Sink[T] {
	return lines[T]{c, &printer{out: os.Stdout, turn: stdoutTurn}}
}

// NewWriter is like [New] for any writer. The sink never overlaps two writes, and never closes w.
func NewWriter[T any](w io.Writer, c codec.Codec[T]) sink.Sink[T] {
	return lines[T]{c, &printer{out: w, turn: make(chan struct{}, 1)}}
}

type lines[T any] struct {
	codec   codec.Codec[T]
	printer *printer
}

func (l lines[T]) Describe() (sink.Info, error) {
	if l.codec == nil || l.printer.out == nil {
		return sink.Info{}, errors.New("the stdout sink needs a codec and a writer, and one of them is nil")
	}
	return sink.Info{Kind: "stdout"}, nil
}

func (l lines[T]) Encode(dst []byte, value T) ([]byte, error) {
	start := len(dst)
	out, err := l.codec.Encode(dst, value)
	if err != nil {
		return dst, err
	}
	if record := out[start:]; bytes.IndexByte(record, '\n') >= 0 {
		out = append(out[:start], bytes.ReplaceAll(record, []byte("\n"), []byte(`\n`))...)
	}
	return append(out, '\n'), nil
}

func (lines[T]) Check(context.Context, sink.Job) error { return nil }

func (l lines[T]) Open(context.Context, sink.Task, []byte) (sink.Writer, error) {
	return l.printer, nil
}

// A printer is the writer of all of a sink's tasks.
type printer struct {
	out io.Writer
	// turn is a lock that can be waited for under a context. It guards out and rest.
	turn chan struct{}
	// rest is the end of a line that a failed write left unfinished.
	rest []byte
}

func (*printer) Prepare(context.Context, bool) (sink.Prepared, error) { return sink.Prepared{}, nil }

func (*printer) Close() error { return nil }

func (p *printer) Commit(ctx context.Context, output sink.Output) error {
	if len(output.Records) == 0 {
		return nil
	}
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A write to a pipe that nobody reads cannot be cancelled, so it gets a goroutine and its own bytes.
	text := bytes.Join(output.Records, nil)
	done := make(chan error, 1)
	go func() {
		err := p.print(text)
		<-p.turn
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *printer) print(text []byte) error {
	midLine := len(p.rest) > 0
	if midLine {
		text = append(p.rest, text...)
	}
	n, err := p.out.Write(text)
	p.rest = nil
	if err == nil {
		return nil
	}
	if n > 0 {
		midLine = text[n-1] != '\n'
	}
	if midLine {
		p.rest = bytes.Clone(text[n : n+bytes.IndexByte(text[n:], '\n')+1])
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, os.ErrClosed) {
		return fmt.Errorf("%w: nothing reads the output any more: %w", sink.ErrPermanent, err)
	}
	return fmt.Errorf("print records: %w", err)
}
