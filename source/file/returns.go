package file

import (
	"bufio"
	"bytes"
	"io"
)

// withLineFeeds mends text whose lines end in a carriage return alone, as Excel's "CSV (Macintosh)" does.
// It takes text for that only if its start has no line feed at all.
func withLineFeeds(text io.Reader) io.Reader {
	start := &preview{in: text, limit: bufferBytes}
	line, _ := bufio.NewReader(start.look()).ReadBytes('\n') // The preview keeps an error for the next reader.
	if bytes.HasSuffix(line, lineFeed) || !bytes.Contains(bytes.TrimRight(line, "\r"), []byte{'\r'}) {
		return start.from(0)
	}
	return returnsAsFeeds{start.from(0)}
}

type returnsAsFeeds struct{ in io.Reader }

func (r returnsAsFeeds) Read(into []byte) (int, error) {
	n, err := r.in.Read(into)
	for i, c := range into[:n] {
		if c == '\r' {
			into[i] = '\n'
		}
	}
	return n, err
}
