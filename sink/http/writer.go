package http

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/sink"
)

type writer struct {
	*endpoint
	task  sink.Task
	leave func()
	// nonce and finished set apart the commits that have no checkpoint, since two of them may hold
	// equal records that must both arrive.
	nonce    string
	finished int

	mu sync.Mutex
	// answers spares a repeated commit the requests that were already answered. It has nil for those accepted.
	answers map[key]*rejection
}

func (*writer) Prepare(context.Context, bool) (sink.Prepared, error) { return sink.Prepared{}, nil }

func (w *writer) Close() error {
	w.leave()
	return nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	if len(output.Records) == 0 {
		return nil
	}
	number := strconv.FormatInt(output.Checkpoint, 10)
	if output.Checkpoint == 0 {
		number = w.nonce + strconv.Itoa(w.finished)
	}
	c := &commit{writer: w, records: output.Records, name: fmt.Sprintf("%q %q %q %s %s", w.task.Job.ID, w.task.Job.Sink, w.task.Name, number, w.Format)}
	if err := c.run(ctx); err != nil {
		return err
	}
	w.finished++
	clear(w.answers)
	return nil
}

// ask sends a request, unless its answer is known.
func (w *writer) ask(ctx context.Context, records [][]byte, k key) (*rejection, error) {
	w.mu.Lock()
	known, found := w.answers[k]
	w.mu.Unlock()
	if found {
		return known, nil
	}
	done, err := w.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if err := w.task.Held(ctx); err != nil {
		return nil, err
	}
	request, err := w.newRequest(records, k)
	if err != nil {
		return nil, err
	}
	if known, err = w.send(ctx, request); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.answers[k] = known
	}
	return known, err
}

// A key is a request's idempotency key. Endpoints remember it, so how it is made must not change
// between releases. It leaves out the URL and the fixed headers, so that a secret can be replaced.
type key [16]byte

func keyOf(commit string, first int, records [][]byte) key {
	content, length := xxhash.New(), make([]byte, 0, binary.MaxVarintLen64)
	for _, record := range records {
		_, _ = content.Write(binary.AppendUvarint(length, uint64(len(record))))
		_, _ = content.Write(record)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %x", commit, first, len(records), content.Sum64()))
	return key(sum[:])
}

// String gives a UUID of version 8, since some endpoints take no other form.
func (k key) String() string {
	k[6], k[8] = k[6]&0x0f|0x80, k[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", k[:4], k[4:6], k[6:8], k[8:10], k[10:])
}
