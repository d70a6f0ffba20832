package output

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/observe/busy"
)

// Room bounds the bytes that wait for a cut. The last batch may pass the limit.
type Room struct {
	// OnFull is called when Limit bytes have been taken.
	Limit  int
	OnFull func()

	mu    sync.Mutex
	taken int
	freed chan struct{} // not nil while it is full
}

// Take counts some bytes.
func (r *Room) Take(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken += size; r.taken >= r.Limit && r.freed == nil {
		r.freed = make(chan struct{})
		r.OnFull()
	}
}

// Free is called by the cut.
func (r *Room) Free() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.freed != nil {
		close(r.freed)
	}
	r.taken, r.freed = 0, nil
}

// Taken counts the bytes since the last cut.
func (r *Room) Taken() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.taken
}

// SetLimit is for the goroutine that frees the room.
func (r *Room) SetLimit(limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Limit = limit
}

// IsFull says that Await would wait.
func (r *Room) IsFull() bool { return r.whenFreed() != nil }

func (r *Room) whenFreed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.freed
}

// Await holds a lane between batches, where it does not hold up the cut that makes room.
func (r *Room) Await(ctx context.Context, blocked *busy.Clock) {
	if freed := r.whenFreed(); freed != nil {
		defer blocked.Run()()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
}
