package rocketmq_test

import (
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A pull that tiered storage serves gives the end of what has been uploaded as the queue's.
func TestScanReadsPastTheEndThatTieredStorageGives(t *testing.T) {
	t.Parallel()
	const uploaded, all = 20, 100
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, all)...)
	var pulls atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind != rocketmqtest.Pull {
			return none
		}
		switch pulls.Add(1) {
		case 1:
			w.broker.Truncate(topic, 0, uploaded)
		case 2:
			w.broker.Append(topic, 0, numbered(uploaded, all-uploaded)...)
		}
		return none
	})
	seen := 0
	next, err := w.client.Scan(w.ctx, group, queue0, 0, func(*rocketmq.Message) bool { seen++; return true })
	testkit.Must(t, err)
	equal(t, "messages", seen, all)
	equal(t, "the next offset", next, all)
}
