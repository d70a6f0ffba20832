// Package file reads lines or CSV rows from files or from standard input, up to their end.
//
// The files that match when a job first runs are read one after another, in order of name, by one
// task. A checkpoint holds the file, the line and a checksum of the lines before it.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/source"
)

// Config says what to read. Only Path is required.
type Config struct {
	// Path is a file, a pattern as in [filepath.Match], or "-" for standard input. A job on standard
	// input cannot resume: each run is a new job.
	Path string
	// Stdin stands in for [os.Stdin]. A read that blocks is left behind when the job stops.
	Stdin io.Reader
	// MaxLineBytes is the length above which a line or a CSV row is a bad record, 4 MiB by default.
	MaxLineBytes int
	// Delimiter separates the cells of CSV, a comma by default.
	Delimiter rune
}

// Lines returns a source that decodes each line that is not blank. With [codec.JSON] it reads JSON Lines.
func Lines[T any](config Config, lines codec.Codec[T]) source.Source[T] {
	s := newSource(config, func(in *lineReader) (scanner, decoder[T], error) {
		return in.scan, func(e entry, value *T) error { return lines.Decode(e.text, value) }, nil
	})
	if lines == nil {
		s.err = errors.New("the codec is nil")
	} else if config.Delimiter != 0 {
		s.err = errors.New("a delimiter applies only to CSV")
	}
	return s
}

// A format reads a file's header, if it has one, and says how to go on.
type format[T any] func(*lineReader) (scanner, decoder[T], error)

type fileSource[T any] struct {
	Config
	format format[T]
	err    error
	// taken says that a run has read from standard input.
	taken atomic.Bool
}

func newSource[T any](config Config, f format[T]) *fileSource[T] {
	config.MaxLineBytes = cmp.Or(config.MaxLineBytes, 4<<20)
	if config.Stdin == nil {
		config.Stdin = os.Stdin
	}
	return &fileSource[T]{Config: config, format: f}
}

const stdinPath, stdinName = "-", "standard input"

func (s *fileSource[T]) Describe() (source.Info, error) {
	errs := []error{s.err}
	switch _, err := filepath.Match(s.Path, ""); {
	case s.Path == "":
		errs = append(errs, errors.New(`the path is empty; give a file, a pattern such as in/*.csv, or "-" for standard input`))
	case err != nil:
		errs = append(errs, fmt.Errorf("the path %s is a malformed pattern; write [[] for a plain [", s.Path))
	case strings.Contains(s.Path, "**"):
		errs = append(errs, fmt.Errorf("the path %s has **, which is not supported; write one */ for each level of folders", s.Path))
	}
	if s.MaxLineBytes < 0 {
		errs = append(errs, fmt.Errorf("the limit on a line is %d bytes; it cannot be negative", s.MaxLineBytes))
	}
	return source.Info{Input: s.input(), Bounded: true, Undated: s.Path != stdinPath, Transient: s.Path == stdinPath}, errors.Join(errs...)
}

func (s *fileSource[T]) input() string {
	if s.Path == stdinPath {
		return stdinName
	}
	return "path " + s.Path
}

func (s *fileSource[T]) Locate(split source.Split, offset int64) (file string, line int64) {
	index, line := placeOf(offset)
	for name := range namesIn(split) {
		index--
		if index < 0 {
			return unquote(name), line
		}
	}
	return "", 0
}

func (s *fileSource[T]) Open(_ context.Context, job source.Job) (source.Conn[T], error) {
	if s.Path == stdinPath {
		return &stdinConn[T]{fileSource: s, job: job}, nil
	}
	return &filesConn[T]{fileSource: s, job: job}, nil
}

// static is the part of a connection that has no server to deal with.
type static struct{}

func (static) Discover(context.Context, func(string) bool) ([]source.Split, error) { return nil, nil }
func (static) Err() error                                                          { return nil }
