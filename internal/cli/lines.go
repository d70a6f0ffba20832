package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

const (
	// maxLineBytes is a broker's default limit for a body.
	maxLineBytes = 4 << 20
	readBytes    = 256 << 10
	stdinPath    = "-"
	utf8Mark     = "\xef\xbb\xbf"
)

func checkInputFile(path string) error {
	if path == stdinPath {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w; arguments name files, so to send text, pipe it in", err)
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder; name the files in it", path)
	}
	return nil
}

// linesOf yields the lines of files that are not blank, as many at a time as have arrived. So a file
// is sent in batches, and a slow pipe line by line. An error ends it, after all lines before that.
func linesOf(paths []string, stdin io.Reader) iter.Seq2[[][]byte, error] {
	return func(yield func([][]byte, error) bool) {
		for _, path := range paths {
			if !yieldFile(path, stdin, yield) {
				return
			}
		}
	}
}

func yieldFile(path string, stdin io.Reader, yield func([][]byte, error) bool) (more bool) {
	if path == stdinPath {
		return yieldLines("stdin", stdin, yield)
	}
	file, err := os.Open(path)
	if err != nil {
		yield(nil, err)
		return false
	}
	defer file.Close()
	return yieldLines(path, file, yield)
}

func yieldLines(name string, input io.Reader, yield func([][]byte, error) bool) (more bool) {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, readBytes), len(utf8Mark)+maxLineBytes+len("\r\n"))
	scanner.Split(wholeLines)
	splitter := lineSplitter{name: name}
	for scanner.Scan() {
		lines, err := splitter.split(bytes.Clone(scanner.Bytes()))
		if !yield(lines, err) || err != nil {
			return false
		}
	}
	err := scanner.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = splitter.tooLong()
	}
	if err != nil {
		yield(nil, err)
	}
	return err == nil
}

// wholeLines is a [bufio.SplitFunc] whose token is all the lines that are complete.
func wholeLines(data []byte, atEOF bool) (advance int, token []byte, _ error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if atEOF {
		end = len(data)
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

type lineSplitter struct {
	name string
	done int // lines so far
}

func (s *lineSplitter) split(text []byte) (lines [][]byte, _ error) {
	if s.done == 0 && (bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))) {
		return nil, fmt.Errorf("%s is UTF-16; convert it, as in: iconv -f UTF-16 -t UTF-8", s.name)
	}
	for line := range bytes.Lines(text) {
		// Files that were joined with cat have a mark at the start of each.
		line = bytes.TrimPrefix(line, []byte(utf8Mark))
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > maxLineBytes {
			return lines, s.tooLong()
		}
		s.done++
		if len(bytes.TrimSpace(line)) > 0 {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func (s *lineSplitter) tooLong() error {
	return fmt.Errorf("%s:%d: the line is longer than %d MiB, the limit for a message; put each message on a line of its own (for a JSON array: jq -c '.[]')",
		s.name, s.done+1, maxLineBytes>>20)
}
