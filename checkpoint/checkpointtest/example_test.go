package checkpointtest_test

import (
	"testing"

	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/memory"
)

func Example() {
	var t *testing.T // that of your test function

	checkpointtest.Run(t, memory.New())
}
