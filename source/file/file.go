// Package file reads lines, CSV rows or binary records from files or from standard input, up to their end.
//
// The files that match when a job first runs are read one after another, in order of name, by one
// task, and decoded on every core. A checkpoint holds the file, the line and a checksum of the lines before it.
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
	"time"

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
	// Charset is the encoding of a text file with no byte-order mark, by a name that browsers know, such as "gbk".
	// A line that is not valid in it is a bad record. With "binary", lines are passed on unchecked. That is the
	// default for [Lines] of []byte, and otherwise it is UTF-8.
	Charset string

	// Delimiter separates the cells of CSV. By default each file's header shows it: a comma, a semicolon, a tab or a pipe.
	Delimiter rune
	// Columns are the names that are expected in a CSV header. They tell it from a title, and a column that
	// differs from one only in letter case is given under this spelling. A file need not have them all.
	Columns []string
	// Numbers are more such names, of columns that hold numbers. Their cells are given with a decimal
	// point and no separator of thousands. One that could be read in two ways is a bad record.
	Numbers []string
	// Decimal is the decimal mark of those numbers, '.' or ','. By default it is a point, or either in a file with semicolons.
	Decimal rune
	// Zone is that of the times which [CSV] reads, where they name none. By default such a time is a bad record.
	Zone *time.Location
	// Concurrent says that the conversion of [Rows] is safe for concurrent use, so that it can run on every core.
	Concurrent bool
}

func (c Config) refuseCSV() error {
	switch {
	case c.Delimiter != 0:
		return errors.New("a delimiter applies only to CSV")
	case len(c.Columns) > 0, len(c.Numbers) > 0, c.Decimal != 0, c.Zone != nil:
		return errors.New("the settings Columns, Numbers, Decimal and Zone apply only to CSV")
	}
	return nil
}

var errNilCodec = errors.New("the codec is nil")

// Lines returns a source that decodes each line that is not blank. With [codec.JSON] it reads JSON Lines.
func Lines[T any](config Config, lines codec.Codec[T]) source.Source[T] {
	if _, raw := any(lines).(codec.Codec[[]byte]); raw {
		config.Charset = cmp.Or(config.Charset, binaryCharset)
	}
	s := newSource[T](config)
	chars, err := charsetOf(config.Charset)
	s.err = errors.Join(err, config.refuseCSV())
	if lines == nil {
		s.err = errNilCodec
	}
	s.format = func(file io.Reader) (scanner, decoder[T], error) {
		text, check := chars.text(file)
		return newLineReader(text, s.MaxLineBytes, bufferBytes), func(e entry, value *T) error {
			if err := check(e.text); err != nil {
				return err
			}
			return lines.Decode(e.text, value)
		}, nil
	}
	return s
}

type fileSource[T any] struct {
	Config
	// format reads a file's header, if it has one, and says how to go on.
	format func(io.Reader) (scanner, decoder[T], error)
	// serial says that the decoders are not safe for concurrent use.
	serial bool
	err    error
	// taken says that a run has read from standard input.
	taken atomic.Bool
}

func newSource[T any](config Config) *fileSource[T] {
	config.MaxLineBytes = cmp.Or(config.MaxLineBytes, 4<<20)
	if config.Stdin == nil {
		config.Stdin = os.Stdin
	}
	return &fileSource[T]{Config: config}
}

// A stoppable reader ends with its context, so that the skipping of endless lines does too.
type stoppable struct {
	ctx context.Context
	in  io.Reader
}

func (s *stoppable) Read(into []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.in.Read(into)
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
