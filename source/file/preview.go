package file

import (
	"fmt"
	"io"
)

// A preview lets the start of an input be read several times, even if it is a pipe.
type preview struct {
	in    io.Reader
	limit int
	seen  []byte
	err   error
}

// look reads from the start, and keeps what it reads for others.
func (p *preview) look() io.Reader { return &previewReader{preview: p, keeps: true} }

// from reads on from a byte that has been looked at. Nothing can be looked at afterwards.
func (p *preview) from(at int) io.Reader { return &previewReader{preview: p, at: at} }

type previewReader struct {
	*preview
	at    int
	keeps bool
}

func (r *previewReader) Read(into []byte) (n int, _ error) {
	switch {
	case r.at < len(r.seen):
		n = copy(into, r.seen[r.at:])
	case r.err != nil:
		return 0, r.err
	case !r.keeps:
		return r.in.Read(into)
	case len(r.seen) >= r.limit:
		return 0, fmt.Errorf("the first %d bytes hold no row; take out the blank lines at the top", r.limit)
	default:
		n, r.err = r.in.Read(into)
		r.seen = append(r.seen, into[:n]...)
	}
	r.at += n
	return n, nil
}
