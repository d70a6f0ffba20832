package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/term"
)

// isTerminal takes a reader or a writer.
func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// isPipe includes sockets, of which some shells make their pipelines.
func isPipe(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// A screen keeps mpb's frame at the bottom of a terminal while lines are printed above it. mpb's own
// writer would hold those lines until the next frame, after a checkpoint had counted them as printed.
type screen struct {
	terminal *os.File
	// The buffer is the frame that mpb is putting together.
	bytes.Buffer

	mu    sync.Mutex
	shown []byte
}

// IsTerminal, GetTermSize and Flush complete mpb.ConsoleWriter.
func (*screen) IsTerminal() bool { return true }

func (s *screen) GetTermSize() (width, height int, _ error) {
	width, height, err := term.GetSize(int(s.terminal.Fd()))
	// A new pseudo-terminal has no size. The last column stays free, since some terminals wrap on reaching it.
	return cmp.Or(width, 80) - 1, cmp.Or(height, 24), err
}

func (s *screen) Flush(int) error {
	defer s.Reset()
	return s.show(bytes.Clone(s.Bytes()))
}

// show replaces the frame. Nil clears it.
func (s *screen) show(frame []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes.Equal(frame, s.shown) {
		return nil
	}
	_, err := s.terminal.Write(append(s.eraser(), frame...))
	s.shown = frame
	return err
}

// eraser begins with a carriage return, since the terminal's echo of ^C moves the cursor.
func (s *screen) eraser() []byte {
	if len(s.shown) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "\r\x1b[%dA\x1b[J", bytes.Count(s.shown, []byte("\n")))
}

// above returns a writer of whole lines that go to w, which is taken to be on the same terminal.
func (s *screen) above(w io.Writer) io.Writer { return linesAbove{s, w} }

type linesAbove struct {
	screen *screen
	out    io.Writer
}

func (l linesAbove) Write(lines []byte) (int, error) {
	s := l.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only the lines matter to the caller, so trouble with the frame is not its error.
	_, _ = s.terminal.Write(s.eraser())
	_, err := l.out.Write(harmlessLines(lines))
	_, _ = s.terminal.Write(s.shown)
	if err != nil {
		return 0, err
	}
	return len(lines), nil
}
