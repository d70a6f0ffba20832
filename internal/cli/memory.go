package cli

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// goMemory is what Go may take: GOMEMLIMIT, or four fifths of the container's or the machine's. It is 0 if nothing says.
var goMemory = sync.OnceValue(func() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	available, _ := memlimit.FromSystem()
	if container, err := memlimit.FromCgroup(); err == nil {
		available = min(available, container)
	}
	return int64(available / 5 * 4)
})

// stateMemory is the default budget. It is a third of the whole, which leaves room for messages, output and the collector.
func stateMemory() int64 { return goMemory() / 4 * 5 / 3 }

// manageMemory sets whatever the environment has not.
func manageMemory() {
	if limit := goMemory(); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	if os.Getenv("GOGC") == "" {
		go paceCollector()
	}
}

// paceCollector lets the heap grow by what a collection has to scan, and not by all that is live. Encoded state holds
// no pointers, so Go's own rule would double its memory and save little time. Each collection also empties the pools of
// buffers, so it allows for a tenth of a second's allocation.
func paceCollector() {
	const minGrowth = 16 << 20
	heap, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/allocs:bytes"}}, 100
	var allocated uint64
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(heap)
		live, scanned, lately := heap[0].Value.Uint64(), heap[1].Value.Uint64(), heap[2].Value.Uint64()-allocated
		allocated += lately
		// A change stops the world, so it is made in steps.
		if next := int(min(max(10*max(scanned, lately*2/5, minGrowth)/max(live, 1), 2), 10)) * 10; next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
