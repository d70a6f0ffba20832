package rocketmq

import (
	"testing"

	"github.com/sluice/sluice/internal/mq/stored"
)

// The answers are those of Guava's Hashing.consistentHash, which the gRPC proxy uses.
func TestQueueOfGroup(t *testing.T) {
	for group, want := range map[string][2]int{
		"a": {0, 346}, "shop-7": {1, 149}, "polygenelubricants": {2, 185}, "order-123456789": {6, 998}, "été": {7, 827},
	} {
		if got := [2]int{stored.QueueOfGroup(group, 8), stored.QueueOfGroup(group, 1000)}; got != want {
			t.Errorf("%s goes to %v of 8 and of 1,000 queues, want %v", group, got, want)
		}
	}
}
