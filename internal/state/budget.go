package state

import (
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/internal/state/lsm"
)

// A Budget is the memory that the backends of one worker share, and the disk for what does not fit.
type Budget struct {
	limit          int
	disk           lsm.Disk
	used, backends atomic.Int64
}

// NewBudget takes a limit in bytes, or 0 for none. It leaves the folder alone until it is needed.
func NewBudget(limit int64, folder string) *Budget {
	if limit == 0 {
		limit = math.MaxInt
	}
	return &Budget{limit: int(limit), disk: lsm.Disk{Folder: folder}}
}

// Limit is very large if there is none.
func (b *Budget) Limit() int { return b.limit }

// Close frees the disk, once every backend is closed.
func (b *Budget) Close() error { return b.disk.Close() }

// allowance is what a backend may hold: all that the others leave, and at least an equal share. One that has
// more than its share gives way when it is next used, or at its next checkpoint.
func (b *Budget) allowance(own int) int {
	return max(b.limit-(int(b.used.Load())-own), b.limit/int(b.backends.Load()))
}

// ErrLost says that the disk has failed to give state back, which a restore from the checkpoint mends.
var ErrLost = lsm.ErrLost
